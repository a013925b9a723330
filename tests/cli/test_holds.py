"""`nfd holds`, and the holds in `plan` and `explain`, on dumps that a master has written."""

import json

import pytest

from nfd.api import names
from nfd.cli.main import NFD
from tests.engine.builders import F, when
from tests.master.fake_cluster import FakeCluster

GPU = {"name": "gpu", "labels": {"gpu": "true"}, **when("acme.gpu", "n")}
NAMES = ["n1", "n2", "n3"]
BUDGET = "safety: {removalBudget: 50%}"
KINDS = {names.NODES: "Node", names.NODE_FEATURES: "NodeFeature", names.NODE_FEATURE_RULES: "NodeFeatureRule"}


@pytest.fixture
def fake():
    cluster = FakeCluster()
    for name in NAMES:
        cluster.put_node({"canary": str(name == "n1").lower()}, name=name)
        cluster.put_feature(name=name, node=name, gpu={"n": "1"})
    cluster.put_rules(GPU)
    cluster.start(BUDGET)
    yield cluster
    cluster.close()


@pytest.fixture
def nfd(fake, tmp_path, capsys):
    def run(*arguments, status, rule=None):
        fake.wait()
        items = [
            each | {"kind": kind, "apiVersion": "v1" if kind == "Node" else names.API_VERSION}
            for collection, kind in KINDS.items()
            for each in fake.objects[collection].values()
        ]
        (dump := tmp_path / "dump.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        (config := tmp_path / "master.conf").write_text(BUDGET)
        if rule:
            head = {"apiVersion": names.API_VERSION, "kind": "NodeFeatureRule", "metadata": {"name": "r"}}
            (file := tmp_path / "rule.json").write_text(json.dumps(head | {"spec": {"rules": [rule]}}))
            arguments = (*arguments, "-f", str(file))
        assert NFD.run([*arguments, "--from", str(dump), "--master-config", str(config)]) == status
        out = capsys.readouterr().out
        return json.loads(out) if "-ojson" in arguments else " ".join(out.split())

    return run


def held(answer):
    return [(each["key"].removeprefix(F), each["reason"], each.get("nodes")) for each in answer["holds"]]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (GPU | {"labels": {"card": "true"}}, [("gpu", "budget", NAMES)]),
        (GPU | when("pci.devices", "vendor"), [("gpu", "broken_rule", NAMES)]),
        (GPU | when("node.labels", "canary"), [("gpu", "broken_rule", NAMES)]),
        (GPU | when("node.label", "canary", "IsTrue"), [("gpu", "budget", ["n2", "n3"])]),
        (GPU | when("node.label", "canary", "IsFalse"), []),
        (GPU | {"labels": {"gpu": "yes"}}, [("gpu", "budget", NAMES)]),
    ],
)
def test_plan_predicts_the_holds_of_the_master(fake, nfd, rule, expected):
    assert held(nfd("plan", "-ojson", rule=rule, status=1)) == expected
    fake.put_rules(rule)
    assert held(nfd("holds", "-ojson", status=len(expected))) == expected


def test_plan_and_explain_name_the_budget(fake, nfd):
    assert f"would hold {F}gpu on 3 nodes, because the change exceeds safety.removalBudget" in nfd(
        "plan", "--delete=r", status=1
    )
    fake.delete_rules()
    assert held(nfd("explain", "n1", "-ojson", status=0)) == [("gpu", "budget", None)]
    assert f"The master holds {F}gpu, because the change exceeds" in nfd("explain", "n1", "gpu", status=0)


def test_a_selector_narrows_the_holds(fake, nfd):
    fake.delete_rules()
    assert held(nfd("holds", "-ojson", "-l", "canary=false", status=1)) == [("gpu", "budget", ["n2", "n3"])]
