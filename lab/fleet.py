"""A made-up fleet of five machines, as the files of sysfs and procfs that nfd-worker reads."""

import gzip
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_ETHERNET = "0200"


@dataclass(frozen=True)
class PciDevice:
    class_code: str
    vendor: str
    device: str
    driver: str
    virtual_functions: int = 0


H100 = PciDevice("0302", "10de", "2330", "nvidia")
L4 = PciDevice("0302", "10de", "27b8", "nvidia")
CONNECTX = PciDevice("0200", "15b3", "1021", "mlx5_core", virtual_functions=16)
E810 = PciDevice("0200", "8086", "1593", "ice", virtual_functions=64)
I350 = PciDevice("0200", "8086", "1521", "igb")


@dataclass(frozen=True)
class Machine:
    product: str
    pool: str
    devices: list[PciDevice]
    modules: tuple[str, ...] = ()
    kernel: str = "6.8.0-45-generic"
    kernel_config: str = "CONFIG_NO_HZ=y"
    more_files: dict[str, str] = field(default_factory=dict)
    free_cpus: tuple[int, int] = (8, 8)
    """The CPUs that each NUMA zone has left."""

    def topology(self, name: str) -> dict[str, Any]:
        """Returns the NodeResourceTopology that an updater would publish if the machine had a kubelet."""
        memory = {"name": "memory", "capacity": "32Gi", "allocatable": "32Gi", "available": "32Gi"}
        cpu = {"name": "cpu", "capacity": "8", "allocatable": "8"}
        return {
            "apiVersion": "topology.node.k8s.io/v1alpha2",
            "kind": "NodeResourceTopology",
            "metadata": {"name": name},
            "attributes": [
                {"name": "topologyManagerPolicy", "value": "single-numa-node"},
                {"name": "topologyManagerScope", "value": "container"},
            ],
            "zones": [
                {"name": f"node-{index}", "type": "Node", "resources": [cpu | {"available": str(free)}, memory]}
                for index, free in enumerate(self.free_cpus)
            ],
        }

    def write(self, root: Path) -> None:
        """Writes the machine's files under `root`, for `nfd-worker -host-root`."""
        for name, content in self._files().items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{content}\n")
        (root / "proc/config.gz").write_bytes(gzip.compress(f"{self.kernel_config}\n".encode()))
        for index, device in enumerate(self.devices):
            address = f"0000:{index + 1}b:00.0"
            _write_pci_device(root, address, device)
            if device.class_code == _ETHERNET:
                _write_interface(root, address, f"eth{index}")

    def _files(self) -> dict[str, str]:
        modules = sorted({*self.modules, *(each.driver for each in self.devices)})
        return {
            "etc/os-release": 'ID=ubuntu\nVERSION_ID="24.04"\nPRETTY_NAME="Ubuntu 24.04.1 LTS"',
            f"lib/modules/{self.kernel}/modules.builtin": "kernel/fs/ext4/ext4.ko",
            "proc/cmdline": "ro iommu=pt",
            "proc/modules": "\n".join(f"{name} 1 0 - Live 0x0" for name in modules),
            "proc/sys/kernel/osrelease": self.kernel,
            "sys/bus/node/devices/node0/cpulist": "0-7",
            "sys/bus/node/devices/node1/cpulist": "8-15",
            "sys/devices/system/node/node0/meminfo": "Node 0 MemTotal: 33554432 kB",
            "sys/devices/system/node/node1/meminfo": "Node 1 MemTotal: 33554432 kB",
            "sys/devices/virtual/dmi/id/product_name": self.product,
            "sys/devices/virtual/dmi/id/sys_vendor": "Acme",
            **self.more_files,
        }


def _write_pci_device(root: Path, address: str, device: PciDevice) -> None:
    directory = root / "sys/devices/pci0000:00" / address
    directory.mkdir(parents=True)
    files = {
        "class": f"0x{device.class_code}00",
        "vendor": f"0x{device.vendor}",
        "device": f"0x{device.device}",
        "subsystem_vendor": f"0x{device.vendor}",
        "subsystem_device": "0x0001",
        "sriov_totalvfs": device.virtual_functions,
        "current_link_width": 16,
        "max_link_width": 16,
        "numa_node": 0,
    }
    for name, content in files.items():
        (directory / name).write_text(f"{content}\n")
    (directory / "driver").symlink_to(f"../../../bus/pci/drivers/{device.driver}")
    (root / "sys/bus/pci/devices").mkdir(parents=True, exist_ok=True)
    (root / "sys/bus/pci/devices" / address).symlink_to(f"../../../devices/pci0000:00/{address}")


def _write_interface(root: Path, address: str, name: str) -> None:
    """Gives an adapter its interface, without which it would count as taken by a pod."""
    path = f"devices/pci0000:00/{address}/net/{name}"
    directory = root / "sys" / path
    directory.mkdir(parents=True)
    for attribute, content in {"operstate": "up", "speed": 25000, "mtu": 1500}.items():
        (directory / attribute).write_text(f"{content}\n")
    (directory / "device").symlink_to(f"../../../{address}")
    (root / "sys/class/net").mkdir(parents=True, exist_ok=True)
    (root / "sys/class/net" / name).symlink_to(f"../../{path}")


_GPU_SERVER = Machine("G4", "h100", [CONNECTX, *[H100] * 4], modules=("ib_uverbs", "rdma_ucm"))
_CORAL = {"bDeviceClass": "ff", "idVendor": "18d1", "idProduct": "9302"}

MACHINES = {
    "cpu-1": Machine("C1", "general", [I350], free_cpus=(1, 1)),
    "edge-1": Machine(
        "E1",
        "edge",
        [E810, L4],
        kernel="6.8.1-1009-realtime",
        kernel_config="CONFIG_PREEMPT_RT=y",
        free_cpus=(1, 6),
        more_files={f"sys/bus/usb/devices/1-1/{name}": value for name, value in _CORAL.items()},
    ),
    "gpu-1": _GPU_SERVER,
    "gpu-2": _GPU_SERVER,
    "gpu-3": _GPU_SERVER,
}
