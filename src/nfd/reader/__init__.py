"""Read-only access to a cluster or to a dump of one, including the settings of its nfd-master."""
