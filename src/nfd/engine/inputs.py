"""Everything that a decision depends on besides the Node itself. The informers' event handlers keep it current."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nfd.api.node import Node
from nfd.engine.baselines import ActiveBaselines
from nfd.engine.config import MasterSettings
from nfd.engine.ownership import unowned_labels
from nfd.engine.ruleset import ActiveRules, Lint, RuleSet
from nfd.engine.store.index import NodeFeatureIndex
from nfd.engine.store.objects import CachedNodeFeature, MergedFeatures


@dataclass(frozen=True)
class CacheHealth:
    """Whether the caches can be trusted, and since when."""

    current_since: float | None = 0.0
    """It is None while the caches are stale: changes to NodeFeatures, rules or namespaces may be going unseen."""
    is_crd_deleted: bool = False
    """Whether objects were deleted with their CRD, and their owners have not yet had a grace period to restore them."""

    @property
    def is_stale(self) -> bool:
        return self.current_since is None

    def grace_left(self, period: float, since: float, now: float) -> float:
        """Returns the rest of a grace period. After an outage it starts again, so that workers get a whole one."""
        return period if self.current_since is None else max(since, self.current_since) + period - now


@dataclass(frozen=True)
class NodeInputs:
    """A snapshot of the inputs for one Node, which stays the same while its decision is computed."""

    settings: MasterSettings
    objects: Sequence[CachedNodeFeature]
    """The live and lost NodeFeatures, also those in namespaces that are not selected."""
    features: MergedFeatures
    live_features: MergedFeatures | None
    """The features without those of lost NodeFeatures, or None if none is lost."""
    active: ActiveRules
    health: CacheHealth
    resynced_at: float
    baselines: ActiveBaselines

    @property
    def has_worker_object(self) -> bool:
        return any(each.is_from_worker(self.settings.namespace) for each in self.objects)

    def grace_left(self, since: float, now: float) -> float:
        return self.health.grace_left(self.settings.config.safety.grace_period, since, now)


class Inputs:
    def __init__(self, settings: MasterSettings, lint: Lint = lambda *_: ()) -> None:
        self.settings = settings
        self.features = NodeFeatureIndex(settings.namespace, self.is_selected)
        self.rules = RuleSet(settings, lint=lint)
        self.baselines = ActiveBaselines()
        self.health = CacheHealth()
        self.resynced_at = 0.0
        """The time of the last resync or change of rules."""
        self._selector = settings.config.restrictions.node_feature_namespace_selector
        self._selected_namespaces: set[str] = set()

    def of_node(self, node: Node) -> NodeInputs:
        name, index, active = node.metadata.name, self.features, self.rules.snapshot
        features, live = index.merged_with_lost(name), index.merged(name) if index.lost(name) else None
        if active.reads_node_labels or self.baselines.reads_node_labels:
            features, live = self.with_labels_of(node, features), live and self.with_labels_of(node, live)
        objects = index.objects_of(name)
        return NodeInputs(self.settings, objects, features, live, active, self.health, self.resynced_at, self.baselines)

    def with_labels_of(self, node: Node, features: MergedFeatures) -> MergedFeatures:
        return features.with_node_labels(unowned_labels(node.metadata, self.settings.instance))

    def is_kept_when_lost(self, cached: CachedNodeFeature) -> bool:
        """Returns whether the object's deletion may be an accident, because a pod owns it."""
        has_grace_period = self.settings.config.safety.grace_period > 0
        return cached.is_pod_owned and has_grace_period and self.is_selected(cached.namespace)

    def expire_lost_features(self, node: str, now: float) -> tuple[bool, float | None]:
        """Forgets lost objects whose grace period is over. Returns whether any was, and the seconds until the next."""
        period, lost = self.settings.config.safety.grace_period, self.features.lost(node)
        remaining = {each.content.key: self.health.grace_left(period, each.lost_at, now) for each in lost}
        expired = [key for key, seconds in remaining.items() if seconds <= 0]
        for key in expired:
            self.features.forget(key)
        return bool(expired), min((seconds for seconds in remaining.values() if seconds > 0), default=None)

    def remove_node(self, name: str) -> None:
        for each in self.features.lost(name):
            self.features.forget(each.content.key)

    def put_namespace(self, name: str, labels: Mapping[str, str] | None) -> set[str]:
        """Records a namespace's labels, or with None its deletion, and returns the affected nodes."""
        was_selected = self.is_selected(name)
        if labels is not None and self._selector is not None and self._selector.matches(labels):
            self._selected_namespaces.add(name)
        elif labels is not None or not self.features.nodes_in(name):
            # The deletion of a namespace can arrive before that of its objects, which must count as lost.
            self._selected_namespaces.discard(name)
        return self.features.nodes_in(name) if self.is_selected(name) != was_selected else set()

    def is_selected(self, namespace: str) -> bool:
        return self._selector is None or namespace in self._selected_namespaces
