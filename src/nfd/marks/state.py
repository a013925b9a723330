"""All that a master knows besides the Nodes themselves, and its decision about one Node.

Each method that takes in a change returns the nodes that need a new decision. The caller brings the time.
"""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass

from nfd.api.node import Node
from nfd.api.rules import NodeFeatureRule
from nfd.marks.feature_book import FeatureBook
from nfd.marks.kinds import KINDS, Keys, Kind
from nfd.marks.objects import FeatureObject, NodeFeatures
from nfd.marks.rule_book import RuleBook, RuleInForce
from nfd.marks.settings import Settings
from nfd.marks.sparing import Reason, Sparing
from nfd.marks.tracking import tracked_keys
from nfd.marks.update import Update, plan_update
from nfd.marks.wanted import Evaluation, Wanted


@dataclass(frozen=True)
class Decision:
    wanted: Wanted
    update: Update
    held: Mapping[Reason, int]
    """How many of the Node's marks only the guard keeps there."""


class State:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.features = FeatureBook(settings, self._is_visible)
        self.rules = RuleBook(settings)
        self.is_stale = False
        """Set while changes to features, rules or namespaces may be going unseen. Then nothing is removed."""
        self._sparing = Sparing(settings)
        self._selector = settings.config.restrictions.node_feature_namespace_selector
        self._selected: set[str] = set()

    def start(self, names: Iterable[str], node: Callable[[str], Node]) -> None:
        """Call it with all Nodes once everything has been read, and `end_grace` one grace period later."""
        self._sparing.start(names, lambda name: self._tracked(node(name)), self.features, self.rules.in_force)

    def end_grace(self) -> Iterable[str]:
        return self._sparing.end_period()

    def resync(self) -> None:
        self._sparing.resync()

    def put_feature(self, old: FeatureObject | None, new: FeatureObject) -> set[str]:
        moved_from = {old.node} if old and old.node and old.node != new.node else set()
        if old and moved_from:
            self.features.remove(old)
        self._sparing.object_seen(new.node, new.is_the_workers(self.settings))
        return moved_from | self.features.put(new)

    def remove_feature(self, old: FeatureObject, node_exists: bool, now: float) -> float | None:
        """If its content is held, the time at which to call `features.end_holds`."""
        period = self.settings.config.safety.grace_period
        until = now + period if old.follows_a_pod and node_exists and period > 0 else None
        self.features.remove(old, until)
        return until

    def node_gone(self, node: str) -> None:
        """The Node was deleted, or another has taken its name."""
        self.features.end_holds(node)
        self._sparing.node_gone(node)

    def put_rules(self, new: NodeFeatureRule, compiled: Sequence[RuleInForce] | None = None) -> None:
        self.rules.put(new, compiled)
        self._sparing.rules_changed(self.rules.in_force)

    def remove_rules(self, name: str) -> None:
        self.rules.remove(name)
        self._sparing.rules_changed(self.rules.in_force)

    def put_namespace(self, name: str, labels: Mapping[str, str] | None) -> set[str]:
        """None for one that is gone."""
        selected = labels is not None and self._selector is not None and self._selector.matches(labels)
        if selected == (name in self._selected):
            return set()
        self._selected ^= {name}
        return self.features.nodes_in(name)

    def deciding(self, node: Node) -> Generator[RuleInForce, None, Decision]:
        """Yields after each rule, so that a caller can pause. What changes meanwhile is left to the next decision."""
        name, rules = node.metadata.name, self.rules.in_force
        spared = list(self._sparing.spared(name))
        if self.is_stale:
            spared.append(("stale_view", self._tracked(node)))
        live = self.features.live(name) if self.features.is_held(name) else None

        wanted = yield from self._evaluating(self.features.in_force(name), rules)
        update = plan_update(node, wanted, self.settings, _united(keys for _, keys in spared) if spared else None)

        held = Counter(next(why for why, keys in spared if key in keys.get(kind, ())) for kind, key in update.kept)
        for origin, marks in wanted.offers:
            if isinstance(origin, RuleInForce) and origin.is_held:
                held["broken_rule"] += sum(len(marks[kind].keys() & wanted.marks[kind].keys()) for kind in marks)
        if live is not None:
            without = yield from self._evaluating(live, rules)
            held["feature_lost"] += sum(len(wanted.marks[kind].keys() - without.marks[kind].keys()) for kind in KINDS)
        return Decision(wanted, update, +held)

    def decide(self, node: Node) -> Decision:
        steps = self.deciding(node)
        while True:
            try:
                next(steps)
            except StopIteration as end:
                decision: Decision = end.value
                return decision

    def _evaluating(self, features: NodeFeatures, rules: Iterable[RuleInForce]) -> Generator[RuleInForce, None, Wanted]:
        evaluation = Evaluation(features, self.settings)
        for rule in rules:
            evaluation.apply(rule)
            yield rule
        return evaluation.finish()

    def _tracked(self, node: Node) -> Keys:
        return tracked_keys(node.metadata.annotations, self.settings.instance)

    def _is_visible(self, namespace: str) -> bool:
        return self._selector is None or namespace in self._selected


def _united(several: Iterable[Keys]) -> Keys:
    united: dict[Kind, set[str]] = {kind: set() for kind in KINDS}
    for keys in several:
        for kind, more in keys.items():
            united[kind] |= more
    return united
