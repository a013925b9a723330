"""Finds the DaemonSets of NFD's daemons, and says what keeps nfd-worker's pod off a Node."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from nfd.api.node import Node
from nfd.api.pod import Pod
from nfd.api.workloads import NodeSelectorTerm, Placement, TemplateObject, Toleration, Workload
from nfd.reader.daemons import WORKER, daemons_in
from nfd.reader.reader import DAEMON_SETS, ClusterReader, Unavailable

_ADDED_BY_CONTROLLER = [
    Toleration("node.kubernetes.io/not-ready", "Exists", effect="NoExecute"),
    Toleration("node.kubernetes.io/unreachable", "Exists", effect="NoExecute"),
    Toleration("node.kubernetes.io/disk-pressure", "Exists", effect="NoSchedule"),
    Toleration("node.kubernetes.io/memory-pressure", "Exists", effect="NoSchedule"),
    Toleration("node.kubernetes.io/pid-pressure", "Exists", effect="NoSchedule"),
    Toleration("node.kubernetes.io/unschedulable", "Exists", effect="NoSchedule"),
]


class Obstacle(NamedTuple):
    cause: str
    chart_value: str


def daemon_sets_of(cluster: ClusterReader, program: str, namespace: str = "") -> Iterator[Workload]:
    """Yields the DaemonSets that run the program in a namespace, or in all."""
    for item in cluster.items(DAEMON_SETS, namespace=namespace):
        if any(daemons_in(cluster.decode(item, Pod), "DaemonSet", program, lambda *_: None)):
            yield cluster.decode(item, TemplateObject).workload("DaemonSet")


def why_no_worker(cluster: ClusterReader, node: Node, namespace: str) -> list[str]:
    """Returns a sentence for each of the workers' DaemonSets, or none if any of them may run on the Node."""
    try:
        daemon_sets = list(daemon_sets_of(cluster, WORKER, namespace))
    except Unavailable:
        return []
    sentences = []
    for daemon_set in daemon_sets:
        causes = [f"{cause} (see {chart_value})" for cause, chart_value in obstacles(daemon_set.placement, node)]
        if not causes:
            return []
        sentences.append(f"The {daemon_set} is kept off {node.metadata.name}: {'; '.join(causes)}")
    return sentences


def obstacles(template: Placement, node: Node) -> Iterator[Obstacle]:
    """Yields what keeps a DaemonSet with that template off the Node."""
    pod = msgspec.structs.replace(template, tolerations=[*template.tolerations, *_ADDED_BY_CONTROLLER])
    for taint in pod.repelling(node.spec.taints):
        value = f"={taint.value}" if taint.value else ""
        yield Obstacle(f"it does not tolerate the taint {taint.key}{value}:{taint.effect}", "worker.tolerations")
    for key, value in pod.node_selector.items():
        if node.metadata.labels.get(key) != value:
            yield Obstacle(f"its nodeSelector needs {key}={value}", "worker.nodeSelector")
    if pod.required_terms is not None:
        unmet = [_unmet(term, node) for term in pod.required_terms]
        if all(unmet):
            yield Obstacle(f"its node affinity needs {', or '.join(unmet)}", "worker.affinity")


def _unmet(term: NodeSelectorTerm, node: Node) -> str:
    """Returns the term's requirements that the Node fails, in words, or "" if it meets them all."""
    if not term.match_expressions and not term.match_fields:
        return "a term that is not empty"
    failed = term.unmet(node.metadata.name, node.metadata.labels)
    return " and ".join(f"{test.key} {test.operator} {', '.join(test.values)}".rstrip() for test in failed)
