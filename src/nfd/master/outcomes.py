"""Counts the Nodes on which each rule matches or fails, and those that meet each baseline."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from nfd.engine.decide import Decision
from nfd.engine.revision import ActiveRule

_Rules = tuple[ActiveRule, ...]


@dataclass(slots=True, eq=False)
class Outcome:
    """What the rules did on a Node. Nodes with the same outcome share one."""

    matched: _Rules
    failed: _Rules
    held: _Rules
    """The rules that are broken, so that their keys are held."""
    errors: tuple[str, ...]
    """The errors of the failed rules, on the first Node that had this outcome."""
    nodes: int = 0


@dataclass
class RuleCounts:
    matched: Counter[ActiveRule] = field(default_factory=Counter)
    failed: Counter[ActiveRule] = field(default_factory=Counter)
    held: Counter[ActiveRule] = field(default_factory=Counter)
    errors: dict[ActiveRule, str] = field(default_factory=dict)
    by_object: Counter[str] = field(default_factory=Counter)
    """The Nodes on which any rule of an object matches."""


class RuleOutcomes:
    def __init__(self) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._outcomes: dict[tuple[_Rules, _Rules, _Rules], Outcome] = {}
        self._counts: RuleCounts | None = None

    def replace(self, old: Outcome | None, decision: Decision) -> Outcome:
        """Records a Node's new outcome in place of its old one."""
        desired = decision.desired
        unknowns = decision.unknowns
        matched = tuple(desired.matches)
        failed = tuple(rule for rule, _ in desired.failures)
        held = tuple(
            rule for rule in unknowns.rules if rule in unknowns.broken_edits or rule.object_name in desired.over_limit
        )
        if not (new := self._outcomes.get((matched, failed, held))):
            errors = tuple(error for _, error in desired.failures)
            new = self._outcomes[matched, failed, held] = Outcome(matched, failed, held, errors)
        if new is not old:
            new.nodes += 1
            self.remove(old)
        return new

    def counts(self) -> RuleCounts:
        if self._counts is None:
            counts = self._counts = RuleCounts()
            for outcome in self._outcomes.values():
                counts.matched.update(dict.fromkeys(outcome.matched, outcome.nodes))
                counts.failed.update(dict.fromkeys(outcome.failed, outcome.nodes))
                counts.held.update(dict.fromkeys(outcome.held, outcome.nodes))
                counts.by_object.update({rule.object_name: outcome.nodes for rule in outcome.matched})
                for rule, error in zip(outcome.failed, outcome.errors, strict=True):
                    counts.errors.setdefault(rule, error)
        return self._counts

    def remove(self, old: Outcome | None) -> None:
        self._counts = None
        if old:
            old.nodes -= 1
            if not old.nodes:
                del self._outcomes[old.matched, old.failed, old.held]
        self.on_change()


class BaselineOutcomes:
    def __init__(self) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self._statuses: dict[str, dict[str, str]] = {}

    def of_baseline(self, name: str) -> Mapping[str, str]:
        """Returns whether each selected Node meets a baseline, as the status of a condition."""
        return self._statuses.get(name, {})

    def replace(self, node: str, statuses: Mapping[str, str]) -> None:
        """Records a Node's status with each baseline that selects it."""
        for name in self._statuses.keys() | statuses.keys():
            of_baseline = self._statuses.setdefault(name, {})
            old = of_baseline.pop(node, None)
            if name in statuses:
                of_baseline[node] = statuses[name]
            if of_baseline.get(node) != old:
                self.on_change()
            if not of_baseline:
                del self._statuses[name]
