"""Compares a Node with its desired outputs, and computes at most two merge patches.

Each patch carries its outputs together with the annotation that records their ownership, so after any single write all
that the master has set is recorded as owned. Only owned outputs are ever removed.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec

from nfd.api.node import Node
from nfd.api.rules import Taint
from nfd.engine import ownership
from nfd.engine.annotation_limit import over_annotation_limit
from nfd.engine.config import MasterSettings
from nfd.engine.desired import DesiredState, Rejection
from nfd.engine.holds import Hold
from nfd.engine.outputs import OUTPUT_KINDS, Change, OutputKind, Outputs, taint_key
from nfd.engine.validation import RejectionReason, is_core_resource, stored_quantity
from nfd.formats.errors import FormatError

Json = dict[str, Any]

_NOT_OWNED = RejectionReason("policy", "another writer has set this key, and restrictions.allowOverwrite is false")
_OVER_LIMIT = RejectionReason("size", "the Node's annotations would exceed 256 KiB, or NFD's share of 192 KiB")


@dataclass
class NodePatch:
    patches: list[tuple[str, Json]] = field(default_factory=list)
    """Subresources ("" or "/status") and their patches. Send them in order, each with the latest resourceVersion."""
    changes: list[Change] = field(default_factory=list)
    """The outputs that change. Tracking annotations can need a patch even if this is empty."""
    held: list[tuple[Hold, Change]] = field(default_factory=list)
    """The changes that a hold prevents."""
    rejections: list[Rejection] = field(default_factory=list)
    """The desired outputs that this Node cannot take."""
    corrects_ownership: bool = False
    """Whether a tracking annotation changes."""

    def annotate(self, node: Node, annotations: Mapping[str, str | None], *, in_last_write: bool = False) -> None:
        """Adds the annotations that differ from the Node's to the first write, or to the last."""
        differing = {key: text for key, text in annotations.items() if node.metadata.annotations.get(key) != text}
        if differing:
            if not self.patches or (self.patches[0][0] and not in_last_write):
                self.patches.insert(0, ("", {}))
            _, patch = self.patches[-1 if in_last_write else 0]
            patch.setdefault("metadata", {}).setdefault("annotations", {}).update(differing)


def outputs_on(node: Node) -> Outputs:
    return {
        "label": node.metadata.labels,
        "annotation": node.metadata.annotations,
        "extendedResource": node.status.capacity,
        "taint": {taint_key(taint): taint.value for taint in node.spec.taints},
    }


def compute_patch(
    node: Node,
    desired: DesiredState,
    settings: MasterSettings,
    holds: Sequence[Hold] = (),
    worker_has_published: bool = False,
) -> NodePatch:
    """Returns the patch. An output whose change a hold covers stays as it is, and so does its ownership."""
    result, actual, annotations = NodePatch(), outputs_on(node), node.metadata.annotations
    owned = dict(ownership.owned_keys(annotations, settings.instance))
    tracking: dict[str, str | None] = dict.fromkeys(ownership.obsolete_annotations(settings.instance))
    if inherited := _inherited_taints(annotations, desired, settings.instance):
        owned["taint"], tracking[ownership.annotation_of("taint", "")] = inherited

    def reject(kind: OutputKind, key: str, reason: RejectionReason) -> None:
        result.rejections.append(Rejection(kind, key, target[kind].pop(key), reason, desired.origin_of(kind, key)))

    target = {kind: dict(desired.outputs[kind]) for kind in OUTPUT_KINDS}
    for kind in OUTPUT_KINDS:
        if not settings.config.restrictions.allow_overwrite:
            for key in sorted((target[kind].keys() & actual[kind].keys()) - owned[kind]):
                reject(kind, key, _NOT_OWNED)
        for change in _changes(kind, actual[kind], target[kind], owned[kind], node) if holds else ():
            if hold := next((each for each in holds if each.covers(change)), None):
                result.held.append((hold, change))
                if change.key in owned[kind] and change.before is not None:
                    target[kind][change.key] = change.before
                else:
                    target[kind].pop(change.key, None)
    # A startup taint keeps pods away until the Node has its labels and taints, so it waits for a held taint too.
    if worker_has_published and not any(change.kind == "taint" and change.before is None for _, change in result.held):
        startup = {taint_key(taint) for taint in node.spec.taints if taint.key in settings.config.startup_taints}
        owned["taint"] = owned["taint"] | startup
    for kind, key in over_annotation_limit(target, owned, annotations, settings.instance):
        reject(kind, key, _OVER_LIMIT)

    for kind in OUTPUT_KINDS:
        result.changes += _changes(kind, actual[kind], target[kind], owned[kind], node)
        tracking[ownership.annotation_of(kind, settings.instance)] = ownership.text_of(kind, target[kind]) or None
    taints = _taints(node.spec.taints, target["taint"], owned["taint"], desired)
    result.patches = _patches(node, result.changes, tracking, taints, settings.instance)
    result.corrects_ownership = any(annotations.get(key) != text for key, text in tracking.items())
    return result


