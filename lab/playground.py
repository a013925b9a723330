"""`make playground`: a shell on a throw-away control plane, with a scheduler and pynfd on the made-up fleet."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lab import programs
from lab.autoscalers import add_autoscaler_crds
from lab.cluster import BIN, NAMESPACE, Cluster
from lab.control_plane import wait_for
from lab.fleet import MACHINES, Machine
from nfd.api import names

ROOT = Path(__file__).resolve().parents[1]
_CHART = "deployment/helm/node-feature-discovery"
_VALUES = "examples/cookbook-values.yaml"
_FAULTY_GPU = "hosts/gpu-3/sys/bus/pci/devices/0000:5b:00.0"


@contextlib.contextmanager
def playground() -> Iterator[Cluster]:
    """Yields the cluster once every machine has its labels and gpu-3 has lost a GPU, and removes it afterwards."""
    with tempfile.TemporaryDirectory() as directory, Cluster(Path(directory)) as cluster:
        (cluster.folder / "examples").symlink_to(ROOT / "examples")  # Transcripts are replayed in this directory.
        cluster.start_scheduler()
        cluster.start_controllers("--controllers=daemonset,job,garbagecollector")
        add_autoscaler_crds(cluster)
        _start_master(cluster)
        cluster.start("nfd-gc")
        for name, machine in MACHINES.items():
            _add_node(cluster, name, machine)
        try:
            wait_for(lambda: all(_is_labelled(cluster, name) for name in MACHINES), 120, "the Nodes' labels")
            wait_for(lambda: len(_worker_pods(cluster)) == len(MACHINES), 60, "the workers' pods")
            _report_workers_ready(cluster)
            _write_repair_command(cluster)
            lose_gpu(cluster)
            wait_for(lambda: _has_history(cluster, "gpu-3"), 60, "the loss of a GPU")
        except TimeoutError as error:
            sys.exit("\n".join([str(error), *(daemon.log for daemon in cluster.daemons)]))
        yield cluster


def environment(cluster: Cluster) -> dict[str, str]:
    """Returns the variables with which nfd, kubectl and helm are on PATH, and use this cluster."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("HELM_KUBE")}
    return inherited | {
        "PATH": os.pathsep.join(map(str, [BIN, programs.directory(), cluster.folder / "bin", os.environ["PATH"]])),
        "KUBECONFIG": str(cluster.kubeconfig()),
        "KUBECACHEDIR": str(cluster.folder / "cache"),
        "KUBERNETES_NAMESPACE": NAMESPACE,
    }


def lose_gpu(cluster: Cluster) -> None:
    """Takes a GPU off the bus of gpu-3, unless it is gone already."""
    (cluster.folder / _FAULTY_GPU).unlink(missing_ok=True)


def exit_on_signals() -> None:
    """Turns the signals that end a program into an exit, so that the control plane is stopped too."""
    for each in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(each, lambda number, _: sys.exit(128 + number))


def _start_master(cluster: Cluster) -> None:
    """Installs the chart. No kubelet runs its pods, so the master is a process with its Deployment's settings."""
    cluster.kubeconfig().chmod(0o600)  # helm warns of a kubeconfig that others can read.
    install = [programs.program("helm"), "install", "nfd", _CHART, "-n", NAMESPACE, "-f", _VALUES, "--skip-crds"]
    helm = subprocess.run(install, cwd=ROOT, env=environment(cluster), check=False, capture_output=True, text=True)
    if helm.returncode:
        sys.exit(helm.stderr)
    name = "nfd-node-feature-discovery-master"
    path = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/{name}"
    deployment = cluster.get(path)
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    arguments = [each for each in container["args"] if not each.startswith("-port")]
    config = cluster.get(f"{names.NAMESPACES}/{NAMESPACE}/configmaps/{name}-conf")["data"]["nfd-master.conf"]
    cluster.start("nfd-master", "-config=", f"-options={config}", *arguments)
    cluster.patch(f"{path}/status", {"status": {"replicas": 1, "readyReplicas": 1}})


def _worker_pods(cluster: Cluster) -> list[str]:
    """Returns the paths of the workers' pods that have a Node."""
    collection = names.in_namespace(names.PODS, NAMESPACE)
    pods = cluster.get(collection)["items"]
    return [f"{collection}/{pod['metadata']['name']}" for pod in pods if pod["spec"].get("nodeName")]


def _report_workers_ready(cluster: Cluster) -> None:
    """Says what a kubelet would of the pods whose work the worker processes do, since `nfd doctor` asks."""
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    for path in _worker_pods(cluster):
        cluster.patch(f"{path}/status", {"status": status})


def _write_repair_command(cluster: Cluster) -> None:
    """Writes the command `repair-gpu-3`, which plays the technician in the README."""
    link = cluster.folder / _FAULTY_GPU
    command = cluster.folder / "bin/repair-gpu-3"
    command.parent.mkdir(exist_ok=True)
    command.write_text(f"#!/bin/sh\n{shlex.join(['ln', '-sfn', str(link.readlink()), str(link)])}\n")
    command.chmod(0o755)


def _add_node(cluster: Cluster, name: str, machine: Machine) -> None:
    resources = {"cpu": "16", "memory": "64Gi", "pods": "110"}
    status = {"capacity": resources, "allocatable": resources, "conditions": [{"type": "Ready", "status": "True"}]}
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "pool": machine.pool}
    cluster.request("POST", names.NODES, {"metadata": {"name": name, "labels": labels}, "status": status})
    cluster.request("POST", names.TOPOLOGIES, machine.topology(name))
    root = cluster.folder / "hosts" / name
    machine.write(root)
    arguments = ["-config=", f"-host-root={root}", "-owner-refs=node", "-options={core: {sleepInterval: 2s}}"]
    cluster.start("nfd-worker", *arguments, env={"NODE_NAME": name})


def _is_labelled(cluster: Cluster, name: str) -> bool:
    return any(
        key.startswith(names.FEATURE_PREFIX) for key in cluster.get(f"{names.NODES}/{name}")["metadata"]["labels"]
    )


def _has_history(cluster: Cluster, name: str) -> bool:
    metadata = cluster.get(f"{names.in_namespace(names.NODE_FEATURES, NAMESPACE)}/{name}")["metadata"]
    return names.HISTORY_ANNOTATION in metadata.get("annotations", {})


def main() -> None:
    exit_on_signals()
    print("Starting etcd, kube-apiserver, kube-scheduler, a few controllers and pynfd on this machine.", flush=True)
    with playground() as cluster:
        print(f"nfd and kubectl in this shell use the made-up Nodes {', '.join(MACHINES)}.")
        print(
            "Follow docs/start/quickstart.md or docs/guides/cookbook.md. `exit` stops and removes the cluster.",
            flush=True,
        )
        # A startup file could set KUBECONFIG to a real cluster.
        subprocess.run(["bash", "--norc"], env=environment(cluster) | {"PS1": "(playground) $ "}, check=False)


if __name__ == "__main__":
    main()
