"""A cluster as its master sees it: the settings, the NodeFeatures that count, and the rules."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from nfd.api.names import NODE_NAME_LABEL
from nfd.api.rules import NodeFeatureRule
from nfd.cluster.reader import NAMESPACES, NODE_FEATURES, RULES, Absent, Source
from nfd.cluster.running_master import find_masters
from nfd.engine.config import MasterSettings, read_config
from nfd.features.index import NodeFeatureIndex
from nfd.features.objects import CachedNodeFeature, decode_node_feature
from nfd.formats import yaml


@dataclass(frozen=True)
class MasterHints:
    """What the user says of the master. The rest is looked up."""

    namespace: str | None = None
    config_file: str | None = None


@dataclass(frozen=True)
class MasterView:
    settings: MasterSettings
    settings_origin: str
    """Which settings these are, in words."""
    features: NodeFeatureIndex
    notes: Sequence[str]
    """Why the real master may decide otherwise."""

    def has_workers_object(self, node: str) -> bool:
        return any(each.is_from_worker(self.settings.namespace) for each in self.features.objects_of(node))


def view_master(source: Source, hints: MasterHints, node: str = "") -> MasterView:
    """With `node`, the features of that node alone."""
    objects = list(feature_objects(source, node))
    settings, origin, notes = _settings(source, hints, hints.namespace or workers_namespace(objects))
    book = NodeFeatureIndex(settings.namespace)
    if selector := settings.config.restrictions.node_feature_namespace_selector:
        selected = {each.name for each in source.metadata(NAMESPACES) if selector.matches(each.labels)}
        book = NodeFeatureIndex(settings.namespace, selected.__contains__)
    for each in objects:
        book.put(each)
    return MasterView(settings, origin, book, notes)


def feature_objects(source: Source, node: str = "") -> Iterator[CachedNodeFeature]:
    for item in source.items(NODE_FEATURES, f"{NODE_NAME_LABEL}={node}" if node else ""):
        try:
            yield decode_node_feature(item)
        except msgspec.DecodeError as error:
            raise source.malformed(item, error) from None


def workers_namespace(objects: Iterable[CachedNodeFeature]) -> str:
    """A worker names its object like the node. Should a third party do so too, the worker's is the larger."""
    sizes: Counter[str] = Counter()
    for each in objects:
        if each.name == each.node:
            sizes[each.namespace] += 1 + len(each.features)
    return max(sorted(sizes), key=sizes.__getitem__, default="")


def settings_in(path: str | None, namespace: str = "") -> MasterSettings:
    """Those of a master with that config file and no flags. Unlike the daemon, this needs the file to exist."""
    layer = yaml.parse_one(yaml.read_file(path), path) if path else None
    return MasterSettings(read_config([layer] if layer else []), namespace)


def applied_rules(source: Source) -> tuple[dict[str, NodeFeatureRule], list[str]]:
    """By name, with a note if the source may simply have left them out."""
    try:
        return {each.metadata.name: each for each in source.objects(RULES, NodeFeatureRule)}, []
    except Absent as error:
        return {}, [f"No applied rules are taken into account: {error}"]


def _settings(source: Source, hints: MasterHints, namespace: str) -> tuple[MasterSettings, str, list[str]]:
    if hints.config_file:
        return settings_in(hints.config_file, namespace), hints.config_file, []
    masters = find_masters(source, namespace)
    if not masters and namespace and not hints.namespace:
        masters = find_masters(source, "")
    if not masters:
        return MasterSettings(namespace=namespace), "the defaults (no nfd-master found; see --master-config)", []
    master = min(masters, key=lambda each: each.settings.instance)
    notes = [f"Defaults stand in for settings of {master.name}: {master.gap}; see --master-config"] * bool(master.gap)
    instance = master.settings.instance, master.settings.namespace
    if others := [each.name for each in masters if (each.settings.instance, each.settings.namespace) != instance]:
        notes.append(f"Other masters run too, and are left out: {', '.join(others)}")
    return master.settings, master.name + (master.config_map and f" and ConfigMap {master.config_map}"), notes
