"""Finds the pods that a change of their Node's labels, extended resources or taints would affect."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from nfd.api.pod import NodeSelectorTerm, Pod, PodSpec, Toleration
from nfd.engine.outputs import Change

_STRANDED = "it runs on, but cannot be scheduled here again"


@dataclass(frozen=True, slots=True)
class AffectedPod:
    namespace: str
    name: str
    node: str
    key: str
    effect: str


def can_affect_pods(change: Change) -> bool:
    if change.kind == "taint":
        return change.after is not None and change.key.endswith((":NoExecute", ":NoSchedule"))
    return change.kind == "label" or (change.kind == "extendedResource" and change.after in (None, "0"))


def effects_on(pod: Pod, labels: Mapping[str, str], changes: Sequence[Change]) -> Iterator[AffectedPod]:
    """Yields what the changes do to the pod. `labels` are those of its Node before the changes."""
    if pod.status.phase in ("Succeeded", "Failed"):
        return
    meta, node = pod.metadata, pod.spec.node_name
    daemon_set = next((owner.name for owner in meta.owner_references if owner.kind == "DaemonSet"), None)
    effect = _STRANDED if daemon_set is None else "its DaemonSet deletes it"
    for key in _unmet_labels(pod.spec, labels, {each.key: each.after for each in changes if each.kind == "label"}):
        yield AffectedPod(meta.namespace, meta.name, node, key, effect)
    for change in changes:
        if change.kind != "label" and (other := _effect(pod.spec, daemon_set, change)):
            yield AffectedPod(meta.namespace, meta.name, node, change.key, other)


def _effect(spec: PodSpec, daemon_set: str | None, change: Change) -> str | None:
    """Returns what a new taint, or the loss of an extended resource, does to a pod."""
    if change.kind == "extendedResource":
        resources = (each.resources for each in (*spec.init_containers, *spec.containers))
        return (
            _STRANDED if any(change.key in each.limits or change.key in each.requests for each in resources) else None
        )
    if change.key.endswith(":NoExecute"):
        return _eviction(spec, change)
    if daemon_set is None or any(_tolerates(each, change) for each in spec.tolerations):
        return None
    return f"it runs on, but the next pod of the DaemonSet {daemon_set} is kept off"


def _tolerates(toleration: Toleration, taint: Change) -> bool:
    key, _, effect = taint.key.rpartition(":")
    applies = toleration.effect in ("", effect) and toleration.key in ("", key)
    return applies and (toleration.operator == "Exists" or toleration.value == taint.after)


def _eviction(spec: PodSpec, taint: Change) -> str | None:
    first = next((each for each in spec.tolerations if _tolerates(each, taint)), None)
    if first is None:
        return "it is evicted"
    return None if first.toleration_seconds is None else f"it is evicted after {max(0, first.toleration_seconds)} s"


def _unmet_labels(spec: PodSpec, before: Mapping[str, str], changed: Mapping[str, str | None]) -> list[str]:
    """Returns the changed keys because of which the pod no longer fits its Node."""
    unmet = {key for key, value in spec.node_selector.items() if key in changed and before.get(key) == value}
    required = spec.affinity and spec.affinity.node_affinity and spec.affinity.node_affinity.required
    if required and changed:
        after = {key: value for key, value in {**before, **changed}.items() if value is not None}
        terms = required.node_selector_terms
        if not any(_matches(term, spec.node_name, after) for term in terms):
            satisfied = (term for term in terms if _matches(term, spec.node_name, before))
            unmet |= {each.key for term in satisfied for each in term.match_expressions if not each.matches(after)}
    return sorted(unmet)


def _matches(term: NodeSelectorTerm, node: str, labels: Mapping[str, str]) -> bool:
    """Returns whether the Node satisfies the term. As in the scheduler, an empty term matches nothing."""
    results = [each.matches(labels) for each in term.match_expressions]
    results += (each.matches({"metadata.name": node}) for each in term.match_fields)
    return bool(results) and all(results)
