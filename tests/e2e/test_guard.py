"""The label guard, the removal budget and rule status, against a real API server."""

import json

import pytest

from lab.cluster import Cluster
from lab.control_plane import wait_for
from nfd.api.crds import nfd_crds
from nfd.api.names import FEATURE_PREFIX as F
from nfd.api.names import NODE_FEATURE_RULES, NODES
from tests.e2e.rig import ALL_MARKS, EVERY_KIND, FEATURES, GROUPS, HAS_GPU, NFD_MASTER_ROLE, PRUNE_ROLE, Rig, eventually

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
OWNED_BY_A_POD = [{"apiVersion": "v1", "kind": "Pod", "name": "worker", "uid": "1"}]
BUDGET = "-options=safety: {removalBudget: 1}"
GPU = {"label gpu": "true"}


def messages(cluster, reason):
    return [each["message"] for each in cluster.get("/api/v1/events")["items"] if each["reason"] == reason]


def test_a_lost_object_a_typo_and_a_restart_together_change_nothing(cluster, rig, nfd):
    def rules(field):
        template = "{{ range .acme.gpu }}{{ if ." + field + " }}gpu=true{{ end }}{{ end }}"
        lacks_gpu = [{"feature": "rule.matched", "matchExpressions": {"gpu": {"op": "IsFalse"}}}]
        taint = {"taints": [{"key": F + "no-gpu", "effect": "NoExecute"}], "matchFeatures": lacks_gpu}
        rig.rules({"labels": {"gpu": "false"}}, {"labelsTemplate": template, **HAS_GPU}, taint)

    role = cluster.account("nfd-master", NFD_MASTER_ROLE)
    rig.node("n1")
    rig.feature("n1")
    rig.feature("n1", gpu={"count": "2"}, name="vendor", ownerReferences=OWNED_BY_A_POD)
    rules("Value")
    master = rig.master(kubeconfig=role)
    rig.expect("n1", GPU)
    rules("Valeu")
    eventually(lambda: master.metric("nfd_master_marks_held", reason="broken_rule"), 2)
    holds = json.loads(nfd("holds", "-ojson", status=1).out)["holds"]
    held = {hold["key"]: (hold["reason"], hold["nodes"]) for hold in holds}
    assert held == dict.fromkeys([F + "gpu", F + "no-gpu:NoExecute"], ("broken_rule", ["n1"]))
    cluster.request("DELETE", f"{FEATURES}/vendor")
    master.kill()
    master = rig.master(kubeconfig=role)
    rig.settle()
    assert rig.marks("n1") == GPU
    master.kill()
    prune = cluster.start("nfd-master", "-config=", "-prune", kubeconfig=cluster.account("prune", PRUNE_ROLE))
    assert prune.process.wait(60) == 0
    assert "annotations" not in cluster.get(f"{NODES}/n1")["metadata"]


def test_a_deleted_crd_and_a_restored_etcd(tmp_path):
    with Cluster(tmp_path) as cluster:
        rig = Rig(cluster)
        rig.gpu_node()
        master = rig.master("-options=safety: {gracePeriod: 2s}")
        rig.expect("n1", ALL_MARKS)
        cluster.save_etcd()
        (crd,) = (each for each in nfd_crds() if each["spec"]["names"]["kind"] == "NodeFeatureRule")
        cluster.request("DELETE", f"{CRDS}/{crd['metadata']['name']}")
        wait_for(lambda: not cluster.get(f"{CRDS}/{crd['metadata']['name']}"), 60, "the CRD to go")
        eventually(lambda: master.metric("nfd_master_marks_held", reason="crd_deleted"), 4)
        assert rig.marks("n1") == ALL_MARKS
        cluster.request("POST", CRDS, crd)
        rig.expect("n1", {})
        for number in range(100):
            rig.feature("n1", {"a": str(number)})
        rig.expect("n1", {"label a": "99"})
        cluster.restore_etcd()
        rig.feature("n1", {"a": "new"}, gpu={"count": "2"})
        rig.expect("n1", ALL_MARKS | {"label a": "new"})


