"""Access to a host's files and processor, live or from a snapshot. This package knows nothing of features."""
