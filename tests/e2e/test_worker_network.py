"""The worker in a network namespace of its own, with NET_RAW as its only capability. lldpd plays the switches."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from lab.cluster import NAMESPACE
from lab.control_plane import wait_for
from lab.network import NetworkNamespace, announce
from nfd.api import names
from nfd.discovery.sources.hardware.neighbors import SWITCH_LABEL, switch_label_value
from tests.e2e.proxy import Proxy
from tests.hosts import SERVER, pci, write_tree
from tests.lldp import frame_of

OBJECT = f"{names.in_namespace(names.NODE_FEATURES, NAMESPACE)}/n1"
LLDP = "{core: {sleepInterval: 1h}, sources: {hardware: {lldp: {enable: true, interfaces: [eth*]}}}}"
NET_RAW = 1 << 13


def needs(what):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


class ProxyInto(Proxy):
    """Makes the API server reachable on the loopback of a namespace."""

    def __init__(self, cluster, network):
        self._network = network
        super().__init__(cluster)

    def server_bind(self):
        self.socket.close()
        self.socket = self._network.run(socket.socket)
        super().server_bind()


class Node:
    def __init__(self, cluster, root, cleanup):
        self._cluster = cluster
        self._cleanup = cleanup
        self.root = write_tree(root, SERVER | pci("0000:db:00.0", "1200", "1da3"))
        self.network = cleanup.enter_context(NetworkNamespace())
        self.proxy = cleanup.enter_context(ProxyInto(cluster, self.network))
        self.worker = None

    def _start(self, network, command, **more):
        process = self._cleanup.enter_context(network.run(lambda: subprocess.Popen(command, **more)))
        self._cleanup.callback(process.terminate)
        return process

    def start_worker(self, options, capabilities="-all,+net_raw"):
        if self.worker:
            self.worker.terminate()
            self.worker.wait()
        restricted = ["setpriv", f"--bounding-set={capabilities}", "--inh-caps=-all", "--no-new-privs"]
        flags = ["-config=", f"-options={options}", f"-host-root={self.root}", f"-kubeconfig={self.proxy.kubeconfig()}"]
        pod_uid = str(time.time_ns())
        env = os.environ | {"NODE_NAME": "n1", "KUBERNETES_NAMESPACE": NAMESPACE, "POD_UID": pod_uid}
        self.worker = self._start(
            self.network, [*restricted, Path(sys.executable).with_name("nfd-worker"), *flags], env=env
        )
        wait_for(
            lambda: pod_uid in self._stored().get("metadata", {}).get("annotations", {}).values(), 60, "the worker"
        )

    def switch(self, name):
        """Returns a namespace in which lldpd speaks each second, and its process."""
        network = self._cleanup.enter_context(NetworkNamespace())
        folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)  # lldpd reads its config without privileges.
        settings = f"system hostname {name}", "lldp tx-interval 1", "lldp portidsubtype ifname"
        (folder / "conf").write_text("".join(f"configure {setting}\n" for setting in settings))
        return network, self._start(network, ["lldpd", "-d", "-u", folder / "socket", "-O", folder / "conf"])

    def _stored(self):
        return self._cluster.get(OBJECT) or {}

    def labels(self):
        return self._stored()["spec"]["labels"]

    def neighbors(self):
        elements = self._stored()["spec"]["features"]["instances"]["hardware.neighbor"]["elements"]
        return [tuple(element["attributes"][name] for name in ("interface", "system", "port")) for element in elements]

    def wait_for_switches(self, *switches):
        wait_for(
            lambda: self.labels().get(SWITCH_LABEL) == switch_label_value(switches), 60, f"the label of {switches}"
        )


@pytest.fixture
def node(cluster, tmp_path):
    if os.geteuid() or not all(map(shutil.which, ("ip", "setpriv"))):
        needs("root, iproute2 and setpriv")
    with contextlib.ExitStack() as cleanup:
        try:
            made = Node(cluster, tmp_path, cleanup)
        except PermissionError:
            needs("the right to make network namespaces")
        yield made


def test_a_device_event_starts_a_pass_without_any_capability(node):
    node.start_worker("core: {sleepInterval: 1h}", capabilities="-all")
    accelerator = f"{names.FEATURE_PREFIX}pci-1200_1da3.present"
    assert accelerator in node.labels()
    shutil.rmtree(node.root / "sys/bus/pci/devices/0000:db:00.0")
    node.network.run(lambda: announce("remove", "pci", "/devices/pci0000:db/0000:db:00.0"))
    wait_for(lambda: accelerator not in node.labels(), 60, "the loss")


def test_it_hears_lldpd_with_net_raw_alone_and_keeps_a_silent_switch(node):
    if not shutil.which("lldpd"):
        needs("`apt-get install lldpd`")
    leaf_a, speaker_a = node.switch("leaf-a")
    leaf_b, _ = node.switch("leaf-b")
    node.network.connect("eth0", leaf_a, "swp1")
    node.network.connect("eth1", leaf_b, "swp7")
    node.start_worker(LLDP)
    assert f"CapEff:\t{NET_RAW:016x}" in Path(f"/proc/{node.worker.pid}/status").read_text()
    node.wait_for_switches("leaf-a", "leaf-b")
    heard = node.neighbors()
    assert heard == [("eth0", "leaf-a", "swp1"), ("eth1", "leaf-b", "swp7")]

    speaker_a.terminate()
    speaker_a.wait()
    node.start_worker(LLDP)
    assert node.neighbors() == heard and node.labels()[SWITCH_LABEL] == switch_label_value(["leaf-a", "leaf-b"])

    node.network.ip("link delete eth0")
    node.network.connect("eth0", leaf_b, "swp8")
    node.wait_for_switches("leaf-b")
    assert node.neighbors() == [("eth0", "leaf-b", "swp8"), ("eth1", "leaf-b", "swp7")]


def test_neither_a_flood_nor_the_hosts_own_frames_cause_a_write(node):
    with NetworkNamespace() as switch, switch.run(lambda: socket.socket(socket.AF_PACKET, socket.SOCK_RAW)) as wire:
        node.network.connect("eth0", switch, "swp1")
        node.network.ip("link set eth0 address 02:00:00:00:00:99")
        wire.bind(("swp1", 0))
        node.start_worker(LLDP)
        wait_for(lambda: wire.send(frame_of("leaf-a")) and SWITCH_LABEL in node.labels(), 60, "the label", every=0.2)
        node.proxy.seen.clear()
        wire.send(frame_of("firmware", sender=bytes.fromhex("020000000099")))
        time.sleep(2.2)
        for number in range(20_000):
            wire.send(frame_of(f"stranger-{number}"))
        time.sleep(2.2)
        assert node.proxy.seen == [] and node.labels()[SWITCH_LABEL] == "leaf-a"
