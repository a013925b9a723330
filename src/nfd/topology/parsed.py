"""Parses a NodeResourceTopology as the scheduler plugin does, with exact numbers."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from nfd.api.topology import NodeResourceTopology, Resource, Zone
from nfd.formats.errors import FormatError, quote
from nfd.formats.quantity import parse_quantity
from nfd.topology.accounting import KERNEL_ID, ZONE_TYPE
from nfd.topology.attributes import FINGERPRINT, FINGERPRINT_METHOD, parse_manager
from nfd.topology.fingerprint import ALL_PODS, EXCLUSIVE_PODS

_FINGERPRINT_ANNOTATION = "topology.node.k8s.io/fingerprint"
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
    resources: Mapping[str, ResourceInfo]  # Sorted by `resource_order`.

    @property
    def name(self) -> str:
        return f"node-{self.number}"


@dataclass(frozen=True)
class ParsedTopology:
    node: str
    policy: str
    scope: str
    zones: list[NumaZone]  # Sorted by number, without zones that are not NUMA nodes, such as sockets.
    fingerprint: str
    fingerprint_method: str


def parse_topology(topology: NodeResourceTopology) -> ParsedTopology:
    manager = parse_manager(topology)
    try:
        zones = sorted(filter(None, map(_numa_zone, topology.zones)), key=lambda zone: zone.number)
    except FormatError as error:
        raise FormatError(f"in the NodeResourceTopology {quote(topology.metadata.name)}: {error}") from None
    attributes = {each.name: each.value for each in topology.attributes}
    fingerprint = attributes.get(FINGERPRINT) or topology.metadata.annotations.get(_FINGERPRINT_ANNOTATION, "")
    method = EXCLUSIVE_PODS if attributes.get(FINGERPRINT_METHOD) == EXCLUSIVE_PODS else ALL_PODS
    return ParsedTopology(topology.metadata.name, manager.policy, manager.scope, zones, fingerprint, method)


def is_affine(resource: str) -> bool:
    """Returns whether the resource is NUMA-affine: the kubelet pins it, but only for Guaranteed pods."""
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def resource_order(resource: str) -> tuple[bool, bool, bool, str]:
    """Returns a sort key that puts CPUs first, then memory, huge pages and devices."""
    return resource != "cpu", resource != "memory", not is_affine(resource), resource


def format_amount(resource: str, amount: Fraction) -> str:
    """Formats an amount, with binary units for bytes. It rounds down, so that 3.999Gi does not look like 4Gi."""
    is_bytes = resource != "cpu" and (is_affine(resource) or resource in ("storage", "ephemeral-storage"))
    units = [unit for unit, size in _BYTE_UNITS.items() if is_bytes and amount >= size]
    if units:
        return _truncate(amount / _BYTE_UNITS[units[-1]], 2) + units[-1]
    return _truncate(amount, 3)


def _truncate(number: Fraction, places: int) -> str:
    whole, part = divmod(math.floor(abs(number) * 10**places), 10**places)
    sign = "-" if number < 0 else ""
    return f"{sign}{whole}.{part:0{places}}".rstrip("0").rstrip(".")


def _numa_zone(zone: Zone) -> NumaZone | None:
    if zone.type != ZONE_TYPE or not (found := re.fullmatch(r"node-([0-9]{1,9})", zone.name)):
        return None
    kernel_id = next((each.value for each in zone.attributes if each.name == KERNEL_ID), found[1])
    resources = sorted(zone.resources, key=lambda each: resource_order(each.name))
    return NumaZone(int(found[1]), kernel_id, {each.name: _resource_info(each) for each in resources})


def _resource_info(resource: Resource) -> ResourceInfo:
    amounts = resource.capacity, resource.allocatable, resource.available
    return ResourceInfo(*(parse_quantity(str(amount)) for amount in amounts))
