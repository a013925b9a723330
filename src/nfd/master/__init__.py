"""nfd-master: it fetches the inputs of `nfd.marks`, and writes the results."""
