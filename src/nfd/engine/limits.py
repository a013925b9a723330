"""Limits on what all rules of one object may cost together, so that one object cannot hold up the master.

They count steps, not time, so the same input gives the same result everywhere.
"""

from collections.abc import Sequence

from nfd.api.rules import GroupRule, Rule
from nfd.formats.regexp import compilation_steps
from nfd.rules.budget import MAX_PATTERN_STEPS

MAX_WORK = 1_500_000  # For one node. It is more than one rule may use, so that a single runaway rule fails alone.
MAX_LABELS = 2000

COSTLY_WORK = 500_000
_MAX_COSTLY_NODES = 5
_STEPS_PER_TEMPLATE_BYTE = 20

TOO_LARGE = "the object's patterns and templates are too many or too large; spread them over several objects"
_TOO_MUCH_WORK = f"the object's rules together need more than {MAX_WORK:,} steps, or print too much"
_SUSPENDED = f"the object's rules needed over {COSTLY_WORK:,} steps on each of {_MAX_COSTLY_NODES} nodes"


class WorkMeter:
    """Measures the evaluations of one version of an object, and suspends it if it is costly on many nodes."""

    def __init__(self) -> None:
        self._costly_nodes: set[str] = set()

    @property
    def is_suspended(self) -> bool:
        return len(self._costly_nodes) >= _MAX_COSTLY_NODES

    def check(self, node: str, work: int, uncached_work: int) -> str | None:
        """Returns why the object fails as a whole, given the work of its rules on this node so far."""
        if uncached_work > COSTLY_WORK:
            self._costly_nodes.add(node)
        return _SUSPENDED if self.is_suspended else _TOO_MUCH_WORK if work > MAX_WORK else None


def is_too_large(rules: Sequence[GroupRule]) -> bool:
    """Returns whether compiling the rules would take too much time or memory."""
    return sum(map(_compilation_steps, rules)) > MAX_PATTERN_STEPS


def _compilation_steps(rule: GroupRule) -> int:
    terms = [*rule.match_features, *(term for branch in rule.match_any for term in branch.match_features)]
    expressions = (each for term in terms for each in (*(term.match_expressions or {}).values(), term.match_name))
    patterns = (value for each in expressions if each and each.op == "InRegexp" for value in each.value)
    template_bytes = len(rule.vars_template) + (len(rule.labels_template) if isinstance(rule, Rule) else 0)
    return sum(map(compilation_steps, patterns)) + _STEPS_PER_TEMPLATE_BYTE * template_bytes
