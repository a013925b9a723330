import json

import msgspec
import pytest

from nfd.api.names import FEATURE_PREFIX as F
from nfd.api.workloads import Placement
from nfd.preview.explain_pod import extended_requests
from tests.engine.builders import when
from tests.fleet.samples import node, save
from tests.preview.objects import HAS_GPU, features, pod, rule_object

CARDS = "a.io/cards"
TOLERANT = {"tolerations": [{"operator": "Exists"}]}


def asking(number, **more):
    return {"resources": {"limits": {CARDS: number, "cpu": "1"}}, **more}


def affinity(*terms):
    listed = [{"matchExpressions": [{"key": key, "operator": "Exists"} for key in term]} for term in terms]
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": listed}}}
    }


FLEET = [
    node("cpu-1", {"rack": "a"}),
    features("cpu-1", {"pci.device": []}),
    node("gpu-1", {"rack": "b"}, owned={"gpu": "true"})
    | {"spec": {"taints": [{"key": "a.io/gpu", "effect": "NoSchedule"}]}, "status": {"allocatable": {CARDS: "8"}}},
    features("gpu-1"),
    node("old-1", {"rack": "c"}) | {"spec": {"unschedulable": True}},
    pod("busy", "gpu-1", containers=[asking("6")]),
    pod("done", "gpu-1", "Succeeded", containers=[asking("2")]),
    rule_object(
        {"labels": {"gpu": "true"}, **HAS_GPU},
        {"labels": {"fpga": "true"}, **when("pci.device", "vendor", "In", "10ee")},
    ),
]


@pytest.fixture
def explain(run, tmp_path):
    def explain(spec, *arguments, name="pod/train"):
        dump = save(tmp_path / "dump.json", [*FLEET, pod("train", "", "Pending", **spec)])
        return run("explain", name, *arguments, "--from", dump)

    return explain


@pytest.mark.parametrize(
    ("spec", "key", "reason"),
    [
        ({"nodeSelector": {"rack": "z"}}, "rack", 'the value is "a" on 1 node, "b" on 1 node'),
        ({"nodeSelector": {"gpu": "true"}}, "gpu", f"No Node has gpu, but some have {F}gpu"),
        (
            {"nodeSelector": {F + "fpga": "true", "rack": "b"}},
            F + "fpga",
            'On gpu-1, rule "rule-1" of r does not match',
        ),
        ({"nodeSelector": {F + "gpu": "true"}}, "a.io/gpu", "does not tolerate the taint a.io/gpu:NoSchedule of gpu-1"),
        ({"nodeSelector": {"rack": "c"}}, "node.kubernetes.io/unschedulable", "of old-1"),
        ({"containers": [asking("3")], **TOLERANT}, CARDS, "at most 8, and other pods leave at most 2 free"),
        ({"nodeSelector": {F + "gpu": "true", "rack": "a"}, **TOLERANT}, "rack", "where something else is lacking"),
        (affinity(["none"], [F + "gpu"]), "a.io/gpu", "does not tolerate"),
        (affinity(["rack", "none"]), "none", "no rule or NodeFeature would set it"),
    ],
)
def test_what_keeps_the_pod_off(explain, spec, key, reason):
    [unmet] = json.loads(explain(spec, "-ojson")[1])["unmet"]
    assert unmet["key"] == key
    assert reason in unmet["reason"]


@pytest.mark.parametrize(
    ("spec", "nodes"),
    [
        ({}, ["cpu-1"]),
        (affinity(["none"], ["rack"]), ["cpu-1"]),
        ({"containers": [asking("2")], **TOLERANT}, ["gpu-1"]),
    ],
)
def test_nothing_is_unmet_if_a_node_admits_it(explain, spec, nodes):
    answer = json.loads(explain(spec, "-ojson")[1])
    assert (answer["nodes"], answer["unmet"]) == (nodes, [])


def test_the_text_counts_nodes_and_shows_the_expression(explain):
    status, out, _ = explain({"nodeSelector": {F + "fpga": "true", "rack": "b"}, **TOLERANT})
    assert status == 0
    assert out.splitlines()[1:3] == [f"✗ label {F}fpga=true  0 of 3 nodes", "✓ label rack=b  1 of 3 nodes"]
    assert "pci.device vendor: expected 10ee" in out


@pytest.mark.parametrize(
    ("name", "arguments", "error"),
    [
        ("pod/trian", [], '"train"'),
        ("pod/train", ["-n", "ml"], "-n names another"),
        ("train", ["-n", "ml"], "pod/train"),
    ],
)
def test_a_wrong_name_gets_a_hint(explain, name, arguments, error):
    status, out, err = explain({}, *arguments, name=name)
    assert (status, out) == (2, "")
    assert error in err


@pytest.mark.parametrize(
    ("spec", "total"),
    [
        ({"containers": [asking(1), asking("2")], "overhead": {CARDS: "1"}}, 4),
        ({"initContainers": [asking("4")], "containers": [asking("1")]}, 4),
        ({"initContainers": [asking("1", restartPolicy="Always"), asking("4")], "containers": [asking("1")]}, 5),
        ({"initContainers": [asking("2"), asking("1", restartPolicy="Always")], "containers": [asking("2")]}, 3),
    ],
)
def test_requests_add_up_as_in_the_scheduler(spec, total):
    assert extended_requests(msgspec.convert(spec, Placement)) == {CARDS: total}
