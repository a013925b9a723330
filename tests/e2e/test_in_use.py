"""A key that a workload uses stays, against a real API server."""

import json

import pytest

from lab.cluster import NAMESPACE, grant
from nfd.api.names import FEATURE_PREFIX as F
from nfd.api.names import NODE_FEATURE_RULES, NODES
from tests.e2e.rig import ALL_MARKS, EVERY_KIND, FEATURES, HAS_GPU, NFD_MASTER_ROLE, PRUNE_ROLE, eventually

DAEMON_SETS = f"/apis/apps/v1/namespaces/{NAMESPACE}/daemonsets"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
WORKLOAD_RIGHTS = [grant("", "pods", "list"), grant("apps", "daemonsets", "list")]
GPU = {"label gpu": "true"}


def add_driver(cluster, selector):
    labels = {"app": "driver"}
    pod = {
        "nodeSelector": selector,
        "tolerations": [{"operator": "Exists"}],
        "containers": [{"name": "c", "image": "i"}],
    }
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    cluster.put(DAEMON_SETS, {"metadata": {"name": "driver"}, "spec": spec})


def held(nfd):
    holds = json.loads(nfd("holds", "-ojson", status=1).out)["holds"]
    return [(hold["key"].removeprefix(F), hold["reason"], hold["nodes"]) for hold in holds]


def test_a_deleted_rule_stops_no_driver_even_across_a_restart(cluster, rig, nfd):
    role = cluster.account("nfd-master", NFD_MASTER_ROLE + WORKLOAD_RIGHTS)
    rig.gpu_node()
    add_driver(cluster, {F + "gpu": "true"})
    master = rig.master(kubeconfig=role)
    rig.expect("n1", ALL_MARKS)
    cluster.request("DELETE", f"{NODE_FEATURE_RULES}/r")
    rig.expect("n1", GPU)
    master.kill()
    master = rig.master(kubeconfig=role)
    eventually(lambda: master.metric("nfd_master_marks_held", reason="in_use"), 1)
    assert rig.marks("n1") == GPU
    assert held(nfd) == [("gpu", "in_use", ["n1"])]
    shown = nfd("holds", status=1).out
    assert f"DaemonSet {NAMESPACE}/driver" in shown
    assert "NodeFeatureRule r was deleted" in shown
    nfd("holds", "approve", "--all")
    rig.expect("n1", {})


def test_an_edited_value_is_held_and_a_lost_gpu_is_not(cluster, rig):
    for name in ("n1", "n2"):
        rig.node(name)
        rig.feature(name, gpu={"count": "2"})
    add_driver(cluster, {F + "gpu": "true"})
    rig.rules({"labels": {"gpu": "true"}, **HAS_GPU})
    master = rig.master()
    rig.expect("n2", GPU)
    rig.rules({"labels": {"gpu": "True"}, **HAS_GPU})
    eventually(lambda: master.metric("nfd_master_marks_held", reason="in_use"), 2)
    rig.feature("n2")
    rig.expect("n2", {})
    assert rig.marks("n1") == GPU


def test_a_running_pod_keeps_its_resource_and_is_not_evicted(cluster, rig, nfd):
    rig.gpu_node()
    container = {"name": "c", "image": "i", "resources": {"limits": {F + "gpus": "1"}}}
    cluster.put(PODS, {"metadata": {"name": "training"}, "spec": {"nodeName": "n1", "containers": [container]}})
    rig.master()
    rig.expect("n1", ALL_MARKS)
    rig.rules({"taints": [{"key": F + "drain", "effect": "NoExecute"}]})
    rig.expect("n1", {"resource gpus": "2"})
    assert sorted(held(nfd)) == [("drain:NoExecute", "in_use", ["n1"]), ("gpus", "in_use", ["n1"])]
    rig.rules(EVERY_KIND)
    rig.expect("n1", ALL_MARKS)


def test_gpu_operators_label_stays_under_nfds_role(cluster, rig):
    present = {"label pci-10de.present": "true"}
    cluster.put(NODES, {"metadata": {"name": "n1", "labels": {"nvidia.com/gpu.present": "true"}}})
    rig.feature("n1", {"pci-10de.present": "true", "other": "true"})
    rig.master(kubeconfig=cluster.account("nfd-master", NFD_MASTER_ROLE))
    rig.expect("n1", present | {"label other": "true"})
    cluster.request("DELETE", f"{FEATURES}/n1")
    rig.expect("n1", present)


def test_an_uninstall_leaves_what_is_used_unless_it_is_forced(cluster, rig):
    rig.gpu_node()
    add_driver(cluster, {F + "gpu": "true"})
    master = rig.master()
    rig.expect("n1", ALL_MARKS)
    master.kill()
    role = cluster.account("prune", PRUNE_ROLE + WORKLOAD_RIGHTS)
    prune = cluster.start("nfd-master", "-config=", "-prune", kubeconfig=role)
    assert prune.process.wait(60) == 0
    assert rig.marks("n1") == GPU
    assert F + "gpu" in prune.log
    assert cluster.start("nfd-master", "-config=", "-prune", "-force").process.wait(60) == 0
    assert rig.marks("n1") == {}
    assert "annotations" not in cluster.get(f"{NODES}/n1")["metadata"]


@pytest.mark.parametrize(
    "labels",
    [{"quoted": "\u00e2\u0080\u009ctrue\u00e2\u0080\u009d"}, {"k" * 1100: "true"}],
    ids=["mis-decoded quotation marks", "a long key"],
)
def test_a_rule_of_odd_text_costs_only_its_own_label(rig, labels):
    rig.node("n1")
    rig.feature("n1", gpu={"count": "2"})
    rig.rules({"labels": labels | {"gpu": "true"}, **HAS_GPU})
    master = rig.master()
    rig.expect("n1", GPU)
    rig.settle()
    assert master.process.poll() is None
