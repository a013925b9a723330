"""The record on a Node says which source gave each key, and what that source looked like then.

It is all that the master must remember, so a restart or another leader changes no decision. It is JSON in the
annotation `guard-record`. The tracking annotations list the keys already, so it has only a short fingerprint of each.
"""

import base64
import functools
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, NamedTuple

import msgspec

from nfd.engine import ownership

SourceKind = Literal["NodeFeature", "NodeFeatureRule", "NodeBaseline"]
Publishers = tuple[tuple[str, str], ...]
"""NodeFeatures by name, each with the digest of its worker's settings."""

WORKER = "worker"
"""The name of the worker's NodeFeature in the record, so that equal Nodes have equal records."""

MAX_BYTES = 16 * 1024
_FINGERPRINT_LENGTH = 5
_Time = Annotated[int, msgspec.Meta(ge=0, le=2**40)]


class Source(NamedTuple):
    """A NodeFeature, a rule or a baseline, as it was declared. It says nothing of the facts that it judged."""

    kind: SourceKind
    object: str
    rule: str = ""
    revision: str = ""
    errors: str = ""
    """A digest of the errors that the rule had, if any."""
    publishers: Publishers = ()
    """The NodeFeatures whose features it read."""


class Keys(NamedTuple):
    """The fingerprints of a source's keys."""

    given: frozenset[str] = frozenset()
    dormant: frozenset[str] = frozenset()
    """Keys that it does not give, and would disrupt if it did: a taint, or a key that an earlier source gives."""


class Timer(NamedTuple):
    """Since when a Node has stood as it does with a baseline."""

    state: str
    since: _Time


@dataclass(frozen=True)
class Record:
    sources: Mapping[Source, Keys] = field(default_factory=dict)
    awaited: Mapping[str, str] = field(default_factory=dict)
    """What gets a grace period while it is missing, with the reason of that hold: NodeFeatures, and kinds of CRD."""
    held: Mapping[str, str] = field(default_factory=dict)
    """The keys that a workload or a limit holds, with the reason."""
    spent: Mapping[str, int] = field(default_factory=dict)
    """When the removal budget let a key change."""
    timers: Mapping[str, Timer] = field(default_factory=dict)
    is_first: bool = field(default=False, compare=False)
    """Whether the Node has no valid record, and this one stands in for it."""

    @functools.cached_property
    def giver_of(self) -> Mapping[str, Source]:
        return {key: source for source, keys in self.sources.items() for key in keys.given}

    def is_covered_by(self, other: "Record") -> bool:
        """Returns whether the other differs at most in further sources without keys, which are not worth a write."""
        if len(other.sources) > len(self.sources):
            needed = {source: keys for source, keys in other.sources.items() if any(keys) or source in self.sources}
            other = replace(other, sources=needed)
        return self == other


def digest(content: bytes, length: int) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest())[:length].decode()


@functools.lru_cache(maxsize=4096)
def fingerprint(output: tuple[str, str]) -> str:
    """Returns what stands for a key of some kind in the record."""
    return digest(" ".join(output).encode(), _FINGERPRINT_LENGTH)


def annotation_name(instance: str, suffix: str = "record") -> str:
    return f"{ownership.namespace_of(instance)}/guard-{suffix}"


class _Group(msgspec.Struct, omit_defaults=True):
    """The sources of one kind that read the same NodeFeatures."""

    kind: SourceKind
    objects: dict[str, list[list[str]]]
    """For each source: the rule's name, its revision, its given keys, dormant keys and errors."""
    publishers: dict[str, str] = msgspec.field(default_factory=dict, name="from")


class _Stored(msgspec.Struct, omit_defaults=True):
    sources: list[_Group] = []
    awaited: dict[str, str] = {}
    held: dict[str, str] = {}
    spent: dict[str, _Time] = {}
    timers: dict[str, Timer] = {}


@functools.lru_cache(maxsize=64)
def decode(text: str) -> Record | None:
    """Returns None for a damaged annotation, which the next write replaces."""
    try:
        stored = msgspec.json.decode(text, type=_Stored)
    except (msgspec.DecodeError, RecursionError):
        return None
    sources = {}
    for group in stored.sources:
        publishers = tuple(sorted(group.publishers.items()))
        for name, entries in group.objects.items():
            for entry in entries:
                rule, revision, given, dormant, errors, *_ = *entry, "", "", "", "", ""
                source = Source(group.kind, name, rule, revision, errors, publishers)
                sources[source] = Keys(_split(given), _split(dormant))
    return Record(sources, stored.awaited, stored.held, stored.spent, stored.timers)


def encode(record: Record) -> str:
    """Returns the annotation. If it would be too large, rules are left out, and their keys have no known source."""
    sources = sorted(record.sources, key=lambda source: (source.kind == "NodeFeatureRule", source))
    while True:
        groups = _grouped(sources, record)
        stored = _Stored(groups, dict(record.awaited), dict(record.held), dict(record.spent), dict(record.timers))
        text = msgspec.json.encode(stored, order="deterministic")
        if len(text) <= MAX_BYTES or not sources:
            return text.decode()
        del sources[len(sources) * 3 // 4 :]


def _grouped(sources: Iterable[Source], record: Record) -> list[_Group]:
    groups: dict[tuple[SourceKind, Publishers], _Group] = {}
    for source in sources:
        if not (group := groups.get((source.kind, source.publishers))):
            group = groups[source.kind, source.publishers] = _Group(source.kind, {}, dict(source.publishers))
        given, dormant = record.sources[source]
        entry = [source.rule, source.revision, _joined(given), _joined(dormant), source.errors]
        while entry and not entry[-1]:
            entry.pop()
        group.objects.setdefault(source.object, []).append(entry)
    return list(groups.values())


def _joined(fingerprints: Iterable[str]) -> str:
    return "".join(sorted(fingerprints))


@functools.lru_cache(maxsize=512)
def _split(text: str) -> frozenset[str]:
    starts = range(0, len(text), _FINGERPRINT_LENGTH)
    return frozenset(text[start : start + _FINGERPRINT_LENGTH] for start in starts)
