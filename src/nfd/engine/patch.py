"""From the marks that a Node has and those that it should have, to at most two merge patches.

Each patch carries its marks together with their tracking annotation, so after any single write all that we set is
tracked. Only tracked marks are ever removed.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec

from nfd.api.node import Node
from nfd.api.rules import Taint
from nfd.engine import ownership
from nfd.engine.annotation_limit import leave_out_for_room
from nfd.engine.config import MasterSettings
from nfd.engine.desired import DesiredState, Rejection
from nfd.engine.outputs import OUTPUT_KINDS, OutputKeys, OutputKind, Outputs, taint_key
from nfd.engine.validation import RejectionReason, is_core_resource, stored_quantity
from nfd.formats.errors import FormatError

Json = dict[str, Any]

_TAKEN = RejectionReason("policy", "somebody else has set this key, and restrictions.allowOverwrite is false")
_NO_ROOM = RejectionReason("room", "the Node's annotations would exceed 256 KiB")


@dataclass(frozen=True)
class Change:
    kind: OutputKind
    key: str
    before: str | None
    after: str | None


@dataclass
class NodePatch:
    patches: list[tuple[str, Json]] = field(default_factory=list)
    """Each with its subresource, "" or "/status". Send them in order, each with the Node's latest resourceVersion."""
    changes: list[Change] = field(default_factory=list)
    """Of marks. Tracking annotations can need a patch where no mark does."""
    kept: list[tuple[OutputKind, str]] = field(default_factory=list)
    """Marks that would have gone, had they not been spared."""
    rejections: list[Rejection] = field(default_factory=list)
    """Wanted marks that this Node cannot take."""


def outputs_on(node: Node) -> Outputs:
    return {
        "label": node.metadata.labels,
        "annotation": node.metadata.annotations,
        "extendedResource": node.status.capacity,
        "taint": {taint_key(taint): taint.value for taint in node.spec.taints},
    }


def compute_patch(
    node: Node, wanted: DesiredState, settings: MasterSettings, spared: OutputKeys | None = None
) -> NodePatch:
    """Tracked marks among `spared` stay as they are, and tracked, even if they are not wanted."""
    update, actual, annotations = NodePatch(), outputs_on(node), node.metadata.annotations
    tracked = dict(ownership.owned_keys(annotations, settings.instance))
    bookkeeping: dict[str, str | None] = dict.fromkeys(ownership.leftovers_of(settings.instance))
    if inherited := _inherited_taints(annotations, wanted, settings.instance):
        tracked["taint"], bookkeeping[ownership.annotation_of("taint", "")] = inherited

    def reject(kind: OutputKind, key: str, refusal: RejectionReason) -> None:
        update.rejections.append(Rejection(kind, key, ours[kind].pop(key), refusal, wanted.origin_of(kind, key)))

    ours = {kind: dict(wanted.outputs[kind]) for kind in OUTPUT_KINDS}
    for kind in OUTPUT_KINDS:
        if not settings.config.restrictions.allow_overwrite:
            for key in sorted((ours[kind].keys() & actual[kind].keys()) - tracked[kind]):
                reject(kind, key, _TAKEN)
        if spared and (keys := (tracked[kind] - ours[kind].keys()) & spared.get(kind, frozenset())):
            kept = {key: value for key, value in actual[kind].items() if key in keys}
            ours[kind] |= kept
            update.kept += ((kind, key) for key in kept)
    for kind, key in leave_out_for_room(ours, tracked, annotations, settings.instance):
        reject(kind, key, _NO_ROOM)

    for kind in OUTPUT_KINDS:
        update.changes += _changes(kind, actual[kind], ours[kind], tracked[kind], node)
        bookkeeping[ownership.annotation_of(kind, settings.instance)] = ownership.text_of(kind, ours[kind]) or None
    taints = _taints(node.spec.taints, ours["taint"], tracked["taint"], wanted)
    update.patches = _patches(node, update.changes, bookkeeping, taints, settings.instance)
    return update


def compute_prune_patch(node: Node, settings: MasterSettings) -> NodePatch:
    """Removes the instance's marks, and every annotation in its tracking namespace."""
    update = compute_patch(node, DesiredState(), settings)
    prefix = ownership.namespace_of(settings.instance)
    bookkeeping = dict.fromkeys(key for key in node.metadata.annotations if key.startswith(prefix))
    taints = _taints(
        node.spec.taints, {}, {each.key for each in update.changes if each.kind == "taint"}, DesiredState()
    )
    update.patches = _patches(node, update.changes, bookkeeping, taints, settings.instance)
    return update


