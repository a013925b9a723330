"""The record on a Node says which source gave each key, and what that source looked like then.

It is all that the master must remember, so a restart or another leader changes no decision. It is JSON in the
annotation `guard-record`. The tracking annotations list the keys already, so it has only a short fingerprint of each.
"""

import base64
import functools
import hashlib
from collections.abc import Iterable, Mapping, Sequence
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


class Entry(NamedTuple):
    source: Source
    key: str
    is_dormant: bool = False
    """Whether the source does not give the key, and would disrupt the Node if it did."""


class Timer(NamedTuple):
    """Since when a Node has stood as it does with a baseline."""

    state: str
    since: _Time


class _Row(msgspec.Struct, array_like=True, omit_defaults=True):
    rule: str = ""
    revision: str = ""
    given: str = ""
    dormant: str = ""
    errors: str = ""


class Group(msgspec.Struct, omit_defaults=True):
    """The stored form of the sources of one kind that read the same NodeFeatures."""

    kind: SourceKind
    objects: dict[str, list[_Row]]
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
    def entries(self) -> Sequence[Entry]:
        entries: list[Entry] = []
        for group in self.groups:
            publishers = tuple(sorted(group.publishers.items()))
            for name, rows in group.objects.items():
                for row in rows:
                    source = Source(group.kind, name, row.rule, row.revision, row.errors, publishers)
                    entries += (Entry(source, key) for key in _split(row.given))
                    entries += (Entry(source, key, is_dormant=True) for key in _split(row.dormant))
        return entries

    @functools.cached_property
    def giver_of(self) -> Mapping[str, Source]:
        return {entry.key: entry.source for entry in self.entries if not entry.is_dormant}

    def objects(self, kind: SourceKind) -> set[str]:
        return {name for group in self.groups if group.kind == kind for name in group.objects}


def digest(content: bytes, length: int) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest())[:length].decode()


@functools.lru_cache(maxsize=4096)
def fingerprint(output: tuple[str, str]) -> str:
    """Returns what stands for a key of some kind in the record."""
    return digest(" ".join(output).encode(), _FINGERPRINT_LENGTH)


def grouped(entries: Iterable[Entry]) -> list[Group]:
    rows: dict[Source, _Row] = {}
    groups: dict[tuple[SourceKind, Publishers], Group] = {}
    for source, key, is_dormant in sorted(set(entries)):
        if source not in rows:
            rows[source] = _Row(source.rule, source.revision, errors=source.errors)
            group = groups.setdefault((source.kind, source.publishers), Group(source.kind, {}, dict(source.publishers)))
            group.objects.setdefault(source.object, []).append(rows[source])
        if is_dormant:
            rows[source].dormant += key
        else:
            rows[source].given += key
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
