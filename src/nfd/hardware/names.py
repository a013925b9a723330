"""Names devices, processors, links and changes for people. Whatever compares them uses their ids instead."""

import re
from collections.abc import Sequence

from nfd.formats.errors import printable
from nfd.hardware import pci_ids
from nfd.hardware.changes import Change
from nfd.hardware.identity import FAULT, NEIGHBOR, NVME, PCI, PCI_MODELS, RDMA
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
_BRACKETS = re.compile(r"(.*?) *\[([^\[]+)\]")
_CHIP = re.compile(r"\S+( Family)?")
_LEGAL_FORM = re.compile(r",? (?:Inc|Corp|Corporation|Co|Ltd|Limited|LLC|GmbH)\b.*")
_CPU_NOISE = re.compile(r"\((?:R|TM|tm)\)| CPU\b| @ .*| [0-9]+-Core Processor| Processor$")


def pci_name(class_code: str, vendor: str, device: str, kind: str = "") -> str:
    """Returns a name such as "NVIDIA H100 SXM5 80GB", or without one in pci.ids, "NVIDIA GPU 10de:2330"."""
    maker, product = pci_ids.look_up(vendor, device)
    if not product:
        kind = kind or _CLASSES.get(class_code) or _CLASSES.get(class_code[:2]) or f"class {class_code} device"
        return f"{_VENDORS.get(vendor, '')} {kind} {vendor}:{device}".strip()
    maker = _VENDORS.get(vendor) or _maker_name(maker)
    product = _product_name(class_code, product)
    return product if product.startswith(maker) else f"{maker} {product}"


def _maker_name(listed: str) -> str:
    bracketed = _BRACKETS.fullmatch(listed)
    return _LEGAL_FORM.sub("", bracketed[2] if bracketed else listed)


def _product_name(class_code: str, listed: str) -> str:
    """Returns the name on the box.

    pci.ids has it in brackets after the chip, as in "GH100 [H100]" and "MT2910 Family [ConnectX-7]". After a whole
    name, brackets hold a mode or a code name instead, as in "MegaRAID SAS-3 3108 [Invader]".
    """
    if not (bracketed := _BRACKETS.fullmatch(listed)):
        return listed
    before, inside = bracketed.groups()
    is_chip = class_code.startswith(("03", "12")) or (not class_code.startswith("01") and _CHIP.fullmatch(before))
    return inside if not before or (is_chip and not inside.lower().endswith(" mode")) else before


def cpu_name(reported: str) -> str:
    """Returns "Intel Xeon Platinum 8480+" for "Intel(R) Xeon(R) Platinum 8480+"."""
    return " ".join(_CPU_NOISE.sub("", reported).split())


def speed_name(megabits: int) -> str:
    if megabits < 0:
        return "unknown speed"
    return f"{megabits / 1000:g} Gb/s" if megabits >= 1000 else f"{megabits} Mb/s"


def device_name(feature: str, device: Element) -> str:
    """Returns what and where an instance is, such as "NVIDIA H100 SXM5 80GB at 0000:4b:00.0 (slot 4)"."""
    address = f" at {device['address']}" if "address" in device else ""
    notes = [f"slot {device['slot']}"] if "slot" in device else []
    if "interface" in device and feature != NEIGHBOR:
        notes.append(device["interface"])
    return printable(_kind_name(feature, device) + address + (f" ({', '.join(notes)})" if notes else ""))


def _kind_name(feature: str, device: Element) -> str:
    if feature in (PCI, PCI_MODELS):
        return pci_name(device.get("class", "?"), device.get("vendor", "?"), device.get("device", "?"))
    if feature == RDMA:
        return f"RDMA port {device.get('name', '?')}/{device.get('port', '?')}"
    if feature == NVME:
        return f"NVMe drive {device.get('model', '')}".strip()
    if feature == FAULT:
        return f"{'fatal fault' if device.get('severity') == 'fatal' else 'warning'} {device.get('kind', '?')}"
    if feature == NEIGHBOR:
        return f"cable of {device.get('interface', '?')}"
    return device.get("name") or "instance"


def changed_device(change: Change) -> str:
    return device_name(change.feature, change.instance)


def describe_change(change: Change) -> str:
    """Returns words that can follow a node's name, such as "lost the NVIDIA H100 at 0000:4b:00.0 (slot 4)"."""
    device = changed_device(change)
    if change.element is not None:
        subject = f"{change.element} of the {device}" if change.id else f"{change.feature} {change.element}"
        return printable(f"changed {subject} {_from_to(change)}")
    if change.feature == FAULT:
        return f"no longer has the {device}" if change.new is None else f"has the {device}"
    if change.feature == NEIGHBOR:
        return printable(_describe_cable(change, device))
    if change.new is None:
        return f"lost the {device}"
    return f"gained the {device}" if change.old is None else printable(f"has the {device} in place of {change.old}")


def _describe_cable(change: Change, cable: str) -> str:
    if change.new is None:
        return f"no longer has the {cable} in {change.old}"
    return f"has the {cable} in {change.new}" if change.old is None else f"had the {cable} moved {_from_to(change)}"


def describe_changes(changes: Sequence[Change]) -> str:
    """Returns the words for changes of one device or feature, which name it only once."""
    first, *others = changes
    more = [f"{other.element} {_from_to(other)}" if other.element else describe_change(other) for other in others]
    return printable(", ".join([describe_change(first), *more]))


def _from_to(change: Change) -> str:
    old, new = ("nothing" if value is None else value or '""' for value in (change.old, change.new))
    return f"from {old} to {new}"
