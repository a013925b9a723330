"""The rule language: compile a rule once, evaluate it on any node's features, with a full status on request."""
