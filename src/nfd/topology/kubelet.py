"""What the kubelet says, free of the wire's types. It names NUMA nodes by their kernel ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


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
    """All that the kubelet can hand out exclusively, or the part that one container holds."""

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
    """The kubelet's settings, as it spells them."""

    policy: str = "none"
    scope: str = "container"
    options: Mapping[str, str] = field(default_factory=dict)