def with_version(patch: Json, resource_version: str) -> Json:
    """The patch, to be refused with 409 if the Node is no longer as it was seen."""
    return patch | {"metadata": patch.get("metadata", {}) | {"resourceVersion": resource_version}}


def _inherited_taints(
    annotations: Mapping[str, str], wanted: DesiredState, instance: str
) -> tuple[frozenset[str], str | None] | None:
    """NFD tracks all instances' taints in one annotation. The keys that a named one takes over, and what is left."""
    if not instance or ownership.annotation_of("taint", instance) in annotations:
        return None
    shared = annotations.get(ownership.annotation_of("taint", ""), "")
    taken = frozenset(wanted.outputs["taint"].keys() & ownership.parse("taint", shared))
    left = ",".join(entry for entry in shared.split(",") if ownership.key_of_entry("taint", entry) not in taken)
    return (taken, left or None) if taken else None


def _changes(
    kind: OutputKind, actual: Mapping[str, str], ours: Mapping[str, str], tracked: Set[str], node: Node
) -> list[Change]:
    gone, differing = tracked - ours.keys(), {key for key, _ in ours.items() - actual.items()}
    if kind != "extendedResource":
        return [Change(kind, key, actual.get(key), ours.get(key)) for key in sorted(differing | (gone & actual.keys()))]
    # The kubelet copies capacity to allocatable, so a resource that is only missing there needs no write.
    allocatable = node.status.allocatable
    changes = [
        Change(kind, key, actual.get(key), value)
        for key, value in sorted(ours.items())
        if not (_is_equal(value, actual.get(key)) and _is_equal(value, allocatable.get(key, value)))
    ]
    removed = (key for key in sorted(gone) if (key in actual or key in allocatable) and not is_core_resource(key))
    return changes + [Change(kind, key, actual.get(key) or allocatable[key], None) for key in removed]


def _is_equal(quantity: str, other: str | None) -> bool:
    try:
        return quantity == other or (other is not None and stored_quantity(quantity) == stored_quantity(other))
    except FormatError:
        return False


def _taints(present: list[Taint], ours: Mapping[str, str], tracked: Set[str], wanted: DesiredState) -> list[Taint]:
    """Foreign taints keep their order and fields, ours change in place, and new ones go to the end."""
    taints = {key: taint for taint in present if (key := taint_key(taint)) in ours or key not in tracked}
    for key, value in ours.items():
        name, _, effect = key.rpartition(":")
        new, old = Taint(name, value, effect, _as_stored(wanted.time_added(key))), taints.get(key)
        if not old or old.value != value or new.time_added not in (None, old.time_added):
            taints[key] = new
    return list(taints.values())


def _as_stored(time: str | None) -> str | None:
    try:
        return time and datetime.fromisoformat(time.upper()).astimezone(UTC).isoformat(timespec="seconds")[:19] + "Z"
    except (ValueError, OverflowError):
        return None


def _patches(
    node: Node, changes: list[Change], bookkeeping: Mapping[str, str | None], taints: list[Taint], instance: str
) -> list[tuple[str, Json]]:
    by_kind: dict[OutputKind, dict[str, str | None]] = {kind: {} for kind in OUTPUT_KINDS}
    for change in changes:
        by_kind[change.kind][change.key] = change.after
    annotations = {key: text for key, text in bookkeeping.items() if node.metadata.annotations.get(key) != text}
    with_status = ownership.annotation_of("extendedResource", instance)
    status_annotations = {with_status: annotations.pop(with_status)} if with_status in annotations else {}
    resources = by_kind["extendedResource"]
    on_node = _filled(
        metadata=_filled(labels=by_kind["label"], annotations=by_kind["annotation"] | annotations),
        spec={"taints": msgspec.to_builtins(taints) or None} if taints != node.spec.taints else {},
    )
    on_status = _filled(
        metadata=_filled(annotations=status_annotations), status=_filled(capacity=resources, allocatable=resources)
    )
    return [(subresource, patch) for subresource, patch in (("", on_node), ("/status", on_status)) if patch]


def _filled(**parts: Mapping[str, Any]) -> Json:
    return {name: part for name, part in parts.items() if part}
