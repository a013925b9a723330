"""Puts the typed facts of `nfd.fleet` into words, for the terminal, JSON and the fleet page alike."""

from collections import Counter
from typing import NamedTuple

import msgspec

from nfd.fleet.comparators import Bond, DeviceElement, SriovLimit, Value
from nfd.fleet.outliers import Outlier
from nfd.fleet.summary import HardwareSummary, Summary
from nfd.hardware.identity import Device
from nfd.hardware.kinds import DeviceModel, DiskType, Link, PciModel, Port
from nfd.hardware.names import device_name, pci_name, speed_name

_PRESENCE = {"kernel.config": ("not set", "set"), "kernel.loadedmodule": ("not loaded", "loaded")}


class DifferenceText(NamedTuple):
    subject: str
    found: str
    usual: str
    agreeing: int
    compared: int
    details: str


def describe(fact: object) -> str:
    """Returns the words for a fact's subject or value. A tuple is counted, and a set is listed."""
    match fact:
        case PciModel():
            return pci_name(fact.class_code, fact.vendor, fact.device, "display adapter" if fact.is_console else "")
        case Device():
            return device_name(fact.feature, fact.elements)
        case DeviceElement():
            return f"{fact.element} of the {describe(fact.device)}"
        case DeviceModel():
            return f"class {fact.class_code} device {fact.id}"
        case SriovLimit():
            return f"sriov_totalvfs of {fact.device_id}"
        case DiskType():
            return fact.value
        case Link():
            return speed_name(fact.speed)
        case Port():
            return f"{fact.name} is at {describe(fact.link)}" if fact.link else f"{fact.name} is down"
        case Bond():
            return f"{fact.state}, MTU {fact.mtu}"
        case tuple():
            return ", ".join(f"{number} × {name}" for name, number in sorted(Counter(map(describe, fact)).items()))
        case frozenset():
            return ", ".join(sorted(map(describe, fact)))
    return str(fact)


def describe_differences(outlier: Outlier) -> list[DifferenceText]:
    def value(fact: Value, presence: tuple[str, str]) -> str:
        if isinstance(fact, bool):
            return presence[fact]
        return describe(fact) if fact or isinstance(fact, str | int) else "none"

    described = []
    for each in outlier.differences:
        subject, presence = describe(each.subject), _PRESENCE.get(outlier.feature, ("absent", "present"))
        if each.subject is None:
            subject, presence = "the feature", ("not reported", "reported")
        elif isinstance(each.subject, DiskType):
            subject += " disks"
        elif isinstance(each.subject, PciModel) and each.subject.id not in subject:
            subject += f" ({each.subject.id})"  # Two models can have one name.
        found, usual = value(each.found, presence), value(each.usual, presence)
        described.append(DifferenceText(subject, found, usual, each.agreeing, each.compared, describe(each.details)))
    return sorted(described)


def describe_hardware(hardware: HardwareSummary) -> dict[str, str]:
    """Returns the words for each part, by its JSON key."""
    return {
        "vendor": hardware.vendor,
        "cpu": f"{hardware.sockets} × {hardware.cpu}" if hardware.sockets and hardware.cpu else hardware.cpu,
        "numaZones": hardware.numa_nodes,
        "accelerators": describe(hardware.accelerators),
        "links": describe(hardware.links),
        "disks": describe(hardware.disks),
    }


def summary_as_json(summary: Summary) -> dict[str, object]:
    types = [each._asdict() | {"usual": describe_hardware(each.usual)} for each in summary.machine_types]
    return {**msgspec.to_builtins(msgspec.structs.replace(summary, machine_types=[])), "kinds": types}
