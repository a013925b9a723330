"""nfd-topology-updater: keeps one node's NodeResourceTopology up to date."""
