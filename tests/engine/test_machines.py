"""Nodes that are alike share one evaluation, and that must never show in a decision."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nfd.api import names
from nfd.engine.store.objects import decode_node_feature
from tests.engine.builders import F, decision, feature, feature_object, inputs_with, node, taints, when

CONFIG = "enableTaints: true"
EVERY_NAME = {"matchFeatures": [{"feature": "acme.gpu", "matchName": {"op": "InRegexp", "value": ["."]}}]}
RULES = [
    {"labels": {"a": "1"}, **when("acme.gpu", "n", "Gt", "1")},
    {"labels": {"a": "2"}, **when("acme.gpu", "m", "DoesNotExist")},
    {"labels": {"b": "@acme.gpu.m"}},
    {"extendedResources": {"r": "@acme.gpu.n"}, **when("acme.flags", "x")},
    {"labelsTemplate": "{{ range .acme.gpu }}{{ .Name }}={{ .Value }}\n{{ end }}", **EVERY_NAME},
    {"labelsTemplate": "nic={{ range .acme.nic }}{{ .n }}{{ end }}", **when("acme.nic", "m", "DoesNotExist")},
    {"labelsTemplate": "printed=@acme.gpu.v", **when("acme.gpu", "n")},
    {"vars": {"v": "1"}, **when("acme.flags", "y", "DoesNotExist")},
    {"labels": {"c": "1"}, **when("rule.matched", "v")},
    {"taints": taints("a.io/t:NoExecute"), **when("acme.gpu", "n", "In", "two")},
    {"labels": {"d": "1"}, **when("node.label", "zone", "In", "a")},
]
ELEMENTS = st.dictionaries(st.sampled_from("nmv"), st.sampled_from(["1", "2", "two"]))
FEATURES = {
    "gpu": ("attributes", "acme.gpu", ELEMENTS),
    "gpu as flags": ("flags", "acme.gpu", st.dictionaries(st.sampled_from("nm"), st.just({}))),
    "flags": ("flags", "acme.flags", st.dictionaries(st.sampled_from("xyz"), st.just({}))),
    "nic": ("instances", "acme.nic", st.lists(st.fixed_dictionaries({"attributes": ELEMENTS}), max_size=1)),
    "matched": ("attributes", "rule.matched", ELEMENTS),
}
TRAITS = {
    **{name: st.none() | elements for name, (_, _, elements) in FEATURES.items()},
    "labels": st.dictionaries(st.sampled_from("ae"), st.sampled_from(["1", "@acme.gpu.v", "not valid"])),
    "settings": st.sampled_from("ab"),
    "namespace": st.sampled_from(["nfd", "vendor"]),
    "zone": st.sampled_from("ab"),
}


def published(name, traits):
    annotations = {names.WORKER_SETTINGS_ANNOTATION: traits["settings"]}
    made = feature_object(
        traits["labels"], name=name, node=name, namespace=traits["namespace"], annotations=annotations
    )
    for trait, (kind, feature_name, _) in FEATURES.items():
        if traits[trait] is not None:
            made["spec"]["features"].setdefault(kind, {})[feature_name] = {"elements": traits[trait]}
    return decode_node_feature(json.dumps(made).encode())


@given(st.lists(st.sampled_from(RULES), max_size=5), st.fixed_dictionaries(TRAITS), st.fixed_dictionaries(TRAITS))
def test_a_node_that_differs_from_another_in_one_trait_is_decided_as_if_it_were_alone(listed, usual, other):
    fleet = {"first": usual, **{f"n{index}": usual | {trait: other[trait]} for index, trait in enumerate(other)}}
    together = inputs_with([published(name, traits) for name, traits in fleet.items()], listed, CONFIG)
    for name, traits in fleet.items():
        alone = inputs_with([published(name, traits)], listed, CONFIG)
        new = node({"zone": traits["zone"]}, name=name)
        assert decision(together, new).patch.patches == decision(alone, new).patch.patches


@pytest.mark.parametrize(("second", "is_shared"), [({"n": "2", "serial": "b"}, True), ({"n": "3"}, False)])
def test_elements_that_no_rule_names_do_not_make_another_machine(second, is_shared):
    objects = [feature(gpu={"n": "2", "serial": "a"}), feature(name="n2", node="n2", gpu=second)]
    inputs = inputs_with(objects, RULES[:1])
    first, other = (decision(inputs, node(name=name)).desired for name in ("n1", "n2"))
    assert (first.shared_sources is other.shared_sources, other.outputs["label"]) == (is_shared, {F + "a": "1"})


@pytest.mark.parametrize(
    ("listed", "labels"),
    [
        ([{"labels": {"serial": "@acme.gpu.serial"}}], None),
        ([{"labelsTemplate": "serial=@acme.gpu.serial", **when("acme.gpu", "n")}], None),
        ([], {"serial": "@acme.gpu.serial"}),
    ],
    ids=["rule", "template", "NodeFeature"],
)
def test_a_reference_reads_the_nodes_own_element(listed, labels):
    objects = [feature(labels, name=name, node=name, gpu={"n": "2", "serial": name}) for name in ("n1", "n2")]
    inputs = inputs_with(objects, listed)
    for name in ("n1", "n2"):
        assert decision(inputs, node(name=name)).desired.outputs["label"] == {F + "serial": name}
