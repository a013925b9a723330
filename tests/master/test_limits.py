"""One object costs only itself, and another master cannot make this one flap."""

import pytest

from nfd.api.names import NODES
from nfd.rules.rule import CompiledRule
from tests.engine.builders import POD, F, taints, when

HAS_GPU = when("acme.gpu", "n")
GPU = {"labels": {"gpu": "true"}, **HAS_GPU}
ENDLESS = {"labelsTemplate": "{{ range until 2000 }}{{ $x := until 60000 | len }}{{ end }}", **HAS_GPU}
PRINTS_MUCH = {"varsTemplate": 'a={{ repeat 1900000 "x" }}', **HAS_GPU}
LARGE_PATTERN = {"labels": {"x": "1"}, **when("acme.gpu", "n", "InRegexp", r"\pL{1000}")}


@pytest.fixture
def evaluations(monkeypatch):
    made, evaluate = [], CompiledRule.evaluate
    monkeypatch.setattr(CompiledRule, "evaluate", lambda rule, lookup: made.append(rule) or evaluate(rule, lookup))
    return made


@pytest.mark.parametrize("costly", [ENDLESS, PRINTS_MUCH, LARGE_PATTERN], ids=["time", "output", "patterns"])
def test_an_object_that_costs_too_much_fails_as_a_whole_and_removes_nothing(fake, costly, evaluations):
    fake.put_feature(gpu={"n": "1"})
    fake.put_rules(GPU)
    fake.start()
    fake.put_rules(GPU, {"labels": {"new": "1"}}, *[costly] * 200)
    fake.put_rules({"labels": {"other": "1"}}, name="z")
    fake.wait(10)
    assert fake.labels() == {"gpu": "true", "other": "1"}
    assert len(evaluations) < 20 or costly is LARGE_PATTERN
    assert [each["involvedObject"]["name"] for each in fake.events][:1] == ["r"]
    fake.delete_rules()
    assert fake.labels() == {"other": "1"}


def test_an_object_that_is_costly_on_many_nodes_is_suspended(fake, evaluations):
    for number in range(30):
        fake.put_node(name=f"n{number}")
        fake.put_feature(name=f"n{number}", node=f"n{number}", gpu={"n": str(number)})
    fake.put_rules(ENDLESS)
    fake.start()
    assert len(evaluations) == 5


@pytest.mark.parametrize("source", ["NodeFeature vendor/n1", "NodeFeatureRule r"])
def test_beyond_2000_labels_the_largest_source_is_dropped_and_named(fake, source):
    many = [{f"{part}-{number}": "1" for number in range(100)} for part in range(20)]
    fake.put_feature({f"own-{number}": "1" for number in range(150)})
    if "Rule" in source:
        fake.put_rules(*({"labels": each} for each in many))
    else:
        fake.put_feature({key: "1" for each in many for key in each}, namespace="vendor")
    fake.start()
    assert len(fake.labels()) == 150
    assert source in fake.events[0]["message"]


@pytest.mark.parametrize(
    ("config", "rule"),
    [
        ("enableTaints: true", {"taints": taints("a.io/t:NoExecute")}),
        ("denyLabelNs: [a.io]", {"labels": {"a.io/b": "1"}}),
        ("restrictions: {disableExtendedResources: true}", {"extendedResources": {"a.io/b": "1"}}),
    ],
)
def test_two_masters_with_different_settings_come_to_rest(fake, config, rule, logged):
    fake.put_feature({"a": "1"})
    fake.put_rules(rule)
    fake.start(config)
    fake.start()
    fake.wait(60)
    writes = len(fake.writes)
    fake.wait(1800)
    assert len(fake.writes) == writes <= 12
    assert any("-instance" in line for line in logged())
    assert any(each["reason"] == "MasterConflict" and "-instance" in each["message"] for each in fake.events)
    fake.edit_node({"metadata": {"labels": {F + "a": None}}})
    fake.wait(0.1)
    assert fake.node().metadata.labels[F + "a"] == "1"


def test_a_writer_that_keeps_setting_another_value_wins_for_an_hour(fake):
    fake.put_feature({"a": "1"})
    fake.start()
    for _ in range(600):
        if fake.node().metadata.labels[F + "a"] != "2":
            fake.edit_node({"metadata": {"labels": {F + "a": "2"}}})
        fake.wait(0.1)
    assert fake.labels() == {"a": "2"}
    fake.wait(3600)
    assert fake.labels() == {"a": "1"}


def test_a_person_who_removes_a_label_and_its_tracking_now_and_then_is_always_corrected(fake):
    fake.put_feature({"a": "1"})
    fake.start()
    for _ in range(10):
        fake.put(NODES, {"metadata": {"name": "n1"}})
        assert fake.labels() == {"a": "1"}
        fake.wait(20)


def test_two_masters_that_differ_only_in_their_guard_annotations_come_to_rest(fake):
    fake.put_feature({"a": "1"})
    fake.put_feature(namespace="vendor", owners=POD)
    fake.start()
    fake.start("safety: {gracePeriod: 0s}")
    fake.wait(1800)
    assert len(fake.writes) <= 12
    assert "MasterConflict" in [each["reason"] for each in fake.events]
