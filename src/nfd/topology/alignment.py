"""Reproduces the filter of the scheduler plugin NodeResourceTopologyMatch under the policy single-numa-node."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fractions import Fraction

from nfd.formats.errors import quote
from nfd.topology.parsed import ParsedTopology, format_amount, is_affine, resource_order
from nfd.topology.workload import GUARANTEED, Requests, Workload

_HIGHEST_ZONE = 64
_MAX_LISTED = 4
ON_EVERY_NODE = ("cpu", "memory", "pods", "ephemeral-storage")

_Free = dict[str, dict[str, Fraction]]  # Available amounts by zone, lowest number first, and then by resource.


@dataclass(frozen=True)
class Alignment:
    """Holds the zone of each container, or the reason for a rejection and the resource that caused it."""

    placements: list[tuple[str, str]]
    rejection: str = ""
    resource: str = ""


class _NoZone(Exception):
    def __init__(self, resource: str, cause: str) -> None:
        self.resource, self.cause = resource, cause


def is_native(resource: str) -> bool:
    return "/" not in resource or "kubernetes.io/" in resource


def align(workload: Workload, topology: ParsedTopology, node_resources: Collection[str] | None) -> Alignment:
    """Places each container without backtracking. `node_resources` names the Node's allocatable resources, if known."""
    zones = [zone for zone in topology.zones if zone.number <= _HIGHEST_ZONE]
    free = {zone.name: {name: info.available for name, info in zone.resources.items()} for zone in zones}
    is_guaranteed = workload.qos == GUARANTEED
    placements: list[tuple[str, str]] = []
    for subject, requests, keeps_resources in _units(workload, topology.scope):
        try:
            zone = _lowest_zone(requests, free, node_resources, is_guaranteed)
        except _NoZone as error:
            return Alignment(placements, f"cannot align {subject}: {error.cause}", error.resource)
        if zone is None:
            continue
        placements.append((subject, zone))
        for name, amount in requests.items():
            if keeps_resources and name in free[zone] and (is_guaranteed or not is_affine(name)):
                free[zone][name] -= amount
    return Alignment(placements)


def pod_requests(workload: Workload) -> Requests:
    """Returns the pod's total as the plugin computes it, which treats a sidecar as an init container that exits."""
    total = {}
    for name in set(workload.overhead).union(*(c.requests for c in workload.containers + workload.init_containers)):
        apps = sum((each.requests.get(name, Fraction()) for each in workload.containers), Fraction())
        inits = [each.requests.get(name, Fraction()) for each in workload.init_containers]
        total[name] = max([apps, *inits]) + workload.overhead.get(name, Fraction())
    return total


def _units(workload: Workload, scope: str) -> Iterator[tuple[str, Requests, bool]]:
    """Yields the name and requests of each unit that is aligned, and whether it keeps its resources afterwards."""
    if scope == "pod":
        yield "pod", pod_requests(workload), True
        return
    for each in workload.init_containers:
        yield f"{'sidecar' if each.is_sidecar else 'init'} container {quote(each.name)}", each.requests, False
    for each in workload.containers:
        yield f"container {quote(each.name)}", each.requests, True


def _lowest_zone(requests: Requests, free: _Free, on_node: Collection[str] | None, is_guaranteed: bool) -> str | None:
    """Returns the lowest zone that satisfies the requests, or None if none of them is pinned to a zone."""
    candidates, is_pinned = list(free), False
    narrowed_by: list[str] = []
    for name in sorted((name for name in requests if requests[name]), key=resource_order):
        if on_node is not None and name not in on_node and name not in ON_EVERY_NODE:
            raise _NoZone(name, f"the Node has no {name}")
        if not any(name in resources for resources in free.values()):
            if name in ("ephemeral-storage", "storage") or not is_native(name):
                continue
            raise _NoZone(name, f"no zone lists {name}")
        remaining = [zone for zone in candidates if name in free[zone]]
        if is_guaranteed or not is_affine(name):
            remaining, is_pinned = [zone for zone in remaining if free[zone][name] >= requests[name]], True
        if not remaining:
            has = _amounts(name, {zone: free[zone].get(name, Fraction()) for zone in candidates})
            among = f"of the zones with enough {' and '.join(narrowed_by)}, " if narrowed_by else ""
            needs = format_amount(name, requests[name])
            raise _NoZone(name, f"it needs {needs} {name} in one zone; {among}{has}")
        if remaining != candidates:
            narrowed_by.append(name)
        candidates = remaining
    return candidates[0] if is_pinned else None


def _amounts(resource: str, free: dict[str, Fraction]) -> str:
    """Says what each zone has. Of many, such as the zones of GPUs' memory, only those that have most are named."""
    named = list(free)
    if len(free) > _MAX_LISTED:
        named = [zone for zone in sorted(free, key=lambda zone: -free[zone])[:_MAX_LISTED] if free[zone]]
    parts = [f"{zone} has {format_amount(resource, free[zone])}" for zone in named]
    if others := [amount for zone, amount in free.items() if zone not in named]:
        most = f"at most {format_amount(resource, max(others))}" if any(others) else "none"
        subject = (
            "the other zone has" if len(others) == 1 else f"the {'other ' if named else ''}{len(others)} zones have"
        )
        parts.append(f"{subject} {most}")
    return ", ".join(parts)
