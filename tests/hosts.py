"""Made-up hosts for the tests of discovery."""

import gzip
import os
import struct
from dataclasses import dataclass

from nfd.discovery.discoverer import discover
from nfd.discovery.settings import DiscoverySettings, SourceSettings
from nfd.formats import yaml
from nfd.formats.binding import bind
from nfd.host.files import LocalFiles
from nfd.host.machine import Host
from nfd.host.processor import CpuidDump, leaf_key

CPU = "sys/devices/system/cpu"
FEATURES_D = "etc/kubernetes/node-feature-discovery/features.d"
CUSTOM_D = "etc/kubernetes/node-feature-discovery/custom.d"
NOW = 1_800_000_000.0  # 2027-01-15T08:00:00Z

DIRECTORY = object()
"""In a file's place it is unreadable, for root too."""


@dataclass(frozen=True)
class Link:
    target: str


def write_tree(root, tree):
    root.mkdir(parents=True, exist_ok=True)
    for name, content in tree.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is DIRECTORY:
            path.mkdir(exist_ok=True)
        elif isinstance(content, Link):
            path.symlink_to(content.target)
        else:
            path.write_bytes(os.fsencode(content))
    return root


def host_of(root, tree, processor=None):
    write_tree(root, tree)
    return Host(LocalFiles(f"{root}/", str(root)), processor or x86(), "node-1", lambda: NOW)


def settings_of(sources="{}", **more):
    return DiscoverySettings(sources=bind(yaml.parse_one(sources, "worker.conf"), SourceSettings), **more)


class Discovered:
    """A discovery, with features as plain values and labels without their prefix."""

    def __init__(self, host, sources="{}", **more):
        self.discovery = found = discover(host, settings_of(sources, **more))
        self.flags = {name: set(each.elements) for name, each in found.features.flags.items()}
        self.attributes = {name: each.elements for name, each in found.features.attributes.items()}
        self.instances = {
            name: [instance.attributes for instance in each.elements] for name, each in found.features.instances.items()
        }
        self.problems = [problem.message for problem in found.problems]

    def labels(self, start=""):
        short = {
            name.removeprefix("feature.node.kubernetes.io/"): value for name, value in self.discovery.labels.items()
        }
        return {name: value for name, value in short.items() if name.startswith(start)}


def bits(*numbers):
    return sum(1 << number for number in numbers)


def words(text):
    return struct.unpack("<3I", text.encode().ljust(12, b"\0"))


def x86(leaves=None, *, vendor="GenuineIntel", highest=0x24, extended=0x80000021, xcr0=0xE7):
    """`leaves` maps a leaf, or a leaf and a subleaf, to some of its registers by name."""
    ebx, edx, ecx = words(vendor)
    given = {0: {"eax": highest, "ebx": ebx, "ecx": ecx, "edx": edx}, 0x80000000: {"eax": extended}, **(leaves or {})}
    return CpuidDump(
        {
            leaf_key(*(key if isinstance(key, tuple) else (key, 0))): " ".join(
                f"{registers.get(name, 0):08x}" for name in ("eax", "ebx", "ecx", "edx")
            )
            for key, registers in given.items()
        },
        f"{xcr0:08x}",
    )


def everything_x86():
    ones = dict.fromkeys(("eax", "ebx", "ecx", "edx"), 0xFFFFFFFF)
    leaves = [7, (7, 1), (7, 2), (0xD, 1), 0xF, (0xF, 1), 0x10, 0x12, 0x19, (0x1E, 1), 0x24, 0x80000001, 0x80000008]
    special = {1: ones | {"eax": 0x806F8, "ecx": 0x7FFFFFFF}, 0xB: {"ebx": 2}, 0x16: {"eax": 2000}}
    return x86(dict.fromkeys(leaves, ones) | special | {(0x12, 2): {"eax": 1, "ecx": 0x10000000}})


def under(directory, **files):
    return {f"{directory}/{name}": f"{text}\n" for name, text in files.items()}


def pci(address, kind, vendor, device="1234", **more):
    identity = {"class": f"0x{kind}00", "vendor": f"0x{vendor}", "device": f"0x{device}"}
    return under(
        f"sys/bus/pci/devices/{address}", **identity, subsystem_vendor="0x15d9", subsystem_device="0x0001", **more
    )


def cpu(number, siblings, socket):
    return under(f"sys/bus/cpu/devices/cpu{number}/topology", thread_siblings_list=siblings, physical_package_id=socket)


