"""Defines what is compared in each feature. A comparator extracts facts, and leaves out what varies by nature."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

from nfd.fleet.machine import Machine, kernel_release, os_name
from nfd.hardware import kinds
from nfd.hardware.identity import (
    FAULT,
    INTERFACES,
    MEMORY,
    NEIGHBOR,
    NVME,
    PCI,
    RDMA,
    Device,
    is_drift,
)
from nfd.hardware.inventory import Inventory
from nfd.hardware.kinds import DeviceModel, DiskType, Link, PciModel, Port
from nfd.rules.feature import Element, Feature


@dataclass(frozen=True)
class DeviceElement:
    device: Device
    element: str


@dataclass(frozen=True)
class SriovLimit:
    device_id: str


@dataclass(frozen=True)
class Bond:
    state: str
    mtu: str


Subject = str | Device | DeviceElement | DeviceModel | DiskType | SriovLimit | None
"""What a fact is about: an element or setting by its name, a piece of hardware, or None for the whole feature."""
Value = str | int | bool | Bond | tuple[Link, ...] | frozenset[Link] | frozenset[str]
"""A bool says whether the subject is present, and an int how often."""
Facts = Mapping[Any, Value]
"""The value of each Subject."""

_IDENTITY = re.compile(
    r"(?:.*[-_./])?(?:serial(?:_?number)?|uuid|guid|mac|address|asset_tag|(?:host|node)_?name)", re.I
)
# Most modules are loaded when some pod first needs them. These say whether the hardware can be used.
_DRIVER = re.compile(
    r"nvidia|nvidia_peermem|nouveau|amdgpu|i915|xe|habanalabs|neuron|mlx[45]_(?:core|ib)|ib_(?:core|uverbs)|rdma_ucm"
    r"|efa|irdma|ice|i40e|ixgbe|igb|bnxt_(?:en|re)|sfc|vfio_pci|kvm_(?:intel|amd)|intel_qat"
)
_BOND = re.compile(r"(?:bond|team)[0-9]+(?:\.[0-9]+)?")
_TRANSIENT_USB_CLASSES = ("03", "08", "09")  # Keyboards, sticks and hubs: a remote console plugs them in.


def _all_elements(feature: Feature) -> Facts:
    """Returns the facts of a feature of which nothing more is known, such as a vendor's."""
    facts: dict[str, Value] = {**dict.fromkeys(feature.flags or (), True), **(feature.attributes or {})}
    if instances := feature.instances:
        for key in set[str]().union(*instances) - {"name"}:
            facts[key] = _distinct(instances, key)
        facts["instances"] = len(instances)
    return {key: value for key, value in facts.items() if not _IDENTITY.fullmatch(key)}


def _own(machine: Inventory, name: str) -> Feature:
    return machine.lookup(name) or Feature()


def _all_ports(machine: Inventory, _: str) -> Feature:
    return Feature(instances=machine.ports)


@dataclass(frozen=True)
class Comparator:
    facts: Callable[[Feature], Facts] = _all_elements
    absent: Value | None = False
    """The value of a fact that a node lacks. With None, such a node is not compared."""
    group_by: Callable[[Machine], Hashable] = lambda machine: ""
    """What the feature follows from. Only peers that agree on it are compared, so one cause makes one finding."""
    matters: Callable[[Any, Any, Any], bool] = lambda subject, found, usual: True
    """Whether a value that few peers have is a finding."""
    read: Callable[[Inventory, str], Feature] = _own
    details: Callable[[Feature], Set[Port]] = lambda feature: set()
    """The parts to name beside a finding, if a typical peer lacks them. They make no finding themselves."""


def _distinct(instances: Iterable[Element], key: str) -> frozenset[str]:
    return frozenset(instance[key] for instance in instances if key in instance)


def _firmware(feature: Feature) -> Facts:
    """Returns the DMI facts. The BIOS date repeats its version, and boards are revised within one order."""
    return {key: value for key, value in _all_elements(feature).items() if key not in ("bios_date", "board_version")}


def _drivers(feature: Feature) -> Facts:
    return {name: True for name in feature.flags or () if _DRIVER.fullmatch(name)}


def _pci_devices(feature: Feature) -> Facts:
    return Counter(map(PciModel.of, feature.instances or ()))


def _pci_settings(feature: Feature) -> Facts:
    devices = feature.instances or ()
    limits: dict[Subject, frozenset[str]] = defaultdict(frozenset)
    for device in devices:
        if "sriov_totalvfs" in device:
            limits[SriovLimit(PciModel.of(device).id)] |= {device["sriov_totalvfs"]}
    # The most common mode counts, because a device that is passed to a guest has one of its own.
    modes = Counter(device.get("iommu_group/type", "off") for device in devices).most_common(1)
    return {**limits, "IOMMU": modes[0][0]} if modes else {}


def _link_settings(feature: Feature) -> Facts:
    ports = feature.instances or ()
    facts = {"MTU": _distinct(filter(kinds.link_of, ports), "mtu"), "sriov_numvfs": _distinct(ports, "sriov_numvfs")}
    return {key: values for key, values in facts.items() if values}


def _links(feature: Feature) -> Facts:
    return {"links up": kinds.links(feature.instances or ())}


def _link_speeds(feature: Feature) -> Facts:
    return {"links up": frozenset(kinds.links(feature.instances or ()))}


def _ports(feature: Feature) -> set[Port]:
    return {Port(port.get("name", "?"), kinds.link_of(port)) for port in feature.instances or ()}


def _bonds(feature: Feature) -> Facts:
    """Returns the bonds. No other virtual interface is surely not a pod's, since each plugin has its own names."""
    bonds = [interface for interface in feature.instances or () if _BOND.fullmatch(interface.get("name", ""))]
    return {bond["name"]: Bond(bond.get("operstate", "up"), bond.get("mtu", "?")) for bond in bonds}


