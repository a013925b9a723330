"""Finds the states in which the scheduler plugin stops placing pods on a node, or places them unchecked."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime

from nfd.formats.words import abridged
from nfd.topology.fingerprint import ALL_PODS, EXCLUSIVE_PODS
from nfd.topology.kubelet import MANAGER_SETTINGS
from nfd.topology.mismatch import fingerprinted_pods
from nfd.topology.parsed import ParsedTopology
from nfd.topology.scheduler import BoundPod, PluginArgs, Scheduler

_MAX_PODS = 5
_MOST_ZONES_BY_DEFAULT = 8
_NO_CACHE = "deploy the scheduler with --sched-resync-period 0"
_STALE = "if this outlasts a scan, see the updater's log, and whether its podExclude matches a pod that is counted"


@dataclass(frozen=True)
class NodeState:
    """Holds a Node's NodeResourceTopology, the time at which that was created, and the Node's pods."""

    name: str
    topology: ParsedTopology | None
    created: datetime | None = None
    pods: Sequence[BoundPod] = ()


@dataclass(frozen=True)
class TopologyFinding:
    node: str
    check: str
    message: str
    remedy: str
    pods: list[str] = field(default_factory=list)


def check_node(node: NodeState, schedulers: Sequence[Scheduler]) -> Iterator[TopologyFinding]:
    if not node.topology:
        message = "it has no NodeResourceTopology, so the scheduler places pods on it unchecked"
        remedy = "run the topology updater on it (it must tolerate the Node's taints), then restart the scheduler"
        yield TopologyFinding(node.name, "no-object", message, remedy)
        return
    yield from _check_policies(node.topology, schedulers)
    for scheduler in (each for each in schedulers if each.args.has_cache):
        if node.created and scheduler.started and node.created > scheduler.started:
            message = "its NodeResourceTopology is newer than the scheduler, which places pods on it unchecked"
            restart = f"kubectl rollout restart -n {scheduler.namespace} deployment/{scheduler.name}"
            yield TopologyFinding(node.name, "newer-than-scheduler", message, f'run "{restart}", or {_NO_CACHE}')
        yield from _check_fingerprint(node.topology, node.pods, scheduler.args)


def _check_policies(topology: ParsedTopology, schedulers: Sequence[Scheduler]) -> Iterator[TopologyFinding]:
    # LeastNUMANodes is the only part of the plugin that acts under the policies restricted and best-effort.
    is_scored = any(each.args.scoring_strategy.type == "LeastNUMANodes" for each in schedulers)
    if topology.policy == "none" or (topology.policy != "single-numa-node" and not is_scored):
        message = f"its kubelet has the topology policy {topology.policy}, under which the scheduler aligns nothing"
        remedy = "give the kubelet topologyManagerPolicy: single-numa-node"
        if topology.policy == "none" and len(topology.zones) > _MOST_ZONES_BY_DEFAULT:
            option = f'topologyManagerPolicyOptions: {{max-allowable-numa-nodes: "{len(topology.zones)}"}}'
            remedy += f" and, or else it will not start on so many NUMA nodes, {option} (Kubernetes 1.31 or later)"
        yield TopologyFinding(topology.node, "kubelet-policy", message, remedy)
    for resource in (name for name in MANAGER_SETTINGS if name not in _zone_resources(topology)):
        is_rejected = topology.policy == "single-numa-node"
        effect = "the scheduler rejects pods that request it" if is_rejected else "it cannot be aligned"
        remedy = f"give the kubelet {MANAGER_SETTINGS[resource]}, and keep {resource} out of the updater's excludeList"
        yield TopologyFinding(topology.node, "kubelet-policy", f"no zone offers {resource}, so {effect}", remedy)


def _check_fingerprint(
    topology: ParsedTopology, pods: Sequence[BoundPod], args: PluginArgs
) -> Iterator[TopologyFinding]:
    def finding(cause: str, remedy: str, named: Sequence[BoundPod] = ()) -> TopologyFinding:
        message = f"the scheduler cannot resync it, because {cause}"
        return TopologyFinding(topology.node, "fingerprint", message, remedy, list(map(str, named)))

    if not topology.fingerprint:
        yield finding("its object has no fingerprint", f"run the updater with -pods-fingerprint, or {_NO_CACHE}")
        return
    method, offered = topology.fingerprint_method, _zone_resources(topology)
    expected = {pod for pod in pods if args.counts(pod, method)}
    published = fingerprinted_pods(topology.fingerprint, method, pods, expected, offered)
    # If no set of pods explains the fingerprint, the pods that the two sides may count differently are the suspects.
    differing = expected ^ published if published is not None else _suspects(method, pods, expected, offered)
    differing_pods = sorted(differing, key=str)
    if args.method(method) != method:
        cause = f"it has resyncMethod: {args.cache.resync_method}, but the fingerprint's method is {method}"
        cause += f"; they differ in {abridged(list(map(str, differing_pods)), _MAX_PODS)}" if differing else ""
        yield finding(cause, "give the scheduler resyncMethod: Autodetect", differing_pods)
        return
    if published is None:
        cause = "the fingerprint does not match the Node's pods: it is stale, or has a pod that the API server lacks"
        yield finding(cause, _STALE)
    for pod in differing_pods:
        verb = "lacks" if pod in expected else "has"
        detail, remedy = _explain(pod, pod in expected, method, offered)
        yield finding(f"the fingerprint {'probably ' if published is None else ''}{verb} {detail}", remedy, [pod])


def _suspects(method: str, pods: Sequence[BoundPod], expected: Set[BoundPod], offered: Set[str]) -> Set[BoundPod]:
    listed = {pod for pod in pods if not pod.has_ended and (method == ALL_PODS or pod.exclusive & offered)}
    return listed ^ expected


def _explain(pod: BoundPod, is_expected: bool, method: str, offered: Set[str]) -> tuple[str, str]:
    """Returns a description of a pod that only one side counts, and the remedy."""
    subject = f"the {pod.phase} pod {pod}"
    if pod.has_ended and is_expected:
        return f"{subject}, which the scheduler counts", "delete the pod, and give the scheduler informerMode: Shared"
    if pod.has_ended:
        remedy = "if this outlasts a scan, delete the pod; kubelets before 1.34 need informerMode: Dedicated"
        return f"{subject}, which the scheduler does not count", remedy
    if pod.phase == "Pending" and method == ALL_PODS:
        remedy = f"run the updater with -pods-fingerprint-method={EXCLUSIVE_PODS}"
        return f"{subject}, which the scheduler does not count", remedy
    if pod.phase == "Pending":
        return f"{subject}, which holds exclusive resources", "get the pod to run, or delete it"
    if is_expected and method == EXCLUSIVE_PODS and not pod.exclusive & offered:
        detail = f"{subject}, which the scheduler counts for {', '.join(sorted(pod.exclusive))}, though no zone has it"
        return detail, f"run the updater with -pods-fingerprint-method={ALL_PODS}, or {_NO_CACHE}"
    return subject, _STALE


def _zone_resources(topology: ParsedTopology) -> set[str]:
    return {name for zone in topology.zones for name, info in zone.resources.items() if info.allocatable}
