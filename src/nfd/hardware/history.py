"""The last changes of a machine, which its worker keeps in an annotation of the NodeFeature as a JSON list."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated

import msgspec

from nfd.api.features import Features
from nfd.formats.errors import FormatError, printable
from nfd.hardware.changes import Change, compare
from nfd.hardware.names import describe_changes
from nfd.rules.feature import lookup_in

MAX_ENTRIES = 50
MAX_BYTES = 64 * 1024

_LONGEST_VALUE = 200
_RECORDED = "kernel.version", "system.osrelease", "system.dmiid"


class Entry(Change, kw_only=True):
    time: Annotated[datetime, msgspec.Meta(tz=True)]


def decode(annotation: str | None) -> list[Entry]:
    """Returns the entries, the oldest first. Raises FormatError if the annotation is damaged."""
    try:
        entries = [] if annotation is None else msgspec.json.decode(annotation, type=list[Entry])[-MAX_ENTRIES:]
        return [msgspec.structs.replace(each, time=each.time.astimezone(UTC)) for each in entries]
    except (msgspec.DecodeError, RecursionError, OverflowError) as error:
        raise FormatError(printable(f"the history is damaged: {error}")) from None


def unpack(packed: bytes) -> list[Entry]:
    """Returns the entries of a cached NodeFeature. A damaged history has none, and the worker reports it."""
    try:
        return decode(zlib.decompress(packed).decode()) if packed else []
    except FormatError:
        return []


def encode(entries: Sequence[Entry]) -> str:
    return msgspec.json.encode(entries).decode()


def describe_entry(entry: Entry, *same_device: Entry) -> str:
    """Returns the words for an entry, and for those about the same device or feature at the same time."""
    return f"{describe_changes([entry, *same_device])} at {entry.time:%Y-%m-%d %H:%M} UTC"


def extend(entries: Sequence[Entry], old: Features, new: Features, now: datetime) -> list[Entry]:
    """Returns the history with the changes from `old` to `new`. A feature that only one of them has is no change."""
    shared = _names(old) & _names(new)
    recorded = (name for name in shared if name.startswith("hardware.") or name in _RECORDED)
    changes = compare(lookup_in(old), lookup_in(new), recorded)
    # If there are more than fit, whole devices matter most.
    changes.sort(key=lambda change: change.element is None)
    kept = [*entries, *(_entry(change, now) for change in changes[-MAX_ENTRIES:])]
    while len(kept) > MAX_ENTRIES or len(msgspec.json.encode(kept)) > MAX_BYTES:
        del kept[_first_to_go(kept)]
    return kept


def _names(features: Features) -> set[str]:
    return {*features.flags, *features.attributes, *features.instances}


def _entry(change: Change, now: datetime) -> Entry:
    old, new = (value and value[:_LONGEST_VALUE] for value in (change.old, change.new))
    return Entry(change.feature, change.id, change.element, old, new, change.device, time=now.replace(microsecond=0))


def _first_to_go(entries: Sequence[Entry]) -> int:
    """Returns the position of the oldest entry of the element that flaps most, or else of the oldest of all."""
    positions: dict[object, list[int]] = defaultdict(list)
    for position, entry in enumerate(entries):
        positions[entry.feature, entry.id, entry.device.get("port"), entry.element].append(position)
    flapping = [each for each in positions.values() if len({entries[position].new for position in each}) < len(each)]
    return max(flapping, key=len, default=[0])[0]
