"""Says what keeps the pod of nfd-worker's DaemonSet off a Node."""

import contextlib
from collections.abc import Iterator

from nfd.api.node import Node
from nfd.api.pod import Pod, PodSpec
from nfd.api.rules import Taint
from nfd.api.workloads import NodeSelectorTerm, Toleration
from nfd.reader.daemons import WORKER, daemons_in
from nfd.reader.reader import DAEMON_SETS, ClusterReader, Unavailable

_ADDED_BY_CONTROLLER = [
    Toleration(f"node.kubernetes.io/{condition}", "Exists", effect=effect)
    for effect, conditions in {
        "NoExecute": ("not-ready", "unreachable"),
        "NoSchedule": ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"),
    }.items()
    for condition in conditions
]


def worker_daemon_sets(cluster: ClusterReader, namespace: str) -> list[Pod]:
    """Returns the DaemonSets that run nfd-worker in a namespace, or in all. Those that cannot be read are left out."""
    with contextlib.suppress(Unavailable):
        daemon_sets = cluster.objects(DAEMON_SETS, Pod, namespace=namespace)
        return [found for found in daemon_sets if any(daemons_in(found, "DaemonSet", WORKER, lambda *_: None))]
    return []


def why_no_worker(node: Node, daemon_sets: list[Pod]) -> list[str]:
    """Returns a sentence for each DaemonSet, or none if any of them may run on the Node."""
    sentences = []
    for daemon_set in daemon_sets:
        obstacles = list(_obstacles((daemon_set.spec.template or daemon_set).spec, node))
        if not obstacles:
            return []
        name = f"{daemon_set.metadata.namespace}/{daemon_set.metadata.name}"
        sentences.append(f"The DaemonSet {name} is kept off {node.metadata.name}: {'; '.join(obstacles)}")
    return sentences


def _obstacles(pod: PodSpec, node: Node) -> Iterator[str]:
    tolerations = [*pod.tolerations, *_ADDED_BY_CONTROLLER]
    for taint in node.spec.taints:
        if taint.effect != "PreferNoSchedule" and not any(_tolerates(found, taint) for found in tolerations):
            value = f"={taint.value}" if taint.value else ""
            yield f"it does not tolerate the taint {taint.key}{value}:{taint.effect} (see worker.tolerations)"
    for key, value in pod.node_selector.items():
        if node.metadata.labels.get(key) != value:
            yield f"its nodeSelector needs {key}={value} (see worker.nodeSelector)"
    required = pod.affinity and pod.affinity.node_affinity and pod.affinity.node_affinity.required
    if required:
        unmet = [_unmet(term, node) for term in required.node_selector_terms]
        if all(unmet):
            yield f"its node affinity needs {', or '.join(unmet)} (see worker.affinity)"


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    applies = toleration.effect in ("", taint.effect) and toleration.key in ("", taint.key)
    return applies and (toleration.operator == "Exists" or toleration.value == taint.value)


def _unmet(term: NodeSelectorTerm, node: Node) -> str:
    """Returns the term's requirements that the Node fails, in words, or "" if it meets them all."""
    if not term.match_expressions and not term.match_fields:
        return "a term that is not empty"
    failed = [test for test in term.match_expressions if not test.matches(node.metadata.labels)]
    failed += (test for test in term.match_fields if not test.matches({"metadata.name": node.metadata.name}))
    return " and ".join(f"{test.key} {test.operator} {', '.join(test.values)}".rstrip() for test in failed)
