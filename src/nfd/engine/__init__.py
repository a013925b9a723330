"""The master's settings and decisions. Nothing here does I/O or reads the clock.

A Node's labels, annotations, extended resources and taints are together called outputs. Start with `decide`, which
joins the other modules, and the package `holds`, which says when a change waits.
"""
