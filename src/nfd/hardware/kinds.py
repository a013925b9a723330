"""What kind of thing a device, a link or a disk is, judged from its own elements."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Self

Element = Mapping[str, str]  # As in nfd.rules, which discovery does not load.

DEAD_LINK_WIDTH = "63"
"""The registers of a device that has fallen off the bus read as all ones, and the width has six bits."""

# The display adapters of management controllers and hypervisors, by vendor or by model.
_CONSOLES = {
    "1002:4752",  # ATI Rage XL
    "1002:515e",  # ATI ES1000
    "1013",  # Cirrus, in QEMU and Xen
    "102b",  # Matrox, in iDRAC, iLO and XClarity
    "1234",  # QEMU
    "126f",  # Silicon Motion
    "1414",  # Hyper-V
    "15ad",  # VMware
    "18ca",  # XGI
    "19e5:1711",  # Huawei iBMC
    "1a03",  # ASPEED
    "1ab8",  # Parallels
    "1ae0:a002",  # Google
    "1af4",  # virtio
    "1b36",  # QXL
    "1d0f:1111",  # Amazon
    "80ee",  # VirtualBox
    "fb5d",  # bhyve
}
VIRTIO = "1af4"
_CLOUD_VOLUMES = {
    "1ae0:001f",  # Google
    "1d0f:8061",  # Amazon EBS
    "1ded:5004",  # Alibaba
    *(f"{VIRTIO}:{device}" for device in ("1001", "1004", "1042", "1048", "105a")),  # Block, SCSI and file system.
}
_CLOUD_VOLUME_MODELS = {"Amazon Elastic Block Store", "nvme_card-pd", "Alibaba Cloud Elastic Block Storage"}
# Clouds' interfaces, and virtual functions. In a guest those have no link to their physical function, only these ids.
_GUEST_INTERFACES = {
    "1414": "00ba",  # Microsoft MANA
    "14e4": "16c1 16cb 16d3 16dc 16e1 1806 1807",  # Broadcom
    "15b3": "1002 1004 1012 1014 1016 1018 101a 101c 101e a2d3",  # Mellanox
    "1ae0": "0042",  # Google gVNIC
    VIRTIO: "1000 1041",
    "1d0f": "0ec2 1ec2 ec20 ec21",  # Amazon ENA
    "8086": "10ca 10ed 145c 1515 1520 152e 1530 154c 1564 1565 1571 15a8 15a9 15c5 1889 37cd",  # Intel
}
NETWORK_CLASSES = "02", "0c06"
INFINIBAND_CLASSES = "0207", "0c06"
_PASSTHROUGH_DRIVER = re.compile(r".*vfio.*|igb_uio|uio_pci_generic|pci-stub|pciback")
# A virtual function, its representor as udev names it, and a representor that OVN has named after a pod's sandbox.
_INTERFACE_OF_A_POD = re.compile(r"(?:en|ib).*[0-9]v[0-9]+|en.*[0-9][_r][0-9]+|.*pf[0-9]+[vs]f[0-9]+|[0-9a-f_]{15}")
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
        return self.class_code.startswith("03") and (self.vendor in _CONSOLES or self.id in _CONSOLES)

    @property
    def is_accelerator(self) -> bool:
        return self.class_code.startswith(("03", "0b40", "12")) and not self.is_console

    @property
    def is_network_adapter(self) -> bool:
        return self.class_code.startswith(NETWORK_CLASSES)

    @property
    def comes_and_goes(self) -> bool:
        """Whether it is a volume or an interface that a cloud or a hypervisor attaches and detaches at will.

        A guest's InfiniBand adapter is a virtual function too, but it stays, and its loss is a fault.
        """
        is_guest_interface = self.device in _GUEST_INTERFACES.get(self.vendor, "").split()
        return self.id in _CLOUD_VOLUMES or (is_guest_interface and not self.class_code.startswith(INFINIBAND_CLASSES))


def is_cloud_volume(controller: Element) -> bool:
    return controller.get("model") in _CLOUD_VOLUME_MODELS


def has_kernel_driver(function: Element) -> bool:
    """Returns false if no driver is bound, or one that only hands the device to a guest or to a program."""
    driver = function.get("driver", "none")
    return driver != "none" and not _PASSTHROUGH_DRIVER.fullmatch(driver)


def is_named_for_a_pod(interface: Element) -> bool:
    return bool(_INTERFACE_OF_A_POD.fullmatch(interface.get("name", "")))


@dataclass(frozen=True, order=True)
class Link:
    """A network link that is up. Its speed is in Mb/s, or -1 if it is unknown, as in sysfs."""

    speed: int


@dataclass(frozen=True)
class Port:
    name: str
    link: Link | None


def link_of(port: Element) -> Link | None:
    """Returns the port's link, or None if it is down."""
    if port.get("operstate", "up") not in ("up", "unknown"):
        return None
    speed = port.get("speed", "")
    return Link(int(speed) if speed.isdecimal() and len(speed) < 20 else -1)


def links(ports: Iterable[Element]) -> tuple[Link, ...]:
    return tuple(sorted(filter(None, map(link_of, ports))))


def switch_of(neighbor: Element) -> str:
    return neighbor.get("system") or neighbor.get("chassis", "")


class DiskType(Enum):
    HDD = "HDD"
    NVME = "NVMe"
    SSD = "SSD"


def is_disk(block: Element) -> bool:
    """Returns false for loop, RAM, mapped and network devices."""
    return bool(_DISK.fullmatch(block.get("name", "")))


def disks(blocks: Iterable[Element]) -> tuple[DiskType, ...]:
    return tuple(sorted((_disk_type(block) for block in blocks if is_disk(block)), key=str))


def _disk_type(block: Element) -> DiskType:
    if block["name"].startswith("nvme"):
        return DiskType.NVME
    return DiskType.HDD if block.get("rotational") == "1" else DiskType.SSD
