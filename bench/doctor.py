"""Measures `nfd doctor` on a dump of a made-up fleet, in which each Node has a worker and nine other pods.

python -m bench.doctor 10000
python -m bench.doctor 10000 --template
"""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from bench import model
from lab.cluster import BIN, NAMESPACE
from nfd.api.names import FEATURE_PREFIX

_PODS_ON_A_NODE = 10
_ORPHANED = FEATURE_PREFIX + "orphaned"


def _pod(name: str, namespace: str, node: str, daemon_set: str) -> model.Json:
    metadata = {
        "name": name,
        "namespace": namespace,
        "labels": {"app": daemon_set, "controller-revision-hash": "7d9f8b6c5", "pod-template-generation": "1"},
        "ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": daemon_set, "uid": "0" * 36}],
    }
    environment = [{"name": f"SETTING_{number}", "value": "x" * 40} for number in range(30)]
    containers = [{"name": "main", "env": environment, "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}]
    spec = {"nodeName": node, "nodeSelector": {_ORPHANED: "true"}, "containers": containers}
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


def _objects(nodes: int) -> Iterator[model.Json]:
    """No rule gives the label that every pod selects, so doctor has to keep all pods in order to find the holds."""
    yield from model.rule_objects()
    for kind, program in (("Deployment", "nfd-master"), ("DaemonSet", "nfd-worker")):
        spec = {"template": {"spec": {"containers": [{"command": [program]}]}}}
        metadata = {"name": program, "namespace": NAMESPACE}
        yield {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": spec}
    for index in range(nodes):
        name = model.node_name(index)
        node = model.node(index)
        node["metadata"]["labels"][_ORPHANED] = "true"
        node["metadata"]["annotations"] = {"nfd.node.kubernetes.io/feature-labels": "orphaned"}
        yield node
        yield model.node_feature(index)
        yield _pod(f"nfd-worker-{index}", NAMESPACE, name, "nfd-worker")
        for number in range(1, _PODS_ON_A_NODE):
            yield _pod(f"app-{number}-{index}", "default", name, f"app-{number}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("nodes", type=int)
    parser.add_argument("--template", action="store_true", help="Measure `nfd autoscaler template` of all Nodes.")
    arguments = parser.parse_args()
    words = ["autoscaler", "template", "--all", "-l", "kubernetes.io/os"] if arguments.template else ["doctor"]
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder) / "dump.json"
        with dump.open("wb") as file:
            file.writelines(msgspec.json.encode(item) + b"\n" for item in _objects(arguments.nodes))
        began = time.monotonic()
        done = subprocess.run([BIN / "nfd", *words, "-ojson", "--from", dump], stdout=subprocess.PIPE, check=False)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    answer = json.loads(done.stdout)
    if arguments.template:
        print(f"{len(answer['labels'])} labels, and {len(answer['varying'])} keys that vary")
    else:
        print(*(f"{check['check']}: {check['status']}" for check in answer["checks"]), sep=", ")
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{time.monotonic() - began:.0f} s, {cpu:.0f} s of CPU, {usage.ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
