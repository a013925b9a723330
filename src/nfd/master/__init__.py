"""nfd-master caches the inputs of `nfd.engine`, and writes its decisions to Nodes and groups."""
