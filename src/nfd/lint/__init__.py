"""Finds errors in rules that the API server or the master would reject or, worse, silently accept.

`files` finds the rules and runs the checks: `shape` for the YAML, `names` and `terms` for what rules test,
`outputs` and `templates` for what they set, and `references` for how they depend on each other.
"""
