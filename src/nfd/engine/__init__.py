"""The master's configuration and decisions. Nothing here does I/O or reads the clock.

A Node's labels, annotations, extended resources and taints are together called outputs. `desired` computes them from
features and the `ruleset`, `patch` compares them with the Node, and `decision` applies the `holds` to that comparison.
"""