def _usb_devices(feature: Feature) -> Facts:
    models = map(DeviceModel.of, feature.instances or ())
    return Counter(model for model in models if model.class_code not in _TRANSIENT_USB_CLASSES)


def _persistent_memory(feature: Feature) -> Facts:
    devices = [device for device in feature.instances or () if "devtype" in device]
    return Counter(f"{device['devtype']} {device.get('mode', '')}".strip() for device in devices)


def _disks(feature: Feature) -> Facts:
    return Counter(kinds.disks(feature.instances or ()))


def _is_fewer(_subject: DiskType, found: int, usual: int) -> bool:
    """Returns false for more disks than usual, which are pods' volumes."""
    return found < usual


def _devices(name: str, feature: Feature) -> Facts:
    return {Device.of(name, instance): True for instance in feature.instances or ()}


def _device_elements(name: str, elements: Iterable[str], feature: Feature) -> Facts:
    return {
        DeviceElement(Device.of(name, instance), element): instance[element]
        for instance in feature.instances or ()
        for element in elements
        # A port that is down reports a made-up rate.
        if element in instance and (element != "rate" or instance.get("state") == "ACTIVE")
    }


def _by_device(name: str, *elements: str) -> list[Comparator]:
    """Returns a comparator of which devices there are, and one of those elements of each."""

    def cohort(machine: Machine) -> Hashable:
        return _has_paths(machine), _adapters_in_pods(machine) if name == RDMA else None

    return [
        Comparator(partial(_devices, name), group_by=cohort),
        Comparator(partial(_device_elements, name, elements), absent=None, group_by=_has_paths),
    ]


def _has_paths(machine: Machine) -> bool:
    """Returns false for the worker of 0.1, whose devices can only be compared by their addresses."""
    return any("path" in function for function in machine.instances(PCI))


def _adapters_in_pods(machine: Machine) -> Hashable:
    """Returns what pods have taken out of sight. Only peers that agree on it can be expected to have the same ports."""
    return frozenset(Device.of(PCI, adapter) for adapter in machine.inventory.adapters_in_pods)


def _driver_versions(feature: Feature) -> Facts:
    devices = [device for device in feature.instances or () if "driver_version" in device]
    return {f"version of the driver {device.get('driver', '?')}": device["driver_version"] for device in devices}


def _memory(feature: Feature) -> Facts:
    facts = dict(feature.attributes or {})
    if "cpu_attached_gib" in facts:  # The rest can be the memory of GPUs, which comes with their driver.
        facts.pop("total_gib", None)
    return facts


def _is_no_drift(element: str, found: Value, usual: Value) -> bool:
    return not is_drift(MEMORY, element, found, usual)


_DRIVER_VERSIONS = Comparator(_driver_versions, absent=None, group_by=attrgetter("kernel"))
_LINK_SETTINGS = Comparator(_link_settings, absent=None, read=_all_ports)
_OF_A_FUNCTION = "driver", "link_width", "path_width", "link_speed", "numa_node", "nic_distance"
_OF_THE_CPU = [Comparator(group_by=attrgetter("cpu"))]

_COMPARATORS: Mapping[str, list[Comparator]] = {
    **{f"cpu.{name}": _OF_THE_CPU for name in ("coprocessor", "cpuid", "cstate", "pstate", "rdt", "security", "sst")},
    "hardware.cpu": _OF_THE_CPU,
    "hardware.vulnerability": [Comparator(absent=None, group_by=attrgetter("cpu", "kernel"))],
    FAULT: [],  # No vote decides these two: see `outliers`.
    NEIGHBOR: [],
    MEMORY: [Comparator(_memory, absent=None, matters=_is_no_drift)],
    NVME: _by_device(NVME, "firmware"),
    PCI: [*_by_device(PCI, *_OF_A_FUNCTION), _DRIVER_VERSIONS],
    RDMA: _by_device(RDMA, "firmware", "link_layer", "state", "rate"),
    "kernel.config": [Comparator(lambda feature: feature.attributes or {}, False, attrgetter("kernel"))],
    "kernel.enabledmodule": [],
    "kernel.loadedmodule": [Comparator(_drivers, False, attrgetter("kernel"))],
    "kernel.version": [Comparator(lambda feature: {"kernel": kernel_release(feature.attributes or {})})],
    "local.label": [],  # As a rule, a copy of local.feature.
    "memory.nv": [Comparator(_persistent_memory, 0)],
    INTERFACES: [Comparator(_links, group_by=_adapters_in_pods, read=_all_ports, details=_ports), _LINK_SETTINGS],
    "network.virtual": [Comparator(_bonds)],
    "pci.device": [Comparator(_pci_devices, 0), Comparator(_pci_settings, absent=None)],
    "storage.block": [Comparator(_disks, 0, matters=_is_fewer)],
    "system.dmiid": [Comparator(_firmware)],
    "system.name": [],
    "system.osrelease": [Comparator(lambda feature: {"OS": os_name(feature.attributes or {})})],
    "usb.device": [Comparator(_usb_devices, 0)],
}
# A guest's disks and interfaces come and go with its pods.
_IN_GUESTS: Mapping[str, list[Comparator]] = {
    **_COMPARATORS,
    NVME: [],
    INTERFACES: [Comparator(_link_speeds, read=_all_ports, details=_ports), _LINK_SETTINGS],
    "storage.block": [],
}


def comparators_for(feature: str, is_virtual: bool) -> list[Comparator]:
    return (_IN_GUESTS if is_virtual else _COMPARATORS).get(feature, [Comparator()])
