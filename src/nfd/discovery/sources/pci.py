"""The pci source reads sys/bus/pci/devices."""

from nfd.discovery import element
from nfd.discovery.feature import Feature, Instances, Labels, true_if
from nfd.discovery.reader import HostReader
from nfd.discovery.sources.bus import labelled_devices
from nfd.discovery.text import trim

_DEVICES = "sys/bus/pci/devices"
LABEL_FIELDS = "class", "vendor", "device", "subsystem_vendor", "subsystem_device"
_OPTIONAL = "sriov_totalvfs", "iommu_group/type", "iommu/intel-iommu/version"


def devices(reader: HostReader) -> Instances:
    found = []
    for address in reader.entries(_DEVICES):
        with reader.skip_errors():
            texts = {name: reader.text(f"{_DEVICES}/{address}/{name}") for name in LABEL_FIELDS}
            texts |= reader.optional_texts(f"{_DEVICES}/{address}", _OPTIONAL)
            device = {name: trim(text.removeprefix("0x")) for name, text in texts.items()}
            found.append(device | {"class": device["class"][:4]})
    return found


def labels(reader: HostReader, found: Instances) -> Labels:
    result: Labels = {}
    for name, device in labelled_devices(
        reader, found, reader.settings.pci, known=LABEL_FIELDS, default=LABEL_FIELDS[:2]
    ):
        result |= true_if({f"{name}.present": True, f"{name}.sriov.capable": "sriov_totalvfs" in device})
    return result


FEATURES = (
    Feature(
        "pci.device",
        "instance",
        "Each PCI function, in the order of the addresses.",
        devices,
        [
            element.hex4("class", "Class and subclass: `0300` is a VGA controller, `0302` a 3D controller"),
            element.hex4("vendor", "`10de` is NVIDIA, `1002` AMD, `8086` Intel, `15b3` Mellanox"),
            element.hex4("device", "The vendor's number for the product"),
            element.hex4("subsystem_vendor", "The vendor of the card"),
            element.hex4("subsystem_device", "The vendor's number for the card"),
            element.integer("sriov_totalvfs", "How many virtual functions there can be"),
            element.text("iommu_group/type", "Such as `DMA`, `DMA-FQ` or `identity`"),
            element.text("iommu/intel-iommu/version", "Such as `6:0`"),
        ],
        labels=labels,
        label_patterns=["pci-*"],
        label_docs={
            "pci-<id>.present": "For each device of a class in `deviceClassWhitelist`: `pci-0302_10de.present`",
            "pci-<id>.sriov.capable": "For each of those that has `sriov_totalvfs`",
        },
    ),
)
