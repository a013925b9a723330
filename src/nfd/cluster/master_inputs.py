"""Reads what a cluster's master decides from: its settings, the NodeFeatures that it serves, and the rules."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from nfd.api.names import NODE_NAME_LABEL
from nfd.api.node import Node
from nfd.api.rules import NodeFeatureRule
from nfd.cluster.reader import NAMESPACES, NODE_FEATURES, RULES, ClusterReader, KindMissing
from nfd.cluster.running_master import find_masters
from nfd.engine.config import MasterSettings, read_config
from nfd.engine.inputs import Inputs
from nfd.features.index import NodeFeatureIndex
from nfd.features.objects import CachedNodeFeature, MergedFeatures, decode_node_feature
from nfd.formats import yaml


@dataclass(frozen=True)
class MasterOptions:
    """What the command line says about the master. The rest is looked up in the cluster."""

    namespace: str | None = None
    config_file: str | None = None


@dataclass(frozen=True)
class ClusterMaster:
    settings: MasterSettings
    settings_origin: str
    """Where the settings were found, for messages."""
    inputs: Inputs
    notes: Sequence[str]
    """Why the real master may decide otherwise."""

    @property
    def features(self) -> NodeFeatureIndex:
        return self.inputs.features

    def features_of(self, node: Node) -> MergedFeatures:
        """Returns all that rules can read about the Node, `node.label` included."""
        return self.inputs.with_labels_of(node, self.features.merged(node.metadata.name))

    def has_worker_object(self, node: str) -> bool:
        return any(each.is_from_worker(self.settings.namespace) for each in self.features.objects_of(node))


def read_master(cluster: ClusterReader, options: MasterOptions, node: str = "") -> ClusterMaster:
    """Returns the master's settings and the NodeFeatures of every node, or only those of `node`."""
    objects = list(feature_objects(cluster, node))
    settings, origin, notes = _settings(cluster, options, options.namespace or workers_namespace(objects))
    inputs = Inputs(settings)
    if settings.config.restrictions.node_feature_namespace_selector:
        for namespace in cluster.metadata(NAMESPACES):
            inputs.put_namespace(namespace.name, namespace.labels)
    for each in objects:
        inputs.features.put(each)
    return ClusterMaster(settings, origin, inputs, notes)


def feature_objects(cluster: ClusterReader, node: str = "") -> Iterator[CachedNodeFeature]:
    for item in cluster.items(NODE_FEATURES, f"{NODE_NAME_LABEL}={node}" if node else ""):
        try:
            yield decode_node_feature(item)
        except msgspec.DecodeError as error:
            raise cluster.malformed(item, error) from None


def workers_namespace(objects: Iterable[CachedNodeFeature]) -> str:
    """Returns the namespace of the largest objects that are named like their node, as a worker's are."""
    sizes: Counter[str] = Counter()
    for each in objects:
        if each.name == each.node:
            sizes[each.namespace] += 1 + len(each.features)
    return max(sorted(sizes), key=sizes.__getitem__, default="")


def read_settings(path: str | None, namespace: str = "") -> MasterSettings:
    """Returns the settings of a master with that config file and no flags. The file must exist."""
    layer = yaml.parse_one(yaml.read_file(path), path) if path else None
    return MasterSettings(read_config([layer] if layer else []), namespace)


def applied_rules(cluster: ClusterReader) -> tuple[dict[str, NodeFeatureRule], list[str]]:
    """Returns the rule objects by name, and a note if a dump may simply have left them out."""
    try:
        return {each.metadata.name: each for each in cluster.objects(RULES, NodeFeatureRule)}, []
    except KindMissing as error:
        return {}, [f"No applied rules are taken into account: {error}"]


def _settings(cluster: ClusterReader, options: MasterOptions, namespace: str) -> tuple[MasterSettings, str, list[str]]:
    if options.config_file:
        return read_settings(options.config_file, namespace), options.config_file, []
    masters = find_masters(cluster, namespace)
    if not masters and namespace and not options.namespace:
        masters = find_masters(cluster, "")
    if not masters:
        return MasterSettings(namespace=namespace), "the defaults (no nfd-master found; see --master-config)", []
    master = min(masters, key=lambda each: each.settings.instance)
    notes = [f"Defaults replace settings of {master.name}: {master.error}; see --master-config"] if master.error else []
    instance = master.settings.instance, master.settings.namespace
    if others := [each.name for each in masters if (each.settings.instance, each.settings.namespace) != instance]:
        notes.append(f"Other masters run too, and are left out: {', '.join(others)}")
    return master.settings, master.name + (master.config_map and f" and ConfigMap {master.config_map}"), notes
