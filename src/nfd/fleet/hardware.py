"""Devices, links and disks as typed values, without those that belong to a machine's pods."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Self

from nfd.rules.feature import Element

# The display adapters of management controllers and hypervisors: Matrox, ASPEED, QEMU, Cirrus, VMware, Hyper-V.
_CONSOLE_VENDORS = {"102b", "1a03", "1234", "1013", "15ad", "1414"}
# Volumes and interfaces that a cloud plugs in for pods: Amazon's EBS and ENA, and virtio's block and net devices.
_HOT_PLUGGED = {"1d0f:8061", "1d0f:ec20", "1af4:1000", "1af4:1001", "1af4:1041", "1af4:1042"}
# A virtual function leaves the host's view while a pod has it. The other form is its representor.
_VIRTUAL_FUNCTION = re.compile(r"(?:en|ib).*[0-9]v[0-9]+|en.*[0-9]_[0-9]+")
_DISK = re.compile(r"nvme[0-9]+n[0-9]+|(?:sd|vd|xvd|hd|dasd)[a-z]+|(?:mmcblk|pmem)[0-9]+")


@dataclass(frozen=True, order=True)
class DeviceModel:
    """A model of device on a bus, such as USB. Its `id` is vendor:device."""

    class_code: str
    vendor: str
    id: str

    @classmethod
    def of(cls, device: Element) -> Self:
        vendor = device.get("vendor", "?")
        return cls(device.get("class", "?"), vendor, f"{vendor}:{device.get('device', '?')}")

    @property
    def device(self) -> str:
        return self.id.partition(":")[2]


class PciModel(DeviceModel):
    @property
    def is_console(self) -> bool:
        return self.class_code.startswith("03") and (self.vendor in _CONSOLE_VENDORS or self.id == "1d0f:1111")

    @property
    def is_accelerator(self) -> bool:
        return self.class_code.startswith(("03", "0b40", "12")) and not self.is_console

    @property
    def is_hot_plugged(self) -> bool:
        return self.id in _HOT_PLUGGED


@dataclass(frozen=True)
class Device:
    """One instance of a `hardware` feature. On two peers it is the same if it is the same model at the same address."""

    feature: str
    identity: tuple[tuple[str, str], ...]
    notes: Element = field(compare=False, repr=False)
    """Further elements by which a person finds it, such as its slot."""

    @classmethod
    def of(cls, feature: str, instance: Element) -> Self:
        keys = ("address" if "address" in instance else "name", "port", "class", "vendor", "device", "model")
        notes = {key: instance[key] for key in ("name", "slot", "interface") if key in instance}
        return cls(feature, tuple((key, instance[key]) for key in keys if key in instance), notes)


@dataclass(frozen=True)
class DeviceElement:
    device: Device
    element: str


@dataclass(frozen=True, order=True)
class Link:
    """A network link that is up. Its speed is in Mb/s, or -1 if it is unknown, as in sysfs."""

    speed: int


@dataclass(frozen=True)
class Port:
    name: str
    link: Link | None


class DiskType(Enum):
    HDD = "HDD"
    NVME = "NVMe"
    SSD = "SSD"


def accelerators(devices: Iterable[Element]) -> tuple[PciModel, ...]:
    return tuple(sorted(model for model in map(PciModel.of, devices) if model.is_accelerator))


def ports(interfaces: Iterable[Element]) -> list[Element]:
    return [each for each in interfaces if not _VIRTUAL_FUNCTION.fullmatch(each.get("name", ""))]


def link_of(port: Element) -> Link | None:
    """Returns the port's link, or None if it is down."""
    speed = port.get("speed", "")
    is_up = port.get("operstate", "up") in ("up", "unknown")
    return Link(int(speed) if speed.isdecimal() and len(speed) < 20 else -1) if is_up else None


def links(interfaces: Iterable[Element]) -> tuple[Link, ...]:
    return tuple(sorted(filter(None, map(link_of, ports(interfaces)))))


def disks(blocks: Iterable[Element]) -> tuple[DiskType, ...]:
    """Returns the type of each disk. Loop, RAM, mapped and network devices are not disks."""
    return tuple(sorted((_disk_type(each) for each in blocks if _DISK.fullmatch(each.get("name", ""))), key=str))


def _disk_type(block: Element) -> DiskType:
    if block["name"].startswith("nvme"):
        return DiskType.NVME
    return DiskType.HDD if block.get("rotational") == "1" else DiskType.SSD
