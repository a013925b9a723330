"""Small fleets, as a cluster would hold them."""

import json

from nfd.api.names import API_VERSION, FEATURE_PREFIX, NODE_NAME_LABEL
from nfd.engine.store.objects import decode_node_feature, merge
from nfd.fleet.machine import Machine

GPU = {"class": "0302", "vendor": "10de", "device": "2330"}
NIC = {"class": "0200", "vendor": "15b3", "device": "101b", "sriov_totalvfs": "16"}
CONSOLE = {"class": "0300", "vendor": "1a03", "device": "2000"}
DMI = {"product_name": "G8", "sys_vendor": "Acme", "bios_version": "2.1", "bios_date": "01/02/2025"}
CPU = {"vendor_id": "Intel", "family": "6", "id": "143", "hypervisor": "none"}


def link(name, speed="100000", **more):
    return {"name": name, "operstate": "up", "speed": speed, "mtu": "9000", **more}


def server(name):
    """Features by name: a set is flags, a dict attributes and a list instances."""
    return {
        "cpu.cpuid": {"AVX", "AVX2", "AVX512F"},
        "cpu.model": CPU,
        "cpu.topology": {"socket_count": "2", "hardware_multithreading": "true"},
        "kernel.config": {"KVM": "m", "NO_HZ": "y"},
        "kernel.loadedmodule": {"nvidia", "overlay", "nfs"},
        "kernel.version": {"full": "6.8.0-45", "major": "6", "minor": "8"},
        "memory.numa": {"node_count": "2"},
        "network.device": [link("ens1"), link("ens2"), {"name": "eno1", "operstate": "down", "mtu": "1500"}],
        "network.virtual": [link("bond0"), link(f"veth{name}")],
        "pci.device": [CONSOLE, NIC, *[GPU] * 8],
        "storage.block": [{"name": "nvme0n1", "rotational": "0"}, {"name": "nvme1n1", "rotational": "0"}],
        "system.dmiid": DMI | {"chassis_asset_tag": ""},
        "system.name": {"nodename": name},
        "system.osrelease": {"ID": "ubuntu", "VERSION_ID": "24.04"},
        "usb.device": [{"class": "ff", "vendor": "0403", "device": "6001", "serial": name}],
    }


def node_feature(node, changes=None, *, base=server, name=None, namespace="node-feature-discovery"):
    """A change to None removes the feature."""
    shapes = {"flags": {}, "attributes": {}, "instances": {}}
    for feature, content in (base(node) | (changes or {})).items():
        if isinstance(content, set):
            shapes["flags"][feature] = {"elements": {flag: {} for flag in sorted(content)}}
        elif isinstance(content, dict):
            shapes["attributes"][feature] = {"elements": content}
        elif content is not None:
            shapes["instances"][feature] = {"elements": [{"attributes": each} for each in content]}
    metadata = {"name": name or node, "namespace": namespace, "labels": {NODE_NAME_LABEL: node}}
    spec = {"features": shapes, "labels": {f"{FEATURE_PREFIX}asked": "true"}}
    return {"apiVersion": API_VERSION, "kind": "NodeFeature", "metadata": metadata, "spec": spec}


def node(name, labels=None, owned=None):
    """`owned` are labels that NFD has set, without their prefix."""
    labels = (labels or {}) | {FEATURE_PREFIX + key: value for key, value in (owned or {}).items()}
    annotations = {"nfd.node.kubernetes.io/feature-labels": ",".join(sorted(owned))} if owned else {}
    metadata = {"name": name, "labels": labels, "annotations": annotations}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata}


def topology(name, *free_cpus):
    zones = [
        {
            "name": f"node-{number}",
            "type": "Node",
            "resources": [
                {"name": "cpu", "capacity": "32", "allocatable": "30", "available": str(free)},
                {"name": "memory", "capacity": "64Gi", "allocatable": "64Gi", "available": "16Gi"},
            ],
        }
        for number, free in enumerate(free_cpus)
    ]
    head = {"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology"}
    return head | {"metadata": {"name": name}, "zones": zones}


def machine(name, changes=None, labels=None):
    return Machine(name, labels or {}, merge([decode_node_feature(json.dumps(node_feature(name, changes)).encode())]))


def save(path, objects):
    path.write_text(json.dumps({"apiVersion": "v1", "items": list(objects), "kind": "List"}, indent=4))
    return str(path)
