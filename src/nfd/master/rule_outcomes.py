"""Counts the Nodes on which each rule matches or fails. Nodes with the same outcome share one record."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from nfd.engine.desired import DesiredState
from nfd.engine.revision import ActiveRule

_Key = tuple[tuple[ActiveRule, ...], tuple[ActiveRule, ...]]


@dataclass(slots=True, eq=False)
class Outcome:
    matched: tuple[ActiveRule, ...]
    failed: tuple[ActiveRule, ...]
    errors: tuple[str, ...]
    """The errors of the failed rules, on the first Node that had this outcome."""
    nodes: int = 0


@dataclass
class RuleCounts:
    matched: Counter[ActiveRule] = field(default_factory=Counter)
    failed: Counter[ActiveRule] = field(default_factory=Counter)
    errors: dict[ActiveRule, str] = field(default_factory=dict)
    matched_by_object: Counter[str] = field(default_factory=Counter)


class RuleOutcomes:
    def __init__(self) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._outcomes: dict[_Key, Outcome] = {}
        self._counts: RuleCounts | None = None

    def replace(self, old: Outcome | None, desired: DesiredState) -> Outcome:
        """Records a Node's new outcome in place of its old one."""
        matched = tuple(origin for origin, _ in desired.candidates if isinstance(origin, ActiveRule))
        failed = tuple(rule for rule, _ in desired.failures)
        if not (new := self._outcomes.get((matched, failed))):
            errors = tuple(error for _, error in desired.failures)
            new = self._outcomes[matched, failed] = Outcome(matched, failed, errors)
        if new is not old:
            new.nodes += 1
            self.remove(old)
        return new

    def counts(self) -> RuleCounts:
        if self._counts is None:
            counts = self._counts = RuleCounts()
            for each in self._outcomes.values():
                counts.matched.update(dict.fromkeys(each.matched, each.nodes))
                counts.failed.update(dict.fromkeys(each.failed, each.nodes))
                counts.matched_by_object.update({rule.object_name: each.nodes for rule in each.matched})
                for rule, error in zip(each.failed, each.errors, strict=True):
                    counts.errors.setdefault(rule, error)
        return self._counts

    def remove(self, old: Outcome | None) -> None:
        self._counts = None
        if old:
            old.nodes -= 1
            if not old.nodes:
                del self._outcomes[old.matched, old.failed]
        self.on_change()
