"""Finds errors in rules that the API server or the master would reject or, worse, silently accept.

`files` finds what there is to check. `configs` checks the daemons' configs, and `objects` the rules: `shape` for the
YAML, `nfd.checks` for what rules test, `outputs` for what they set, and `references` for how they depend on each other.
"""