def compute_prune_patch(node: Node, settings: MasterSettings) -> NodePatch:
    """Returns the patch that removes the instance's outputs and every annotation in its tracking namespace."""
    result = compute_patch(node, DesiredState(), settings)
    prefix = ownership.namespace_of(settings.instance)
    tracking = dict.fromkeys(key for key in node.metadata.annotations if key.startswith(prefix))
    taints = _taints(
        node.spec.taints, {}, {each.key for each in result.changes if each.kind == "taint"}, DesiredState()
    )
    result.patches = _patches(node, result.changes, tracking, taints, settings.instance)
    return result


def with_version(patch: Json, resource_version: str) -> Json:
    """Returns the patch with a precondition, so that it fails with 409 if the Node has changed."""
    return patch | {"metadata": patch.get("metadata", {}) | {"resourceVersion": resource_version}}


def _inherited_taints(
    annotations: Mapping[str, str], desired: DesiredState, instance: str
) -> tuple[frozenset[str], str | None] | None:
    """Returns the taints that a named instance takes over from NFD's shared annotation, and the rest of its text."""
    if not instance or ownership.annotation_of("taint", instance) in annotations:
        return None
    shared = annotations.get(ownership.annotation_of("taint", ""), "")
    taken = frozenset(desired.outputs["taint"].keys() & ownership.parse("taint", shared))
    left = ",".join(entry for entry in shared.split(",") if ownership.key_of_entry("taint", entry) not in taken)
    return (taken, left or None) if taken else None


def _changes(
    kind: OutputKind, actual: Mapping[str, str], target: Mapping[str, str], owned: Set[str], node: Node
) -> list[Change]:
    if not (target or owned):
        return []
    gone, differing = owned - target.keys(), {key for key, value in target.items() if actual.get(key) != value}
    if kind != "extendedResource":
        return [
            Change(kind, key, actual.get(key), target.get(key)) for key in sorted(differing | (gone & actual.keys()))
        ]
    # The kubelet copies capacity to allocatable, so a resource that is only missing there needs no write.
    allocatable = node.status.allocatable
    changes = [
        Change(kind, key, actual.get(key), value)
        for key, value in sorted(target.items())
        if not (_is_equal(value, actual.get(key)) and _is_equal(value, allocatable.get(key, value)))
    ]
    removed = (key for key in sorted(gone) if (key in actual or key in allocatable) and not is_core_resource(key))
    return changes + [Change(kind, key, actual.get(key) or allocatable[key], None) for key in removed]


def _is_equal(quantity: str, other: str | None) -> bool:
    try:
        return quantity == other or (other is not None and stored_quantity(quantity) == stored_quantity(other))
    except FormatError:
        return False


def _taints(present: list[Taint], target: Mapping[str, str], owned: Set[str], desired: DesiredState) -> list[Taint]:
    """Returns `spec.taints`. Others' taints keep their order and fields, and new ones go to the end."""
    taints = {key: taint for taint in present if (key := taint_key(taint)) in target or key not in owned}
    for key, value in target.items():
        name, _, effect = key.rpartition(":")
        new, old = Taint(name, value, effect, _as_stored(desired.time_added(key))), taints.get(key)
        if not old or old.value != value or new.time_added not in (None, old.time_added):
            taints[key] = new
    return list(taints.values())


def _as_stored(time: str | None) -> str | None:
    try:
        return time and datetime.fromisoformat(time.upper()).astimezone(UTC).isoformat(timespec="seconds")[:19] + "Z"
    except (ValueError, OverflowError):
        return None


def _patches(
    node: Node, changes: list[Change], tracking: Mapping[str, str | None], taints: list[Taint], instance: str
) -> list[tuple[str, Json]]:
    by_kind: dict[OutputKind, dict[str, str | None]] = {kind: {} for kind in OUTPUT_KINDS}
    for change in changes:
        by_kind[change.kind][change.key] = change.after
    annotations = {key: text for key, text in tracking.items() if node.metadata.annotations.get(key) != text}
    with_status = ownership.annotation_of("extendedResource", instance)
    status_annotations = {with_status: annotations.pop(with_status)} if with_status in annotations else {}
    resources = by_kind["extendedResource"]
    on_node = _non_empty(
        metadata=_non_empty(labels=by_kind["label"], annotations=by_kind["annotation"] | annotations),
        spec={"taints": msgspec.to_builtins(taints) or None} if taints != node.spec.taints else {},
    )
    on_status = _non_empty(
        metadata=_non_empty(annotations=status_annotations),
        status=_non_empty(capacity=resources, allocatable=resources),
    )
    return [(subresource, patch) for subresource, patch in (("", on_node), ("/status", on_status)) if patch]


def _non_empty(**parts: Mapping[str, Any]) -> Json:
    return {name: part for name, part in parts.items() if part}
