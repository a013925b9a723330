"""nfd-topology-updater: keeps one node's NodeResourceTopology true."""
