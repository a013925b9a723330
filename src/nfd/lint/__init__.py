"""Finds errors in rules that the API server or the master would reject or, worse, silently accept.

`files` finds what there is to check. `configs` checks the daemons' configs, and `objects` the rules: `shape` for the
YAML, `names`, `terms` and `values` for what rules test, `outputs` and `templates` for what they set, and `references`
for how they depend on each other.
"""
