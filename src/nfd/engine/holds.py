"""The label guard at the master's start, and for broken rules of which no sound revision is known.

A master that has just started cannot tell a mark whose source is gone from one whose source has not come back yet.
So it spares the marks that it finds, until it can tell.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from nfd.engine.config import MasterSettings
from nfd.engine.outputs import OutputKeys
from nfd.engine.ruleset import ActiveRule, RuleId
from nfd.engine.validation import disabled_by
from nfd.features.index import NodeFeatureIndex

Reason = Literal["feature_lost", "start", "broken_rule", "stale_view"]
REASONS: tuple[Reason, ...] = ("feature_lost", "start", "broken_rule", "stale_view")


@dataclass
class _Found:
    keys: OutputKeys
    awaits_worker: bool
    awaits_any_object: bool
    """NFD's own sparing, which no period ends, but any rule change or resync does."""


class Sparing:
    def __init__(self, settings: MasterSettings) -> None:
        self._settings = settings
        self._found: dict[str, _Found] = {}
        self._in_period = False
        self._opaque_at_start: set[RuleId] = set()
        self._named_by_broken: list[OutputKeys] = []

    def start(
        self,
        nodes: Iterable[str],
        tracked: Callable[[str], OutputKeys],
        features: NodeFeatureIndex,
        rules: Sequence[ActiveRule],
    ) -> None:
        """`tracked` gives the keys that a Node's annotations list. It is asked only about Nodes that may be spared."""
        self._in_period = self._settings.config.safety.grace_period > 0
        self._opaque_at_start = {rule.identity for rule in self._unheld(rules) if _is_opaque(rule, rules)}
        self._found = {}
        for node in nodes:
            objects = features.objects_of(node)
            lacks_worker = not any(each.is_from_worker(self._settings.namespace) for each in objects)
            if (lacks_worker or self._opaque_at_start) and any((keys := tracked(node)).values()):
                self._found[node] = _Found(keys, lacks_worker, not objects)

    def end_period(self) -> list[str]:
        """Returns the nodes that it may affect."""
        affected, self._in_period = list(self._found), False
        self._found = {node: found for node, found in self._found.items() if found.awaits_any_object}
        return affected

    def object_seen(self, node: str, is_from_worker: bool) -> None:
        if found := self._found.get(node):
            found.awaits_any_object = False
            found.awaits_worker &= not is_from_worker

    def node_gone(self, node: str) -> None:
        self._found.pop(node, None)

    def resync(self) -> None:
        for found in self._found.values():
            found.awaits_any_object = False

    def rules_changed(self, rules: Sequence[ActiveRule]) -> None:
        self.resync()
        unheld = list(self._unheld(rules))
        self._opaque_at_start &= {rule.identity for rule in unheld}
        named = (rule.spec.named_keys for rule in unheld)
        self._named_by_broken = [
            {kind: keys for kind, keys in each.items() if not disabled_by(kind, self._settings)} for each in named
        ]

    def spared(self, node: str) -> Iterator[tuple[Reason, OutputKeys]]:
        if found := self._found.get(node):
            if found.awaits_any_object or (self._in_period and found.awaits_worker):
                yield "start", found.keys
            elif self._in_period and self._opaque_at_start:
                yield "broken_rule", found.keys
        for keys in self._named_by_broken:
            yield "broken_rule", keys

    def _unheld(self, rules: Sequence[ActiveRule]) -> Iterator[ActiveRule]:
        if self._settings.config.safety.hold_broken_rules:
            yield from (rule for rule in rules if rule.effective.compiled.problems)


def _is_opaque(rule: ActiveRule, rules: Sequence[ActiveRule]) -> bool:
    """Whether marks that it does not name may depend on it."""
    source = rule.spec.source
    if source.labels_template or source.vars_template or source.vars:
        return True
    later = (each.effective.results for each in rules[rules.index(rule) + 1 :] if source.labels)
    return any(memo.reads_every_reference or not source.labels.keys().isdisjoint(memo.references) for memo in later)
