"""Finds what uses the keys that a Node would lose: an operator, a DaemonSet or a pod."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, get_args

from nfd.api.workloads import Placement, Workload
from nfd.engine.config import OperatorLabels
from nfd.engine.outputs import Change, OutputId
from nfd.formats.errors import FormatError
from nfd.formats.quantity import parse_quantity

USAGE_CHECK_SECONDS = 20

WorkloadKind = Literal["DaemonSet", "Pod"]
Workloads = Mapping[WorkloadKind, Sequence[Workload]]
"""The workloads that may use one Node's keys. A kind is missing until a decision has asked for it."""

NO_WORKLOADS: Workloads = {"DaemonSet": (), "Pod": ()}


def may_be_in_use(change: Change) -> bool:
    """Returns whether a workload can suffer from the change. The removal budget covers the same changes."""
    if change.kind == "taint":
        return change.after is not None and change.key.endswith(":NoExecute")
    return change.kind != "annotation" and change.before is not None


def find_usage(
    node: str,
    labels: Mapping[str, str],
    changes: Sequence[Change],
    operators: Iterable[OperatorLabels],
    workloads: Workloads,
) -> tuple[dict[OutputId, list[str]], WorkloadKind | None]:
    """Returns the users of each key, and the workloads that must be listed to know whether the other keys have any.

    It asks the cheapest source first, and stops when every key has a user.
    """
    users: dict[OutputId, list[str]] = {}
    after = labels_after(labels, changes)
    for operator in operators:
        for key in last_labels_of(operator, labels, after):
            users.setdefault(("label", key), []).append(operator.name)
    for kind in get_args(WorkloadKind):
        # A DaemonSet's other needs show in its pod.
        if not any(change.output not in users and (kind == "Pod" or change.kind == "label") for change in changes):
            continue
        if kind not in workloads:
            return users, kind
        for workload in workloads[kind]:
            for output in keys_needed_by(workload, node, labels, after, changes, beside=workloads[kind]):
                users.setdefault(output, []).append(f"the {workload}")
    return users, None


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
    workload: Workload,
    node: str,
    before: Mapping[str, str],
    after: Mapping[str, str],
    changes: Iterable[Change],
    beside: Sequence[Workload] = (),
) -> Iterator[OutputId]:
    """Yields the keys whose changes would unseat the workload, given the Node's labels and all the pods on it."""
    placement = workload.placement
    yield from (("label", key) for key in _unmet_labels(placement, node, before, after))
    if workload.kind != "Pod":
        return
    for change in changes:
        is_eviction = change.kind == "taint" and seconds_to_eviction(placement, change) is not None
        is_requested = change.kind == "extendedResource" and change.key in dict(placement.requests())
        if is_eviction or (is_requested and _is_too_little(change, beside or [workload])):
            yield change.output


def _unmet_labels(placement: Placement, node: str, before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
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


def _is_too_little(resource: Change, pods: Iterable[Workload]) -> bool:
    """Returns whether the Node would have less of a resource than those pods request together."""
    requests = [amount for pod in pods for name, amount in pod.placement.requests() if name == resource.key]
    try:
        return sum(map(parse_quantity, requests)) > parse_quantity(resource.after or "0")
    except FormatError:
        return True
