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
from nfd.hardware.faults import UNRESPONSIVE
from nfd.hardware.identity import FAULT, NEIGHBOR, NVME, is_in_the_same_place
from nfd.hardware.inventory import Inventory
from nfd.hardware.names import describe_changes
from nfd.rules.feature import lookup_in

MAX_ENTRIES = 50
MAX_BYTES = 64 * 1024

_LONGEST_VALUE = 200
_RECORDED = "kernel.version", "system.osrelease", "system.dmiid"
_DERIVED = "nic_distance"  # It changes when an adapter comes or goes, and that has an entry of its own.


class Entry(Change, kw_only=True):
    time: Annotated[datetime, msgspec.Meta(tz=True)]


def decode(annotation: str | None) -> list[Entry]:
    """Returns the entries, the oldest first. Raises FormatError if the annotation is damaged."""
    try:
        entries = [] if annotation is None else msgspec.json.decode(annotation, type=list[Entry])[-MAX_ENTRIES:]
        return [msgspec.structs.replace(entry, time=entry.time.astimezone(UTC)) for entry in entries]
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
    compared = compare(lookup_in(old), lookup_in(new), recorded)
    unnoticed = _dead_before_the_upgrade(old, new)
    changes = [news for change in compared if change.id not in unnoticed and (news := _as_news(change, entries))]
    # If there are more than fit, whole devices matter most.
    changes.sort(key=lambda change: change.element is None)
    kept = [*entries, *(_entry(change, now) for change in changes[-MAX_ENTRIES:])]
    while len(kept) > MAX_ENTRIES or len(msgspec.json.encode(kept)) > MAX_BYTES:
        del kept[_first_to_go(kept)]
    return kept


def _dead_before_the_upgrade(old: Features, new: Features) -> set[str]:
    """Returns the addresses of dead drives that the stored object lists because the worker of 0.1 could not tell."""
    if FAULT in old.instances:
        return set()
    drives = {drive.get("address") for drive in Inventory(lookup_in(old)).instances(NVME)}
    faults = Inventory(lookup_in(new)).instances(FAULT)
    return {fault["address"] for fault in faults if fault.get("kind") == UNRESPONSIVE and fault["address"] in drives}


def _as_news(change: Change, entries: Sequence[Entry]) -> Change | None:
    """Returns the change as it is to be recorded, if at all."""
    if change.element == _DERIVED:
        return None
    if change.feature != NEIGHBOR or change.element is not None or change.old is not None:
        return change
    # A switch that is heard for the first time was there before. After a silence, the cable may be somewhere else.
    for entry in reversed(entries):
        is_of_a_cable = entry.feature == NEIGHBOR and entry.element is None
        if is_of_a_cable and is_in_the_same_place(NEIGHBOR, entry.instance, change.instance):
            is_moved = entry.new is None and entry.old != _shortened(change.new)
            if is_moved:
                return msgspec.structs.replace(change, old=entry.old)
            return change if entry.new is None else None
    return None


def is_alarming(change: Change) -> bool:
    """Returns whether a device was lost, or a fault began or became fatal."""
    if change.feature == FAULT:
        return change.new == "fatal" if change.element else change.new is not None
    return change.feature != NEIGHBOR and change.element is None and change.new is None


def _names(features: Features) -> set[str]:
    return {*features.flags, *features.attributes, *features.instances}


def _entry(change: Change, now: datetime) -> Entry:
    old = _shortened(change.old)
    new = _shortened(change.new)
    return Entry(change.feature, change.id, change.element, old, new, change.device, time=now.replace(microsecond=0))


def _shortened(value: str | None) -> str | None:
    return value and value[:_LONGEST_VALUE]


def _first_to_go(entries: Sequence[Entry]) -> int:
    """Returns the position of the oldest entry of the element that flaps most, or else of the oldest of all."""
    positions: dict[object, list[int]] = defaultdict(list)
    for position, entry in enumerate(entries):
        positions[entry.feature, entry.id, entry.device.get("port"), entry.element].append(position)
    flapping = [found for found in positions.values() if len({entries[at].new for at in found}) < len(found)]
    return max(flapping, key=len, default=[0])[0]
