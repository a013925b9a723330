"""Finds the pods, and the workloads without pods, that a change of a Node's outputs would affect."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.api.workloads import Workload
from nfd.engine.config import MasterSettings, OperatorLabels
from nfd.engine.holds.usage import keys_needed_by, labels_after, last_labels_of, may_be_in_use, seconds_to_eviction
from nfd.engine.outputs import Change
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
    after, derived = _labels_with_operators(node.labels, harmful, settings.config.safety.operator_labels)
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


@dataclass(frozen=True, order=True)
class AffectedWorkload:
    kind: str
    namespace: str
    name: str
    key: str


class IdleWorkloads:
    """Collects the workloads that have no pod now, and whose next pod would no longer fit a Node that it fits today."""

    def __init__(self, settings: MasterSettings, workloads: WorkloadReader) -> None:
        self.affected: set[AffectedWorkload] = set()
        self._operators = settings.config.safety.operator_labels
        self._workloads = workloads

    def add(self, node: ObjectMeta, changes: Iterable[Change]) -> None:
        harmful = [change for change in changes if change.kind == "label" or _alters_resource(change)]
        if not harmful:
            return
        after, derived = _labels_with_operators(node.labels, harmful, self._operators)
        for key in (*(change.key for change in harmful), *derived):
            unaffected = []
            for kind, pod in self._unaffected_by.get(key, ()):
                needed = keys_needed_by(pod, node.name, node.labels, after, harmful)
                if pod.placement.matches(node.name, node.labels) and any(key == output[1] for output in needed):
                    self.affected.add(AffectedWorkload(kind, pod.namespace, pod.name, derived.get(key, key)))
                else:
                    unaffected.append((kind, pod))
            self._unaffected_by[key] = unaffected

    @functools.cached_property
    def _unaffected_by(self) -> dict[str, list[tuple[str, Workload]]]:
        """Returns the kind and the next pod of each idle workload, under every key that it needs."""
        by_key = defaultdict(list)
        for workload in self._workloads.templates("Deployment", "StatefulSet", "Job", "CronJob"):
            if workload.is_idle:
                pod = msgspec.structs.replace(workload, kind="Pod")
                for key in {need.key for need in workload.placement.needs()}:
                    by_key[key].append((workload.kind, pod))
        return by_key


def _alters_resource(change: Change) -> bool:
    return change.kind == "extendedResource" and change.before is not None


def _keeps_off(change: Change) -> bool:
    return change.kind == "taint" and change.after is not None and change.key.endswith(":NoSchedule")


def _labels_with_operators(
    before: Mapping[str, str], changes: Iterable[Change], operators: Sequence[OperatorLabels]
) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the labels once the operators have reacted, and those that they take away, each with its source."""
    after = labels_after(before, changes)
    lost: dict[str, str] = {}
    for operator in operators:
        for read in last_labels_of(operator, before, after)[:1]:
            lost |= {key: read for key in before if any(fnmatchcase(key, pattern) for pattern in operator.derives)}
    return {key: value for key, value in after.items() if key not in lost}, lost


def _eviction(pod: Workload, taint: Change) -> str:
    seconds = seconds_to_eviction(pod.placement, taint)
    return f"it is evicted after {seconds} s" if seconds else "it is evicted"
