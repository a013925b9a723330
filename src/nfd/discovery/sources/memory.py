"""Memory: sys/bus/node, proc/swaps, sys/kernel/mm/hugepages and sys/bus/nd."""

import errno
import re

from nfd.discovery.feature import Attributes, ElementDefinition, Feature, Instances, Labels, ValueFormat, where
from nfd.discovery.probe import Probe
from nfd.discovery.text import boolean, is_positive, trim, valid_utf8

_HUGE_PAGES = "sys/kernel/mm/hugepages"
_NVDIMMS = "sys/bus/nd/devices"


def numa(probe: Probe) -> Attributes:
    count = len(probe.entries("sys/bus/node/devices"))
    return {"node_count": str(count), "is_numa": boolean(count > 1)}


def swap(probe: Probe) -> Attributes:
    lines = [line for line in probe.lines("proc/swaps") if trim(line)]
    return {"enabled": boolean(len(lines) > 1)}


def huge_pages(probe: Probe) -> Attributes:
    counts = {
        f"hugepages-{_page_size(int(size[1]))}": probe.optional(f"{_HUGE_PAGES}/{name}/nr_hugepages") or ""
        for name in probe.optional_entries(_HUGE_PAGES)
        if (size := re.fullmatch(r"hugepages-([0-9]+)kB", name)) and probe.is_real_folder(f"{_HUGE_PAGES}/{name}")
    }
    return counts | {"enabled": boolean(any(map(is_positive, counts.values())))}


def _page_size(number: int) -> str:
    for unit in ("Ki", "Mi", "Gi"):
        if number % 1024:
            return f"{number}{unit}"
        number //= 1024
    return f"{number}Ti"


def non_volatile(probe: Probe) -> Instances:
    normal = errno.ENOENT, errno.ENXIO  # The second is from a namespace that is not set up.
    return [
        {"name": valid_utf8(name)} | probe.readable(f"{_NVDIMMS}/{name}", ("devtype", "mode"), normal)
        for name in probe.optional_entries(_NVDIMMS)
    ]


def non_volatile_labels(probe: Probe, devices: Instances) -> Labels:
    return where({"nv.present": devices, "nv.dax": any(device.get("devtype") == "nd_dax" for device in devices)})


FEATURES = (
    Feature(
        "memory.numa",
        "attribute",
        "NUMA nodes.",
        numa,
        [
            ElementDefinition("node_count", ValueFormat.INTEGER, "How many there are"),
            ElementDefinition("is_numa", ValueFormat.BOOLEAN, "Whether there is more than one"),
        ],
        labels=lambda _, found: where({"numa": found["is_numa"] == "true"}),
        labels_about={"memory-numa": "If there is more than one NUMA node"},
    ),
    Feature(
        "memory.swap",
        "attribute",
        "Swap.",
        swap,
        [ElementDefinition("enabled", ValueFormat.BOOLEAN, "Whether some swap space is in use")],
        labels=lambda _, found: where({"swap": found["enabled"] == "true"}),
        labels_about={"memory-swap": "If some swap space is in use"},
    ),
    Feature(
        "memory.hugepages",
        "attribute",
        "Huge pages.",
        huge_pages,
        [
            ElementDefinition("enabled", ValueFormat.BOOLEAN, "Whether any are reserved"),
            *(
                ElementDefinition(f"hugepages-{size}", ValueFormat.INTEGER, may_be_empty=True)
                for size in ("64Ki", "2Mi", "32Mi", "1Gi")
            ),
        ],
        ElementDefinition(
            "hugepages-<size>", ValueFormat.INTEGER, "How many of that size are reserved", may_be_empty=True
        ),
    ),
    Feature(
        "memory.nv",
        "instance",
        "Non-volatile memory: each bus, DIMM, region and namespace.",
        non_volatile,
        [
            ElementDefinition("name", ValueFormat.TEXT, "Such as `nmem0` or `namespace0.0`"),
            ElementDefinition("devtype", ValueFormat.TEXT, "Such as `nvdimm`, `nd_pmem` or `nd_dax`"),
            ElementDefinition("mode", ValueFormat.TEXT, "Such as `raw`, `memory` or `dax`"),
        ],
        labels=non_volatile_labels,
        labels_about={"memory-nv.present": "If there is any instance", "memory-nv.dax": "If a `devtype` is `nd_dax`"},
    ),
)
