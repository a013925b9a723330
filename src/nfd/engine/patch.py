"""Compares a Node with its desired outputs, and computes at most two merge patches.

Each patch carries its outputs together with the annotation that records their ownership, so after any single write all
that the master has set is recorded as owned. Only owned outputs are ever removed.
"""

from collections.abc import Container, Iterator, Mapping, Set
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import msgspec

from nfd.api.names import FEATURE_NAMESPACE, PROFILE_NAMESPACE
from nfd.api.node import Node
from nfd.api.rules import Taint
from nfd.engine import ownership
from nfd.engine.annotation_limit import over_annotation_limit
from nfd.engine.config import MasterSettings
from nfd.engine.desired import DesiredState, Rejection
from nfd.engine.outputs import OUTPUT_KINDS, Change, OutputId, OutputKind, Outputs, taint_key
from nfd.engine.store.objects import CachedNodeFeature
from nfd.engine.validation import RejectionReason, is_core_resource, stored_quantity
from nfd.formats.errors import FormatError
from nfd.formats.names import is_under

Json = dict[str, Any]

_NOT_OWNED = RejectionReason("policy", "another writer has set this key, and restrictions.allowOverwrite is false")
_NOT_ITS_OWN = RejectionReason(
    "policy", "another writer has set this label, and the NodeFeature is outside the master's namespace"
)
_OVER_LIMIT = RejectionReason("size", "the Node's annotations would exceed 256 KiB, or NFD's share of 192 KiB")


@dataclass
class NodePatch:
    patches: list[tuple[str, Json]] = field(default_factory=list)
    """Subresources ("" or "/status") and their patches. Send them in order, each with the latest resourceVersion."""
    changes: list[Change] = field(default_factory=list)
    """The outputs that change. Tracking annotations can need a patch even if this is empty."""
    rejections: list[Rejection] = field(default_factory=list)
    """The desired outputs that this Node cannot take."""
    corrects_ownership: bool = False
    """Whether a tracking annotation changes."""
    owns_keys: bool = False
    """Whether the master owns any key of the Node afterwards."""

    @property
    def annotations(self) -> dict[str, str | None]:
        """Returns the annotations that the writes set or remove."""
        written = (patch.get("metadata", {}).get("annotations", {}) for _, patch in self.patches)
        return {key: text for annotations in written for key, text in annotations.items()}

    def annotate(self, node: Node, annotations: Mapping[str, str | None]) -> None:
        """Adds the annotations that differ from the Node's to the first write."""
        differing = {key: text for key, text in annotations.items() if node.metadata.annotations.get(key) != text}
        if differing:
            self._annotate(0, differing)

    def annotate_last(self, annotations: Mapping[str, str | None]) -> None:
        self._annotate(-1, annotations)

    def _annotate(self, position: int, annotations: Mapping[str, str | None]) -> None:
        if not self.patches:
            self.patches.append(("", {}))
        _, patch = self.patches[position]
        patch.setdefault("metadata", {}).setdefault("annotations", {}).update(annotations)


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
    held: Container[OutputId] = (),
    *,
    removes_startup_taints: bool = False,
) -> NodePatch:
    """Returns the patch. An output that is `held` stays as it is, and so does its ownership."""
    result = NodePatch()
    actual = outputs_on(node)
    annotations = node.metadata.annotations
    owned = dict(ownership.owned_keys(annotations, settings.instance))
    tracking: dict[str, str | None] = dict.fromkeys(ownership.obsolete_annotations(settings.instance))
    if inherited := _inherited_taints(annotations, desired, settings.instance):
        owned["taint"], tracking[ownership.annotation_of("taint", "")] = inherited
    target = {kind: dict(desired.outputs[kind]) for kind in OUTPUT_KINDS}

    def reject(kind: OutputKind, key: str, reason: RejectionReason) -> None:
        result.rejections.append(Rejection(kind, key, target[kind].pop(key), reason, desired.origin_of(kind, key)))

    for kind in OUTPUT_KINDS:
        if taken := (target[kind].keys() - owned[kind]) & actual[kind].keys():
            for key, reason in _not_to_overwrite(kind, taken, desired, settings):
                reject(kind, key, reason)
        if held:
            _keep_held(_changes(kind, actual[kind], target[kind], owned[kind], node), held, target[kind], owned[kind])
    if removes_startup_taints:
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
    result.owns_keys = any(target.values())
    return result


def compute_prune_patch(node: Node, settings: MasterSettings, held: Container[OutputId] = ()) -> NodePatch:
    """Returns the patch that removes the instance's outputs and annotations, but for those that are `held`."""
    result = compute_patch(node, DesiredState(), settings, held)
    prefix = ownership.namespace_of(settings.instance)
    tracking = {ownership.annotation_of(kind, settings.instance) for kind in OUTPUT_KINDS}
    others = [key for key in node.metadata.annotations if key.startswith(prefix) and key not in tracking]
    result.annotate(node, dict.fromkeys(others))
    return result


def _not_to_overwrite(
    kind: OutputKind, keys: Set[str], desired: DesiredState, settings: MasterSettings
) -> Iterator[tuple[str, RejectionReason]]:
    """Yields those keys of other writers that the master must leave alone."""
    allowed = settings.config.restrictions.allow_overwrite
    for key in sorted(keys):
        if allowed is False:
            yield key, _NOT_OWNED
        elif allowed is None and isinstance(origin := desired.origin_of(kind, key), CachedNodeFeature):
            namespace = key.rpartition("/")[0]
            is_for_features = is_under(namespace, FEATURE_NAMESPACE) or is_under(namespace, PROFILE_NAMESPACE)
            if origin.namespace != settings.namespace and not is_for_features:
                yield key, _NOT_ITS_OWN


def _keep_held(changes: list[Change], held: Container[OutputId], target: dict[str, str], owned: Set[str]) -> None:
    for change in changes:
        if change.output not in held:
            continue
        if change.key in owned and change.before is not None:
            target[change.key] = change.before
        else:
            target.pop(change.key, None)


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
