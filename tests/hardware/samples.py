"""The `hardware` features of an invented server. device-names.txt names its devices."""

from tests.fleet.samples import link, node, node_feature

GPUS = [f"0000:{bus}b:00.0" for bus in "149c"]
NIC, DISK = "0000:2b:00.0", "0000:5b:00.0"


def gpu(address, **changes):
    identity = {"address": address, "class": "0302", "vendor": "0a11", "device": "0001"}
    return identity | {"driver": "rocket", "link_width": "16", "slot": str(GPUS.index(address) + 1)} | changes


def pci(*gpus):
    nic = {"address": NIC, "class": "0200", "vendor": "0a12", "device": "0003", "driver": "wire", "interface": "ens1"}
    disk = {"address": DISK, "class": "0108", "vendor": "144d", "device": "a80a", "driver": "nvme", "link_width": "4"}
    return [*(gpus or map(gpu, GPUS)), nic | {"link_width": "16", "link_speed": "32"}, disk]


def rdma(**changes):
    return [
        {"name": "wire_0", "port": "1", "address": NIC, "firmware": "28.1", "state": "ACTIVE", "rate": "400"} | changes
    ]


HARDWARE = {
    "hardware.pci": pci(),
    "hardware.rdma": rdma(),
    "hardware.nvme": [{"address": DISK, "model": "Quick", "firmware": "1.0"}],
    "hardware.cpu": {"name": "Acme(R) Fast(TM) 9000", "microcode": "0x2b", "online": "8"},
    "hardware.memory": {"total_gib": "1007"},
    "hardware.boot": {"iommu": "pt"},
    "network.device": [link("ens1"), link("eno1", "1000")],
}
WITHOUT_A_GPU = {"hardware.pci": pci(*map(gpu, GPUS[1:]))}
NARROW = {"hardware.pci": pci(gpu(GPUS[0], link_width="8"), *map(gpu, GPUS[1:]))}


def one_of(*values):
    return {"op": "In", "value": list(values)}


FOUR_GPUS = {
    "name": "four GPUs",
    "feature": "hardware.pci",
    "matchExpressions": {"device": one_of("0001"), "link_width": one_of("16")},
    "count": 4,
}
PASSTHROUGH = {"name": "passthrough", "feature": "hardware.boot", "matchExpressions": {"iommu": one_of("pt")}}
TAINT = {"key": "feature.node.kubernetes.io/off-baseline", "effect": "NoSchedule"}


def baseline(*expect, name="rockets", **more):
    spec = {"nodeSelector": {"matchLabels": {"pool": "a"}}, "expect": list(expect or (FOUR_GPUS, PASSTHROUGH))} | more
    return {"apiVersion": "pynfd.dev/v1alpha1", "kind": "NodeBaseline", "metadata": {"name": name}, "spec": spec}


def server(name, changes=None):
    """Returns the Node, which is in the pool `a`, and its NodeFeature."""
    return [node(name, {"pool": "a"}), node_feature(name, HARDWARE | (changes or {}))]
