"""A real two-NUMA Kubernetes node: kubelet and containerd in an emulated QEMU guest.

The guest reaches the lab's API server and the far end of its cable, and nothing else. README.md is the manual.
"""

from __future__ import annotations

import argparse
import base64
import contextlib
import json
import os
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lab.control_plane import free_port, wait_for
from lab.node_cluster import (
    API_IP,
    GATEWAY_IP,
    KUBELET_PORT,
    NETWORK,
    NODE_IP,
    NODE_NAME,
    POD_RANGE,
    UNUSED_DNS_IP,
    NodeCluster,
)
from lab.node_disk import BUSYBOX_IMAGE, json_bytes, prepare
from lab.node_monitor import Monitor

COMMAND_PORT = 7000
BOOT_SECONDS = 900
HUGEPAGES = "32 64"  # of 2 MiB, on NUMA node 0 and 1

# QEMU's names for what the monitor can act on.
NVME_ID = "ssd"
ROOT_PORT_ID = "port1"
CABLE_ID = "cable"
NVME_DEVICE = f"nvme,id={NVME_ID},bus=port0,serial=lab,drive=blank"

KERNEL_ARGS = (
    "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests init_on_alloc=0 numa_balancing=disable "
    "tsc=reliable no_timer_check nowatchdog rcupdate.rcu_cpu_stall_suppress=1 intel_iommu=on iommu=pt "
    "nvme_core.io_timeout=600 audit=0"
)

KUBELET_CONFIG: Mapping[str, Any] = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"x509": {"clientCAFile": "/etc/kubernetes/ca.crt"}},
    "cgroupDriver": "cgroupfs",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "cpuManagerPolicy": "static",
    "memoryManagerPolicy": "Static",
    "topologyManagerPolicy": "single-numa-node",
    "topologyManagerScope": "container",
    "reservedSystemCPUs": "0",
    "systemReserved": {"memory": "412Mi"},
    "evictionHard": {"memory.available": "100Mi"},
    "reservedMemory": [{"numaNode": 0, "limits": {"memory": "512Mi"}}],
    "imageGCHighThresholdPercent": 100,  # a collected image could never be pulled again
    "makeIPTablesUtilChains": False,
    "runtimeRequestTimeout": "10m",
}

CONTAINERD_CONFIG = f"""\
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX_IMAGE}"
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
[timeouts]
"io.containerd.timeout.shim.load" = "60s"
"io.containerd.timeout.shim.cleanup" = "60s"
"io.containerd.timeout.task.state" = "60s"
"""

CNI_CONFIG = {
    "cniVersion": "1.0.0",
    "name": "lab",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "cni0",
            "isDefaultGateway": True,
            "ipam": {"type": "host-local", "subnet": POD_RANGE},
        }
    ],
}


def run_in_guest(port: int, secret: str, command: str, timeout: float) -> subprocess.CompletedProcess[str]:
    with socket.create_connection(("127.0.0.1", port), timeout) as link, link.makefile("rb") as reply:
        link.sendall(b"%s\n%s\n" % (secret.encode(), base64.b64encode(command.encode())))
        if not (header := reply.readline()):
            raise ConnectionError("the guest closed the connection")
        status, *sizes = map(int, header.split())
        stdout, stderr = (reply.read(size).decode(errors="replace") for size in sizes)
    return subprocess.CompletedProcess(command, status, stdout, stderr)


