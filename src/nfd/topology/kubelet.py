"""Defines the kubelet's replies as plain values. NUMA nodes are named by their kernel ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

MANAGER_SETTINGS = {"cpu": "cpuManagerPolicy: static", "memory": "memoryManagerPolicy: Static"}
"""The setting without which the kubelet does not pin a resource, and reports none of it as allocatable."""


@dataclass(frozen=True, slots=True)
class MemoryBlock:
    resource: str
    size: int
    nodes: Sequence[int]


@dataclass(frozen=True, slots=True)
class Devices:
    resource: str
    ids: Sequence[str]
    nodes: Sequence[int]


@dataclass(frozen=True, slots=True)
class Resources:
    """Lists the exclusive resources that the kubelet can allocate, or those allocated to one container."""

    cpus: Sequence[int] = ()
    memory: Sequence[MemoryBlock] = ()
    devices: Sequence[Devices] = ()


@dataclass(frozen=True, slots=True)
class Pod:
    namespace: str
    name: str
    containers: Sequence[Resources] = ()


@dataclass(frozen=True)
class TopologyManager:
    """Holds the kubelet's Topology Manager settings, verbatim."""

    policy: str = "none"
    scope: str = "container"
    options: Mapping[str, str] = field(default_factory=dict)
