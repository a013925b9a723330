import pytest

from nfd.engine.desired import evaluate_group
from nfd.engine.limits import WorkMeter
from nfd.engine.result_cache import RuleResultCache
from nfd.engine.steps import run_to_end
from nfd.rules.rule import CompiledRule
from tests.engine.builders import F, decision, feature, inputs_with, node, rules, taints, when


def desired(*listed, objects=(), config="enableTaints: true", **settings):
    return decision(inputs_with(objects, listed, config, **settings), node()).desired


def test_objects_merge_with_the_masters_namespace_first_and_later_ones_winning():
    objects = [
        feature(
            {"x": "vendor", F + "y": "full", "y": "bare"}, name="a", namespace="b", gpu={"n": "2"}, nic=[{"id": "b"}]
        ),
        feature({"x": "worker"}, gpu={"n": "1", "m": "1"}, nic=[{"id": "a"}]),
    ]
    order = {"labelsTemplate": "nics={{ range .acme.nic }}{{ .id }}{{ end }}", **when("acme.nic", "id")}
    found = desired(order, {"labels": {"n": "@acme.gpu.n", "m": "@acme.gpu.m"}}, objects=objects).outputs["label"]
    assert found == {F + "x": "vendor", F + "y": "full", F + "nics": "ab", F + "n": "2", F + "m": "1"}


def test_third_party_labels_can_be_denied_while_their_features_count():
    objects = [feature({"own": "1"}), feature({"theirs": "1"}, name="other", gpu={"n": "2"})]
    config = "restrictions: {denyNodeFeatureLabels: true}"
    assert desired({"labels": {"n": "@acme.gpu.n"}}, objects=objects, config=config).outputs["label"] == {
        F + "own": "1",
        F + "n": "2",
    }


def test_references_resolve_last_and_only_the_winning_value_is_judged():
    found = desired(
        {
            "labels": {"late": "@rule.matched.x", "spoilt": "good", "lost": "@a.b"},
            "annotations": {"raw": "@rule.matched.x"},
        },
        {"labels": {"spoilt": "not valid"}, "vars": {"x": "1"}},
    )
    assert (found.outputs["label"], found.outputs["annotation"]) == ({F + "late": "1"}, {F + "raw": "@rule.matched.x"})
    assert {(each.key, each.origin.name) for each in found.rejections} == {
        (F + "spoilt", "rule-1"),
        (F + "lost", "rule-0"),
    }


def test_a_failing_rule_costs_only_itself():
    found = desired(
        {"labels": {"a": "1"}, **when("acme.gpu", "n", "Gt", "1")},
        {"labels": {"b": "1"}},
        objects=[feature(gpu={"n": "two"})],
    )
    assert found.outputs["label"] == {F + "b": "1"}
    assert [(rule.name, cause) for rule, cause in found.failures] == [
        ("rule-0", 'acme.gpu: n: "two" is not an integer')
    ]


@pytest.mark.parametrize(
    ("config", "kept"),
    [
        ("", ["a", "profile.node.kubernetes.io/b", "k8s.io/d", "x.a.io/e", "a.io/f"]),
        ("denyLabelNs: ['*.a.io', k8s.io]", ["a", "profile.node.kubernetes.io/b", "a.io/f"]),
        (
            "{denyLabelNs: ['*'], extraLabelNs: [a.io, node-role.kubernetes.io]}",
            ["node-role.kubernetes.io/c", "a.io/f"],
        ),
        ("labelWhiteList: ^[ae]", ["a", "x.a.io/e"]),
        ("restrictions: {disableLabels: true}", []),
    ],
)
def test_label_filters(config, kept):
    keys = ["a", "profile.node.kubernetes.io/b", "node-role.kubernetes.io/c", "k8s.io/d", "x.a.io/e", "a.io/f"]
    found = desired({"labels": dict.fromkeys(keys, "") | {"node-role.kubernetes.io/bad": "not valid"}}, config=config)
    assert {key.removeprefix(F) for key in found.outputs["label"]} == set(kept)


def test_what_the_api_server_would_refuse_is_dropped_alone():
    resources = {
        F + "half": "500m",
        "a.io/half": "500m",
        F + "minus": "-1",
        "a.io/word": "x",
        "cpu": "1",
        "hugepages-1Gi": "1",
    }
    bad_taints = [
        "bare:NoSchedule",
        "a.io/a b:NoSchedule",
        "a.io/v=not valid:NoSchedule",
        "a.io/e:Never",
        "kubernetes.io/r:NoExecute",
    ]
    found = desired(
        {
            "labels": {"bare": "not valid", "good": "1"},
            "annotations": {"fits": "é" * 512, "long": "é" * 513, "profile.node.kubernetes.io/a": ""},
            "extendedResources": resources,
            "taints": taints(*bad_taints, "a.io/good:NoExecute"),
        },
        auto_prefix=False,
    )
    expected = {
        "label": ["good"],
        "annotation": ["fits"],
        "extendedResource": [F + "half"],
        "taint": ["a.io/good:NoExecute"],
    }
    assert {kind: list(marks) for kind, marks in found.outputs.items()} == expected


def test_a_repeated_taint_keeps_the_first_place_and_the_last_value():
    found = desired(
        {"taints": taints("a.io/a=1:NoSchedule", "a.io/b:NoSchedule")}, {"taints": taints("a.io/a=2:NoSchedule")}
    )
    assert list(found.outputs["taint"].items()) == [("a.io/a:NoSchedule", "2"), ("a.io/b:NoSchedule", "")]


def test_equal_sets_are_kept_once():
    first, second = feature(gpu={"n": "x" * 5000}), feature(gpu={"n": "x" * 5000}, node="n2")
    assert first.features["acme.gpu"][0] is second.features["acme.gpu"][0]


def test_a_group_goes_on_after_a_failing_rule_and_has_only_nodes_with_an_object():
    index = inputs_with([feature(gpu={"n": "two"})]).features
    listed = rules(when("acme.gpu", "n", "Gt", "1"), when("acme.gpu", "m") | {"vars": {"x": "1"}}).spec.rules
    listed += rules(when("rule.matched", "x", "DoesNotExist")).spec.rules
    compiled = [RuleResultCache(CompiledRule(each)) for each in listed]
    is_member, errors = run_to_end(evaluate_group(index.merged("n1"), compiled, WorkMeter()))
    assert (is_member, list(errors)) == (True, ["rule-0"])
    assert run_to_end(evaluate_group(index.merged("n2"), compiled, WorkMeter())) == (False, {})
