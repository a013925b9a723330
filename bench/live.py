"""The master, nfd-gc and the fleet-wide commands on a real API server.

`python -m bench.live [--shared] [--master COMMAND]... [NODES]...` grows one fleet through those sizes, and prints the
figures of each. COMMAND may be any nfd-master, NFD's included. 2,000 nodes, or 10,000 with --shared, need 9 GB.
"""

import argparse
import itertools
import json
import os
import re
import shlex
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


def wait_until_labelled(cluster: Cluster, label: str, nodes: int) -> None:
    """Watches the Nodes, because the masters' metrics differ and a list would load the API server."""
    seen = set()
    for event in cluster.watch(f"{names.NODES}?watch=true&resourceVersion=0&labelSelector={label}"):
        seen.add(event["object"]["metadata"]["name"])
        if len(seen) >= nodes:
            return
    raise SystemExit(f"the watch ended when {len(seen)} of {nodes} Nodes had the label {label}")


def measure_master(cluster: Cluster, nodes: int, command: str) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    program, *flags = shlex.split(command)
    master = cluster.start(program, *flags, "-config=/dev/null", "-enable-leader-election").wait_until_healthy()
    pid, server = master.process.pid, cluster.pid("kube-apiserver")

    def phase(name: str, change: Callable[[], object], label: str, expected: int) -> None:
        cpu, server_cpu, began = cpu_seconds(pid) if figures else 0, cpu_seconds(server), time.monotonic()
        change()
        wait_until_labelled(cluster, label, expected)
        figures[name] = {
            "seconds": round(time.monotonic() - began, 1),
            "cpu_seconds": round(cpu_seconds(pid) - cpu, 1),
            "apiserver_cpu_seconds": round(cpu_seconds(server) - server_cpu, 1),
        }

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
        times = [one_change(nodes - back) for back in range(1, 10)]
        figures["one_change_during_a_pass"] = {"median_ms": statistics.median(times), "worst_ms": max(times)}

    probed: dict[str, Any] = {}
    with probing(cluster, master, probed):
        phase("cold_start", lambda: None, model.LAST_LABEL, nodes)
        phase(
            "rule_for_a_tenth", lambda: new_rule("tenth", model.of_kind(9)), f"{names.FEATURE_PREFIX}tenth", nodes // 10
        )
        phase("rule_for_all", rule_for_all_and_one_change, f"{names.FEATURE_PREFIX}everywhere", nodes)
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
    create(cluster, FEATURES, [model.node_feature(999_999)])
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[200, 2000], metavar="NODES")
    parser.add_argument("--shared", action="store_true", help="store the large features once")
    parser.add_argument("--master", action="append", metavar="COMMAND", help="an absolute path, with any flags")
    options = parser.parse_args()
    shared: dict[str, model.Json] = {}
    with tempfile.TemporaryDirectory() as directory, Cluster(Path(directory)) as cluster:
        create(cluster, names.NODE_FEATURE_RULES, model.rule_objects())
        for before, nodes in itertools.pairwise([0, *sorted(options.sizes)]):
            print(f"creating {nodes} nodes", file=sys.stderr)
            known, objects = len(shared), map(model.node_feature, range(before, nodes))
            create(cluster, FEATURES, (model.share(each, shared) if options.shared else each for each in objects))
            create(cluster, FEATURES, list(shared.values())[known:])
            figures: dict[str, Any] = {"nodes": nodes}
            for command in options.master or ["nfd-master"]:
                cluster.request("DELETE", names.NODES)
                create(cluster, names.NODES, map(model.node, range(nodes)))
                figures[command] = measure_master(cluster, nodes, command)
                print(json.dumps(figures[command]), file=sys.stderr)
            figures["gc_peak_rss_mb"] = measure_gc(cluster)
            figures["plan"] = measure_command(cluster, "plan")
            figures["outliers"] = measure_command(cluster, "fleet", "outliers")
            figures["control_plane_peak_rss_mb"] = sum(
                memory_mb(cluster.pid(each)) for each in ("kube-apiserver", "etcd")
            )
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
