"""One module for each command: it parses arguments, calls a lower layer and prints the result."""
