"""All that a master knows besides the Nodes themselves, and its decision about one Node.

Each method that takes in a change returns the nodes that need a new decision. The caller brings the time.
"""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass

from nfd.api.node import Node
from nfd.api.rules import NodeFeatureRule
from nfd.engine.config import MasterSettings
from nfd.engine.desired import DesiredState, Evaluator
from nfd.engine.holds import Reason, Sparing
from nfd.engine.outputs import OUTPUT_KINDS, OutputKeys, OutputKind
from nfd.engine.ownership import owned_keys
from nfd.engine.patch import NodePatch, compute_patch
from nfd.engine.ruleset import ActiveRule, RuleSet
from nfd.features.index import NodeFeatureIndex
from nfd.features.objects import CachedNodeFeature, MergedFeatures


@dataclass(frozen=True)
class Decision:
    wanted: DesiredState
    update: NodePatch
    held: Mapping[Reason, int]
    """How many of the Node's marks only the guard keeps there."""


class State:
    def __init__(self, settings: MasterSettings) -> None:
        self.settings = settings
        self.features = NodeFeatureIndex(settings.namespace, self._is_visible)
        self.rules = RuleSet(settings)
        self.is_stale = False
        """Set while changes to features, rules or namespaces may be going unseen. Then nothing is removed."""
        self._sparing = Sparing(settings)
        self._selector = settings.config.restrictions.node_feature_namespace_selector
        self._selected: set[str] = set()

    def start(self, names: Iterable[str], node: Callable[[str], Node]) -> None:
        """Call it with all Nodes once everything has been read, and `end_grace` one grace period later."""
        self._sparing.start(names, lambda name: self._tracked(node(name)), self.features, self.rules.active)

    def end_grace(self) -> Iterable[str]:
        return self._sparing.end_period()

    def resync(self) -> None:
        self._sparing.resync()

    def put_feature(self, old: CachedNodeFeature | None, new: CachedNodeFeature) -> set[str]:
        moved_from = {old.node} if old and old.node and old.node != new.node else set()
        if old and moved_from:
            self.features.remove(old)
        self._sparing.object_seen(new.node, new.is_from_worker(self.settings.namespace))
        return moved_from | self.features.put(new)

    def remove_feature(self, old: CachedNodeFeature, node_exists: bool, now: float) -> float | None:
        """If its content is held, the time at which to call `features.end_holds`."""
        period = self.settings.config.safety.grace_period
        until = now + period if old.is_pod_owned and node_exists and period > 0 else None
        self.features.remove(old, until)
        return until

    def node_gone(self, node: str) -> None:
        """The Node was deleted, or another has taken its name."""
        self.features.end_holds(node)
        self._sparing.node_gone(node)

    def put_rules(self, new: NodeFeatureRule, compiled: Sequence[ActiveRule] | None = None) -> None:
        self.rules.put(new, compiled)
        self._sparing.rules_changed(self.rules.active)

    def remove_rules(self, name: str) -> None:
        self.rules.remove(name)
        self._sparing.rules_changed(self.rules.active)

    def put_namespace(self, name: str, labels: Mapping[str, str] | None) -> set[str]:
        """None for one that is gone."""
        selected = labels is not None and self._selector is not None and self._selector.matches(labels)
        if selected == (name in self._selected):
            return set()
        self._selected ^= {name}
        return self.features.nodes_in(name)

    def deciding(self, node: Node) -> Generator[ActiveRule, None, Decision]:
        """Yields after each rule, so that a caller can pause. What changes meanwhile is left to the next decision."""
        name, rules = node.metadata.name, self.rules.active
        spared = list(self._sparing.spared(name))
        if self.is_stale:
            spared.append(("stale_view", self._tracked(node)))
        live = self.features.merged(name) if self.features.is_held(name) else None

        wanted = yield from self._evaluating(self.features.in_force(name), rules)
        update = compute_patch(node, wanted, self.settings, _united(keys for _, keys in spared) if spared else None)

        held = Counter(next(why for why, keys in spared if key in keys.get(kind, ())) for kind, key in update.kept)
        for origin, marks in wanted.candidates:
            if isinstance(origin, ActiveRule) and origin.is_held:
                held["broken_rule"] += sum(len(marks[kind].keys() & wanted.outputs[kind].keys()) for kind in marks)
        if live is not None:
            without = yield from self._evaluating(live, rules)
            held["feature_lost"] += sum(
                len(wanted.outputs[kind].keys() - without.outputs[kind].keys()) for kind in OUTPUT_KINDS
            )
        return Decision(wanted, update, +held)

    def decide(self, node: Node) -> Decision:
        steps = self.deciding(node)
        while True:
            try:
                next(steps)
            except StopIteration as end:
                decision: Decision = end.value
                return decision

    def _evaluating(
        self, features: MergedFeatures, rules: Iterable[ActiveRule]
    ) -> Generator[ActiveRule, None, DesiredState]:
        evaluation = Evaluator(features, self.settings)
        for rule in rules:
            evaluation.apply(rule)
            yield rule
        return evaluation.finish()

    def _tracked(self, node: Node) -> OutputKeys:
        return owned_keys(node.metadata.annotations, self.settings.instance)

    def _is_visible(self, namespace: str) -> bool:
        return self._selector is None or namespace in self._selected


def _united(several: Iterable[OutputKeys]) -> OutputKeys:
    united: dict[OutputKind, set[str]] = {kind: set() for kind in OUTPUT_KINDS}
    for keys in several:
        for kind, more in keys.items():
            united[kind] |= more
    return united
