"""Names devices, processors and changes for people. Whatever compares them uses their ids instead."""

import re
from collections.abc import Sequence

from nfd.formats.errors import printable
from nfd.hardware import pci_ids
from nfd.hardware.changes import Change
from nfd.rules.feature import Element

_VENDORS = {"1000": "Broadcom", "1002": "AMD", "1022": "AMD", "10de": "NVIDIA", "10ee": "Xilinx", "144d": "Samsung"}
_VENDORS |= {"14e4": "Broadcom", "15b3": "Mellanox", "1ae0": "Google", "1d0f": "Amazon", "1da3": "Habana"}
_VENDORS |= {"8086": "Intel"}
_CLASSES = {"01": "storage controller", "0108": "NVMe drive", "02": "network controller", "0207": "InfiniBand adapter"}
_CLASSES |= {"03": "GPU", "06": "bridge", "0b40": "co-processor", "0c03": "USB controller", "12": "accelerator"}
_CLASSES |= {"0c04": "Fibre Channel adapter"}
_MARKETING_NAME = re.compile(r"\[(.+)\]$")
_LEGAL_FORM = re.compile(r",? (?:Inc|Corp|Corporation|Co|Ltd|Limited|LLC|GmbH)\b.*")
_CPU_NOISE = re.compile(r"\((?:R|TM|tm)\)| CPU\b| @ .*| [0-9]+-Core Processor| Processor$")


def product_name(vendor: str, device: str) -> str | None:
    """Returns a name such as "NVIDIA H100 SXM5 80GB", or None if pci.ids does not have the device."""
    maker, product = pci_ids.look_up(vendor, device)
    if not product:
        return None
    maker = _VENDORS.get(vendor) or _LEGAL_FORM.sub("", _marketing_name(maker))
    product = _marketing_name(product)
    return product if product.startswith(maker) else f"{maker} {product}"


def _marketing_name(name: str) -> str:
    """Returns "H100" of "GH100 [H100]". pci.ids starts with the chip, and has the name on the box in brackets."""
    found = _MARKETING_NAME.search(name)
    return found[1] if found else name


def pci_name(class_code: str, vendor: str, device: str, kind: str = "") -> str:
    """Returns the product's name, or else a description with its ids, such as "NVIDIA GPU 10de:2330"."""
    kind = kind or _CLASSES.get(class_code) or _CLASSES.get(class_code[:2]) or f"class {class_code} device"
    return product_name(vendor, device) or f"{_VENDORS.get(vendor, '')} {kind} {vendor}:{device}".strip()


def cpu_name(reported: str) -> str:
    """Returns "Intel Xeon Platinum 8480+" for "Intel(R) Xeon(R) Platinum 8480+"."""
    return " ".join(_CPU_NOISE.sub("", reported).split())


def device_name(feature: str, device: Element) -> str:
    """Returns what and where an instance is, such as "NVIDIA H100 SXM5 80GB at 0000:4b:00.0 (slot 4)"."""
    if feature in ("hardware.pci", "pci.device"):
        what = pci_name(*(device.get(name, "?") for name in ("class", "vendor", "device")))
    elif feature == "hardware.rdma":
        what = f"RDMA port {device.get('name', '?')}/{device.get('port', '?')}"
    elif feature == "hardware.nvme":
        what = f"NVMe drive {device.get('model', '')}".strip()
    else:
        what = device.get("name") or "instance"
    notes = [f"slot {device['slot']}"] if "slot" in device else []
    notes += [device["interface"]] if "interface" in device else []
    address = f" at {device['address']}" if "address" in device else ""
    return printable(what + address + (f" ({', '.join(notes)})" if notes else ""))


def changed_device(change: Change) -> str:
    has_address = change.id and change.id != change.device.get("name")
    return device_name(change.feature, {**change.device, "address": str(change.id)} if has_address else change.device)


def describe_change(change: Change) -> str:
    """Returns words that can follow a node's name, such as "lost the NVIDIA H100 at 0000:4b:00.0 (slot 4)"."""
    device = changed_device(change)
    if change.element is not None:
        subject = f"{change.element} of the {device}" if change.id else f"{change.feature} {change.element}"
        return printable(f"changed {subject} {_from_to(change)}")
    if change.new is None:
        return f"lost the {device}"
    return f"gained the {device}" if change.old is None else printable(f"has the {device} in place of {change.old}")


def describe_changes(changes: Sequence[Change]) -> str:
    """Returns the words for changes of one device or feature, which name it only once."""
    first, *others = changes
    more = (f"{each.element} {_from_to(each)}" if each.element else describe_change(each) for each in others)
    return printable(", ".join([describe_change(first), *more]))


def _from_to(change: Change) -> str:
    old, new = ("nothing" if value is None else value or '""' for value in (change.old, change.new))
    return f"from {old} to {new}"
