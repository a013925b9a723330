"""What the fleet is made of."""

from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from nfd.inventory import hardware
from nfd.inventory.machine import UNKNOWN, Machine, by_kind

Counts = dict[str, int]
"""Nodes by value, the most common first."""


class Build(msgspec.Struct, frozen=True, rename="camel"):
    """A machine's hardware, in words. What is not known is empty."""

    vendor: str
    cpu: str
    numa_zones: str
    accelerators: str
    links: str
    disks: str


class Kind(msgspec.Struct):
    name: str
    nodes: list[str]
    usual: Build
    """Of each part, what most of them have."""


class Summary(msgspec.Struct, rename="camel"):
    nodes: int
    without_features: list[str]
    kinds: list[Kind]
    kernels: Counts
    operating_systems: Counts
    shared_cpu_flags: list[str]
    """Those of every node that reports any."""
    other_cpu_flags: Counts


def summarise(machines: Sequence[Machine]) -> Summary:
    known = [each for each in machines if each.features.sets]
    kinds = [Kind(name, [each.name for each in peers], _usual(peers)) for name, peers in by_kind(known).items()]
    flag_sets = (each.feature("cpu.cpuid").flags for each in known)
    flags: Counter[str] = Counter()
    reporting = 0
    for flag_set in filter(None, flag_sets):
        flags.update(iter(flag_set))
        reporting += 1
    return Summary(
        nodes=len(machines),
        without_features=[each.name for each in machines if not each.features.sets],
        kinds=kinds,
        kernels=_ranked(Counter(each.kernel for each in known)),
        operating_systems=_ranked(Counter(each.os for each in known)),
        shared_cpu_flags=sorted(flag for flag, count in flags.items() if count == reporting),
        other_cpu_flags={flag: count for flag, count in _ranked(flags).items() if count < reporting},
    )


def build_of(machine: Machine) -> Build:
    sockets = machine.attributes("cpu.topology").get("socket_count")
    cpu = "" if machine.cpu == UNKNOWN else machine.cpu
    return Build(
        vendor=machine.attributes("system.dmiid").get("sys_vendor", ""),
        cpu=f"{sockets} × {cpu}" if sockets and cpu else cpu,
        numa_zones=machine.attributes("memory.numa").get("node_count", ""),
        accelerators=hardware.counted(hardware.accelerators(machine.instances("pci.device"))),
        links=hardware.counted(hardware.links(machine.instances("network.device"))),
        disks=hardware.counted(hardware.disks(machine.instances("storage.block"))),
    )


def _usual(peers: Iterable[Machine]) -> Build:
    columns = zip(*(msgspec.structs.astuple(build_of(each)) for each in peers), strict=True)
    return Build(*(next(iter(_ranked(Counter(column)))) for column in columns))


def _ranked(counts: Counter[str]) -> Counts:
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])))
