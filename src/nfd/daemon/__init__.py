"""What the four daemons share: flags, layered config, logging, the HTTP port, signals and file events."""
