"""The record on a Node says which source gave each key, and what that source looked like then.

It is all that the master must remember, so a restart or another leader changes no decision. It is JSON in the
annotation `guard-record`. The tracking annotations list the keys already, so it has only a short fingerprint of each.
"""

import base64
import functools
import hashlib
import itertools
from collections.abc import Iterable, Mapping, Set
from typing import Annotated, Literal, NamedTuple

import msgspec

from nfd.engine.holds.reasons import HoldReason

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

    def is_of(self, kind: SourceKind, name: str) -> bool:
        return (self.kind, self.object) == (kind, name)


class Entry(NamedTuple):
    source: Source
    key: str
    is_dormant: bool = False
    """Whether the source does not give the key, and would disrupt the Node if it did."""


class Timer(NamedTuple):
    """Since when a Node has stood as it does with a baseline."""

    state: str
    since: _Time


class Group(msgspec.Struct, omit_defaults=True):
    """The stored form of the sources of one kind that read the same NodeFeatures."""

    kind: SourceKind
    objects: dict[str, list[list[str]]]
    """For each source: the rule's name, its revision, its given keys, dormant keys and errors."""
    publishers: dict[str, str] = msgspec.field(default_factory=dict, name="from")


class Record(msgspec.Struct, omit_defaults=True, frozen=True, dict=True):
    groups: list[Group] = msgspec.field(default_factory=list, name="sources")
    awaited: dict[str, HoldReason] = {}
    """The NodeFeatures that get a grace period while they are missing, with the reason of that hold."""
    crds: set[str] = set()
    """The kinds whose objects went with their CRD, and get a grace period."""
    held: dict[str, HoldReason] = {}
    """The keys that a workload or a limit holds."""
    spent: dict[str, _Time] = {}
    """When the removal budget let a key change."""
    timers: dict[str, Timer] = {}

    @functools.cached_property
    def entries(self) -> Set[Entry]:
        entries: set[Entry] = set()
        for group in self.groups:
            publishers = tuple(sorted(group.publishers.items()))
            for name, rows in group.objects.items():
                for row in rows:
                    rule, revision, given, dormant, errors, *_ = *row, "", "", "", "", ""
                    source = Source(group.kind, name, rule, revision, errors, publishers)
                    entries.update(Entry(source, key) for key in _split(given))
                    entries.update(Entry(source, key, is_dormant=True) for key in _split(dormant))
        return entries

    @functools.cached_property
    def sources(self) -> Set[Source]:
        return {entry.source for entry in self.entries}

    @functools.cached_property
    def dormant_keys(self) -> Set[str]:
        return {entry.key for entry in self.entries if entry.is_dormant}

    @functools.cached_property
    def giver_of(self) -> Mapping[str, Source]:
        return {entry.key: entry.source for entry in self.entries if not entry.is_dormant}

    @functools.cached_property
    def baselines(self) -> Set[Source]:
        return {source._replace(publishers=()) for source in self.sources if source.kind == "NodeBaseline"}


def digest(content: bytes, length: int) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest())[:length].decode()


@functools.lru_cache(maxsize=4096)
def fingerprint(output: tuple[str, str]) -> str:
    """Returns what stands for a key of some kind in the record."""
    return digest(" ".join(output).encode(), _FINGERPRINT_LENGTH)


def grouped(entries: Iterable[Entry]) -> list[Group]:
    groups: dict[tuple[SourceKind, Publishers], Group] = {}
    for source, of_source in itertools.groupby(sorted(entries), lambda entry: entry.source):
        own = list(of_source)
        given = "".join(entry.key for entry in own if not entry.is_dormant)
        dormant = "".join(entry.key for entry in own if entry.is_dormant)
        row = [source.rule, source.revision, given, dormant, source.errors]
        while not row[-1]:
            row.pop()
        group = groups.setdefault((source.kind, source.publishers), Group(source.kind, {}, dict(source.publishers)))
        group.objects.setdefault(source.object, []).append(row)
    return list(groups.values())


@functools.lru_cache(maxsize=64)
def decode(text: str) -> Record | None:
    """Returns None for a damaged annotation, which the next write replaces."""
    try:
        return msgspec.json.decode(text, type=Record)
    except (msgspec.DecodeError, RecursionError):
        return None


def encode(record: Record) -> str:
    """Returns the annotation. If it would be too large, the last rules are left out, and their keys have no source."""
    while len(text := msgspec.json.encode(record, order="deterministic")) > MAX_BYTES and record.groups:
        entries = sorted(record.entries)
        record = msgspec.structs.replace(record, groups=grouped(entries[: len(entries) * 3 // 4]))
    return text.decode()


def _split(text: str) -> Iterable[str]:
    return (text[start : start + _FINGERPRINT_LENGTH] for start in range(0, len(text), _FINGERPRINT_LENGTH))
