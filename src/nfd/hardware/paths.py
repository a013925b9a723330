"""Where a PCI function is in the tree of bridges, and how far it is from another."""

import re
from enum import IntEnum
from typing import NamedTuple, Self

ADDRESS = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_ROOT = re.compile(r"pci[0-9a-f]{4,8}:[0-9a-f]{2}")


class PciPath(NamedTuple):
    root: str | None
    """The host bridge, such as pci0000:3a."""
    bridges: tuple[str, ...]
    """The addresses of the bridges, from the root port down."""
    address: str

    @classmethod
    def of(cls, address: str, sysfs_path: str) -> Self:
        parts = sysfs_path.split("/")
        root = next(filter(_ROOT.fullmatch, parts), None)
        return cls(root, tuple(part for part in parts if part != address and ADDRESS.fullmatch(part)), address)

    @property
    def without_buses(self) -> str | None:
        """Returns a text such as pci0000:3a/01.0/00.0, which stays the same when the firmware numbers buses anew."""
        steps = [address.rpartition(":")[2] for address in (*self.bridges, self.address)]
        return self.root and "/".join([self.root, *steps])


class Distance(IntEnum):
    """What lies between two devices, in the words of `nvidia-smi topo`, the nearest first."""

    PIX = 1  # At most one PCIe switch.
    PXB = 2  # Several switches.
    PHB = 3  # One host bridge.
    NODE = 4  # The interconnect between the host bridges of one NUMA node.
    SYS = 5  # The interconnect between NUMA nodes.


def distance(one: PciPath, other: PciPath, *, share_numa_node: bool) -> Distance:
    if one.root != other.root:
        return Distance.NODE if share_numa_node else Distance.SYS
    shared = len(set(one.bridges) & set(other.bridges))
    if not shared:
        return Distance.PHB
    # A switch is two bridges on a path. Its upstream port is shared, and each device has a downstream port of its own.
    unshared = max(len(one.bridges), len(other.bridges)) - shared
    return Distance.PIX if unshared <= 1 else Distance.PXB
