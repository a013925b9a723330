"""PCI devices: sys/bus/pci/devices."""

from nfd.discovery.feature import ElementDefinition, Feature, Instances, Labels, ValueFormat, where
from nfd.discovery.probe import Probe
from nfd.discovery.sources.bus import labelled_devices
from nfd.discovery.text import trim

_DEVICES = "sys/bus/pci/devices"
_IDENTITY = "class", "vendor", "device", "subsystem_vendor", "subsystem_device"
_OPTIONAL = "sriov_totalvfs", "iommu_group/type", "iommu/intel-iommu/version"


def devices(probe: Probe) -> Instances:
    found = []
    for address in probe.entries(_DEVICES):
        with probe.attempt():
            texts = {name: probe.text(f"{_DEVICES}/{address}/{name}") for name in _IDENTITY}
            texts |= probe.readable(f"{_DEVICES}/{address}", _OPTIONAL)
            device = {name: trim(text.removeprefix("0x")) for name, text in texts.items()}
            found.append(device | {"class": device["class"][:4]})
    return found


def labels(probe: Probe, found: Instances) -> Labels:
    made: Labels = {}
    for name, device in labelled_devices(probe, found, probe.settings.pci, known=_IDENTITY, usual=_IDENTITY[:2]):
        made |= where({f"{name}.present": True, f"{name}.sriov.capable": "sriov_totalvfs" in device})
    return made


FEATURES = (
    Feature(
        "pci.device",
        "instance",
        "Each PCI function, in the order of the addresses.",
        devices,
        [
            ElementDefinition(
                "class", ValueFormat.HEX4, "Class and subclass: `0300` is a VGA controller, `0302` a 3D controller"
            ),
            ElementDefinition(
                "vendor", ValueFormat.HEX4, "`10de` is NVIDIA, `1002` AMD, `8086` Intel, `15b3` Mellanox"
            ),
            ElementDefinition("device", ValueFormat.HEX4, "The vendor's number for the product"),
            ElementDefinition("subsystem_vendor", ValueFormat.HEX4, "The maker of the card"),
            ElementDefinition("subsystem_device", ValueFormat.HEX4, "The maker's number for the card"),
            ElementDefinition("sriov_totalvfs", ValueFormat.INTEGER, "How many virtual functions there can be"),
            ElementDefinition("iommu_group/type", ValueFormat.TEXT, "Such as `DMA`, `DMA-FQ` or `identity`"),
            ElementDefinition("iommu/intel-iommu/version", ValueFormat.TEXT, "Such as `6:0`"),
        ],
        labels=labels,
        labels_about={
            "pci-<id>.present": "For each device of a class in `deviceClassWhitelist`: `pci-0302_10de.present`",
            "pci-<id>.sriov.capable": "For each of those that has `sriov_totalvfs`",
        },
    ),
)
