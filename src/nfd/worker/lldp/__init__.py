"""Listens to LLDP. A worker imports this package only if `sources.hardware.lldp.enable` is set."""
