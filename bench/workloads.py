"""What the master's knowledge of workloads and advertised devices costs, on a real API server.

`python -m bench.workloads [--master COMMAND]... [NODES]` deletes a rule whose label no workload uses, while each Node
has 30 pods. Then it changes a ResourceSlice of every Node while a baseline reads them. The features are shared.
"""

import argparse
import json
import shlex
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import model
from bench.live import FEATURES, PATIENCE, create, wait_until_labelled
from bench.process import cpu_seconds, memory_mb
from lab.cluster import NAMESPACE, Cluster, Daemon
from lab.control_plane import wait_for
from nfd.api import names

PODS_ON_A_NODE = 30
DEVICES = 8
UNUSED = f"{names.FEATURE_PREFIX}unused"
_SLICES = "/apis/resource.k8s.io/v1/resourceslices"


def pod(number: int) -> model.Json:
    variables = [{"name": f"SETTING_{index}", "value": "x" * 40} for index in range(20)]
    container = {"name": "app", "image": "app", "env": variables, "resources": {"requests": {"cpu": "100m"}}}
    spec = {
        "nodeName": model.node_name(number // PODS_ON_A_NODE),
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "containers": [container],
    }
    return {"metadata": {"name": f"app-{number}", "labels": {"app": f"app-{number % 100}"}}, "spec": spec}


def resource_slice(index: int, devices: int, generation: int) -> model.Json:
    name = model.node_name(index)
    spec = {
        "driver": "gpu.example.com",
        "nodeName": name,
        "pool": {"name": name, "generation": generation, "resourceSliceCount": 1},
        "devices": [{"name": f"gpu-{number}", "attributes": {"index": {"int": number}}} for number in range(devices)],
    }
    return {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": name}, "spec": spec}


def measure(cluster: Cluster, master: Daemon, action: Callable[[], object]) -> dict[str, float]:
    own_cpu = cpu_seconds(master.process.pid)
    server_cpu = cpu_seconds(cluster.pid("kube-apiserver"))
    began = time.monotonic()
    action()
    return {
        "seconds": round(time.monotonic() - began, 1),
        "cpu_seconds": round(cpu_seconds(master.process.pid) - own_cpu, 1),
        "apiserver_cpu_seconds": round(cpu_seconds(cluster.pid("kube-apiserver")) - server_cpu, 1),
        "peak_rss_mb": memory_mb(master.process.pid),
    }


def start_master(cluster: Cluster, command: str) -> Daemon:
    program, *flags = shlex.split(command)
    return cluster.start(program, *flags, "-config=/dev/null").wait_until_healthy()


def measure_deleted_rule(cluster: Cluster, nodes: int, command: str) -> dict[str, float]:
    create(cluster, names.NODE_FEATURE_RULES, [model.rule_object("unused", [{"name": "a", "labels": {UNUSED: "1"}}])])
    master = start_master(cluster, command)
    wait_until_labelled(cluster, UNUSED, nodes)
    time.sleep(10)  # For the second write of each Node, and the Events.
    version = cluster.get(f"{names.NODES}?limit=1")["metadata"]["resourceVersion"]

    def delete_and_wait() -> None:
        cluster.request("DELETE", f"{names.NODE_FEATURE_RULES}/unused")
        unlabelled = 0
        for event in cluster.watch(f"{names.NODES}?watch=true&resourceVersion={version}&labelSelector={UNUSED}"):
            unlabelled += event["type"] == "DELETED"
            if unlabelled == nodes:
                return
        raise SystemExit(f"the watch ended when the label had left {unlabelled} of {nodes} Nodes")

    figures = measure(cluster, master, delete_and_wait)
    cluster.stop_daemons()
    return figures


def measure_slices(cluster: Cluster, nodes: int) -> dict[str, float]:
    """Each Node loses one of its advertised devices. Most of the time goes to making those changes."""
    create(cluster, _SLICES, (resource_slice(index, DEVICES, 1) for index in range(nodes)))
    matcher = model.term("node.device", driver="In gpu.example.com")
    spec = {"expect": [{"name": "all GPUs", "count": DEVICES, **matcher}], "settleTime": "0s"}
    baseline = {"apiVersion": names.BASELINE_API_VERSION, "kind": "NodeBaseline", "metadata": {"name": "gpus"}}
    cluster.request("POST", names.NODE_BASELINES, baseline | {"spec": spec})
    master = start_master(cluster, "nfd-master")

    def has_judged_all() -> bool:
        status = cluster.get(f"{names.NODE_BASELINES}/gpus").get("status", {})
        return bool(status.get("selectedNodes") == nodes and not status.get("unknownNodes"))

    def withdraw(index: int) -> None:
        cluster.patch(f"{_SLICES}/{model.node_name(index)}", {"spec": resource_slice(index, DEVICES - 1, 2)["spec"]})

    def change_and_wait() -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(withdraw, range(nodes)))
        wait_for(lambda: master.metric("nfd_master_baseline_deviating_nodes") == nodes, PATIENCE, "the deviations")

    wait_for(has_judged_all, PATIENCE, "the baseline's status", every=1)
    return measure(cluster, master, change_and_wait)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", nargs="?", type=int, default=1000, metavar="NODES")
    parser.add_argument("--master", action="append", metavar="COMMAND", help="an absolute path, with any flags")
    options = parser.parse_args()
    nodes = options.nodes
    shared: dict[str, model.Json] = {}
    with tempfile.TemporaryDirectory() as directory, Cluster(Path(directory)) as cluster:
        create(cluster, names.NODE_FEATURE_RULES, model.rule_objects())
        create(cluster, FEATURES, [model.share(model.node_feature(index), shared) for index in range(nodes)])
        create(cluster, FEATURES, shared.values())
        create(cluster, names.NODES, map(model.node, range(nodes)))
        create(cluster, names.in_namespace(names.PODS, NAMESPACE), map(pod, range(nodes * PODS_ON_A_NODE)))
        for command in options.master or ["nfd-master"]:
            print(json.dumps({"deleted_rule": {command: measure_deleted_rule(cluster, nodes, command)}}), flush=True)
        print(json.dumps({"changed_slices": measure_slices(cluster, nodes)}))


if __name__ == "__main__":
    main()
