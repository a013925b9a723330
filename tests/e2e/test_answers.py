"""explain, plan and `kubectl nfd test` against a cluster, beside a running master."""

import json
import subprocess

import msgspec
import pytest

from lab.cluster import BIN, NAMESPACE, grant
from lab.programs import program
from nfd.api import names
from nfd.api.meta import ObjectMeta
from nfd.api.names import FEATURE_PREFIX as F
from nfd.engine.holds.annotations import record_of
from tests.e2e.rig import ALL_MARKS, eventually
from tests.engine.builders import when
from tests.preview.objects import config_map, master, pod, rule_object


def plugin(kubeconfig, *arguments):
    env = {"PATH": str(BIN), "KUBECONFIG": str(kubeconfig)}
    command = [program("kubectl"), "nfd", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120, check=False)


@pytest.fixture
def converged(cluster, rig):
    deployments = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments"
    cluster.put(
        f"/api/v1/namespaces/{NAMESPACE}/configmaps", config_map("c", {"nfd-master.conf": "enableTaints: true"})
    )
    cluster.put(deployments, master(config_map={"name": "c"}))
    rig.gpu_node()
    rig.master()
    rig.expect("n1", ALL_MARKS)
    yield cluster
    cluster.request("DELETE", deployments)


def test_plan_foretells_what_the_master_does(converged, rig, tmp_path):
    admin = converged.kubeconfig()
    assert plugin(admin, "plan").returncode == 0
    placed = pod("p", "n1", nodeSelector={F + "gpu": "true"}, containers=[{"name": "c", "image": "i"}])
    converged.put("/api/v1/namespaces/default/serviceaccounts", {"metadata": {"name": "default"}})
    converged.put("/api/v1/namespaces/default/pods", placed)
    edit = {"labels": {"gpu": "many"}}
    (tmp_path / "new.json").write_text(json.dumps(rule_object(edit)))

    answer = json.loads(plugin(admin, "plan", "-f", tmp_path / "new.json", "-ojson").stdout)
    assert {(each["kind"], each["to"]) for each in answer["changes"]} == {
        ("label", "many"),
        ("annotation", None),
        ("extendedResource", None),
        ("taint", None),
    }
    assert [each["name"] for each in answer["pods"]] == ["p"]
    assert [(hold["key"], hold["reason"]) for hold in answer["holds"]] == [(F + "gpu", "in_use")]
    rig.rules(edit)
    rig.expect("n1", {"label gpu": "true"})
    assert plugin(admin, "holds", "approve", "gpu").returncode == 0
    rig.expect("n1", {"label gpu": "many"})
    assert plugin(admin, "plan").returncode == 0


def test_a_reader_of_nfds_objects_alone_is_told_what_is_unknown(converged):
    rights = [grant("", "nodes", "get list"), grant(names.GROUP, "nodefeatures nodefeaturerules", "list")]
    reader = converged.account("rule-reader", rights)
    assert "no permission to read deployments" in plugin(reader, "plan", "--delete=r").stderr
    answer = json.loads(plugin(reader, "plan", "--delete=r", "-ojson", "--assume-defaults").stdout)
    assert answer["settings"].startswith("the defaults")
    assert any("no permission to read pods" in note for note in answer["notes"])
    answer = json.loads(plugin(reader, "explain", "n1", "gpus", "-ojson").stdout)
    assert [(each["value"], each["origin"]) for each in answer["marks"]] == [("2", 'rule "rule-0" of r')]
    assert {call["verb"] for call in converged.calls_of_account("rule-reader")} <= {"get", "list"}


def test_kubectl_nfd_test_merges_in_the_masters_order(cluster, rig, tmp_path):
    rig.feature("n1", gpu={"count": "2"})
    rig.feature("n1", gpu={"count": "3"}, namespace="default", name="a")
    (tmp_path / "r.json").write_text(
        json.dumps(rule_object({"labels": {"a": "@acme.gpu.count"}, **when("acme.gpu", "count")}))
    )
    done = plugin(cluster.kubeconfig(), "test", "-f", tmp_path / "r.json", "-n", "n1")
    assert done.stdout.splitlines() == [
        "Evaluating NodeFeatureRule against Node n1",
        f'Found 2 NodeFeature objects for node "n1": {NAMESPACE}/n1, default/a',
        "Processing rule:  rule-0",
        "***\tLabels\t***",
        "a=3",
        "NodeFeatureRule is valid for Node n1",
    ]


@pytest.mark.parametrize("budget", ["1", "2"])
def test_the_master_holds_what_plan_said(cluster, rig, tmp_path, budget):
    (config := tmp_path / "master.conf").write_text(f"safety: {{removalBudget: {budget}}}")
    (rules := tmp_path / "rules").mkdir()
    for name in ("n1", "n2", "n3"):
        rig.node(name)
        rig.feature(name, gpu={"count": "2"})
    rig.rules({"labels": {"gpu": "true"}, **when("acme.gpu", "count")})
    placed = pod("p", "n1", nodeSelector={F + "gpu": "true"}, containers=[{"name": "c", "image": "i"}])
    cluster.put("/api/v1/namespaces/default/pods", placed)
    rig.master(f"-config={config}")
    for name in ("n1", "n2", "n3"):
        rig.expect(name, {"label gpu": "true"})

    plan = plugin(cluster.kubeconfig(), "plan", "-f", rules, "--sync", "--master-config", config, "-ojson")
    foretold = {node: held["reason"] for held in json.loads(plan.stdout)["holds"] for node in held["nodes"]}
    assert foretold == {"n1": "in_use"} | ({"n2": "budget", "n3": "budget"} if budget == "1" else {})
    cluster.request("DELETE", names.NODE_FEATURE_RULES)

    def held_by_the_master():
        nodes = [msgspec.convert(node["metadata"], ObjectMeta) for node in cluster.get(names.NODES)["items"]]
        labelled = [node for node in nodes if F + "gpu" in node.labels]
        return {node.name: next(iter(record_of(node, "", NAMESPACE).held.values()), None) for node in labelled}

    eventually(held_by_the_master, foretold)
