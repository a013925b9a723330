"""The master's daily work, and other writers' interference, on a real API server."""

import signal
import socket

import pytest

from lab.cluster import NAMESPACE
from nfd.api.names import FEATURE_PREFIX as F
from nfd.api.names import NAMESPACES, NODE_FEATURE_RULES, NODE_NAME_LABEL, NODES
from tests.e2e.rig import ALL_MARKS, EVERY_KIND, FEATURES, GROUPS, HAS_GPU, NFD_MASTER_ROLE, PRUNE_ROLE, eventually

OWNED_BY_A_POD = [{"apiVersion": "v1", "kind": "Pod", "name": "worker", "uid": "1"}]


def writes(proxy):
    return [target for method, target in proxy.seen if method != "GET"]


def test_nfds_role_is_enough_for_marks_groups_and_the_resync(cluster, rig):
    rig.gpu_node()
    rig.group(HAS_GPU)
    role = cluster.account("nfd-master", NFD_MASTER_ROLE)
    master = rig.master("-resync-period=2s", kubeconfig=role)
    rig.expect("n1", ALL_MARKS)
    rig.node("n2")
    rig.feature("n2", gpu={"count": "2"})
    rig.expect_members("n1", "n2")
    cluster.patch(f"{NODES}/n1", {"metadata": {"labels": {F + "gpu": None}}})
    rig.expect("n1", ALL_MARKS)
    rig.rules({"labels": {"gpu": "not valid", "other": "true"}})
    rig.expect("n1", {"label other": "true"})
    lines = "watching Nodes is forbidden", "cannot record Events", "status is not written"
    eventually(lambda: [master.log.count(line) for line in lines], [1, 1, 1])


def test_a_restart_and_heartbeats_cause_no_request_beyond_the_lists(cluster, rig, proxy):
    rig.gpu_node()
    rig.rules(EVERY_KIND | {"extendedResources": {"gpus": "4096Mi"}})
    rig.group(HAS_GPU)
    first = rig.master()
    rig.expect("n1", ALL_MARKS | {"resource gpus": "4Gi"})
    rig.expect_members("n1")
    first.process.send_signal(signal.SIGINT)
    assert first.process.wait(30) == 0
    rig.master(kubeconfig=proxy.kubeconfig())
    rig.settle()
    cluster.patch(f"{NODES}/n1/status", {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})
    rig.settle()
    assert set(writes(proxy)) - {f"{NODE_FEATURE_RULES}/r/status"} == {f"{NODES}/probe"}
    assert ("GET", f"{NODES}/n1") not in proxy.seen


def test_edits_are_repaired_and_a_new_node_of_the_same_name_is_marked(cluster, rig):
    rig.gpu_node()
    rig.master()
    rig.expect("n1", ALL_MARKS)
    edits = {"metadata": {"labels": {F + "gpu": "no"}, "annotations": None}, "spec": {"taints": None}}
    for subresource, edit in (("", edits), ("/status", {"status": {"capacity": {F + "gpus": "0"}}})):
        cluster.patch(f"{NODES}/n1{subresource}", edit)
        rig.expect("n1", ALL_MARKS)
    cluster.request("DELETE", f"{NODES}/n1")
    rig.node("n1")
    rig.expect("n1", ALL_MARKS)


def test_a_taint_added_just_before_our_write_survives(cluster, rig, proxy):
    rig.gpu_node()

    def interfere(method, target):
        if method == "PATCH":
            proxy.heal()
            cluster.patch(f"{NODES}/n1", {"spec": {"taints": [{"key": F + "theirs", "effect": "NoExecute"}]}})

    proxy.refuse = interfere
    rig.master(kubeconfig=proxy.kubeconfig())
    rig.expect("n1", ALL_MARKS | {"taint theirs": "NoExecute"})


def test_marks_follow_the_node_name_label_and_the_namespace_selector(cluster, rig):
    cluster.put(NAMESPACES, {"metadata": {"name": "vendor", "labels": {"trusted": "yes"}}})
    rig.node("n1", "n2")
    rig.feature("n1", {"a": "1"}, namespace="vendor")
    rig.master("-options=restrictions: {nodeFeatureNamespaceSelector: {matchLabels: {trusted: 'yes'}}}")
    rig.expect("n1", {"label a": "1"})
    cluster.patch(f"{FEATURES.replace(NAMESPACE, 'vendor')}/n1", {"metadata": {"labels": {NODE_NAME_LABEL: "n2"}}})
    rig.expect("n1", {})
    rig.expect("n2", {"label a": "1"})
    cluster.patch(f"{NAMESPACES}/vendor", {"metadata": {"labels": None}})
    rig.expect("n2", {})


