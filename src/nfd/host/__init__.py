"""A machine as a value: its files and its processor, live or from a snapshot. It knows nothing of features."""
