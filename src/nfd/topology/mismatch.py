"""Finds the pods that make an object's fingerprint differ from the scheduler's.

A fingerprint cannot be decoded. So the likely sets of pods are tried, until one has the published fingerprint.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set

from nfd.topology.fingerprint import ALL_PODS, combine, pod_hash
from nfd.topology.scheduler import BoundPod


def fingerprinted_pods(
    published: str, method: str, pods: Sequence[BoundPod], expected: Set[BoundPod], zone_resources: Set[str]
) -> Set[BoundPod] | None:
    """Returns the node's pods that are in the published fingerprint, or None if no likely set matches."""
    hashes = {pod: pod_hash(pod.namespace, pod.name) for pod in pods}
    likely = list(dict.fromkeys([frozenset(expected), *_kubelet_lists(method, pods, zone_resources)]))
    by_namespace = defaultdict(set)
    for pod in pods:
        by_namespace[pod.namespace].add(pod)
    # The updater may be one pod behind, or may exclude a pod or a namespace.
    varied = (each ^ {pod} for each in likely for pod in pods)
    excluded = (each - namespace for each in likely for namespace in by_namespace.values())
    for candidate in itertools.chain(likely, varied, excluded):
        if combine(hashes[pod] for pod in candidate) == published:
            return candidate
    return None


def _kubelet_lists(method: str, pods: Sequence[BoundPod], zone_resources: Set[str]) -> Iterator[frozenset[BoundPod]]:
    """Yields what the updater may have counted. Kubelets before 1.34 list ended pods, and may list a Pending one."""
    counted = [pod for pod in pods if method == ALL_PODS or pod.exclusive & zone_resources]
    for with_ended, with_pending in itertools.product((False, True), (True, False)):
        yield frozenset(
            pod for pod in counted if (with_ended or not pod.has_ended) and (with_pending or pod.phase != "Pending")
        )
