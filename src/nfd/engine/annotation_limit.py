"""A Node's annotations may come to 256 KiB, tracking lists included. Beyond that the API server refuses any write."""

from collections.abc import Mapping

from nfd.engine import ownership
from nfd.engine.outputs import OUTPUT_KINDS, OutputKeys, OutputKind, Outputs

MAX_BYTES = 256 * 1024

_LONGEST_ENTRY = 400  # A key, and for a taint its value and effect.
_BY_IMPORTANCE: tuple[OutputKind, ...] = ("taint", "extendedResource", "label", "annotation")


def leave_out_for_room(
    ours: Outputs, tracked: OutputKeys, annotations: Mapping[str, str], instance: str
) -> list[tuple[OutputKind, str]]:
    """The marks that do not fit. New marks give way to those on the Node, and among them annotations first."""
    roughly = _LONGEST_ENTRY * (len(OUTPUT_KINDS) + sum(map(len, ours.values())))
    if roughly + _size(annotations) + _size(ours["annotation"]) <= MAX_BYTES:
        return []
    lists = {kind: ownership.annotation_of(kind, instance) for kind in OUTPUT_KINDS}
    replaced = {*lists.values(), *tracked["annotation"], *ours["annotation"]}
    room = MAX_BYTES - _size({key: value for key, value in annotations.items() if key not in replaced})
    used = dict.fromkeys(OUTPUT_KINDS, 0)
    # The resources' list changes with the second patch, so the first must fit beside the old one.
    old_list = _size({key: text for key, text in annotations.items() if key == lists["extendedResource"]})
    marks = [(kind, key) for kind in _BY_IMPORTANCE for key in sorted(ours[kind])]
    left_out = []
    for kind, key in sorted(marks, key=lambda mark: mark[1] not in tracked[mark[0]]):
        value = ours[kind][key]
        needed = len(ownership.entry_of(kind, key, value)) + (1 if used[kind] else len(lists[kind]))
        needed += _size({key: value}) if kind == "annotation" else 0
        fits = sum(used.values()) + max(0, old_list - used["extendedResource"]) + needed <= room
        if fits or (kind != "annotation" and key in tracked[kind]):
            used[kind] += needed
        else:
            left_out.append((kind, key))
    return left_out


def _size(annotations: Mapping[str, str]) -> int:
    return len("".join([*annotations, *annotations.values()]).encode())
