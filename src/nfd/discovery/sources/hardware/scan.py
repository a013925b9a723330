"""Finds the PCI functions that the source reports on. A pass does that once, for them and for their faults."""

import errno
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from nfd.discovery.reader import HostReader
from nfd.discovery.text import valid_utf8
from nfd.hardware.kinds import DEAD_LINK_WIDTH, VIRTIO, PciModel
from nfd.hardware.paths import ADDRESS, PciPath

PCI_BUS = "sys/bus/pci"
NVME_CLASS = "sys/class/nvme"
RDMA_CLASS = "sys/class/infiniband"
# A device that is down or going away answers like this. That is a fact about it, and no failure of the read.
EXPECTED_ERRORS = errno.ENOENT, errno.EINVAL, errno.ENODEV

_CLASSES = "01", "02", "03", "12", "0680", "0b40", "0c04", "0c06"
_CLASSES_WITHOUT_INTERFACES = "01", "03"
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_REPRESENTOR = re.compile(r"(?:c[0-9]+)?pf[0-9]+[vs]f[0-9]+")
_LAST_SCAN = "the last scan of the PCI bus"


@dataclass(frozen=True)
class Function:
    directory: str
    model: PciModel
    path: PciPath
    bridge_directories: list[str]
    """In the order of `path.bridges`."""
    is_suspended: bool
    """Reading the link's files would then wake the device, so `link_width` is None."""
    link_width: str | None
    interfaces: dict[str, str]
    """The directory of each network interface, by its name."""

    @property
    def address(self) -> str:
        return self.path.address


@dataclass
class Scan:
    functions: list[Function] = field(default_factory=list)
    """The physical functions, including the dead ones, in the order of their addresses."""
    virtual: set[str] = field(default_factory=set)
    dead: set[str] = field(default_factory=set)


def new_scan(reader: HostReader) -> Scan:
    reader.memory.pop(_LAST_SCAN, None)
    found = reader.memory[_LAST_SCAN] = _scan(reader)
    return found


def last_scan(reader: HostReader) -> Scan:
    """Returns what `hardware.pci`, which is read first, has found in this pass."""
    with reader.skip_errors():
        return reader.memory.get(_LAST_SCAN) or _scan(reader)
    return Scan(dead=set(_dead_drives(reader)))


def _scan(reader: HostReader) -> Scan:
    scan = Scan(dead=set(_dead_drives(reader)))
    for address in sorted(reader.entries(f"{PCI_BUS}/devices"), key=in_numeric_order):
        with reader.skip_errors():
            directory = f"{PCI_BUS}/devices/{address}"
            class_code = _id(reader, f"{directory}/class")[:4]
            if not class_code.startswith(_CLASSES):
                continue
            if is_virtual(reader, directory):
                scan.virtual.add(address)
                continue
            function = _function(reader, directory, valid_utf8(address), class_code)
            scan.functions.append(function)
            if function.link_width == DEAD_LINK_WIDTH:
                scan.dead.add(function.address)
    return scan


def _function(reader: HostReader, directory: str, address: str, class_code: str) -> Function:
    vendor = _id(reader, f"{directory}/vendor")
    model = PciModel(class_code, vendor, f"{vendor}:{_id(reader, f'{directory}/device')}")
    real_directory = "sys/devices/" + (reader.link_target(directory) or "").rpartition("devices/")[2]
    path = PciPath.of(address, real_directory)
    bridge_directories = [real_directory.partition(f"/{bridge}/")[0] + f"/{bridge}" for bridge in path.bridges]
    is_asleep = is_suspended(reader, directory)
    width = None if is_asleep else link_width(reader, directory)
    interfaces = _interfaces(reader, directory, model)
    return Function(directory, model, path, bridge_directories, is_asleep, width, interfaces)


def _id(reader: HostReader, path: str) -> str:
    return reader.text(path).removeprefix("0x")


def _interfaces(reader: HostReader, directory: str, model: PciModel) -> dict[str, str]:
    if model.class_code.startswith(_CLASSES_WITHOUT_INTERFACES):
        return {}
    parents = [directory]
    if model.vendor == VIRTIO:
        parents += [f"{directory}/{name}" for name in reader.optional_entries(directory) if name.startswith("virtio")]
    found = {name: f"{parent}/net/{name}" for parent in parents for name in reader.optional_entries(f"{parent}/net")}
    if len(found) > 1:  # An adapter that switches for its virtual functions has a representor for each of them.
        found = {name: interface for name, interface in found.items() if not _is_representor(reader, interface)}
    return found


def _is_representor(reader: HostReader, interface: str) -> bool:
    port_name = reader.optional_text(f"{interface}/phys_port_name", (*EXPECTED_ERRORS, errno.EOPNOTSUPP))
    return bool(_REPRESENTOR.fullmatch(port_name or ""))


def _dead_drives(reader: HostReader) -> Iterator[str]:
    with reader.skip_errors():
        for name in reader.entries(NVME_CLASS):
            directory = f"{NVME_CLASS}/{name}"
            if is_dead_drive(reader, directory) and (address := drive_address(reader, directory)):
                yield address


def is_dead_drive(reader: HostReader, directory: str) -> bool:
    """Returns whether the driver has given up on an NVMe controller, which stays bound to it."""
    return reader.optional_text(f"{directory}/state", EXPECTED_ERRORS) == "dead"


def drive_address(reader: HostReader, directory: str) -> str | None:
    """Returns None for a controller that is reached over a network."""
    transport = reader.optional_text(f"{directory}/transport", EXPECTED_ERRORS)
    if transport not in (None, "pcie"):
        return None
    address = pci_address(reader, directory)
    return address or (transport and reader.optional_text(f"{directory}/address", EXPECTED_ERRORS))


def pci_address(reader: HostReader, directory: str) -> str | None:
    """Returns the address of the nearest PCI function above a member of a device class."""
    for link in (f"{directory}/device", directory):
        parts = (reader.link_target(link) or "").split("/")
        if address := next(filter(ADDRESS.fullmatch, reversed(parts)), None):
            return address
    return None


def is_virtual(reader: HostReader, directory: str) -> bool:
    return reader.link_target(f"{directory}/physfn") is not None


def is_suspended(reader: HostReader, directory: str) -> bool:
    return reader.optional_text(f"{directory}/power/runtime_status") == "suspended"


def link_width(reader: HostReader, directory: str) -> str | None:
    return link_value(reader, f"{directory}/current_link_width")


def in_numeric_order(text: str) -> tuple[int, str]:
    """Returns a sort key for numbers and for addresses, whose domain can have more than four digits."""
    return len(text), text


def leading_number(reader: HostReader, path: str) -> str | None:
    """Returns the number at the start of a text such as "32.0 GT/s PCIe", without a fraction of zero."""
    number = _NUMBER.match(reader.optional_text(path, EXPECTED_ERRORS) or "")
    return number[0].removesuffix(".0") if number else None


def link_value(reader: HostReader, path: str) -> str | None:
    number = leading_number(reader, path)
    return None if number in ("0", "255") else number
