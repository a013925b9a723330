"""A NodeResourceTopology read back, as the scheduler plugin reads it, with exact numbers."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from nfd.api.topology import NodeResourceTopology, Resource, Zone
from nfd.formats.errors import FormatError, quote
from nfd.formats.quantity import parse_quantity
from nfd.topology.accounting import KERNEL_ID, ZONE_TYPE
from nfd.topology.attributes import published_manager

_BYTE_UNITS = {f"{unit}i": 1024**power for power, unit in enumerate("KMGTP", 1)}


@dataclass(frozen=True)
class ResourceInfo:
    capacity: Fraction
    allocatable: Fraction
    available: Fraction


@dataclass(frozen=True)
class NumaZone:
    number: int
    kernel_id: str
    stock: Mapping[str, ResourceInfo]
    """In the order of `reading_order`."""

    @property
    def name(self) -> str:
        return f"node-{self.number}"


@dataclass(frozen=True)
class ParsedTopology:
    node: str
    policy: str
    scope: str
    zones: list[NumaZone]
    """By number. Zones that are not NUMA nodes, such as another exporter's sockets, are left out."""


def read_published(topology: NodeResourceTopology) -> ParsedTopology:
    manager = published_manager(topology)
    try:
        zones = sorted(filter(None, map(_numa_zone, topology.zones)), key=lambda zone: zone.number)
    except FormatError as error:
        raise FormatError(f"in the NodeResourceTopology {quote(topology.metadata.name)}: {error}") from None
    return ParsedTopology(topology.metadata.name, manager.policy, manager.scope, zones)


def is_affine(resource: str) -> bool:
    """Whether the kubelet pins it, and only for Guaranteed pods."""
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def reading_order(resource: str) -> tuple[bool, bool, bool, str]:
    """CPUs, memory, huge pages, devices."""
    return resource != "cpu", resource != "memory", not is_affine(resource), resource


def readable(resource: str, amount: Fraction) -> str:
    """Bytes in binary units, and never rounded up: 3.999Gi must not look like room for 4Gi."""
    is_bytes = resource != "cpu" and (is_affine(resource) or resource in ("storage", "ephemeral-storage"))
    units = [unit for unit, size in _BYTE_UNITS.items() if is_bytes and amount >= size]
    if units:
        return _cut(amount / _BYTE_UNITS[units[-1]], 2) + units[-1]
    return _cut(amount, 3)


def _cut(number: Fraction, places: int) -> str:
    whole, part = divmod(math.floor(abs(number) * 10**places), 10**places)
    return "-" * (number < 0) + f"{whole}.{part:0{places}}".rstrip("0").rstrip(".")


def _numa_zone(zone: Zone) -> NumaZone | None:
    if zone.type != ZONE_TYPE or not (found := re.fullmatch(r"node-([0-9]{1,9})", zone.name)):
        return None
    kernel_id = next((each.value for each in zone.attributes if each.name == KERNEL_ID), found[1])
    resources = sorted(zone.resources, key=lambda each: reading_order(each.name))
    return NumaZone(int(found[1]), kernel_id, {each.name: _stock(each) for each in resources})


def _stock(resource: Resource) -> ResourceInfo:
    return ResourceInfo(
        *(parse_quantity(str(each)) for each in (resource.capacity, resource.allocatable, resource.available))
    )