@pytest.mark.parametrize("role", [None, NFD_MASTER_ROLE], ids=["our role", "NFD's role"])
def test_the_budget_holds_a_deleted_rule_until_it_is_approved(cluster, rig, nfd, role):
    for name in ("n1", "n2", "n3"):
        cluster.put(NODES, {"metadata": {"name": name, "labels": {"pool": name}}})
        rig.feature(name, gpu={"count": "2"})
    rig.rules({"labels": {"gpu": "true"}, **HAS_GPU})
    master = rig.master(BUDGET, kubeconfig=role and cluster.account("nfd-master", role))
    for name in ("n1", "n2", "n3"):
        rig.expect(name, GPU)
    assert "Nothing is held" in nfd("holds").out
    cluster.request("DELETE", f"{NODE_FEATURE_RULES}/r")
    eventually(lambda: master.metric("nfd_master_marks_held", reason="budget"), 3)
    eventually(lambda: sum("budget" in str(node["metadata"]) for node in cluster.get(NODES)["items"]), 3)
    shown = nfd("holds", status=1).out
    assert f"label {F}gpu on 3 nodes" in shown
    assert f'did you mean "{F}gpu"' in nfd("holds", "approve", F + "gpus", status=2).err
    nfd("holds", "approve", "gpu", "-l", "pool in (n1, n3)")
    rig.expect("n1", {})
    rig.expect("n3", {})
    assert [each["nodes"] for each in json.loads(nfd("holds", "-ojson", status=1).out)["holds"]] == [["n2"]]
    if not role:
        eventually(lambda: len(messages(cluster, "RemovalBudgetExceeded")), 3)
        removed = f"Removed because the NodeFeatureRule r was deleted: label {F}gpu"
        eventually(lambda: messages(cluster, "MarksRemoved"), [removed] * 2)


def test_status_serves_kubectl_wait_and_is_optional(cluster, rig):
    rig.gpu_node()
    master = rig.master()
    cluster.kubectl("wait", "--for=condition=Ready", "nfr/r", "--timeout=60s")
    master.kill()
    path = f"{CRDS}/nodefeaturerules.nfd.k8s-sigs.io"
    versions = cluster.get(path)["spec"]["versions"]
    try:  # NFD's CRD has no status subresource.
        cluster.patch(path, {"spec": {"versions": [versions[0] | {"subresources": None}]}})
        wait_for(lambda: not cluster.get(f"{NODE_FEATURE_RULES}/r/status"), 60, "the subresource to go")
        master = rig.master()
        rig.rules(EVERY_KIND | {"labels": {"card": "true"}})
        eventually(lambda: (rig.marks("n1").get("label card"), master.log.count("status is not written")), ("true", 1))
    finally:
        master.kill()
        cluster.patch(path, {"spec": {"versions": versions}})
        wait_for(lambda: cluster.get(f"{NODE_FEATURE_RULES}/r/status"), 60, "the subresource")


def test_two_masters_come_to_rest_and_name_the_conflict(cluster, rig):
    rig.gpu_node()
    masters = rig.master(), rig.master("-enable-taints=false")
    wait_for(lambda: any("-instance" in each.log for each in masters), 60, "the warning")
    wait_for(lambda: messages(cluster, "MasterConflict"), 60, "the Event")
    rig.settle()
    version = cluster.get(f"{NODES}/n1")["metadata"]["resourceVersion"]
    rig.settle()
    assert cluster.get(f"{NODES}/n1")["metadata"]["resourceVersion"] == version


def test_a_group_that_is_too_large_for_etcd_gets_an_event(cluster, rig):
    for number in range(40):
        rig.node(name := f"n{number}".ljust(63, "x"))
        rig.feature(name)
    rig.group({"vars": {"padding": "x" * (1536 * 1024 - 2000)}})
    rig.master()
    wait_for(lambda: messages(cluster, "GroupTooLarge"), 60, "the Event")
    assert "status" not in cluster.get(f"{GROUPS}/g")
