"""Pure logic about one machine's hardware: names for people, changes and their history, and baselines."""
