"""Mistakes in rule files that the API server or the master would refuse, or worse, accept in silence.

`files` finds the rules and runs the checks: `shape` for the YAML, `names` and `terms` for what rules test,
`outputs` and `templates` for what they give, and `references` for how they depend on each other.
"""
