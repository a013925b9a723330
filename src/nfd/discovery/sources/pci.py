"""PCI devices: sys/bus/pci/devices."""

from nfd.discovery.feature import Element, Feature, Form, Instances, Labels, where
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
            Element("class", Form.HEX4, "Class and subclass: `0300` is a VGA controller, `0302` a 3D controller"),
            Element("vendor", Form.HEX4, "`10de` is NVIDIA, `1002` AMD, `8086` Intel, `15b3` Mellanox"),
            Element("device", Form.HEX4, "The vendor's number for the product"),
            Element("subsystem_vendor", Form.HEX4, "The maker of the card"),
            Element("subsystem_device", Form.HEX4, "The maker's number for the card"),
            Element("sriov_totalvfs", Form.INTEGER, "How many virtual functions there can be"),
            Element("iommu_group/type", Form.TEXT, "Such as `DMA`, `DMA-FQ` or `identity`"),
            Element("iommu/intel-iommu/version", Form.TEXT, "Such as `6:0`"),
        ],
        labels=labels,
        labels_about={
            "pci-<id>.present": "For each device of a class in `deviceClassWhitelist`: `pci-0302_10de.present`",
            "pci-<id>.sriov.capable": "For each of those that has `sriov_totalvfs`",
        },
    ),
)
