"""The program nfd-worker keeps one node's features and labels in its NodeFeature."""
