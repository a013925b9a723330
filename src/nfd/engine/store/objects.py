"""NodeFeature objects, reduced to what rules need, and the merging of one node's objects."""

import functools
import sys
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from nfd.api import names, shared
from nfd.api.features import NodeFeature
from nfd.api.meta import ObjectMeta
from nfd.engine.store.interning import InternedSet, InternedSets, SetKind, feature_of, intern, intern_value
from nfd.formats.errors import FormatError
from nfd.rules.feature import Feature

Reference = tuple[str, str]
"""The name of a feature, and the key of the shared object that holds it."""

ANY_FEATURE = "*"

_NO_LABELS = msgspec.Raw(b"{}")


class _RawFeatures(msgspec.Struct):
    flags: dict[str, msgspec.Raw] | None = None
    attributes: dict[str, msgspec.Raw] | None = None
    instances: dict[str, msgspec.Raw] | None = None


class _RawSpec(msgspec.Struct):
    features: _RawFeatures | None = None
    labels: msgspec.Raw = _NO_LABELS


class _RawObject(msgspec.Struct):
    metadata: ObjectMeta
    spec: _RawSpec = msgspec.field(default_factory=_RawSpec)


_decode = msgspec.json.Decoder(_RawObject).decode


@dataclass(frozen=True, slots=True)
class CachedNodeFeature:
    namespace: str
    name: str
    resource_version: str
    node: str
    """The node's name. An object that names no node is ignored."""
    is_pod_owned: bool
    """Whether a Pod or DaemonSet owns it, so that garbage collection can delete it unintentionally."""
    features: Mapping[str, InternedSets]
    labels: InternedSet
    references: tuple[Reference, ...] = ()
    """The features that it leaves to shared objects, and whose content is not in `features`."""
    is_shared: bool = False
    """Whether it is a shared object. If its content does not match its name, it has no features."""
    packed_history: bytes = b""
    """The annotation with the history of the hardware, compressed, because few readers need it."""
    worker_settings: str | None = None
    """The digest of its worker's version and settings. It is empty for NFD's worker, and None for other programs."""
    is_orphaned: bool = False
    """Whether the Pod and DaemonSet that owned it are gone, and only its Node keeps it for the sake of its history."""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    def is_from_worker(self, nfd_namespace: str) -> bool:
        return self.namespace == nfd_namespace and self.name == self.node


def decode_node_feature(raw: bytes | msgspec.Raw) -> CachedNodeFeature:
    """Decodes the object's JSON without keeping a reference to it. Raises msgspec.DecodeError."""
    found = _decode(raw)
    metadata, by_kind = found.metadata, found.spec.features or _RawFeatures()
    features: dict[str, InternedSets] = {}
    kinds: tuple[SetKind, ...] = ("flags", "attributes", "instances")
    for kind in kinds:
        for name, content in (getattr(by_kind, kind) or {}).items():
            features[sys.intern(name)] = (*features.get(name, ()), intern(kind, content))
    is_shared = shared.is_shared(metadata.labels)
    if is_shared and shared.shared_name(msgspec.json.decode(raw, type=NodeFeature).spec.features) != metadata.name:
        features = {}
    annotation = metadata.annotations.get(shared.REFERENCES_ANNOTATION)
    node = metadata.labels.get(names.NODE_NAME_LABEL, "")
    is_from_a_worker = metadata.name == node and names.WORKER_VERSION_ANNOTATION in metadata.annotations
    worker_settings = sys.intern(metadata.annotations.get(names.WORKER_SETTINGS_ANNOTATION, ""))
    is_pod_owned = any(owner.kind in ("Pod", "DaemonSet") for owner in metadata.owner_references)
    first_owners = metadata.annotations.get(names.WORKER_OWNERS_ANNOTATION, "").split(",")
    return CachedNodeFeature(
        sys.intern(metadata.namespace),
        sys.intern(metadata.name),
        metadata.resource_version,
        sys.intern(node),
        is_pod_owned,
        features,
        intern("labels", found.spec.labels),
        _references(metadata.namespace, annotation) if annotation else (),
        is_shared,
        zlib.compress(history.encode()) if (history := metadata.annotations.get(names.HISTORY_ANNOTATION)) else b"",
        worker_settings if is_from_a_worker or worker_settings else None,
        not is_pod_owned and ("pod" in first_owners or "ds" in first_owners),
    )


