"""Memory, CPU and latency of nfd-topology-updater on a large node: `python -m bench.topology_updater`.

384 CPUs in 8 zones, 256 devices and 250 pods. The API server is real; the kubelet is a stand-in with gRPC and configz.
Exits 1 if the peak RSS reaches 55 MiB, since existing charts kill the updater at 60Mi.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from bench.process import cpu_seconds, memory_mb
from lab.cluster import Cluster
from lab.control_plane import wait_for
from lab.kubelet import GIB, Machine, certificate, configz, device, memory, pod, write
from nfd.api.names import TOPOLOGIES

ZONES, CPUS_IN_A_ZONE, DEVICES, PODS = 8, 48, 256, 250
CHANGES, IDLE_SCANS = 40, 200
BUDGET_MIB = 55


def populate(machine):
    machine.allocatable["memory"] += [memory(GIB, zone, kind="hugepages-2Mi") for zone in range(ZONES)]
    machine.allocatable["devices"] = [device("example.com/vf", f"vf-{n}", n % ZONES) for n in range(DEVICES)]
    for number in range(PODS):
        zone = number % ZONES
        held = {
            "cpu_ids": [zone * CPUS_IN_A_ZONE + 1 + number // ZONES],
            "memory": [memory(GIB, zone), memory(2**21, zone, kind="hugepages-2Mi")],
            "devices": [device("example.com/vf", f"vf-{number}", zone)],
        }
        machine.pods.append(pod(f"workload-{number}-5d8f7c9b6d-x7k2p", f"team-{number % 20}", **held))


def latencies(cluster, machine):
    """From the kubelet's checkpoint to the changed object, as a pod goes and comes."""

    def version():
        return cluster.get(f"{TOPOLOGIES}/large")["metadata"]["resourceVersion"]

    everyone = machine.pods
    for change in range(CHANGES):
        time.sleep(0.1)
        before, machine.pods = version(), everyone if change % 2 else everyone[1:]
        start = time.monotonic()
        write(machine.state / "cpu_manager_state", "{}")
        wait_for(lambda before=before: version() != before, 30, "the update", every=0.005)
        yield time.monotonic() - start


def measure(cluster, machine, flags):
    def start(interval):
        lists = machine.lists
        daemon = cluster.start(
            "nfd-topology-updater", *flags, f"-sleep-interval={interval}", env={"NODE_NAME": "large"}
        )
        wait_for(lambda: machine.lists > lists and cluster.get(f"{TOPOLOGIES}/large"), 60, "the first scan")
        return daemon

    busy = start("0")
    seconds = sorted(latencies(cluster, machine))
    print(
        f"checkpoint to object   median {statistics.median(seconds) * 1000:.0f} ms, worst {seconds[-1] * 1000:.0f} ms"
    )
    peaks = [memory_mb(busy.process.pid)]
    busy.kill()

    idle = start("50ms")
    pid, lists, spent = idle.process.pid, machine.lists, cpu_seconds(idle.process.pid)
    wait_for(lambda: idle.get("/metrics") and machine.lists >= lists + IDLE_SCANS, 600, "the scans", every=2)
    print(f"CPU for an idle scan   {(cpu_seconds(pid) - spent) / (machine.lists - lists) * 1000:.0f} ms")
    print(f"scan errors            {idle.metric('nfd_topology_updater_scan_errors_total'):.0f}")
    peaks.append(memory_mb(pid))
    print(f"peak RSS               {max(peaks):.1f} MiB ({memory_mb(pid, 'RssAnon'):.1f} anonymous)")
    return max(peaks)


def main():
    cpus = {zone: range(zone * CPUS_IN_A_ZONE, (zone + 1) * CPUS_IN_A_ZONE) for zone in range(ZONES)}
    page = json.dumps({"kubeletconfig": {"topologyManagerPolicy": "single-numa-node"}}).encode()
    with (
        tempfile.TemporaryDirectory() as name,
        Cluster((folder := Path(name)) / "plane") as cluster,
        Machine(folder / "host", cpus, gibibytes=256) as machine,
        configz(certificate(machine.state / "pki/kubelet"), {"secret": page}) as uri,
    ):
        populate(machine)
        write(folder / "token", "secret")
        flags = [*machine.flags, f"-kubelet-config-uri={uri}", f"-api-auth-token-file={folder}/token"]
        print(f"{ZONES * CPUS_IN_A_ZONE} CPUs in {ZONES} zones, {DEVICES} devices, {PODS} pods")
        return int(measure(cluster, machine, flags) >= BUDGET_MIB)


if __name__ == "__main__":
    sys.exit(main())
