"""The memory source reads sys/bus/node, proc/swaps, sys/kernel/mm/hugepages and sys/bus/nd."""

import errno
import re

from nfd.discovery import element
from nfd.discovery.feature import Attributes, Feature, Instances, Labels, true_if
from nfd.discovery.reader import HostReader
from nfd.discovery.text import format_boolean, is_positive, trim, valid_utf8

_HUGE_PAGES = "sys/kernel/mm/hugepages"
_NVDIMMS = "sys/bus/nd/devices"


def numa(reader: HostReader) -> Attributes:
    count = len(reader.entries("sys/bus/node/devices"))
    return {"node_count": str(count), "is_numa": format_boolean(count > 1)}


def swap(reader: HostReader) -> Attributes:
    lines = [line for line in reader.lines("proc/swaps") if trim(line)]
    return {"enabled": format_boolean(len(lines) > 1)}


def huge_pages(reader: HostReader) -> Attributes:
    counts = {
        f"hugepages-{_page_size(int(size[1]))}": reader.optional_text(f"{_HUGE_PAGES}/{name}/nr_hugepages") or ""
        for name in reader.optional_entries(_HUGE_PAGES)
        if (size := re.fullmatch(r"hugepages-([0-9]+)kB", name)) and reader.is_real_directory(f"{_HUGE_PAGES}/{name}")
    }
    return counts | {"enabled": format_boolean(any(map(is_positive, counts.values())))}


def _page_size(number: int) -> str:
    for unit in ("Ki", "Mi", "Gi"):
        if number % 1024:
            return f"{number}{unit}"
        number //= 1024
    return f"{number}Ti"


def non_volatile(reader: HostReader) -> Instances:
    expected = errno.ENOENT, errno.ENXIO  # A namespace that is not set up gives ENXIO.
    return [
        {"name": valid_utf8(name)} | reader.optional_texts(f"{_NVDIMMS}/{name}", ("devtype", "mode"), expected)
        for name in reader.optional_entries(_NVDIMMS)
    ]


def non_volatile_labels(reader: HostReader, devices: Instances) -> Labels:
    return true_if({"nv.present": devices, "nv.dax": any(device.get("devtype") == "nd_dax" for device in devices)})


FEATURES = (
    Feature(
        "memory.numa",
        "attribute",
        "NUMA nodes.",
        numa,
        [
            element.integer("node_count", "How many there are"),
            element.boolean("is_numa", "Whether there is more than one"),
        ],
        labels=lambda _, found: true_if({"numa": found["is_numa"] == "true"}),
        label_patterns=["memory-numa"],
        label_docs={"memory-numa": "If there is more than one NUMA node"},
    ),
    Feature(
        "memory.swap",
        "attribute",
        "Swap.",
        swap,
        [element.boolean("enabled", "Whether some swap space is in use")],
        labels=lambda _, found: true_if({"swap": found["enabled"] == "true"}),
        label_patterns=["memory-swap"],
        label_docs={"memory-swap": "If some swap space is in use"},
    ),
    Feature(
        "memory.hugepages",
        "attribute",
        "Huge pages.",
        huge_pages,
        [
            element.boolean("enabled", "Whether any are reserved"),
            *(element.integer(f"hugepages-{size}", may_be_empty=True) for size in ("64Ki", "2Mi", "32Mi", "1Gi")),
        ],
        element.integer("hugepages-<size>", "How many of that size are reserved", may_be_empty=True),
    ),
    Feature(
        "memory.nv",
        "instance",
        "Non-volatile memory: each bus, DIMM, region and namespace.",
        non_volatile,
        [
            element.text("name", "Such as `nmem0` or `namespace0.0`"),
            element.text("devtype", "Such as `nvdimm`, `nd_pmem` or `nd_dax`"),
            element.text("mode", "Such as `raw`, `memory` or `dax`"),
        ],
        labels=non_volatile_labels,
        label_patterns=["memory-nv.*"],
        label_docs={"memory-nv.present": "If there is any instance", "memory-nv.dax": "If a `devtype` is `nd_dax`"},
    ),
)
