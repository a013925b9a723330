"""Would the scheduler plugin let this pod onto that node, and would the kubelet agree?"""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from nfd.topology.alignment import align, is_native, pod_requests
from nfd.topology.published import ParsedTopology, is_affine, readable, reading_order
from nfd.topology.workload import BEST_EFFORT, GUARANTEED, Container, Workload

Allocatable = Mapping[str, Fraction]


@dataclass(frozen=True)
class FitResult:
    """The plugin's."""

    node: str
    fits: bool
    reason: str
    caveats: list[str] = field(default_factory=list)
    """Where the kubelet, or the rest of the scheduler, will judge otherwise."""


def without_topology(node: str) -> FitResult:
    return FitResult(node, True, "not checked: the node has no NodeResourceTopology")


def check_fit(workload: Workload, topology: ParsedTopology, allocatable: Allocatable | None) -> FitResult:
    """`allocatable` is the Node's, if it is known."""
    beyond_node = list(_beyond_node(workload, allocatable)) if allocatable else []
    if workload.qos == BEST_EFFORT and all(map(is_native, pod_requests(workload))):
        return FitResult(topology.node, True, "not checked: a BestEffort pod without devices", beyond_node)
    if topology.policy != "single-numa-node":
        strict = topology.policy == "restricted"
        caveats = ["under this policy the kubelet rejects a pod that it cannot align, but the plugin does not"] * strict
        return FitResult(topology.node, True, f"not checked: the policy is {topology.policy}", caveats + beyond_node)
    alignment = align(workload, topology, allocatable)
    if alignment.refusal:
        caveats = list(_needless_refusal(workload, topology, allocatable, alignment.resource))
        return FitResult(topology.node, False, alignment.refusal, caveats)
    reason = ", ".join(f"{what} in {zone}" for what, zone in alignment.placed) or "nothing that it asks for is pinned"
    return FitResult(topology.node, True, reason, [*_sidecars(workload, topology, allocatable), *beyond_node])


def _sidecars(workload: Workload, topology: ParsedTopology, allocatable: Allocatable | None) -> Iterator[str]:
    """Each later init container, and then the app containers, must fit beside the sidecars that have started."""
    sidecars: list[Container] = []
    stages = []
    for each in workload.init_containers:
        if each.is_sidecar:
            sidecars.append(each)
        else:
            stages.append([*sidecars, each])
    for running in [*stages, sidecars + workload.containers] if sidecars else ():
        stage = _without_shared_cpus(dataclasses.replace(workload, init_containers=[], containers=running))
        if refusal := align(stage, topology, allocatable).refusal:
            yield f"the kubelet will reject it: sidecars keep their resources, which the plugin overlooks ({refusal})"
            return


def _needless_refusal(
    workload: Workload, topology: ParsedTopology, allocatable: Allocatable | None, resource: str
) -> Iterator[str]:
    is_listed = any(resource in zone.stock for zone in topology.zones)
    is_on_node = resource in ("cpu", "memory") or allocatable is None or allocatable.get(resource)
    if is_affine(resource) and not is_listed and is_on_node:
        manager = "CPU" if resource == "cpu" else "memory"
        yield (
            f"the plugin rejects every pod that requests {resource} here, though the kubelet may well admit it: "
            f"the kubelet's {manager} manager is off, or excludeList names {resource}"
        )
    elif workload.qos == GUARANTEED and not align(_without_shared_cpus(workload), topology, allocatable).refusal:
        yield "the plugin wants fractional CPUs to fit in a zone, though the kubelet does not pin them"


def _beyond_node(workload: Workload, allocatable: Allocatable) -> Iterator[str]:
    requests = pod_requests(workload)
    for name in sorted(requests, key=reading_order):
        if name in allocatable and requests[name] > allocatable[name]:
            wanted, found = readable(name, requests[name]), readable(name, allocatable[name])
            yield f"the scheduler's ordinary filter will reject it: it needs {wanted} {name}, the Node has {found}"


def _without_shared_cpus(workload: Workload) -> Workload:
    """A container with a fractional number of CPUs runs in the shared pool."""

    def trimmed(container: Container) -> Container:
        requests = {name: amount for name, amount in container.requests.items() if name != "cpu" or not amount % 1}
        return dataclasses.replace(container, requests=requests)

    return dataclasses.replace(
        workload,
        containers=list(map(trimmed, workload.containers)),
        init_containers=list(map(trimmed, workload.init_containers)),
    )
