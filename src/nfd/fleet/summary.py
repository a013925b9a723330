"""Summarises a fleet: its machine types, kernels, operating systems and CPU flags."""

import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from nfd.fleet.machine import UNKNOWN, Machine, by_machine_type
from nfd.hardware.kinds import DiskType, Link, PciModel, disks, links

Counts = dict[str, int]
"""The number of nodes with each value, the most common first."""


class HardwareSummary(NamedTuple):
    """The main parts of a machine. What is not known is empty."""

    vendor: str
    cpu: str
    sockets: str
    numa_nodes: str
    accelerators: tuple[PciModel, ...]
    links: tuple[Link, ...]
    disks: tuple[DiskType, ...]


class MachineType(NamedTuple):
    name: str
    nodes: list[str]
    usual: HardwareSummary
    """The most common value of each part."""


class Summary(msgspec.Struct, rename="camel"):
    nodes: int
    without_features: list[str]
    machine_types: list[MachineType] = msgspec.field(name="kinds")
    kernels: Counts
    operating_systems: Counts
    shared_cpu_flags: list[str]
    """The flags of every node that reports any."""
    other_cpu_flags: Counts


def summarise(machines: Sequence[Machine]) -> Summary:
    known = [each for each in machines if each.features.sets]
    flag_sets = [found for each in known if (found := each.feature("cpu.cpuid").flags)]
    flags = Counter(flag for flag_set in flag_sets for flag in flag_set)
    return Summary(
        nodes=len(machines),
        without_features=[each.name for each in machines if not each.features.sets],
        machine_types=[_machine_type(name, peers) for name, peers in by_machine_type(known).items()],
        kernels=_ranked(Counter(each.kernel for each in known)),
        operating_systems=_ranked(Counter(each.os for each in known)),
        shared_cpu_flags=sorted(flag for flag, count in flags.items() if count == len(flag_sets)),
        other_cpu_flags={flag: count for flag, count in _ranked(flags).items() if count < len(flag_sets)},
    )


def hardware_of(machine: Machine) -> HardwareSummary:
    return HardwareSummary(
        vendor=machine.attributes("system.dmiid").get("sys_vendor", ""),
        cpu="" if machine.cpu_name == UNKNOWN else machine.cpu_name,
        sockets=machine.attributes("cpu.topology").get("socket_count", ""),
        numa_nodes=machine.attributes("memory.numa").get("node_count", ""),
        accelerators=machine.inventory.accelerators,
        links=links(machine.inventory.ports),
        disks=disks(machine.instances("storage.block")),
    )


def _machine_type(name: str, peers: Sequence[Machine]) -> MachineType:
    parts = zip(*map(hardware_of, peers), strict=True)
    return MachineType(name, [each.name for each in peers], HardwareSummary._make(map(statistics.mode, parts)))


def _ranked(counts: Counter[str]) -> Counts:
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])))
