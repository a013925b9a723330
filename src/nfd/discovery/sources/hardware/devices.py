"""Reads sys/class/infiniband and sys/class/nvme."""

from collections.abc import Iterator
from typing import NamedTuple

from nfd.discovery import element
from nfd.discovery.feature import Attributes, Feature, Instances, known
from nfd.discovery.reader import HostReader
from nfd.discovery.sources.hardware import scan
from nfd.discovery.sources.hardware.functions import ADDRESS_ELEMENT
from nfd.discovery.sources.hardware.scan import EXPECTED_ERRORS, NVME_CLASS, RDMA_CLASS, in_numeric_order
from nfd.discovery.text import valid_utf8
from nfd.hardware.kinds import DEAD_LINK_WIDTH

# The kernel announces an NVMe controller before it has asked it what it is, and until then prints this instead.
_NOT_IDENTIFIED = "(efault)"


class RdmaAdapter(NamedTuple):
    name: str
    address: str | None
    ports: dict[str, str]
    """The directory of each port, by its number."""


def rdma_adapters(reader: HostReader) -> Iterator[RdmaAdapter]:
    for name in reader.optional_entries(RDMA_CLASS):
        directory = f"{RDMA_CLASS}/{name}"
        with reader.skip_errors():
            if not scan.is_virtual(reader, f"{directory}/device"):
                numbers = sorted(reader.entries(f"{directory}/ports"), key=in_numeric_order)
                ports = {number: f"{directory}/ports/{number}" for number in numbers}
                yield RdmaAdapter(name, scan.pci_address(reader, directory), ports)


def _has_classes(reader: HostReader) -> bool:
    """Returns false for a snapshot from before this source. A class itself is missing until its module is loaded."""
    return reader.exists("sys/class")


def _by_address(instances: Instances) -> Instances:
    return sorted(instances, key=lambda instance: in_numeric_order(instance.get("address", "")))


def rdma_ports(reader: HostReader) -> Instances | None:
    if not _has_classes(reader):
        return None
    found = []
    for adapter in rdma_adapters(reader):
        firmware = reader.optional_text(f"{RDMA_CLASS}/{adapter.name}/fw_ver", EXPECTED_ERRORS)
        elements = known(name=valid_utf8(adapter.name), address=adapter.address, firmware=firmware)
        found += [elements | _port(reader, number, directory) for number, directory in adapter.ports.items()]
    return _by_address(found)


def _port(reader: HostReader, number: str, directory: str) -> Attributes:
    texts = reader.optional_texts(directory, ("link_layer", "state"), EXPECTED_ERRORS)
    return known(
        port=valid_utf8(number),
        link_layer=texts.get("link_layer"),
        state=texts.get("state", "").rpartition(" ")[2],  # The file has "4: ACTIVE".
        rate=scan.leading_number(reader, f"{directory}/rate"),
    )


def nvme_controllers(reader: HostReader) -> Instances | None:
    if not _has_classes(reader):
        return None
    found = []
    for name in reader.optional_entries(NVME_CLASS):
        directory = f"{NVME_CLASS}/{name}"
        with reader.skip_errors():
            address = scan.drive_address(reader, directory)
            if address and _is_a_working_drive(reader, directory, address):
                texts = reader.optional_texts(directory, ("model", "firmware_rev"), EXPECTED_ERRORS)
                if _NOT_IDENTIFIED not in texts.values():
                    found.append(known(address=address, model=texts.get("model"), firmware=texts.get("firmware_rev")))
    return _by_address(found)


def _is_a_working_drive(reader: HostReader, directory: str, address: str) -> bool:
    """Reads the files again that the scan has read, because the worker skips a source whose own files are unchanged."""
    function = f"{scan.PCI_BUS}/devices/{address}"
    if scan.is_virtual(reader, function) or scan.is_dead_drive(reader, directory):
        return False
    return scan.is_suspended(reader, function) or scan.link_width(reader, function) != DEAD_LINK_WIDTH


FEATURES = (
    Feature(
        "hardware.rdma",
        "instance",
        "Each RDMA port, except those of virtual functions.",
        rdma_ports,
        [
            element.text("name", "The adapter's name, such as `mlx5_0`"),
            element.integer("port", "The port's number"),
            ADDRESS_ELEMENT,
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
        "Each NVMe controller on PCIe, except virtual functions and dead ones.",
        nvme_controllers,
        [
            ADDRESS_ELEMENT,
            element.text("model", "The drive's model"),
            element.text("firmware", "The version of its firmware"),
        ],
    ),
)
