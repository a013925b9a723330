"""The programs `nfd` and `kubectl-nfd`, which parse arguments and print what the lower layers return."""
