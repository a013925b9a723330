"""Feature discovery: `discoverer.discover(host)` returns features and labels, and `catalog` lists the possible ones."""
