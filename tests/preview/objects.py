"""Objects as files and dumps hold them, for tests of the commands that evaluate rules."""

from nfd.api.names import API_VERSION
from tests.engine.builders import when
from tests.fleet.samples import node_feature

HAS_GPU = when("pci.device", "vendor", "In", "10de")


def rule_object(*listed, name="r"):
    spec = {"rules": [{"name": f"rule-{index}", **each} for index, each in enumerate(listed)]}
    return {"apiVersion": API_VERSION, "kind": "NodeFeatureRule", "metadata": {"name": name}, "spec": spec}


def features(node, changes=None, labels=None, **more):
    """Those of a GPU server."""
    made = node_feature(node, changes, **more)
    made["spec"]["labels"] = labels or {}
    return made


def pod(name, node, phase="Running", **spec):
    head = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"}}
    return head | {"spec": {"nodeName": node, **spec}, "status": {"phase": phase}}


def master(*arguments, name="nfd-master", namespace="node-feature-discovery", config_map=None, **container):
    container = {"name": "master", "image": "nfd", "command": ["nfd-master"], "args": list(arguments), **container}
    spec = {"containers": [container]}
    if config_map:
        container["volumeMounts"] = [{"name": "conf", "mountPath": "/etc/kubernetes/node-feature-discovery"}]
        spec["volumes"] = [{"name": "conf", "configMap": config_map}]
    labels = {"app": name}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    }


def config_map(name, data):
    metadata = {"name": name, "namespace": "node-feature-discovery"}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def worker(config, *arguments):
    """The workers' DaemonSet and its ConfigMap."""
    workload = master(*arguments, name="nfd-worker", config_map={"name": "worker-conf"}, command=["nfd-worker"])
    return [workload | {"kind": "DaemonSet"}, config_map("worker-conf", {"nfd-worker.conf": config})]


def template_of(kind, pod_spec, name="w", **spec):
    """A workload that makes pods with that spec."""
    spec["template"] = {"spec": pod_spec}
    version = "batch/v1" if kind.endswith("Job") else "apps/v1"
    head = {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": "default"}}
    return head | {"spec": {"jobTemplate": {"spec": spec}} if kind == "CronJob" else spec}
