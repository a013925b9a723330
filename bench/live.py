"""The master, nfd-gc and the fleet-wide commands on a real API server.

`python -m bench.live [NODES]...` grows one fleet through those sizes, 200 and 2000 by default, and prints the figures
of each. 2,000 nodes need about 8 GB for the API server.
"""

import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from bench import model
from bench.process import cpu_seconds, memory_mb
from lab.cluster import BIN, NAMESPACE, Cluster, Daemon
from lab.control_plane import wait_for
from nfd.api import names

FEATURES = names.in_namespace(names.NODE_FEATURES, NAMESPACE)
LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/{names.LEASE_NAME}"
PATIENCE = 1800


def create(cluster: Cluster, collection: str, objects: Iterable[model.Json]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: cluster.request("POST", collection, msgspec.json.encode(each)) and None, objects))


@contextmanager
def probing(cluster: Cluster, master: Daemon, figures: dict[str, Any]) -> Iterator[None]:
    """Notes the slowest answer of /healthz, and the longest time between renewals of the Lease."""
    answers, renewals, done = [], set(), threading.Event()

    def probe() -> None:
        while not done.wait(0.2):
            began = time.monotonic()
            assert master.get("/healthz") is not None
            answers.append(time.monotonic() - began)
            if lease := cluster.get(LEASE):
                renewals.add(datetime.fromisoformat(lease["spec"]["renewTime"]).timestamp())

    with ThreadPoolExecutor(1) as pool:
        prober = pool.submit(probe)
        try:
            yield
        finally:
            done.set()
        prober.result()
    figures["slowest_healthz_ms"] = round(max(answers) * 1000)
    figures["longest_lease_gap_seconds"] = round(
        max((b - a for a, b in itertools.pairwise(sorted(renewals))), default=0), 1
    )


def measure_master(cluster: Cluster, nodes: int) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    master = cluster.start("nfd-master", "-config=", "-enable-leader-election").wait_until_healthy()
    pid = master.process.pid

    def updates() -> float:
        return master.metric("nfd_master_node_updates_total")

    def phase(name: str, change: Callable[[], object], updated_nodes: int) -> None:
        cpu, began, goal = (
            cpu_seconds(pid) if figures else 0,
            time.monotonic(),
            (updates() if figures else 0) + updated_nodes,
        )
        change()
        wait_for(lambda: updates() >= goal, PATIENCE, name, every=0.25)
        figures[name] = {"seconds": round(time.monotonic() - began, 1), "cpu_seconds": round(cpu_seconds(pid) - cpu, 1)}

    def new_rule(name: str, terms: list[model.Json]) -> None:
        rule = {"name": name, "labels": {name: "true"}, "matchFeatures": terms}
        create(cluster, names.NODE_FEATURE_RULES, [model.rule_object(name, [rule])])

    def one_change(index: int) -> float:
        """Milliseconds from a NodeFeature's write to the label on its Node."""
        label, name = f"{names.FEATURE_PREFIX}probe", model.node_name(index)
        value = str(time.monotonic_ns())
        cluster.patch(f"{FEATURES}/{name}", {"spec": {"labels": {label: value}}})
        began = time.monotonic()
        wait_for(
            lambda: cluster.get(f"{names.NODES}/{name}")["metadata"]["labels"].get(label) == value, 60, name, 0.005
        )
        return round((time.monotonic() - began) * 1000)

    def rule_for_all_and_one_change() -> None:
        new_rule("everywhere", [])
        figures["one_change_during_a_pass"] = {
            "ms": one_change(nodes - 1),
            "queued": master.metric("nfd_master_nodes_queued"),
        }

    probed: dict[str, Any] = {}
    with probing(cluster, master, probed):
        phase("cold_start", lambda: None, nodes)
        phase("rule_for_a_tenth", lambda: new_rule("tenth", model.of_kind(9)), nodes // 10)
        phase("rule_for_all", rule_for_all_and_one_change, nodes)
    figures["one_change_median_ms"] = statistics.median(map(one_change, range(9)))
    figures["metric_series"] = len(re.findall(r"(?m)^nfd_", master.get("/metrics") or ""))
    figures["peak_rss_mb"] = memory_mb(pid)
    master.process.terminate()
    master.process.wait()
    for name in ("tenth", "everywhere"):
        cluster.request("DELETE", f"{names.NODE_FEATURE_RULES}/{name}")
    cluster.request("DELETE", LEASE)
    return figures | probed


def measure_gc(cluster: Cluster) -> float:
    create(cluster, FEATURES, [model.node_feature(99999)])
    collector = cluster.start("nfd-gc")
    wait_for(lambda: collector.metric("nfd_gc_objects_deleted_total"), PATIENCE, "a sweep", every=0.5)
    peak = memory_mb(collector.process.pid)
    cluster.stop_daemons()
    return peak


def measure_command(cluster: Cluster, *arguments: str) -> dict[str, float]:
    command = [BIN / "nfd", *arguments, f"--kubeconfig={cluster.kubeconfig()}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        # Not the rusage's peak, which starts from this process's own size.
        peak = 0.0
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(IndexError):
                peak = memory_mb(process.pid)
            time.sleep(0.05)
    assert os.waitstatus_to_exitcode(ended[1]) in (0, 1)
    return {"cpu_seconds": round(ended[2].ru_utime + ended[2].ru_stime, 1), "peak_rss_mb": peak}


def main(sizes: list[int]) -> None:
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as cluster:
        create(cluster, names.NODE_FEATURE_RULES, model.rule_objects())
        for before, nodes in itertools.pairwise([0, *sorted(sizes)]):
            print(f"creating {nodes} nodes", file=sys.stderr)
            create(cluster, FEATURES, map(model.node_feature, range(before, nodes)))
            cluster.request("DELETE", names.NODES)
            create(cluster, names.NODES, map(model.node, range(nodes)))
            figures = {"nodes": nodes, "master": measure_master(cluster, nodes), "gc_peak_rss_mb": measure_gc(cluster)}
            figures["plan"] = measure_command(cluster, "plan")
            figures["outliers"] = measure_command(cluster, "fleet", "outliers")
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [200, 2000])
