"""The storage source reads sys/block."""

from nfd.discovery import element
from nfd.discovery.feature import Feature, Instances, Labels, true_if
from nfd.discovery.reader import HostReader
from nfd.discovery.text import valid_utf8


def block_devices(reader: HostReader) -> Instances:
    return [
        {"name": valid_utf8(name)}
        | reader.optional_texts(f"sys/block/{name}/queue", ("dax", "rotational", "nr_zones", "zoned"))
        for name in reader.entries("sys/block")
    ]


def labels(reader: HostReader, found: Instances) -> Labels:
    return true_if({"nonrotationaldisk": any(device.get("rotational") == "0" for device in found)})


FEATURES = (
    Feature(
        "storage.block",
        "instance",
        "Each block device, loop and device-mapper ones too.",
        block_devices,
        [
            element.text("name", "Such as `nvme0n1`"),
            element.choice("dax", "Whether it can be mapped without the page cache", ("0", "1")),
            element.choice("rotational", "Whether it spins", ("0", "1")),
            element.integer("nr_zones", "How many zones it has"),
            element.choice("zoned", "Its zone model", ("none", "host-aware", "host-managed")),
        ],
        labels=labels,
        label_patterns=["storage-nonrotationaldisk"],
        label_docs={"storage-nonrotationaldisk": "If some `rotational` is `0`"},
    ),
)
