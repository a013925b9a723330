"""What the kernel's events gain and a flood of LLDP costs nfd-worker: `python -m bench.worker`, as root.

The API server and the master are real, and all run in a network namespace of their own. Exits 1 if the median time
from a lost device's event to the taint reaches 1 s, or if the flood takes a twentieth of a core or causes a write.
"""

import json
import socket
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bench.process import cpu_seconds
from lab.cluster import NAMESPACE, Cluster
from lab.control_plane import wait_for
from lab.network import NetworkNamespace, announce
from nfd.api import names
from nfd.discovery.sources.hardware.neighbors import SWITCH_LABEL
from nfd.worker.device_events import STORM_SECONDS
from tests.hosts import SERVER, pci, write_tree
from tests.lldp import frame_of

LOSSES = 7
FLOOD_SECONDS = 10
ADDRESS = "0000:db:00.0"
NODE = f"{names.NODES}/n1"
OBJECT = f"{names.in_namespace(names.NODE_FEATURES, NAMESPACE)}/n1"
CONFIG = "{core: {sleepInterval: 1h}, sources: {hardware: {lldp: {enable: true, interfaces: [eth0]}}}}"
RULES = [
    {
        "name": "present",
        "vars": {"accelerator": "true"},
        "matchFeatures": [{"feature": "pci.device", "matchExpressions": {"vendor": {"op": "In", "value": ["1da3"]}}}],
    },
    {"name": "always", "vars": {"seen": "true"}},
    {
        "name": "lost",
        "taints": [{"key": f"{names.FEATURE_PREFIX}lost", "effect": "NoSchedule"}],
        "matchFeatures": [{"feature": "rule.matched", "matchExpressions": {"accelerator": {"op": "DoesNotExist"}}}],
    },
]


def latencies(cluster, root):
    def is_tainted():
        return any(taint["key"].endswith("/lost") for taint in cluster.get(NODE)["spec"].get("taints", []))

    device = root / "sys/bus/pci/devices" / ADDRESS
    for _ in range(LOSSES):
        time.sleep(STORM_SECONDS)
        device.rename(root / "away")
        start = time.monotonic()
        announce("remove", "pci", f"/devices/pci0000:db/{ADDRESS}")
        wait_for(is_tainted, 30, "the taint", every=0.005)
        yield time.monotonic() - start
        (root / "away").rename(device)
        announce("add", "pci", f"/devices/pci0000:db/{ADDRESS}")
        wait_for(lambda: not is_tainted(), 30, "the taint's removal")


def flood(cluster, worker):
    frames = [frame_of(f"stranger-{number}") for number in range(1000)]
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind(("swp1", 0))
        wait_for(
            lambda: wire.send(frame_of("leaf")) and SWITCH_LABEL in cluster.get(OBJECT)["spec"]["labels"], 30, "LLDP"
        )
        before = cluster.get(OBJECT)
        cpu_before = cpu_seconds(worker.process.pid)
        end = time.monotonic() + FLOOD_SECONDS
        sent = 0
        while time.monotonic() < end:
            sent += len([wire.send(frame) for frame in frames])
    share = (cpu_seconds(worker.process.pid) - cpu_before) / FLOOD_SECONDS
    time.sleep(3)
    return {
        "frames_per_second": sent // FLOOD_SECONDS,
        "share_of_a_core": share,
        "wrote": cluster.get(OBJECT) != before,
    }


def measure(folder):
    root = write_tree(folder / "host", SERVER | pci(ADDRESS, "1200", "1da3"))
    with Cluster(folder) as cluster:
        cluster.put(names.NODES, {"metadata": {"name": "n1"}})
        cluster.start("nfd-master", "-config=", "-enable-taints").wait_until_healthy()
        worker = cluster.start(
            "nfd-worker", "-config=", f"-options={CONFIG}", f"-host-root={root}", env={"NODE_NAME": "n1"}
        )
        wait_for(lambda: cluster.get(OBJECT), 60, "the NodeFeature")
        rules = {"apiVersion": names.API_VERSION, "kind": "NodeFeatureRule", "metadata": {"name": "lost"}}
        cluster.put(names.NODE_FEATURE_RULES, rules | {"spec": {"rules": RULES}})
        seconds = list(latencies(cluster, root))
        event_to_taint = {"median_s": round(statistics.median(seconds), 3), "longest_s": round(max(seconds), 3)}
        return {"event_to_taint": event_to_taint, "flood": flood(cluster, worker)}


def main():
    with tempfile.TemporaryDirectory() as folder, NetworkNamespace() as network:
        network.connect("eth0", network, "swp1")
        figures = network.run(lambda: measure(Path(folder)))
    print(json.dumps(figures, indent=1))
    is_cheap = figures["flood"]["share_of_a_core"] < 1 / 20 and not figures["flood"]["wrote"]
    return 0 if figures["event_to_taint"]["median_s"] < 1 and is_cheap else 1


if __name__ == "__main__":
    sys.exit(main())
