"""Devices, links and disks: what to call them, and which of them belong to the machine and not to its pods."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from nfd.rules.feature import Element

_VENDORS = {
    "1000": "Broadcom",
    "1002": "AMD",
    "1022": "AMD",
    "10de": "NVIDIA",
    "10ee": "Xilinx",
    "144d": "Samsung",
    "14e4": "Broadcom",
    "15b3": "Mellanox",
    "1ae0": "Google",
    "1d0f": "Amazon",
    "1da3": "Habana",
    "8086": "Intel",
}
_CLASSES = {
    "01": "storage controller",
    "0108": "NVMe drive",
    "02": "network controller",
    "0207": "InfiniBand adapter",
    "03": "GPU",
    "06": "bridge",
    "0b40": "co-processor",
    "0c03": "USB controller",
    "0c04": "Fibre Channel adapter",
    "12": "accelerator",
}
# The display adapters of management controllers and hypervisors: Matrox, ASPEED, QEMU, Cirrus, VMware, Hyper-V.
_CONSOLE_VENDORS = {"102b", "1a03", "1234", "1013", "15ad", "1414"}
# Volumes and interfaces that a cloud plugs in for pods: Amazon's EBS and ENA, and virtio's block and net devices.
_HOT_PLUGGED = {"1d0f:8061", "1d0f:ec20", "1af4:1000", "1af4:1001", "1af4:1041", "1af4:1042"}

# A virtual function leaves the host's view while a pod has it. The other form is its representor.
_VIRTUAL_FUNCTION = re.compile(r"(?:en|ib).*[0-9]v[0-9]+|en.*[0-9]_[0-9]+")
_DISK = re.compile(r"nvme[0-9]+n[0-9]+|(?:sd|vd|xvd|hd|dasd)[a-z]+|(?:mmcblk|pmem)[0-9]+")


def pci_id(device: Element) -> str:
    return f"{device.get('vendor', '?')}:{device.get('device', '?')}"


def pci_name(device: Element) -> str:
    """Such as "NVIDIA GPU 10de:2330"."""
    code, vendor = device.get("class", ""), device.get("vendor", "")
    what = _CLASSES.get(code) or _CLASSES.get(code[:2]) or f"class {code or '?'} device"
    if what == "GPU" and _is_console(device):
        what = "display adapter"
    return f"{_VENDORS.get(vendor, '')} {what} {pci_id(device)}".lstrip()


def is_hot_plugged(device: Element) -> bool:
    return pci_id(device) in _HOT_PLUGGED


def accelerators(devices: Iterable[Element]) -> Counter[str]:
    wanted = (each for each in devices if each.get("class", "").startswith(("03", "0b40", "12")))
    return Counter(pci_name(each) for each in wanted if not _is_console(each))


def _is_console(device: Element) -> bool:
    return device.get("vendor") in _CONSOLE_VENDORS or pci_id(device) == "1d0f:1111"


def ports(interfaces: Iterable[Element]) -> list[Element]:
    return [each for each in interfaces if not _VIRTUAL_FUNCTION.fullmatch(each.get("name", ""))]


def is_up(port: Element) -> bool:
    return port.get("operstate", "up") in ("up", "unknown")


def speed(port: Element) -> str:
    number = port.get("speed", "")
    return f"{number} Mb/s" if number.isdecimal() else "unknown speed"


def links(interfaces: Iterable[Element]) -> Counter[str]:
    return Counter(speed(each) for each in ports(interfaces) if is_up(each))


def disks(blocks: Iterable[Element]) -> Counter[str]:
    """Without loop, RAM, mapped and network devices."""
    return Counter(_disk_type(each) for each in blocks if _DISK.fullmatch(each.get("name", "")))


def _disk_type(block: Element) -> str:
    return "NVMe" if block["name"].startswith("nvme") else "HDD" if block.get("rotational") == "1" else "SSD"


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} × {name}" for name, count in sorted(counts.items()))
