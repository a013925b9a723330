"""Feature sets as interned bytes.

Most nodes of a fleet have the same features, and rules read few of them. So each set stays JSON, is stored once however
many nodes have it, and is decoded only while rules are reading it.
"""

import hashlib
import weakref
import zlib
from collections import OrderedDict, deque
from collections.abc import Hashable
from typing import Any, Literal

import msgspec

from nfd.api.features import AttributeSet, FlagSet, InstanceSet
from nfd.formats.errors import FormatError
from nfd.rules.feature import Feature

SetKind = Literal["flags", "attributes", "instances", "labels"]

_COMPRESS_FROM = 1024
_DECODED_BYTES = 2 * 2**20  # Counted as JSON. Decoded, they take about eight times that.
_ENTRY_BYTES = 256
_RECENT_DECODES = 256

_DECODERS: dict[SetKind, msgspec.json.Decoder[Any]] = {
    "flags": msgspec.json.Decoder(FlagSet),
    "attributes": msgspec.json.Decoder(AttributeSet),
    "instances": msgspec.json.Decoder(InstanceSet),
    "labels": msgspec.json.Decoder(dict[str, str] | None),
}


class InternedSet:
    """A feature set, or an object's labels. Equal content is the same object, so its identity is a cheap cache key."""

    __slots__ = ("__weakref__", "_key", "_key_names", "_stored", "kind", "size")

    def __init__(self, kind: SetKind, raw: msgspec.Raw) -> None:
        self.kind, self.size = kind, len(raw)
        self._stored = zlib.compress(raw, 1) if self.size >= _COMPRESS_FROM else bytes(raw)
        self._key_names: frozenset[str] | None = None
        self._key: Hashable = None

    def cache_key(self, names: frozenset[str] | None) -> Hashable:
        """Returns a value that is equal for sets that agree in those flags or attributes. None stands for all."""
        if names is None or self.kind == "instances":
            return self
        if names is not self._key_names and names != self._key_names:
            try:
                elements = self.decode().elements
            except FormatError:
                return self
            present = sorted(names & elements.keys())
            self._key = self.kind, *present, *(elements[name] for name in present if self.kind == "attributes")
        self._key_names = names
        return self._key

    def decode(self) -> Any:
        content = zlib.decompress(self._stored) if self.size >= _COMPRESS_FROM else self._stored
        try:
            return _DECODERS[self.kind].decode(content)
        except msgspec.DecodeError as error:
            raise FormatError(f"the NodeFeature's {self.kind} are malformed: {error}") from None


InternedSets = tuple[InternedSet, ...]
"""All sets of one feature name, in merge order."""

_pools: dict[SetKind, weakref.WeakValueDictionary[bytes, InternedSet]] = {
    kind: weakref.WeakValueDictionary() for kind in _DECODERS
}


def intern(kind: SetKind, raw: msgspec.Raw) -> InternedSet:
    pool, digest = _pools[kind], hashlib.sha256(raw).digest()
    interned = pool.get(digest)
    if interned is None:
        interned = pool[digest] = InternedSet(kind, raw)
    return interned


def intern_value(kind: SetKind, value: object) -> InternedSet:
    return intern(kind, msgspec.Raw(msgspec.json.encode(value, order="sorted")))


class _Lru:
    def __init__(self, max_bytes: int) -> None:
        self._features: OrderedDict[InternedSets, Feature] = OrderedDict()
        self._bytes, self._max_bytes = 0, max_bytes

    def get(self, sets: InternedSets) -> Feature | None:
        if feature := self._features.get(sets):
            self._features.move_to_end(sets)
        return feature

    def put(self, sets: InternedSets, feature: Feature) -> None:
        while self._features and self._bytes + _weight(sets) > self._max_bytes:
            self._bytes -= _weight(self._features.popitem(last=False)[0])
        self._features[sets] = feature
        self._bytes += _weight(sets)


class _DecodedCache:
    """Caches decoded features. One that a single node has passes through the small cache, and displaces no other."""

    def __init__(self) -> None:
        self._small, self._large = _Lru(_DECODED_BYTES // 8), _Lru(_DECODED_BYTES)
        self._recently_decoded: deque[int] = deque(maxlen=_RECENT_DECODES)  # Their hashes.

    def __call__(self, sets: InternedSets) -> Feature:
        if feature := self._large.get(sets) or self._small.get(sets):
            return feature
        feature = _merge(sets)
        (self._large if hash(sets) in self._recently_decoded else self._small).put(sets, feature)
        self._recently_decoded.append(hash(sets))
        return feature


feature_of = _DecodedCache()


def _weight(sets: InternedSets) -> int:
    return _ENTRY_BYTES + sum(interned.size for interned in sets)


def _merge(sets: InternedSets) -> Feature:
    """Merges sets: flags are united, later attributes override earlier ones, and instances are appended."""
    merged: dict[SetKind, Any] = {}
    for interned in sets:
        elements = interned.decode().elements
        if interned.kind == "instances":
            merged.setdefault(interned.kind, []).extend(each.attributes for each in elements)
        elif merged.setdefault(interned.kind, elements) is not elements:
            merged[interned.kind].update(elements)
    return Feature(merged.get("flags"), merged.get("attributes"), merged.get("instances"))