def test_a_group_follows_features_nodes_and_its_spec_and_is_repaired(cluster, rig):
    rig.node("w-2", "w-10")
    for name in ("w-2", "w-10", "w-3"):
        rig.feature(name, gpu={"count": "1"})
    rig.group(HAS_GPU)
    rig.master()
    rig.expect_members("w-10", "w-2")
    rig.node("w-3")
    cluster.request("DELETE", f"{NODES}/w-10")
    rig.feature("w-2")
    rig.expect_members("w-3")
    cluster.patch(f"{GROUPS}/g/status", {"status": {"nodes": [{"name": "wrong"}]}})
    rig.expect_members("w-3")
    cluster.patch(f"{GROUPS}/g", {"spec": {"featureGroupRules": [{"name": "all"}]}})
    rig.expect_members("w-2", "w-3")


def test_kubectl_shows_rules_and_groups_in_columns(cluster, rig):
    def first_row(kind):
        return cluster.kubectl("get", kind, "-n", NAMESPACE, "--no-headers").split()[:-1]

    rig.gpu_node()
    rig.group(HAS_GPU)
    rig.master()
    rig.expect_members("n1")
    eventually(lambda: first_row("nfr"), ["r", "True", "1", "rule-0"])
    assert first_row("nfg") == ["g", "rule", "n1"]


def test_holds_are_visible(cluster, rig):
    def events():
        return {(each["involvedObject"]["kind"], each["reason"]) for each in cluster.get("/api/v1/events")["items"]}

    rig.gpu_node()
    rig.feature("n1", gpu={"count": "2"}, ownerReferences=OWNED_BY_A_POD)
    master = rig.master()
    rig.expect("n1", ALL_MARKS)
    rig.rules(EVERY_KIND | {"labelsTemplate": "{{"})
    eventually(lambda: master.metric("nfd_master_marks_held", reason="broken_rule"), 4)
    cluster.request("DELETE", f"{FEATURES}/n1")
    eventually(lambda: master.metric("nfd_master_marks_held", reason="feature_lost"), 4)
    assert rig.marks("n1") == ALL_MARKS
    eventually(events, {("Node", "TaintAdded"), ("Node", "MarksHeld"), ("NodeFeatureRule", "RuleBroken")})
    rig.rules(EVERY_KIND)
    rig.feature("n1")
    rig.expect("n1", {})
    eventually(lambda: master.metric("nfd_master_marks_held"), 0)


def test_a_node_feature_of_one_and_a_half_megabytes(rig):
    rig.node("n1")
    rig.rules(EVERY_KIND)
    rig.master()
    rig.settle()
    padding = {f"option-{index}": "\x85" + "x" * 975 for index in range(1500)}
    rig.feature("n1", gpu=padding | {"count": "2"})
    rig.expect("n1", ALL_MARKS)


def test_prune_goes_on_after_a_node_that_fails(cluster, rig, proxy):
    rig.gpu_node()
    rig.node("a-first")
    rig.feature("a-first", {"a": "1"})
    master = rig.master()
    rig.expect("n1", ALL_MARKS)
    rig.expect("a-first", {"label a": "1"})
    master.kill()
    cluster.account("prune", PRUNE_ROLE)
    proxy.refuse = lambda method, target: "a-first" in target and 500

    def prune(*arguments):
        return cluster.start(
            "nfd-master", "-config=", "-prune", *arguments, kubeconfig=proxy.kubeconfig("prune")
        ).process.wait(60)

    assert (prune("-no-publish"), writes(proxy)) == (0, [])
    assert prune("-nfd-api-parallelism=1") == 1
    assert rig.marks("n1") == {} and "annotations" not in cluster.get(f"{NODES}/n1")["metadata"]
    proxy.heal()
    assert (prune(), rig.marks("a-first")) == (0, {})
    assert cluster.get(f"{NODE_FEATURE_RULES}/r")


@pytest.mark.parametrize("program", ["nfd-master", "nfd-gc"])
def test_a_port_in_use_ends_the_program(cluster, program):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon = cluster.start(program, f"-port={taken.getsockname()[1]}")
        assert daemon.process.wait(60) == 1
    assert "cannot listen" in daemon.log and "Traceback" not in daemon.log
