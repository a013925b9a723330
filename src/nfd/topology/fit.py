"""Predicts whether the scheduler plugin admits a pod to a node, and where the kubelet would disagree."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from nfd.topology.alignment import ON_EVERY_NODE, align, is_native, pod_requests
from nfd.topology.parsed import ParsedTopology, format_amount, is_affine, resource_order
from nfd.topology.workload import BEST_EFFORT, GUARANTEED, Container, Workload

Allocatable = Mapping[str, Fraction]

_RESTRICTED_CAVEAT = "under this policy the kubelet rejects a pod that it cannot align, but the plugin does not"


@dataclass(frozen=True)
class FitResult:
    """Holds the result of the plugin's filter for one node, and where the kubelet or another filter will disagree."""

    node: str
    fits: bool
    reason: str
    caveats: list[str] = field(default_factory=list)
    admitted: bool | None = None
    """The verdict of the kubelet's topology manager, or None if the object does not show it."""

    @property
    def would_run(self) -> bool:
        return self.fits and self.admitted is not False


def without_topology(workload: Workload, node: str, allocatable: Allocatable | None) -> FitResult:
    caveats = list(_allocatable_caveats(workload, allocatable))
    return FitResult(node, True, "not checked: the node has no NodeResourceTopology", caveats)


def check_fit(workload: Workload, topology: ParsedTopology, allocatable: Allocatable | None) -> FitResult:
    """Runs the plugin's filter for one node. `allocatable` is that of the Node, if known."""
    caveats = list(_allocatable_caveats(workload, allocatable))
    if workload.qos == BEST_EFFORT and all(map(is_native, pod_requests(workload))):
        return FitResult(topology.node, True, "not checked: a BestEffort pod without devices", caveats, admitted=True)
    if topology.policy != "single-numa-node":
        if topology.policy == "restricted":
            caveats.insert(0, _RESTRICTED_CAVEAT)
        admitted = None if topology.policy == "restricted" else True
        return FitResult(topology.node, True, f"not checked: the policy is {topology.policy}", caveats, admitted)
    alignment = align(workload, topology, allocatable)
    rejection = _kubelets_rejection(workload, topology, allocatable)
    if alignment.rejection:
        caveats = list(_rejection_caveats(workload, topology, allocatable, alignment.resource))
        admitted = None if _is_unmanaged(alignment.resource, topology, allocatable) else not rejection
        return FitResult(topology.node, False, alignment.rejection, caveats, admitted)
    placements = ", ".join(f"{subject} in {zone}" for subject, zone in alignment.placements)
    is_rejected = bool(rejection) and any(container.is_sidecar for container in workload.init_containers)
    if is_rejected:
        cause = f"sidecars keep their resources, which the plugin overlooks ({rejection})"
        caveats.insert(0, f"the kubelet will reject it: {cause}")
    return FitResult(topology.node, True, placements or "nothing that it asks for is pinned", caveats, not is_rejected)


def _kubelets_rejection(workload: Workload, topology: ParsedTopology, allocatable: Allocatable | None) -> str:
    """Checks that each later init container, and then the app containers, fit beside the sidecars that have started."""
    sidecars: list[Container] = []
    stages = []
    for each in workload.init_containers:
        if each.is_sidecar:
            sidecars.append(each)
        else:
            stages.append([*sidecars, each])
    for running in [*stages, sidecars + workload.containers]:
        stage = _without_shared_cpus(dataclasses.replace(workload, init_containers=[], containers=running))
        if rejection := align(stage, topology, allocatable).rejection:
            return rejection
    return ""


def _is_unmanaged(resource: str, topology: ParsedTopology, allocatable: Allocatable | None) -> bool:
    """Returns whether the Node has a resource that the kubelet could pin, although no zone offers it."""
    amounts = [zone.resources[resource] for zone in topology.zones if resource in zone.resources]
    is_listed = any(info.allocatable or info.available for info in amounts)
    is_on_node = resource in ("cpu", "memory") or allocatable is None or bool(allocatable.get(resource))
    return is_affine(resource) and not is_listed and is_on_node


def _rejection_caveats(
    workload: Workload, topology: ParsedTopology, allocatable: Allocatable | None, resource: str
) -> Iterator[str]:
    if _is_unmanaged(resource, topology, allocatable):
        manager = "CPU" if resource == "cpu" else "memory"
        yield (
            f"the plugin rejects every pod that requests {resource} here, though the kubelet may well admit it: "
            f"the kubelet's {manager} manager is off, or excludeList names {resource}"
        )
    elif workload.qos == GUARANTEED and not align(_without_shared_cpus(workload), topology, allocatable).rejection:
        yield "the plugin wants fractional CPUs to fit in a zone, though the kubelet does not pin them"


def _allocatable_caveats(workload: Workload, allocatable: Allocatable | None) -> Iterator[str]:
    if allocatable is None:
        return
    requests = dict(pod_requests(workload))
    for name, amount in workload.pod_level_requests.items():
        requests[name] = amount + workload.overhead.get(name, 0)
    for name in sorted(requests, key=resource_order):
        offered = allocatable.get(name, Fraction())
        if requests[name] > offered and (name in allocatable or name not in ON_EVERY_NODE):
            needed, found = format_amount(name, requests[name]), format_amount(name, offered)
            yield f"the scheduler's ordinary filter will reject it: it needs {needed} {name}, the Node has {found}"


def _without_shared_cpus(workload: Workload) -> Workload:
    """Drops fractional CPU requests, which the kubelet serves from the shared pool."""

    def trimmed(container: Container) -> Container:
        requests = {name: amount for name, amount in container.requests.items() if name != "cpu" or amount % 1 == 0}
        return dataclasses.replace(container, requests=requests)

    apps, inits = list(map(trimmed, workload.containers)), list(map(trimmed, workload.init_containers))
    return dataclasses.replace(workload, containers=apps, init_containers=inits)