def function(address, kind, vendor, device, driver=None, *, behind="0000:00:01.0", **files):
    """Returns a PCI function as the kernel lays it out, with a link of 16 lanes."""
    directory = f"devices/pci{behind[:7]}/{behind}/{address}"
    link = dict.fromkeys(("current_link_width", "max_link_width"), 16)
    link |= dict.fromkeys(("current_link_speed", "max_link_speed"), "32.0 GT/s PCIe")
    tree = pci(address, kind, vendor, device, **(link | {"numa_node": 0} | files))
    tree = {path.replace(f"bus/pci/devices/{address}", directory): content for path, content in tree.items()}
    tree[f"sys/bus/pci/devices/{address}"] = Link(f"../../../{directory}")
    return tree | ({f"sys/{directory}/driver": Link(f"../../../../bus/pci/drivers/{driver}")} if driver else {})


SERVER = {
    "proc/cpuinfo": "processor\t: 0\nmodel name\t: Acme(R) Fast(TM) 9000 CPU @ 2.00GHz\nmicrocode\t: 0x2b\n",
    "proc/cmdline": "ro iommu=pt\n",
    "sys/devices/system/node/node0/meminfo": "Node 0 MemTotal:       67000000 kB\n",
    **under("sys/class/nvme/nvme0", transport="pcie", address="0000:05:00.0", model="Quick 1TB ", firmware_rev="1.0"),
    **under("sys/class/infiniband/mlx5_0/ports/1", state="4: ACTIVE", rate="400 Gb/sec (4X NDR)"),
    **cpu(0, "0,1", 0),
    **cpu(1, "0,1", 0),
    **cpu(2, "2", 1),
    "sys/bus/cpu/devices/cpu1/cpufreq/base_frequency": "2700000\n",
    f"{CPU}/cpuidle/current_driver": "intel_idle\n",
    "sys/module/intel_idle/parameters/max_cstate": "9\n",
    **under(f"{CPU}/intel_pstate", status="active", no_turbo=0),
    **under(f"{CPU}/cpufreq/policy0", affected_cpus=0, scaling_governor="performance"),
    f"{CPU}/cpufreq/boost": "1\n",
    "sys/fs/resctrl/info/L3/num_closids": "16\n",
    "sys/module/kvm_intel/parameters/tdx": "Y\n",
    **under("sys/module/kvm_amd/parameters", sev="Y", sev_es=1, sev_snp="Y"),
    "sys/fs/cgroup/misc.capacity": "sev_es 99\nsev 410\ntdx 63\n",
    "sys/devices/cpu_atom/cpus": "2\n",
    "sys/devices/cpu_core/cpus": "0-1\n",
    "proc/sys/kernel/osrelease": "6.8.0-45-generic\n",
    "proc/config.gz": gzip.compress(b'CONFIG_NO_HZ=y\nCONFIG_HZ=250\n# CONFIG_PREEMPT is not set\nCONFIG_LSM="bpf"\n'),
    "proc/modules": "ib_uverbs 1 0 - Live 0x0\nrdma_ucm 1 0 - Live 0x0\n",
    "usr/lib/modules/6.8.0-45-generic/modules.builtin": "kernel/fs/ext4/ext4.ko\n",
    "lib": Link("usr/lib"),
    "sys/fs/selinux/enforce": "1",
    "sys/devices/virtual/misc/kvm": DIRECTORY,
    "sys/bus/node/devices/node0": DIRECTORY,
    "sys/bus/node/devices/node1": DIRECTORY,
    "proc/swaps": "Filename Type Size Used Priority\n/swap file 1 0 -2\n",
    "sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages": "512\n",
    "sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages": "0\n",
    **under("sys/bus/nd/devices/dax0.0", devtype="nd_dax", mode="dax"),
    **under("sys/class/net/eth0", operstate="up", speed=25000, mtu=9000),
    **under("sys/class/net/eth0/device", sriov_numvfs=2, sriov_totalvfs=8),
    **under("sys/class/net/lo", operstate="unknown", mtu=65536),
    "sys/class/net/bonding_masters": "\n",
    **pci("0000:01:00.0", "0302", "10de", "2330", sriov_totalvfs=0),
    **pci("0000:02:00.0", "0302", "10de", "2330", sriov_totalvfs=0),
    **pci("0000:03:00.0", "0200", "15b3", **{"iommu_group/type": "DMA", "iommu/intel-iommu/version": "6:0"}),
    **under("sys/bus/usb/devices/1-1", bDeviceClass="ff", idVendor="1a6e", idProduct="089a", serial="S1"),
    **under("sys/block/nvme0n1/queue", dax=0, rotational=0, nr_zones=0, zoned="none"),
    "etc/os-release": 'ID=ubuntu\nVERSION_ID="24.04"\nPRETTY_NAME="Ubuntu 24.04.1 LTS"\n',
    **under("sys/devices/virtual/dmi/id", sys_vendor="Acme", product_name="R1", bios_version="1.2"),
    f"{FEATURES_D}/site": "rack=r7\n",
    f"{CUSTOM_D}/numa": "- labels: {big: 'true'}\n"
    "  matchFeatures: [{feature: memory.numa, matchExpressions: [is_numa=true]}]\n",
}
