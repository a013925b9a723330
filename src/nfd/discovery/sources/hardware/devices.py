"""Reads sys/bus/pci, sys/module, sys/class/infiniband and sys/class/nvme."""

import errno
import re
from collections.abc import Mapping

from nfd.discovery import element
from nfd.discovery.feature import Attributes, Feature, Instances, known
from nfd.discovery.reader import HostReader
from nfd.discovery.text import valid_utf8

_PCI = "sys/bus/pci"
_RDMA = "sys/class/infiniband"
_NVME = "sys/class/nvme"

_CLASSES = "01", "02", "03", "12", "0680", "0b40", "0c04", "0c06"
_CLASSES_THAT_SLOW_DOWN = "03", "12"  # An idle GPU lowers its link's speed to save power.
_LINK_FILES = {
    "link_width": "current_link_width",
    "max_link_width": "max_link_width",
    "link_speed": "current_link_speed",
    "max_link_speed": "max_link_speed",
}
# A device that is down or going away answers like this. That is a fact about it, and no failure of the read.
_EXPECTED_ERRORS = errno.ENOENT, errno.EINVAL, errno.ENODEV
_ADDRESS = re.compile(r"[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
_ROOT = re.compile(r"pci[0-9a-f]{4,8}:[0-9a-f]{2}")
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")


def pci_functions(reader: HostReader) -> Instances | None:
    # A snapshot from before this source has the list of devices, but neither their links nor this directory.
    if not reader.exists(_PCI):
        return None
    slots = _slots(reader)
    last = {each.get("address"): each for each in reader.last_value or ()}
    found = []
    for address in sorted(reader.entries(f"{_PCI}/devices"), key=_in_numeric_order):
        with reader.skip_errors():
            directory = f"{_PCI}/devices/{address}"
            code = _id(reader, f"{directory}/class")[:4]
            if code.startswith(_CLASSES) and not _is_virtual(reader, directory):
                identity = {name: _id(reader, f"{directory}/{name}") for name in ("vendor", "device")}
                found.append(
                    {"address": valid_utf8(address), "class": code, **identity}
                    | _driver(reader, directory)
                    | _location(reader, directory, slots)
                    | _link(reader, directory, code, last.get(address, {}))
                    | known(interface=valid_utf8(",".join(reader.optional_entries(f"{directory}/net"))))
                )
    return found


def _id(reader: HostReader, path: str) -> str:
    return reader.text(path).removeprefix("0x")


def _in_numeric_order(text: str) -> tuple[int, str]:
    """Returns a sort key for numbers and for addresses, whose domain can have more than four digits."""
    return len(text), text


def _is_virtual(reader: HostReader, directory: str) -> bool:
    return reader.link_target(f"{directory}/physfn") is not None


def _linked_name(reader: HostReader, path: str) -> str | None:
    target = reader.link_target(path)
    return target and target.rstrip("/").rpartition("/")[2]


def _driver(reader: HostReader, directory: str) -> Attributes:
    driver = _linked_name(reader, f"{directory}/driver")
    if not driver:
        return {"driver": "none"} if driver is None else {}
    # A driver can be named unlike its module, and one that is built in may have no link to a module.
    module = _linked_name(reader, f"{directory}/driver/module") or driver.replace("-", "_")
    return known(driver=driver, driver_version=reader.optional_text(f"sys/module/{module}/version"))


def _slots(reader: HostReader) -> dict[str, str]:
    """Returns the names of the slots by their address, which has no function number."""
    slots: dict[str, str] = {}
    for name in reader.optional_entries(f"{_PCI}/slots"):
        if address := reader.optional_text(f"{_PCI}/slots/{name}/address", _EXPECTED_ERRORS):
            slots.setdefault(address, valid_utf8(name))
    return slots


def _location(reader: HostReader, directory: str, slots: Mapping[str, str]) -> Attributes:
    path = (reader.link_target(directory) or directory).split("/")
    upwards = [part.rpartition(".")[0] for part in reversed(path) if _ADDRESS.fullmatch(part)]
    numa_node = reader.optional_text(f"{directory}/numa_node")
    return known(
        numa_node=None if numa_node == "-1" else numa_node,
        pcie_root=next(filter(_ROOT.fullmatch, path), None),
        slot=next((slots[each] for each in upwards if each in slots), None),
    )


def _link(reader: HostReader, directory: str, code: str, last: Attributes) -> Attributes:
    names = [name for name in _LINK_FILES if name != "link_speed" or not code.startswith(_CLASSES_THAT_SLOW_DOWN)]
    if reader.optional_text(f"{directory}/power/runtime_status") == "suspended":  # Reading them would wake it.
        return {name: last[name] for name in names if name in last}
    numbers = {name: _number(reader, f"{directory}/{_LINK_FILES[name]}") for name in names}
    return {name: number for name, number in numbers.items() if number and number not in ("0", "255")}


def _number(reader: HostReader, path: str) -> str | None:
    """Returns the number at the start of a text such as "32.0 GT/s PCIe", without a fraction of zero."""
    number = _NUMBER.match(reader.optional_text(path, _EXPECTED_ERRORS) or "")
    return number[0].removesuffix(".0") if number else None


def _class_members(reader: HostReader, directory: str) -> list[str] | None:
    """Returns an empty list while the class's module is not loaded, and None in a snapshot from before this source."""
    return reader.optional_entries(directory) if reader.exists("sys/class") else None


def _pci_address(reader: HostReader, directory: str) -> str | None:
    """Returns the address of the nearest PCI function above a member of a device class."""
    path = "/".join(reader.link_target(link) or "" for link in (directory, f"{directory}/device"))
    return next(filter(_ADDRESS.fullmatch, reversed(path.split("/"))), None)


def _by_address(instances: Instances) -> Instances:
    return sorted(instances, key=lambda each: _in_numeric_order(each.get("address", "")))


def rdma_ports(reader: HostReader) -> Instances | None:
    if (names := _class_members(reader, _RDMA)) is None:
        return None
    found = []
    for name in names:
        directory = f"{_RDMA}/{name}"
        with reader.skip_errors():
            if not _is_virtual(reader, f"{directory}/device"):
                firmware = reader.optional_text(f"{directory}/fw_ver", _EXPECTED_ERRORS)
                adapter = known(name=valid_utf8(name), address=_pci_address(reader, directory), firmware=firmware)
                ports = sorted(reader.entries(f"{directory}/ports"), key=_in_numeric_order)
                found += [adapter | _port(reader, f"{directory}/ports", port) for port in ports]
    return _by_address(found)


def _port(reader: HostReader, directory: str, port: str) -> Attributes:
    texts = reader.optional_texts(f"{directory}/{port}", ("link_layer", "state"), _EXPECTED_ERRORS)
    return known(
        port=valid_utf8(port),
        link_layer=texts.get("link_layer"),
        state=texts.get("state", "").rpartition(" ")[2],  # The file has "4: ACTIVE".
        rate=_number(reader, f"{directory}/{port}/rate"),
    )


def nvme_controllers(reader: HostReader) -> Instances | None:
    if (names := _class_members(reader, _NVME)) is None:
        return None
    found = []
    for name in names:
        directory = f"{_NVME}/{name}"
        with reader.skip_errors():
            texts = reader.optional_texts(directory, ("transport", "model", "firmware_rev"), _EXPECTED_ERRORS)
            address = _pci_address(reader, directory)
            if texts.get("transport") == "pcie" or (address and "transport" not in texts):
                address = address or reader.optional_text(f"{directory}/address", _EXPECTED_ERRORS)
                found.append(known(address=address, model=texts.get("model"), firmware=texts.get("firmware_rev")))
    return _by_address(found)


_ADDRESS_ELEMENT = element.text("address", "The PCI address, such as `0000:4b:00.0`")

FEATURES = (
    Feature(
        "hardware.pci",
        "instance",
        "Each physical PCI function of the base class 01, 02, 03 or 12, or of the class 0680, 0b40, 0c04 or 0c06, "
        "in the order of the addresses.",
        pci_functions,
        [
            _ADDRESS_ELEMENT,
            element.hex4("class", "As in `pci.device`"),
            element.hex4("vendor", "As in `pci.device`"),
            element.hex4("device", "As in `pci.device`"),
            element.text("driver", "The driver that is bound, or `none`"),
            element.text("driver_version", "The version of the driver's module, if it states one"),
            element.integer("numa_node", "The NUMA node, if the firmware names one"),
            element.text("pcie_root", "The root complex, such as `pci0000:3a`"),
            element.text("slot", "The firmware's name for the slot of the device, or of the nearest bridge above it"),
            element.integer("link_width", "The lanes in use"),
            element.integer("max_link_width", "The lanes that the device has"),
            element.text("link_speed", "In GT/s, such as `2.5` or `32`. Left out for the base classes 03 and 12"),
            element.text("max_link_speed", "The highest speed of the device, in GT/s"),
            element.text("interface", "Its network interfaces, joined by commas"),
        ],
    ),
    Feature(
        "hardware.rdma",
        "instance",
        "Each RDMA port, except those of virtual functions.",
        rdma_ports,
        [
            element.text("name", "The adapter's name, such as `mlx5_0`"),
            element.integer("port", "The port's number"),
            _ADDRESS_ELEMENT,
            element.text("firmware", "The version of the adapter's firmware"),
            element.choice("link_layer", "The kind of network", ("InfiniBand", "Ethernet", "Unknown")),
            element.choice(
                "state", "The state of the port", ("NOP", "DOWN", "INIT", "ARMED", "ACTIVE", "ACTIVE_DEFER", "UNKNOWN")
            ),
            element.text("rate", "In Gb/s, such as `2.5` or `400`"),
        ],
    ),
    Feature(
        "hardware.nvme",
        "instance",
        "Each NVMe controller on PCIe.",
        nvme_controllers,
        [
            _ADDRESS_ELEMENT,
            element.text("model", "The drive's model"),
            element.text("firmware", "The version of its firmware"),
        ],
    ),
)
