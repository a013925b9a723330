"""Feature sets as interned bytes.

A fleet is mostly copies, and rules name few features. So each set stays the JSON that it came as, is kept once however
many nodes have it, and is decoded only while rules are reading it.
"""

import hashlib
import weakref
import zlib
from collections import OrderedDict
from typing import Any, Literal

import msgspec

from nfd.api.features import AttributeSet, FlagSet, InstanceSet
from nfd.formats.errors import FormatError
from nfd.rules.feature import Feature

SetKind = Literal["flags", "attributes", "instances", "labels"]

_COMPRESS_FROM = 1024
_DECODED_BYTES = 2 * 2**20  # Counted as JSON. Decoded, they take about eight times that.
_ENTRY_BYTES = 256

_DECODERS: dict[SetKind, msgspec.json.Decoder[Any]] = {
    "flags": msgspec.json.Decoder(FlagSet),
    "attributes": msgspec.json.Decoder(AttributeSet),
    "instances": msgspec.json.Decoder(InstanceSet),
    "labels": msgspec.json.Decoder(dict[str, str] | None),
}


class InternedSet:
    """One set, or one object's labels. Equal content is the same Part, so its identity is a cheap cache key."""

    __slots__ = ("__weakref__", "_stored", "shape", "size")

    def __init__(self, shape: SetKind, raw: msgspec.Raw) -> None:
        self.shape, self.size = shape, len(raw)
        self._stored = zlib.compress(raw, 1) if self.size >= _COMPRESS_FROM else bytes(raw)

    def decode(self) -> Any:
        content = zlib.decompress(self._stored) if self.size >= _COMPRESS_FROM else self._stored
        try:
            return _DECODERS[self.shape].decode(content)
        except msgspec.DecodeError as error:
            raise FormatError(f"the NodeFeature's {self.shape} are malformed: {error}") from None


InternedSets = tuple[InternedSet, ...]
"""All that is known under one feature name, in the order of merging."""

_pools: dict[SetKind, weakref.WeakValueDictionary[bytes, InternedSet]] = {
    shape: weakref.WeakValueDictionary() for shape in _DECODERS
}


def intern(shape: SetKind, raw: msgspec.Raw) -> InternedSet:
    pool, digest = _pools[shape], hashlib.sha256(raw).digest()
    part = pool.get(digest)
    if part is None:
        part = pool[digest] = InternedSet(shape, raw)
    return part


class _Decoded:
    """The features that were read most recently."""

    def __init__(self) -> None:
        self._features: OrderedDict[InternedSets, Feature] = OrderedDict()
        self._bytes = 0

    def __call__(self, parts: InternedSets) -> Feature:
        if feature := self._features.get(parts):
            self._features.move_to_end(parts)
            return feature
        feature = _merge(parts)
        while self._features and self._bytes + _weight(parts) > _DECODED_BYTES:
            self._bytes -= _weight(self._features.popitem(last=False)[0])
        self._features[parts] = feature
        self._bytes += _weight(parts)
        return feature


feature_of = _Decoded()


def _weight(parts: InternedSets) -> int:
    return _ENTRY_BYTES + sum(part.size for part in parts)


def _merge(parts: InternedSets) -> Feature:
    """Flags are united, later attributes win, and instances are appended."""
    merged: dict[SetKind, Any] = {}
    for part in parts:
        elements = part.decode().elements
        if part.shape == "instances":
            merged.setdefault(part.shape, []).extend(each.attributes for each in elements)
        elif merged.setdefault(part.shape, elements) is not elements:
            merged[part.shape].update(elements)
    return Feature(merged.get("flags"), merged.get("attributes"), merged.get("instances"))
