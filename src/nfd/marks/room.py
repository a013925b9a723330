"""A Node's annotations may come to 256 KiB, tracking lists included. Beyond that the API server refuses any write."""

from collections.abc import Mapping

from nfd.marks import tracking
from nfd.marks.kinds import KINDS, Keys, Kind, Marks

MAX_BYTES = 256 * 1024

_LONGEST_ENTRY = 400  # A key, and for a taint its value and effect.
_BY_IMPORTANCE: tuple[Kind, ...] = ("taint", "extendedResource", "label", "annotation")


def leave_out_for_room(
    ours: Marks, tracked: Keys, annotations: Mapping[str, str], instance: str
) -> list[tuple[Kind, str]]:
    """The marks that do not fit. Feature annotations give way first, and new marks before those on the Node."""
    roughly = _LONGEST_ENTRY * (len(KINDS) + sum(map(len, ours.values())))
    if roughly + _size(annotations) + _size(ours["annotation"]) <= MAX_BYTES:
        return []
    lists = {kind: tracking.annotation_of(kind, instance) for kind in KINDS}
    replaced = {*lists.values(), *tracked["annotation"], *ours["annotation"]}
    room = MAX_BYTES - _size({key: value for key, value in annotations.items() if key not in replaced})
    left_out = []
    for kind in _BY_IMPORTANCE:
        used = 0
        for key in sorted(ours[kind], key=lambda key: (key not in tracked[kind], key)):
            value = ours[kind][key]
            needed = len(tracking.entry_of(kind, key, value)) + (1 if used else len(lists[kind]))
            needed += _size({key: value}) if kind == "annotation" else 0
            if used + needed <= room:
                used += needed
            elif kind == "annotation" or key not in tracked[kind]:
                left_out.append((kind, key))
        if kind == "extendedResource" and lists[kind] in annotations:
            # Their list changes with the second patch, so the first must fit beside the old one.
            used = max(used, _size({lists[kind]: annotations[lists[kind]]}))
        room -= used
    return left_out


def _size(annotations: Mapping[str, str]) -> int:
    return len("".join([*annotations, *annotations.values()]).encode())
