"""NodeFeature objects, trimmed to what decides marks, and their merging for one node."""

import functools
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from nfd.api.meta import Metadata
from nfd.api.names import FEATURE_PREFIX, NODE_NAME_LABEL
from nfd.marks.parts import Part, Parts, Shape, feature_of, intern
from nfd.marks.settings import Settings
from nfd.rules.feature import Feature

_NO_LABELS = msgspec.Raw(b"{}")


class _RawFeatures(msgspec.Struct):
    flags: dict[str, msgspec.Raw] | None = None
    attributes: dict[str, msgspec.Raw] | None = None
    instances: dict[str, msgspec.Raw] | None = None


class _RawSpec(msgspec.Struct):
    features: _RawFeatures | None = None
    labels: msgspec.Raw = _NO_LABELS


class _RawObject(msgspec.Struct):
    metadata: Metadata
    spec: _RawSpec = msgspec.field(default_factory=_RawSpec)


_decode = msgspec.json.Decoder(_RawObject).decode


@dataclass(frozen=True, slots=True)
class FeatureObject:
    namespace: str
    name: str
    resource_version: str
    node: str
    """Empty if the object names no node, and then it is ignored."""
    follows_a_pod: bool
    """A Pod or DaemonSet owns it, so it can be deleted without anybody meaning to."""
    features: Mapping[str, Parts]
    labels: Part

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    def is_the_workers(self, settings: Settings) -> bool:
        return self.namespace == settings.namespace and self.name == self.node


def read_feature_object(raw: bytes | msgspec.Raw) -> FeatureObject:
    """From the object's JSON, of which nothing is kept alive. Raises msgspec.DecodeError."""
    found = _decode(raw)
    metadata, sets = found.metadata, found.spec.features or _RawFeatures()
    features: dict[str, Parts] = {}
    shapes: tuple[Shape, ...] = ("flags", "attributes", "instances")
    for shape in shapes:
        for name, content in (getattr(sets, shape) or {}).items():
            features[sys.intern(name)] = (*features.get(name, ()), intern(shape, content))
    return FeatureObject(
        metadata.namespace,
        metadata.name,
        metadata.resource_version,
        metadata.labels.get(NODE_NAME_LABEL, ""),
        any(owner.kind in ("Pod", "DaemonSet") for owner in metadata.owner_references),
        features,
        intern("labels", found.spec.labels),
    )


@dataclass(frozen=True, slots=True)
class NodeFeatures:
    """A node's objects, merged."""

    objects: Sequence[FeatureObject]
    """In the order of merging: a later one wins."""
    parts: Mapping[str, Parts]

    def lookup(self, name: str) -> Feature | None:
        parts = self.parts.get(name)
        return feature_of(parts) if parts else None


def in_merge_order(objects: Iterable[FeatureObject], settings: Settings) -> list[FeatureObject]:
    return sorted(objects, key=lambda each: (each.namespace != settings.namespace, each.name, each.namespace))


def merge(objects: Sequence[FeatureObject]) -> NodeFeatures:
    """The objects must be in merge order."""
    if len(objects) == 1:
        return NodeFeatures(objects, objects[0].features)
    parts: dict[str, Parts] = {}
    for each in objects:
        for name, more in each.features.items():
            parts[name] = parts.get(name, ()) + more
    return NodeFeatures(objects, parts)


def requested_labels(source: FeatureObject, settings: Settings) -> Mapping[str, str]:
    """The object's `spec.labels`, with full keys, if they count."""
    if settings.config.restrictions.deny_node_feature_labels and not source.is_the_workers(settings):
        return {}
    return _prefixed_labels(source.labels, settings)


@functools.lru_cache(maxsize=64)
def _prefixed_labels(labels: Part, settings: Settings) -> Mapping[str, str]:
    return prefixed(labels.decode() or {}, settings)


def prefixed(entries: Mapping[str, str], settings: Settings) -> Mapping[str, str]:
    """Keys without a namespace get the default one. Of two forms of one key, the full one wins."""
    if not settings.auto_prefix:
        return entries
    full = {key: value for key, value in entries.items() if "/" in key}
    return {FEATURE_PREFIX + key: value for key, value in entries.items() if "/" not in key} | full
