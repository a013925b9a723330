"""Finds what uses the keys that a Node would lose: an operator, a DaemonSet or a pod."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from nfd.api.workloads import Placement, Workload
from nfd.engine.config import OperatorLabels
from nfd.engine.outputs import Change, OutputId
from nfd.formats.errors import FormatError
from nfd.formats.quantity import parse_quantity

WorkloadKind = Literal["DaemonSet", "Pod"]


@dataclass(frozen=True)
class Workloads:
    """The workloads that may use one Node's keys. A list is None until a decision has asked for it."""

    daemon_sets: Sequence[Workload] | None = None
    pods: Sequence[Workload] | None = None


NO_WORKLOADS = Workloads((), ())


@dataclass
class Usage:
    users: dict[OutputId, list[str]] = field(default_factory=dict)
    missing: WorkloadKind | None = None
    """The workloads that must be listed before it is known whether the other keys are in use."""


def may_be_in_use(change: Change) -> bool:
    if change.kind == "taint":
        return change.after is not None and change.key.endswith(":NoExecute")
    return change.kind != "annotation" and change.before is not None


def find_usage(
    node: str,
    labels: Mapping[str, str],
    changes: Sequence[Change],
    operators: Iterable[OperatorLabels],
    workloads: Workloads,
) -> Usage:
    """Returns the users of each change's key. It asks the cheapest source first, and stops when every key has one."""
    usage = Usage()
    after = labels_after(labels, changes)
    for operator in operators:
        for key in last_labels_of(operator, labels, after):
            usage.users.setdefault(("label", key), []).append(operator.name)
    lists: dict[WorkloadKind, Sequence[Workload] | None] = {"DaemonSet": workloads.daemon_sets, "Pod": workloads.pods}
    for kind, listed in lists.items():
        unused = [change for change in changes if change.output not in usage.users]
        # A DaemonSet's other needs show in its pod.
        if not any(kind == "Pod" or change.kind == "label" for change in unused):
            continue
        if listed is None:
            usage.missing = kind
            break
        for workload in listed:
            for output in keys_needed_by(workload, node, labels, after, changes):
                usage.users.setdefault(output, []).append(f"the {workload}")
        if kind == "Pod":
            for change in changes:
                if change.output not in usage.users and (users := _starved_together(listed, change)):
                    usage.users[change.output] = [f"the {pod}" for pod in users]
    return usage


def labels_after(labels: Mapping[str, str], changes: Iterable[Change]) -> dict[str, str]:
    changed = {change.key: change.after for change in changes if change.kind == "label"}
    return {key: value for key, value in {**labels, **changed}.items() if value is not None}


def last_labels_of(operator: OperatorLabels, before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Returns the labels that the operator reads, if it manages the Node and none of them would stay as it is."""
    if not operator.when.items() <= before.items():
        return []
    present = [key for key in operator.any_of if key in before]
    values = {before[key] for key in present}
    return [] if any(after.get(key) in values for key in operator.any_of) else present


def keys_needed_by(
    workload: Workload, node: str, before: Mapping[str, str], after: Mapping[str, str], changes: Iterable[Change]
) -> Iterator[OutputId]:
    """Yields the keys whose changes would unseat the workload. `before` and `after` are the Node's labels."""
    placement = workload.placement
    yield from (("label", key) for key in unmet_labels(placement, node, before, after))
    if workload.kind != "Pod":
        return
    for change in changes:
        is_eviction = change.kind == "taint" and seconds_to_eviction(placement, change) is not None
        if is_eviction or (change.kind == "extendedResource" and _is_starved([placement], change)):
            yield change.output


def unmet_labels(placement: Placement, node: str, before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    """Returns the changed labels because of which a workload that matches the Node would no longer do so."""
    if placement.matches(node, after) or not placement.matches(node, before):
        return []
    unmet = {key for key, value in placement.node_selector.items() if after.get(key) != value}
    terms = placement.required_terms or []
    if not any(term.matches(node, after) for term in terms):
        satisfied = (term for term in terms if term.matches(node, before))
        unmet |= {needed.key for term in satisfied for needed in term.match_expressions if not needed.matches(after)}
    return sorted(unmet)


def seconds_to_eviction(placement: Placement, taint: Change) -> int | None:
    """Returns how long a pod may stay under a new taint, or None if it may stay for ever."""
    key, _, effect = taint.key.rpartition(":")
    if effect != "NoExecute" or taint.after is None:
        return None
    toleration = placement.toleration_of(key, taint.after, effect)
    if toleration is None:
        return 0
    return None if toleration.toleration_seconds is None else max(0, toleration.toleration_seconds)


def _starved_together(pods: Sequence[Workload], change: Change) -> list[Workload]:
    """Returns the pods that request a resource, if it would shrink below the sum of their requests."""
    if change.kind != "extendedResource":
        return []
    users = [pod for pod in pods if change.key in dict(pod.placement.requests())]
    return users if _is_starved([pod.placement for pod in users], change) else []


def _is_starved(placements: Iterable[Placement], resource: Change) -> bool:
    """Returns whether the Node would have less of a resource than those pods request."""
    requests = [amount for placement in placements for name, amount in placement.requests() if name == resource.key]
    try:
        return bool(requests) and sum(map(parse_quantity, requests)) > parse_quantity(resource.after or "0")
    except FormatError:
        return True