class Node:
    """The guest, Ready in `cluster` inside the `with` block, with those image archives imported."""

    name = NODE_NAME

    def __init__(self, cluster: NodeCluster, images: Sequence[Path] = ()) -> None:
        self.cluster = cluster
        self.folder = cluster.folder / "node"
        self.share = self.folder / "share"
        self._images = images
        self._port = free_port()
        self._secret = secrets.token_hex(16)
        self._cable_port = free_port()
        self._cleanup = contextlib.ExitStack()
        self._qemu: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Node:
        guest = prepare()
        for folder in (self.folder / "inbox", self.share):
            folder.mkdir(parents=True, exist_ok=True)
        self.folder.chmod(0o700)
        self._write_initramfs(guest)
        (self.folder / "access.json").write_bytes(json_bytes({"port": self._port, "secret": self._secret}))
        try:
            self._monitor = self._cleanup.enter_context(Monitor())
            self._switch = self._cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            self._switch.bind(("127.0.0.1", 0))
            self._boot(guest)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        (self.folder / "access.json").unlink(missing_ok=True)
        if self._qemu:
            self._qemu.kill()
            self._qemu.wait()
            self._qemu = None
        self._cleanup.close()

    def run(self, command: str, timeout: float = 600) -> str:
        """The output of a shell command, run as root in the guest."""
        done = run_in_guest(self._port, self._secret, command, timeout)
        if done.returncode:
            raise RuntimeError(f"in the guest, {command!r} gave status {done.returncode}: {done.stderr.strip()}")
        return done.stdout

    def monitor(self, command: str) -> str:
        """Returns the reply to a command of QEMU's monitor, such as `device_del` or `set_link`."""
        return self._monitor.run(command)

    def send_frame(self, frame: bytes) -> None:
        """Sends an Ethernet frame down the e1000's cable."""
        self._switch.sendto(frame, ("127.0.0.1", self._cable_port))

    def received_frames(self) -> list[bytes]:
        """Returns the frames that the guest has sent up that cable since the last call."""
        frames = []
        with contextlib.suppress(BlockingIOError):
            while True:
                frames.append(self._switch.recv(65536, socket.MSG_DONTWAIT))
        return frames

    def import_image(self, archive: Path) -> None:
        with tempfile.NamedTemporaryFile(dir=self.folder / "inbox") as copy:
            shutil.copyfile(archive, copy.name)
            self._import(f"/lab/inbox/{Path(copy.name).name}")

    def _import(self, path: str) -> None:
        self.run(f"ctr --namespace k8s.io images import {path}", timeout=BOOT_SECONDS)

    def _boot(self, guest: Path) -> None:
        with (self.folder / "qemu.log").open("wb") as log:
            self._qemu = subprocess.Popen(
                self._qemu_command(guest),
                cwd=self.folder,
                env={**os.environ, "TMPDIR": str(self.folder)},  # holds the disk's throw-away overlay
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[self._monitor.qemu_end.fileno()],
            )
        wait_for(self._answers, BOOT_SECONDS, f"the guest (logs in {self.folder})", every=0.5)
        self.run("until ctr version; do sleep 1; done", timeout=BOOT_SECONDS)
        self._import("/busybox-image.tar")
        for archive in self._images:
            self.import_image(archive)
        self.run("touch /lab/images-ready")
        try:
            wait_for(self._ready, BOOT_SECONDS, "the node to be Ready", every=1)
        except TimeoutError as error:
            raise TimeoutError(f"{error}\n{self.run('tail /var/log/kubelet.log')}") from None

    def _check_qemu(self) -> None:
        if self._qemu is None or self._qemu.poll() is not None:
            raise RuntimeError(f"QEMU exited: see qemu.log and console.log in {self.folder}")

    def _answers(self) -> bool:
        self._check_qemu()
        try:
            self.run("true", timeout=5)
        except OSError:
            return False
        return True

    def _ready(self) -> bool:
        self._check_qemu()
        node = self.cluster.get(f"/api/v1/nodes/{self.name}")
        if node is None:
            return False
        ready = any(c["type"] == "Ready" and c["status"] == "True" for c in node["status"].get("conditions", []))
        return ready and not any(t["key"].startswith("node.kubernetes.io/") for t in node["spec"].get("taints", []))

    def _write_initramfs(self, guest: Path) -> None:
        settings = {
            "NODE_NAME": self.name,
            "NODE_IP": NODE_IP,
            "GATEWAY_IP": GATEWAY_IP,
            "COMMAND_PORT": str(COMMAND_PORT),
            "SECRET": self._secret,
            "HUGEPAGES": HUGEPAGES,
        }
        files = {
            "init": Path(__file__).with_name("node-init.sh").read_bytes(),
            "bin/busybox": (guest / "busybox").read_bytes(),
            "lab/settings": "".join(f"{key}={shlex.quote(value)}\n" for key, value in settings.items()).encode(),
            "files/etc/hosts": f"127.0.0.1 localhost\n{NODE_IP} {self.name}\n".encode(),
            "files/etc/resolv.conf": b"",
            "files/etc/machine-id": f"{secrets.token_hex(16)}\n".encode(),
            "files/etc/containerd/config.toml": CONTAINERD_CONFIG.encode(),
            "files/etc/cni/net.d/lab.conflist": json_bytes(CNI_CONFIG),
            "files/etc/kubernetes/ca.crt": (self.cluster.folder / "tls.crt").read_bytes(),
            "files/etc/kubernetes/kubelet.conf": self._kubeconfig(self.cluster.kubelet_token),
            "files/etc/kubernetes/admin.conf": self._kubeconfig(self.cluster.tokens["admin"]),
            "files/var/lib/kubelet/config.yaml": json_bytes(KUBELET_CONFIG),
        }
        with tempfile.TemporaryDirectory() as work, (self.folder / "initramfs").open("wb") as archive:
            tree = Path(work)
            shutil.copytree(guest / "modules", tree / "modules")
            for name, data in files.items():
                (tree / name).parent.mkdir(parents=True, exist_ok=True)
                (tree / name).write_bytes(data)
            for name in ("init", "bin/busybox"):
                (tree / name).chmod(0o755)
            names = "\n".join(str(path.relative_to(tree)) for path in sorted(tree.rglob("*")))
            cpio = [str(guest / "busybox"), "cpio", "-o", "-H", "newc", "-R", "0:0"]
            subprocess.run(cpio, cwd=tree, input=names.encode(), stdout=archive, stderr=subprocess.DEVNULL, check=True)

    @staticmethod
    def _kubeconfig(token: str) -> bytes:
        server = {"server": f"https://{API_IP}:443", "certificate-authority": "/etc/kubernetes/ca.crt"}
        return json_bytes(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "lab",
                "clusters": [{"name": "lab", "cluster": server}],
                "users": [{"name": "lab", "user": {"token": token}}],
                "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            }
        )

    def _qemu_command(self, guest: Path) -> list[str]:
        def quoted(value: object) -> str:
            return str(value).replace(",", ",,")

        relay = f"{shlex.quote(str(guest / 'busybox'))} nc 127.0.0.1 {self.cluster.port}"
        network = (
            f"user,id=lab,restrict=on,ipv6=off,net={NETWORK},host={GATEWAY_IP},dns={UNUSED_DNS_IP},dhcpstart={NODE_IP}",
            f"guestfwd=tcp:{API_IP}:443-cmd:{quoted(relay)}",
            f"hostfwd=tcp:127.0.0.1:{self.cluster.kubelet_port}-{NODE_IP}:{KUBELET_PORT}",
            f"hostfwd=tcp:127.0.0.1:{self._port}-{NODE_IP}:{COMMAND_PORT}",
        )
        _, switch_port = self._switch.getsockname()
        hardware = f"""
            -nodefaults -no-reboot -display none -serial file:console.log -initrd initramfs
            -accel tcg,thread=multi -machine q35,nvdimm=on -device intel-iommu
            -smp 8,sockets=2,cores=2,threads=2 -m 4G,slots=1,maxmem=5G
            -object memory-backend-ram,id=ram0,size=2G -numa node,nodeid=0,cpus=0-3,memdev=ram0
            -object memory-backend-ram,id=ram1,size=2G -numa node,nodeid=1,cpus=4-7,memdev=ram1
            -numa dist,src=0,dst=1,val=21
            -object memory-backend-ram,id=pmem,size=128M -device nvdimm,memdev=pmem,node=1
            -device VGA,romfile=
            -device virtio-blk-pci,drive=root,num-queues=1
            -device virtio-net-pci,netdev=lab,romfile=
            -device virtio-9p-pci,fsdev=share,mount_tag=share
            -device virtio-9p-pci,fsdev=inbox,mount_tag=inbox
            -fsdev local,id=inbox,path=inbox,security_model=none,readonly=on
            -device qemu-xhci -chardev null,id=ftdi -device usb-serial,chardev=ftdi,always-plugged=on,serial=LAB0001
            -device pxb-pcie,id=numa0,bus=pcie.0,bus_nr=64,numa_node=0
            -device pxb-pcie,id=numa1,bus=pcie.0,bus_nr=128,numa_node=1
            -device pcie-root-port,id=port0,bus=numa0,chassis=1
            -device pcie-root-port,id={ROOT_PORT_ID},bus=numa1,chassis=2
            -blockdev null-co,node-name=blank,size=1073741824,read-zeroes=on
            -device {NVME_DEVICE}
            -device e1000e,bus={ROOT_PORT_ID},romfile=
            -netdev socket,id={CABLE_ID},udp=127.0.0.1:{switch_port},localaddr=127.0.0.1:{self._cable_port}
            -device e1000,bus=pcie.0,addr=10.0,netdev={CABLE_ID},romfile=
            -chardev socket,id=monitor,fd={self._monitor.qemu_end.fileno()} -mon monitor,mode=control
        """
        return [
            "qemu-system-x86_64",
            *("-cpu", "Westmere,+pdpe1gb"),
            *("-kernel", str(guest / "vmlinux"), "-append", KERNEL_ARGS),
            *("-drive", f"id=root,if=none,format=raw,snapshot=on,file={quoted(guest / 'root.img')}"),
            *("-fsdev", f"local,id=share,security_model=none,multidevs=remap,path={quoted(self.share)}"),
            *("-netdev", ",".join(network)),
            *hardware.split(),
        ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="action", required=True)
    up = commands.add_parser("up", help="run control plane and node until interrupted")
    up.add_argument("folder", type=Path, help="for the kubeconfig and the logs")
    up.add_argument("--image", type=Path, action="append", default=[], help="image archive to import; repeatable")
    run = commands.add_parser("run", help="run a shell command in the guest started by `up FOLDER`")
    run.add_argument("folder", type=Path)
    run.add_argument("command")
    args = parser.parse_args()

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    if args.action == "run":
        try:
            access = json.loads((args.folder / "node/access.json").read_text())
        except FileNotFoundError:
            parser.error(f"no guest is up in {args.folder}")
        done = run_in_guest(access["port"], access["secret"], args.command, timeout=3600)
        sys.stdout.write(done.stdout)
        sys.stderr.write(done.stderr)
        return done.returncode
    with (
        contextlib.suppress(KeyboardInterrupt),
        NodeCluster(args.folder) as cluster,
        Node(cluster, args.image),
    ):
        print(f"export KUBECONFIG={cluster.kubeconfig()}", flush=True)
        signal.pause()
    return 0


if __name__ == "__main__":
    sys.exit(main())
