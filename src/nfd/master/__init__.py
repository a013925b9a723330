"""nfd-master: it fetches the inputs of `nfd.engine`, and writes the results."""
