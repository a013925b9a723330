"""Computes the capacity, allocatable and available amounts of each NUMA zone."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from nfd.api.topology import Attribute, Cost, Resource, Zone
from nfd.formats.quantity import format_decimal
from nfd.topology.kubelet import MemoryBlock, Resources
from nfd.topology.sysfs import NumaNode

ZONE_TYPE = "Node"
KERNEL_ID = "kernelNodeId"


class _Amounts(NamedTuple):
    capacity: int
    allocatable: int
    available: int


def build_zones(
    nodes: Sequence[NumaNode], allocatable: Resources, containers: Sequence[Resources], excluded: Container[str] = ()
) -> list[Zone]:
    """Returns the zones, named by position because the scheduler plugin crashes on a gap in kernel ids."""
    used_cpus = {cpu for container in containers for cpu in container.cpus}
    used_devices = {(each.resource, id) for container in containers for each in container.devices for id in each.ids}
    memory = _memory_by_node(allocatable.memory)
    free_memory = _free_memory(memory, (block for container in containers for block in container.memory))
    devices = _devices_by_node(allocatable)

    zones = []
    for position, node in enumerate(nodes):
        amounts = {}
        if cpus := node.cpus.intersection(allocatable.cpus):
            amounts["cpu"] = _Amounts(len(node.cpus), len(cpus), len(cpus - used_cpus))
        for name, size in memory[node.kernel_id].items():
            amounts[name] = _Amounts(node.memory.get(name, size), size, free_memory[node.kernel_id, name])
        for name, ids in devices[node.kernel_id].items():
            amounts[name] = _Amounts(len(ids), len(ids), sum((name, id) not in used_devices for id in ids))
        amounts = amounts or {"cpu": _Amounts(len(node.cpus), 0, 0)}
        resources = [
            Resource(name, *map(format_decimal, amounts[name])) for name in sorted(amounts) if name not in excluded
        ]
        attributes = [] if node.kernel_id == position else [Attribute(KERNEL_ID, str(node.kernel_id))]
        costs = _costs(node, len(nodes))
        zones.append(Zone(f"node-{position}", ZONE_TYPE, attributes=attributes, costs=costs, resources=resources))
    return zones


def _memory_by_node(blocks: Iterable[MemoryBlock]) -> defaultdict[int, Counter[str]]:
    sizes: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for block in blocks:
        for node in set(block.nodes):
            sizes[node][block.resource] += block.size
    return sizes


def _free_memory(memory: dict[int, Counter[str]], allocated: Iterable[MemoryBlock]) -> Counter[tuple[int, str]]:
    """Returns the free bytes by node and resource. A block that spans nodes fills them in the order listed."""
    free = Counter({(node, name): size for node, sizes in memory.items() for name, size in sizes.items()})
    for block in allocated:
        rest = block.size
        for node in block.nodes:
            taken = min(rest, free[node, block.resource])
            free[node, block.resource] -= taken
            rest -= taken
    return free


def _devices_by_node(allocatable: Resources) -> defaultdict[int, defaultdict[str, set[str]]]:
    ids: defaultdict[int, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for devices in allocatable.devices:
        for node in devices.nodes:
            ids[node][devices.resource].update(devices.ids)
    return ids


def _costs(node: NumaNode, node_count: int) -> list[Cost]:
    if len(node.distances) != node_count:  # A node is being hot-plugged, so the positions are unreliable.
        return []
    return [Cost(f"node-{position}", distance) for position, distance in enumerate(node.distances)]
