"""Finds the pods that a change of their Node's labels, extended resources or taints would affect."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from nfd.api.meta import ObjectMeta
from nfd.api.workloads import Workload
from nfd.engine.config import MasterSettings, OperatorLabels
from nfd.engine.outputs import Change
from nfd.engine.usage import keys_needed_by, labels_after, last_labels_of, may_be_in_use, seconds_to_eviction
from nfd.reader.workloads import WorkloadReader

_STRANDED = "it runs on, but cannot be scheduled here again"
_DELETED = "its DaemonSet deletes it"


@dataclass(frozen=True, slots=True)
class AffectedPod:
    namespace: str
    name: str
    node: str
    key: str
    effect: str


def affected_pods(
    node: ObjectMeta, changes: Iterable[Change], settings: MasterSettings, workloads: WorkloadReader
) -> Iterator[AffectedPod]:
    """Yields what the changes do to the pods on a Node. The pods are read only if a change can affect one."""
    harmful = [change for change in changes if change.kind == "label" or may_be_in_use(change) or _keeps_off(change)]
    if not harmful:
        return
    after = labels_after(node.labels, harmful)
    derived = _lost_with_operators(node.labels, after, settings.config.safety.operator_labels)
    after = {key: value for key, value in after.items() if key not in derived}
    for pod in workloads.pods_on(node.name):
        effects = {}
        for kind, key in keys_needed_by(pod, node.name, node.labels, after, harmful):
            if kind == "taint":
                effects[key] = _eviction(pod, next(change for change in harmful if change.output == (kind, key)))
            else:
                effects[derived.get(key, key)] = _DELETED if kind == "label" and pod.daemon_set else _STRANDED
        for taint in filter(_keeps_off, harmful):
            key, _, effect = taint.key.rpartition(":")
            if pod.daemon_set and not pod.placement.toleration_of(key, taint.after or "", effect):
                effects[taint.key] = f"it runs on, but the next pod of the DaemonSet {pod.daemon_set} is kept off"
        for key, effect in effects.items():
            yield AffectedPod(pod.namespace, pod.name, node.name, key, effect)


def _keeps_off(change: Change) -> bool:
    return change.kind == "taint" and change.after is not None and change.key.endswith(":NoSchedule")


def _lost_with_operators(
    before: Mapping[str, str], after: Mapping[str, str], operators: Sequence[OperatorLabels]
) -> dict[str, str]:
    """Returns the labels that operators would take away, each with the label of ours from which they derive it."""
    lost: dict[str, str] = {}
    for operator in operators:
        for read in last_labels_of(operator, before, after)[:1]:
            lost |= {key: read for key in before if any(fnmatchcase(key, pattern) for pattern in operator.derives)}
    return lost


def _eviction(pod: Workload, taint: Change) -> str:
    seconds = seconds_to_eviction(pod.placement, taint)
    return f"it is evicted after {seconds} s" if seconds else "it is evicted"
