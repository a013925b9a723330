import json

import pytest

from nfd.api.names import FEATURE_PREFIX as F
from nfd.cli.main import KUBECTL_NFD
from tests.engine.builders import when
from tests.fleet.samples import node
from tests.preview.objects import HAS_GPU, features, master, pod, rule_object

GPU_RULE = rule_object({"labels": {"gpu": "true"}, **HAS_GPU})
FLEET = [node("n1", {"rack": "a"}, {"gpu": "true"}), features("n1"), node("n2"), features("n2", {"pci.device": []})]
FLEET += GPU_RULE, master("-enable-taints")


@pytest.fixture
def plan(run, write):
    def plan(objects, *arguments, apply=None):
        arguments += ("-f", write("new.yaml", apply)) if apply else ()
        status, out, err = run(
            "plan", *arguments, "-ojson", "--from", write("dump.yaml", *objects), program=KUBECTL_NFD
        )
        answer = json.loads(out)
        assert (status, err) == (1 if answer["changes"] else 0, "")
        return answer

    return plan


def change(node, key, before, after, kind="label"):
    return {"node": node, "kind": kind, "key": key, "from": before, "to": after}


def test_a_converged_cluster_has_no_changes(plan):
    assert plan(FLEET)["changes"] == plan(FLEET, apply=GPU_RULE)["changes"] == []


def test_without_arguments_it_shows_how_nodes_differ(plan):
    objects = [*FLEET, node("n2", {"foreign": "1"}, {"stale": "1"})]
    assert plan(objects)["changes"] == [change("n2", F + "stale", "1", None)]


def test_deleting_replacing_and_adding(plan):
    assert plan(FLEET, "--delete=r")["changes"] == [change("n1", F + "gpu", "true", None)]
    assert plan(FLEET, apply=rule_object({"labels": {"gpu": "yes"}, **HAS_GPU}))["changes"] == [
        change("n1", F + "gpu", "true", "yes")
    ]
    taint = {"key": "a.io/t", "effect": "NoSchedule"}
    added = rule_object(
        {"annotations": {"a": "1"}, "extendedResources": {"b": "2"}, "taints": [taint], **HAS_GPU}, name="s"
    )
    assert plan(FLEET, apply=added)["changes"] == [
        change("n1", F + "a", None, "1", "annotation"),
        change("n1", F + "b", None, "2", "extendedResource"),
        change("n1", "a.io/t:NoSchedule", None, "", "taint"),
    ]


def test_what_is_due_anyway_is_told_apart(plan):
    changes = plan([*FLEET, node("n2", owned={"stale": "1"})], "--delete=r")["changes"]
    assert [(each["node"], each.get("dueAnyway")) for each in changes] == [("n1", None), ("n2", True)]


def required(*terms):
    terms = [{"matchExpressions": [{"key": key, "operator": op} for key, op in each]} for each in terms]
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    }


@pytest.mark.parametrize(
    ("made", "keys"),
    [
        (pod("p", "n1", nodeSelector={F + "gpu": "true"}), [F + "gpu"]),
        (pod("p", "n1", "Succeeded", nodeSelector={F + "gpu": "true"}), []),
        (pod("p", "n2", nodeSelector={F + "gpu": "true"}), []),
        (pod("p", "n1", nodeSelector={"rack": "a"}), []),
        (pod("p", "n1", **required([(F + "gpu", "Exists"), ("rack", "Exists")])), [F + "gpu"]),
        (pod("p", "n1", **required([(F + "gpu", "Exists")], [("rack", "Exists")])), []),
        (pod("p", "n1", **required([(F + "new", "DoesNotExist")])), [F + "new"]),
    ],
)
def test_pods_that_labels_placed(made, keys, plan):
    hits = plan([*FLEET, made], apply=rule_object({"labels": {"new": "1"}}))["pods"]
    assert [(each["namespace"], each["name"], each["node"], each["key"]) for each in hits] == [
        ("default", "p", "n1", key) for key in keys
    ]


@pytest.mark.parametrize(
    ("effect", "tolerations", "fates"),
    [
        ("NoExecute", [], ["it is evicted"]),
        ("NoSchedule", [], []),
        ("NoExecute", [{"operator": "Exists"}], []),
        ("NoExecute", [{"key": "a.io/t", "value": "v"}], []),
        ("NoExecute", [{"key": "a.io/t", "value": "w"}], ["it is evicted"]),
        ("NoExecute", [{"operator": "Exists", "effect": "NoSchedule"}], ["it is evicted"]),
        ("NoExecute", [{"operator": "Exists", "tolerationSeconds": 30}], ["it is evicted after 30 s"]),
    ],
)
def test_pods_under_a_new_taint(effect, tolerations, fates, plan):
    tainting = rule_object({"taints": [{"key": "a.io/t", "value": "v", "effect": effect}]}, name="s")
    hits = plan([*FLEET, pod("p", "n1", tolerations=tolerations)], apply=tainting)["pods"]
    assert [each["effect"] for each in hits] == fates


def test_notes_say_why_new_rules_do_less_than_expected(plan):
    listed = {"labels": {"kubernetes.io/a": "1"}}, {"labels": {"a": "1"}, **when("system.osrelease", "ID", "Gt", "1")}
    notes = "\n".join(plan(FLEET, apply=rule_object(*listed, name="s"))["notes"])
    assert "On 2 nodes, the label kubernetes.io/a is dropped" in notes
    assert 'On 2 nodes, the rule "rule-1" of s fails' in notes


def test_a_dump_without_pods_is_not_taken_for_a_cluster_without_them(plan):
    assert plan(FLEET, "--delete=r")["notes"][0].startswith("Pods are not checked")


def test_a_misspelt_field_is_not_passed_over_in_silence(run, write):
    rules = write("new.yaml", rule_object({"labels": {"gpu": "true"}, "matchFeature": []}))
    _, _, err = run("plan", "-f", rules, "--from", write("dump.yaml", *FLEET))
    assert err.startswith(f"Warning: {rules}:1:") and err.endswith("did you mean matchFeatures?\n")


def test_many_nodes_and_values_stay_a_few_lines(run, write):
    names = [f"n{number}" for number in range(9)]
    dump = write("dump.yaml", *map(node, names), *map(features, names), rule_object())
    rules = write("new.yaml", rule_object({"labels": {"a.io/all": "1", "a.io/own": "@system.name.nodename"}}))
    lines = run("plan", "-f", rules, "--from", dump)[1].splitlines()
    assert lines[:2] == [
        "9 of 9 nodes would change.",
        "  + label a.io/all=1 is added to 9 nodes: n0, n1, n2, n3, n4 and 4 more",
    ]
    assert lines[7] == "    and with other values on 4 nodes; -o json lists them"


@pytest.mark.parametrize(
    ("arguments", "content", "cause"),
    [
        (["--delete=rr"], GPU_RULE, 'no NodeFeatureRule or NodeBaseline "rr" to delete; did you mean "r"?'),
        (["--delete=r"], GPU_RULE, "both applied and deleted"),
        ([], "", "it is empty"),
        ([], rule_object(name=""), "has no metadata.name"),
        ([], node("n1"), "it has only kind"),
    ],
)
def test_errors(arguments, content, cause, run, write):
    status, out, err = run("plan", *arguments, "-f", write("new.yaml", content), "--from", write("dump.yaml", *FLEET))
    assert (status, out) == (2, "") and cause in err
