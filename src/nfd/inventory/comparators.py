"""What is worth comparing in each feature. A lens turns a feature into facts, and leaves out what varies by nature."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from operator import attrgetter

from nfd.inventory import hardware
from nfd.inventory.machine import Machine, kernel_release, os_name
from nfd.rules.feature import Feature

Facts = Mapping[str, str]
"""Values by what they are about, both in words for a person."""

_IDENTITY = re.compile(
    r"(?:.*[-_./])?(?:serial(?:_?number)?|uuid|guid|mac|address|asset_tag|(?:host|node)_?name)", re.I
)
# Most modules are loaded when some pod first needs them. These say whether the hardware can be used.
_DRIVER = re.compile(
    r"nvidia|nvidia_peermem|nouveau|amdgpu|i915|xe|habanalabs|neuron|mlx[45]_(?:core|ib)|ib_(?:core|uverbs)|rdma_ucm"
    r"|efa|irdma|ice|i40e|ixgbe|igb|bnxt_(?:en|re)|sfc|vfio_pci|kvm_(?:intel|amd)|intel_qat"
)
_BOND = re.compile(r"(?:bond|team)[0-9]+(?:\.[0-9]+)?")
_USB_PASSERS_BY = ("03", "08", "09")  # Keyboards, sticks and hubs: a remote console plugs them in.


def _everything(feature: Feature) -> Facts:
    """For features of which nothing more is known, such as a vendor's."""
    facts = dict.fromkeys(feature.flags or (), "present") | dict(feature.attributes or {})
    if feature.instances:
        values: dict[str, set[str]] = defaultdict(set)
        for instance in feature.instances:
            for key, value in instance.items():
                values[key].add(value)
        facts |= {key: _listed(each) for key, each in values.items() if key != "name"}
        facts["instances"] = str(len(feature.instances))
    return {key: value for key, value in facts.items() if not _IDENTITY.fullmatch(key)}


@dataclass(frozen=True)
class Lens:
    facts: Callable[[Feature], Facts] = _everything
    absent: str | None = "absent"
    """What it means when a fact is not there. None: that the node has no say about it."""
    cause: Callable[[Machine], str] = lambda machine: ""
    """What the feature follows from. Only peers with the same cause are compared, so one difference is one finding."""
    matters: Callable[[str, str], bool] = lambda found, usual: True
    clues: Callable[[Feature], set[str]] = lambda feature: set()
    """They make no finding. Those that an ordinary peer lacks are shown beside one, to point at the part."""


def _listed(values: Iterable[str]) -> str:
    return ", ".join(sorted(set(values)))


def _counts(names: Iterable[str]) -> Facts:
    return {name: str(count) for name, count in Counter(names).items()}


def _firmware(feature: Feature) -> Facts:
    """The date says what the version says, and boards are revised within one order."""
    return {key: value for key, value in _everything(feature).items() if key not in ("bios_date", "board_version")}


def _drivers(feature: Feature) -> Facts:
    return {name: "loaded" for name in feature.flags or () if _DRIVER.fullmatch(name)}


def _pci_devices(feature: Feature) -> Facts:
    return _counts(hardware.pci_name(each) for each in feature.instances or () if not hardware.is_hot_plugged(each))


def _pci_settings(feature: Feature) -> Facts:
    devices = feature.instances or ()
    limits: dict[str, set[str]] = defaultdict(set)
    for device in devices:
        if "sriov_totalvfs" in device:
            limits[f"sriov_totalvfs of {hardware.pci_id(device)}"].add(device["sriov_totalvfs"])
    # The most common mode, because a device that is passed to a guest has one of its own.
    modes = Counter(device.get("iommu_group/type", "off") for device in devices).most_common(1)
    return {key: _listed(values) for key, values in limits.items()} | ({"IOMMU": modes[0][0]} if modes else {})


def _link_settings(feature: Feature) -> Facts:
    ports = hardware.ports(feature.instances or ())
    facts = {
        "MTU": _listed(port["mtu"] for port in ports if "mtu" in port and hardware.is_up(port)),
        "sriov_numvfs": _listed(port["sriov_numvfs"] for port in ports if "sriov_numvfs" in port),
    }
    return {key: value for key, value in facts.items() if value}


def _links(feature: Feature) -> Facts:
    return {"links up": hardware.counted(hardware.links(feature.instances or ())) or "none"}


def _link_speeds(feature: Feature) -> Facts:
    return {"links up": _listed(hardware.links(feature.instances or ())) or "none"}


def _port_states(feature: Feature) -> set[str]:
    return {
        f"{port.get('name', '?')} is {'at ' + hardware.speed(port) if hardware.is_up(port) else 'down'}"
        for port in hardware.ports(feature.instances or ())
    }


def _bonds(feature: Feature) -> Facts:
    """Of virtual interfaces, only these are surely not a pod's: each network plugin names its own differently."""
    bonds = (each for each in feature.instances or () if _BOND.fullmatch(each.get("name", "")))
    return {bond["name"]: f"{bond.get('operstate', 'up')}, MTU {bond.get('mtu', '?')}" for bond in bonds}


def _disks(feature: Feature) -> Facts:
    return {f"{name} disks": str(count) for name, count in hardware.disks(feature.instances or ()).items()}


def _usb_devices(feature: Feature) -> Facts:
    devices = (each for each in feature.instances or () if each.get("class") not in _USB_PASSERS_BY)
    return _counts(f"class {each.get('class', '?')} device {hardware.pci_id(each)}" for each in devices)


def _persistent_memory(feature: Feature) -> Facts:
    devices = (each for each in feature.instances or () if "devtype" in each)
    return _counts(f"{each['devtype']} {each.get('mode', '')}".strip() for each in devices)


_LINK_SETTINGS = Lens(_link_settings, absent=None)
_OF_THE_CPU = [Lens(cause=attrgetter("cpu"))]

_LENSES: Mapping[str, list[Lens]] = {
    **{f"cpu.{name}": _OF_THE_CPU for name in ("coprocessor", "cpuid", "cstate", "pstate", "rdt", "security", "sst")},
    "kernel.config": [Lens(lambda feature: feature.attributes or {}, "not set", attrgetter("kernel"))],
    "kernel.enabledmodule": [],
    "kernel.loadedmodule": [Lens(_drivers, "not loaded", attrgetter("kernel"))],
    "kernel.version": [Lens(lambda feature: {"kernel": kernel_release(feature.attributes or {})})],
    "local.label": [],  # As a rule, a copy of local.feature.
    "memory.nv": [Lens(_persistent_memory, "0")],
    "network.device": [Lens(_links, clues=_port_states), _LINK_SETTINGS],
    "network.virtual": [Lens(_bonds)],
    "pci.device": [Lens(_pci_devices, "0"), Lens(_pci_settings, absent=None)],
    # More disks than usual are pods' volumes.
    "storage.block": [Lens(_disks, "0", matters=lambda found, usual: int(found) < int(usual))],
    "system.dmiid": [Lens(_firmware)],
    "system.name": [],
    "system.osrelease": [Lens(lambda feature: {"OS": os_name(feature.attributes or {})})],
    "usb.device": [Lens(_usb_devices, "0")],
}
# A guest's disks and interfaces come and go with its pods.
_IN_GUESTS: Mapping[str, list[Lens]] = {
    **_LENSES,
    "network.device": [Lens(_link_speeds, clues=_port_states), _LINK_SETTINGS],
    "storage.block": [],
}


def lenses_for(feature: str, is_virtual: bool) -> list[Lens]:
    return (_IN_GUESTS if is_virtual else _LENSES).get(feature, [Lens()])
