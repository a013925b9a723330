"""Block devices: sys/block."""

from nfd.discovery.feature import ElementDefinition, Feature, Instances, Labels, ValueFormat, where
from nfd.discovery.probe import Probe
from nfd.discovery.text import valid_utf8


def block_devices(probe: Probe) -> Instances:
    return [
        {"name": valid_utf8(name)}
        | probe.readable(f"sys/block/{name}/queue", ("dax", "rotational", "nr_zones", "zoned"))
        for name in probe.entries("sys/block")
    ]


def labels(probe: Probe, found: Instances) -> Labels:
    return where({"nonrotationaldisk": any(device.get("rotational") == "0" for device in found)})


FEATURES = (
    Feature(
        "storage.block",
        "instance",
        "Each block device, loop and device-mapper ones too.",
        block_devices,
        [
            ElementDefinition("name", ValueFormat.TEXT, "Such as `nvme0n1`"),
            ElementDefinition("dax", ValueFormat.CHOICE, "Whether it can be mapped without the page cache", ("0", "1")),
            ElementDefinition("rotational", ValueFormat.CHOICE, "Whether it spins", ("0", "1")),
            ElementDefinition("nr_zones", ValueFormat.INTEGER, "How many zones it has"),
            ElementDefinition("zoned", ValueFormat.CHOICE, "Its zone model", ("none", "host-aware", "host-managed")),
        ],
        labels=labels,
        labels_about={"storage-nonrotationaldisk": "If some `rotational` is `0`"},
    ),
)
