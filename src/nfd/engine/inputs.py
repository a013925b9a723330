"""Everything that a decision depends on besides the Node itself. The informers' event handlers keep it current."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nfd.engine.config import MasterSettings
from nfd.engine.ruleset import ActiveRule, RuleSet
from nfd.features.index import NodeFeatureIndex
from nfd.features.objects import CachedNodeFeature, MergedFeatures


@dataclass(frozen=True)
class NodeInputs:
    """A snapshot of the inputs for one Node, which stays the same while its decision is computed."""

    settings: MasterSettings
    objects: Sequence[CachedNodeFeature]
    features: MergedFeatures
    live_features: MergedFeatures | None
    """The features without those of lost NodeFeatures, or None if none is lost."""
    rules: Sequence[ActiveRule]
    unknown_rules: Sequence[ActiveRule]
    is_stale: bool
    resynced_at: float

    @property
    def has_worker_object(self) -> bool:
        return any(each.is_from_worker(self.settings.namespace) for each in self.objects)


class Inputs:
    def __init__(self, settings: MasterSettings) -> None:
        self.settings = settings
        self.features = NodeFeatureIndex(settings.namespace, self._is_selected)
        self.rules = RuleSet(settings)
        self.is_stale = False
        """Whether changes to NodeFeatures, rules or namespaces may be going unseen."""
        self.resynced_at = 0.0
        """The time of the last resync or change of rules."""
        self._selector = settings.config.restrictions.node_feature_namespace_selector
        self._selected_namespaces: set[str] = set()

    def of_node(self, name: str) -> NodeInputs:
        features, rules = self.features, self.rules
        live = features.merged(name) if features.lost(name) else None
        merged = features.objects_of(name), features.merged_with_lost(name), live
        return NodeInputs(self.settings, *merged, rules.active, rules.unknown, self.is_stale, self.resynced_at)

    def put_feature(self, old: CachedNodeFeature | None, new: CachedNodeFeature) -> set[str]:
        """Records a created or updated NodeFeature, and returns the affected nodes."""
        if old and old.node and old.node != new.node:
            self.features.remove(old)
            return {old.node} | self.features.put(new)
        return self.features.put(new)

    def remove_feature(self, old: CachedNodeFeature, node_exists: bool, now: float) -> None:
        """Records a deleted NodeFeature. One that a pod owned may be gone by accident, so its content is kept."""
        self.features.remove(old)
        if old.is_pod_owned and node_exists and self.settings.config.safety.grace_period > 0:
            self.features.keep_lost(old, now)

    def expire_lost_features(self, node: str, now: float) -> tuple[bool, float | None]:
        """Forgets lost objects whose grace period is over. Returns whether any was, and the seconds until the next."""
        period = self.settings.config.safety.grace_period
        remaining = {each.content.key: each.lost_at + period - now for each in self.features.lost(node)}
        expired = [key for key, seconds in remaining.items() if seconds <= 0]
        for key in expired:
            self.features.forget_lost(key)
        return bool(expired), min((seconds for seconds in remaining.values() if seconds > 0), default=None)

    def remove_node(self, name: str) -> None:
        for each in self.features.lost(name):
            self.features.forget_lost(each.content.key)

    def put_namespace(self, name: str, labels: Mapping[str, str] | None) -> set[str]:
        """Records a namespace's labels, or with None its deletion, and returns the affected nodes."""
        was_selected = self._is_selected(name)
        if labels is not None and self._selector is not None and self._selector.matches(labels):
            self._selected_namespaces.add(name)
        else:
            self._selected_namespaces.discard(name)
        return self.features.nodes_in(name) if self._is_selected(name) != was_selected else set()

    def _is_selected(self, namespace: str) -> bool:
        return self._selector is None or namespace in self._selected_namespaces