def unreadable_node_feature(metadata: ObjectMeta) -> CachedNodeFeature:
    """Returns what stands for an object that cannot be decoded. Any feature of its node is then unknown."""
    node = metadata.labels.get(names.NODE_NAME_LABEL, "")
    labels = intern("labels", _NO_LABELS)
    unknown = ((ANY_FEATURE, ""),)
    return CachedNodeFeature(
        metadata.namespace, metadata.name, metadata.resource_version, node, False, {}, labels, unknown
    )


@functools.lru_cache(maxsize=256)
def _references(namespace: str, annotation: str) -> tuple[Reference, ...]:
    try:
        references = shared.read_references({shared.REFERENCES_ANNOTATION: annotation})
    except FormatError:
        return ((ANY_FEATURE, ""),)  # Nothing says which features are missing, so any may be.
    return tuple((feature, f"{namespace}/{name}") for feature, name in references.items())


@dataclass(frozen=True, slots=True)
class MergedFeatures:
    """The features of all of a node's objects."""

    objects: Sequence[CachedNodeFeature]
    """The objects in merge order. A later one overrides an earlier one."""
    sets: Mapping[str, InternedSets]
    unreadable: frozenset[str] = frozenset()
    """The features that come from other objects than NodeFeatures, and are unknown now."""

    def lookup(self, name: str) -> Feature | None:
        sets = self.sets.get(name)
        return feature_of(sets) if sets else None

    @property
    def unresolved(self) -> set[str]:
        """Returns the features that are unknown, such as those whose shared objects are missing or edited."""
        return {feature for cached in self.objects for feature, _ in cached.references} | self.unreadable

    @property
    def node(self) -> str:
        return self.objects[0].node if self.objects else ""

    def with_sets(self, name: str, sets: InternedSets | None) -> "MergedFeatures":
        """Returns these features and one that Kubernetes supplies. None means that it is unknown."""
        if sets is None:
            return replace(self, unreadable=self.unreadable | {name})
        return MergedFeatures(self.objects, {**self.sets, name: (*self.sets.get(name, ()), *sets)}, self.unreadable)

    def with_attributes(self, name: str, elements: Mapping[str, str]) -> "MergedFeatures":
        return self.with_sets(name, (intern_value("attributes", {"elements": elements}),))


def in_merge_order(objects: Iterable[CachedNodeFeature], nfd_namespace: str) -> list[CachedNodeFeature]:
    return sorted(objects, key=lambda each: (each.namespace != nfd_namespace, each.name, each.namespace))


def merge(objects: Sequence[CachedNodeFeature]) -> MergedFeatures:
    """Merges objects that are already in merge order."""
    if len(objects) == 1:
        return MergedFeatures(objects, objects[0].features)
    sets: dict[str, InternedSets] = {}
    from_a_worker: set[str] = set()
    for cached in objects:
        # A second installation's worker describes the same devices again, so the first worker's feature stands alone.
        is_worker = cached.worker_settings is not None and cached.name == cached.node
        for name, more in cached.features.items():
            if not (is_worker and name in from_a_worker):
                sets[name] = sets.get(name, ()) + more
        if is_worker:
            from_a_worker.update(cached.features)
    return MergedFeatures(objects, sets)


def cache_node_feature(source: NodeFeature) -> CachedNodeFeature:
    """Returns the cached form of an object that comes from a file or from discovery."""
    return decode_node_feature(msgspec.json.encode(source))
