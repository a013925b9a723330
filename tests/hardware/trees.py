"""Made-up machines, laid out as the kernel does it, and what the model makes of them."""

import itertools
from datetime import UTC, datetime

import msgspec

from nfd.api.baseline import NodeBaseline, NodeBaselineSpec
from nfd.api.features import NodeFeature, NodeFeatureSpec
from nfd.cli.render.facts import describe_differences
from nfd.engine.store.objects import cache_node_feature, merge
from nfd.fleet.machine import Machine
from nfd.fleet.outliers import find_outliers
from nfd.hardware import history
from nfd.hardware.baseline import CompiledBaseline
from nfd.hardware.capture import capture
from nfd.hardware.changes import compare
from nfd.hardware.names import describe_change
from nfd.rules.feature import lookup_in
from tests.hosts import DIRECTORY, Link, under

GPU = "0302 10de 2330"
NIC = "0200 15b3 101d"
INFINIBAND = "0207 15b3 1021"
DRIVE = "0108 144d a80a"
BRIDGE = "0604 1000 c030"

CHASSIS = under("sys/devices/virtual/dmi/id", product_name="G8") | {"sys/class/net": DIRECTORY}


def directory_of(path):
    """Returns the directory of a path such as "00:01.0 01:00.0". The domain can be left out."""
    addresses = [address if address.count(":") == 2 else f"0000:{address}" for address in path.split()]
    return f"sys/devices/pci{addresses[0][:7]}/{'/'.join(addresses)}"


def device(path, ids, driver=None, width=16, **files):
    directory = directory_of(path)
    class_code, vendor, product = ids.split()
    identity = {"class": f"0x{class_code}00", "vendor": f"0x{vendor}", "device": f"0x{product}"}
    link = {"current_link_width": width, "max_link_width": 16} if width else {}
    tree = under(directory, **identity, subsystem_vendor="0x0001", subsystem_device="0x0001", **(link | files))
    tree[f"sys/bus/pci/devices/{directory.rpartition('/')[2]}"] = Link(f"../../../{directory.removeprefix('sys/')}")
    return tree | ({f"{directory}/driver": Link(f"../drivers/{driver}")} if driver else {})


def member(path, kind, name, /, **files):
    """Returns a member of a device class that belongs to the function at that path."""
    parent = directory_of(path)
    directory = f"{parent}/{kind}/{name}"
    return under(directory, **files) | {
        f"{directory}/device": Link(f"../../../{parent.rpartition('/')[2]}"),
        f"sys/class/{kind}/{name}": Link(f"../../{directory.removeprefix('sys/')}"),
    }


def interface(path, name, speed=100000, **files):
    return member(path, "net", name, **{"operstate": "up", "speed": speed} | files)


def rdma_port(path, name, firmware="28.1"):
    return member(path, "infiniband", name, fw_ver=firmware, **{"ports/1/state": "4: ACTIVE", "ports/1/rate": "400"})


def drive(path, name, ids=DRIVE, **files):
    controller = {"transport": "pcie", "model": "Quick 4TB", "firmware_rev": "1.0", "state": "live"} | files
    return device(path, ids, "nvme", 4) | member(path, "nvme", name, **controller)


def numa_node(number, kibibytes, cpus):
    return under(
        f"sys/devices/system/node/node{number}", meminfo=f"Node {number} MemTotal: {kibibytes} kB", cpulist=cpus
    )


def recorded(*states):
    """Returns the history of a machine that goes through these features."""
    entries = []
    for old, new in itertools.pairwise(states):
        entries = history.decode(history.encode(history.extend(entries, old, new, datetime(2030, 1, 2, tzinfo=UTC))))
    return entries


def told(*states):
    return list(map(describe_change, recorded(*states)))


def differences(old, new):
    return list(map(describe_change, compare(lookup_in(old), lookup_in(new), [*old.instances, *old.attributes])))


def check(example, other, entries=(), **options):
    """Returns the result of a machine against the baseline that is captured from an example."""
    spec = NodeBaselineSpec(expect=capture(lookup_in(example), **options))
    return CompiledBaseline(NodeBaseline(spec=spec)).check(lookup_in(other), entries)


def machine_with(name, features):
    return Machine(name, {}, merge([cache_node_feature(NodeFeature(spec=NodeFeatureSpec(features)))]))


def odd(usual, other):
    """Returns the subject and the value of each finding on one machine among five others."""
    outliers = find_outliers([machine_with("other", other), *(machine_with(f"n{n}", usual) for n in range(5))])
    assert {outlier.node for outlier in outliers} <= {"other"}
    return [found[:2] for outlier in outliers for found in describe_differences(outlier)]


def as_in_the_first_release(features):
    """Returns the features without what the worker of 0.1 did not publish."""
    earlier = msgspec.json.decode(msgspec.json.encode(features), type=type(features))
    del earlier.instances["hardware.fault"]
    for function in earlier.instances["hardware.pci"].elements:
        for name in ("path", "path_width", "nearest_nic", "nic_distance"):
            function.attributes.pop(name, None)
    if memory := earlier.attributes.get("hardware.memory"):
        del memory.elements["cpu_attached_gib"]
    return earlier
