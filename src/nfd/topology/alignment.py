"""The filter of the scheduler plugin NodeResourceTopologyMatch, under the policy single-numa-node."""

from collections.abc import Container as Names
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from nfd.formats.errors import quote
from nfd.topology.published import ParsedTopology, is_affine, readable, reading_order
from nfd.topology.workload import GUARANTEED, Container, Requests, Workload

_HIGHEST_ZONE = 64

_Free = dict[str, dict[str, Fraction]]
"""By zone, lowest number first, then by resource."""


@dataclass(frozen=True)
class Alignment:
    placed: list[tuple[str, str]] = field(default_factory=list)
    """What went to which zone, up to a refusal."""
    refusal: str = ""
    resource: str = ""
    """The one that left no zone."""


@dataclass(frozen=True)
class _Step:
    what: str
    requests: Requests
    keeps: bool


class _NoZone(Exception):
    def __init__(self, resource: str, cause: str) -> None:
        self.resource, self.cause = resource, cause


def is_native(resource: str) -> bool:
    return "/" not in resource or "kubernetes.io/" in resource


def align(workload: Workload, topology: ParsedTopology, offered: Names[str] | None) -> Alignment:
    """`offered` has the names in the Node's allocatable resources, if they are known. There is no backtracking."""
    zones = [zone for zone in topology.zones if zone.number <= _HIGHEST_ZONE]
    free = {zone.name: {name: stock.available for name, stock in zone.stock.items()} for zone in zones}
    is_guaranteed = workload.qos == GUARANTEED
    placed: list[tuple[str, str]] = []
    for step in _steps(workload, topology.scope):
        try:
            zone = _lowest_zone(step.requests, free, offered, is_guaranteed)
        except _NoZone as lack:
            return Alignment(placed, f"cannot align {step.what}: {lack.cause}", lack.resource)
        if zone is None:
            continue
        placed.append((step.what, zone))
        for name, amount in step.requests.items():
            if step.keeps and name in free[zone] and (is_guaranteed or not is_affine(name)):
                free[zone][name] -= amount
    return Alignment(placed)


def pod_requests(workload: Workload) -> Requests:
    """As the plugin adds them up: a sidecar counts as an init container, which is gone when the others start."""
    names = {name for each in workload.containers + workload.init_containers for name in each.requests}

    def amounts(containers: Sequence[Container], name: str) -> list[Fraction]:
        return [each.requests.get(name, Fraction()) for each in containers]

    return {
        name: max([sum(amounts(workload.containers, name), Fraction()), *amounts(workload.init_containers, name)])
        + workload.overhead.get(name, 0)
        for name in names | workload.overhead.keys()
    }


def _steps(workload: Workload, scope: str) -> Iterator[_Step]:
    if scope == "pod":
        yield _Step("pod", pod_requests(workload), keeps=True)
        return
    for each in workload.init_containers:
        yield _Step(f"{'sidecar' if each.is_sidecar else 'init'} container {quote(each.name)}", each.requests, False)
    for each in workload.containers:
        yield _Step(f"container {quote(each.name)}", each.requests, keeps=True)


def _lowest_zone(requests: Requests, free: _Free, offered: Names[str] | None, is_guaranteed: bool) -> str | None:
    """None if nothing ties these requests to a zone."""
    candidates, is_tied = list(free), False
    narrowed_by: list[str] = []
    for name in sorted(filter(requests.get, requests), key=reading_order):
        if offered is not None and name not in offered and name not in ("cpu", "memory", "pods", "ephemeral-storage"):
            raise _NoZone(name, f"the Node has no {name}")
        if not any(name in stock for stock in free.values()):
            if name in ("ephemeral-storage", "storage") or not is_native(name):
                continue
            raise _NoZone(name, f"no zone lists {name}")
        counts = is_guaranteed or not is_affine(name)
        left = [
            zone for zone in candidates if name in free[zone] and (not counts or free[zone][name] >= requests[name])
        ]
        if not left:
            has = ", ".join(f"{zone} has {readable(name, free[zone].get(name, Fraction()))}" for zone in candidates)
            among = f"of the zones with enough {' and '.join(narrowed_by)}, " if narrowed_by else ""
            raise _NoZone(name, f"it needs {readable(name, requests[name])} {name} in one zone; {among}{has}")
        if left != candidates:
            narrowed_by.append(name)
        candidates, is_tied = left, is_tied or counts
    return candidates[0] if is_tied else None
