"""Everything that a decision depends on besides the Node itself. The master's handlers, or a command, fill it."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Literal, get_args

from nfd.api import names
from nfd.api.node import Node
from nfd.daemon.cache_health import CURRENT, CacheHealth
from nfd.engine import ownership
from nfd.engine.baselines import ActiveBaseline
from nfd.engine.config import MasterSettings
from nfd.engine.holds.annotations import name_in_record
from nfd.engine.holds.record import Record, Source
from nfd.engine.ruleset import RuleSet
from nfd.engine.store.devices import DeviceIndex
from nfd.engine.store.index import NodeFeatureIndex
from nfd.engine.store.objects import CachedNodeFeature, MergedFeatures

InputKind = Literal["NodeFeature", "NodeFeatureRule", "Namespace", "NodeBaseline", "ResourceSlice"]
REQUIRED_KINDS: tuple[InputKind, ...] = ("NodeFeature", "NodeFeatureRule", "Namespace")
"""Any key may depend on these. The master runs without the others."""

RecordedSources = Mapping[Source, Set[str]]
"""The rules and baselines that records list, without their publishers, each with the keys that it gave."""


@dataclass(frozen=True)
class NodeInputs:
    """A snapshot of the inputs for one Node, which stays the same while its decision is computed."""

    settings: MasterSettings
    objects: Sequence[CachedNodeFeature]
    """The Node's NodeFeatures, also those in namespaces that are not selected."""
    features: MergedFeatures
    rules: RuleSet
    baselines: Mapping[str, ActiveBaseline]
    health: Mapping[InputKind, CacheHealth]
    sources_on_any_node: Callable[[], RecordedSources]

    def name_of(self, cached: CachedNodeFeature) -> str:
        """Returns what the record calls a NodeFeature."""
        return name_in_record(cached.namespace, cached.name, cached.node, self.settings.namespace)

    @functools.cached_property
    def publishers(self) -> Mapping[str, CachedNodeFeature]:
        """Returns the NodeFeatures that count, by their names in the record."""
        return {self.name_of(cached): cached for cached in self.features.objects}


class Inputs:
    def __init__(self, settings: MasterSettings, records: Callable[[], Iterable[Record]] = tuple) -> None:
        """`records` returns the records of all Nodes. It is called only for a broken rule, or for a new Node."""
        self.settings = settings
        self.features = NodeFeatureIndex(settings.namespace, self.is_selected)
        self.devices = DeviceIndex()
        self.rules = RuleSet()
        self.baselines: Mapping[str, ActiveBaseline] = {}
        self.health: Mapping[InputKind, CacheHealth] = dict.fromkeys(get_args(InputKind), CURRENT)
        self.records = records
        self._recorded: tuple[RuleSet, RecordedSources] | None = None
        self._selector = settings.config.restrictions.node_feature_namespace_selector
        self._selected_namespaces: set[str] = set()

    def of_node(self, node: Node) -> NodeInputs:
        features = self.features_of(node, self.features_read())
        objects = self.features.objects_of(node.metadata.name)
        return NodeInputs(
            self.settings, objects, features, self.rules, self.baselines, self.health, self._sources_on_any_node
        )

    def features_read(self) -> Set[str]:
        """Returns those features from Kubernetes that some rule or baseline reads."""
        by_baselines = (name for baseline in self.baselines.values() for name in baseline.compiled.features)
        read = names.NODE_FEATURE_NAMES & self.rules.features_read
        return read | names.NODE_FEATURE_NAMES.intersection(by_baselines)

    def features_of(self, node: Node, from_kubernetes: Set[str] = names.NODE_FEATURE_NAMES) -> MergedFeatures:
        """Returns the features of the Node's NodeFeatures, and those from Kubernetes that are asked for."""
        features = self.features.merged(node.metadata.name)
        instance = self.settings.instance
        if names.NODE_LABEL_FEATURE in from_kubernetes:
            labels = ownership.unowned_labels(node.metadata, instance)
            features = features.with_attributes(names.NODE_LABEL_FEATURE, labels)
        if names.NODE_ALLOCATABLE_FEATURE in from_kubernetes:
            owned = ownership.owned_keys(node.metadata.annotations, instance)["extendedResource"]
            resources = {name: amount for name, amount in node.status.allocatable.items() if name not in owned}
            features = features.with_attributes(names.NODE_ALLOCATABLE_FEATURE, resources)
        if names.NODE_DEVICE_FEATURE in from_kubernetes:
            is_known = self.health["ResourceSlice"].is_current
            devices = self.devices.of_node(node.metadata.name) if is_known else None
            features = features.with_sets(names.NODE_DEVICE_FEATURE, devices)
        return features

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

    def forget_records(self) -> None:
        """Makes the next decision that needs the records of all Nodes read them again."""
        self._recorded = None

    def _sources_on_any_node(self) -> RecordedSources:
        if not self._recorded or self._recorded[0] is not self.rules:
            self._recorded = self.rules, recorded_sources(self.records())
        return self._recorded[1]


def recorded_sources(records: Iterable[Record]) -> RecordedSources:
    sources: dict[Source, set[str]] = {}
    for source, key, is_dormant in {entry for record in records for entry in record.entries}:
        if source.kind != "NodeFeature":
            given = sources.setdefault(source._replace(publishers=()), set())
            if not is_dormant:
                given.add(key)
    return sources
