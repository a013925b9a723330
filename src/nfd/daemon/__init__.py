"""The four daemons share this code for flags, layered config, logging, the HTTP port, signals and file events."""
