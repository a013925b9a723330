"""A Node's annotations may total 256 KiB, tracking annotations included. The API server rejects a write beyond that."""

from collections.abc import Mapping

from nfd.api.node import Node
from nfd.engine import ownership
from nfd.engine.outputs import OUTPUT_KINDS, OutputKeys, OutputKind, Outputs

MAX_BYTES = 256 * 1024
_GUARD_BYTES = 17 * 1024  # What the guard annotations may take.
_MAX_OWN_BYTES = 192 * 1024 - _GUARD_BYTES  # The rest is left to other writers.

_LONGEST_ENTRY = 400  # A key, and for a taint its value and effect.
_BY_IMPORTANCE: tuple[OutputKind, ...] = ("taint", "extendedResource", "label", "annotation")


def over_annotation_limit(
    target: Outputs, owned: OutputKeys, annotations: Mapping[str, str], instance: str
) -> list[tuple[OutputKind, str]]:
    """Returns the outputs that do not fit. Those already on the Node are kept first, and annotations last."""
    estimate = _LONGEST_ENTRY * (len(OUTPUT_KINDS) + sum(map(len, target.values())))
    if estimate + _size(annotations) + _size(target["annotation"]) <= _MAX_OWN_BYTES:
        return []
    tracking = {kind: ownership.annotation_of(kind, instance) for kind in OUTPUT_KINDS}
    replaced = {*tracking.values(), *owned["annotation"], *target["annotation"]}
    available = MAX_BYTES - _size({key: value for key, value in annotations.items() if key not in replaced})
    available = min(available, _MAX_OWN_BYTES)
    used = dict.fromkeys(OUTPUT_KINDS, 0)
    # The resources' annotation changes with the second patch, so the first must fit beside the old one.
    old_tracking = _size({key: text for key, text in annotations.items() if key == tracking["extendedResource"]})
    outputs = [(kind, key) for kind in _BY_IMPORTANCE for key in sorted(target[kind])]
    left_out = []
    for kind, key in sorted(outputs, key=lambda output: output[1] not in owned[output[0]]):
        value = target[kind][key]
        needed = len(ownership.entry_of(kind, key, value)) + (1 if used[kind] else len(tracking[kind]))
        needed += _size({key: value}) if kind == "annotation" else 0
        fits = sum(used.values()) + max(0, old_tracking - used["extendedResource"]) + needed <= available
        if fits or (kind != "annotation" and key in owned[kind]):
            used[kind] += needed
        else:
            left_out.append((kind, key))
    return left_out


def has_room_for(name: str, text: str, node: Node, written: Mapping[str, str | None]) -> bool:
    """Returns whether one more annotation fits beside those that the Node has once the `written` ones are applied."""
    after = {**node.metadata.annotations, **written, name: text}
    return _size({key: value for key, value in after.items() if value is not None}) <= MAX_BYTES


def _size(annotations: Mapping[str, str]) -> int:
    return len("".join([*annotations, *annotations.values()]).encode())
