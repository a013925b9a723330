"""What kubectl shows: the status of rules, and an Event for each removal. Also startup taints and `node.label`."""

import itertools

import pytest

from nfd.api.names import NODE_FEATURE_RULES
from nfd.kube.errors import api_error
from tests.engine.builders import POD, F, taints, when
from tests.master.fake_cluster import GROUPS

GPU = {"labels": {"gpu": "true"}, **when("acme.gpu", "n", "Gt", "1")}


def put_nodes(fake, *counts):
    for number, count in enumerate(counts, 1):
        fake.put_node(name=f"n{number}")
        fake.put_feature(name=f"n{number}", node=f"n{number}", gpu={"n": count})


def status(fake):
    fake.wait(12)
    stored = fake.objects[NODE_FEATURE_RULES]["r"]
    found = stored["status"]
    assert found["observedGeneration"] == stored["metadata"]["generation"]
    ready, degraded = found["conditions"]
    assert (ready["type"], degraded["type"]) == ("Ready", "Degraded")
    reason = degraded["reason"] if degraded["status"] == "True" else ready["reason"]
    return ready["status"], reason, [(each["matchedNodes"], each["failedNodes"]) for each in found["rules"]]


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        ({"vars": {"a": "1"}}, ("True", "Valid", [(2, 0), (3, 0)])),
        ({"vars": {"a": "1"}, **when("acme.gpu", "n", "InRegexp", "(")}, ("False", "Invalid", [(2, 0), (0, 3)])),
        ({"vars": {"a": "1"}, **when("pci.devices", "vendor")}, ("True", "LintError", [(2, 0), (0, 0)])),
        (
            {"varsTemplate": "a={{ div 1 0 }}", **when("acme.gpu", "n", "In", "2")},
            ("True", "Failing", [(2, 0), (0, 1)]),
        ),
    ],
)
def test_the_status_has_the_counts_and_the_health(fake, added, expected):
    put_nodes(fake, "1", "2", "3")
    fake.put_rules(GPU, added)
    master = fake.start()
    assert status(fake) == expected
    assert master.metric("rule_matched_nodes", object="r", rule="rule-0") == 2
    fake.delete_rules()
    fake.wait()
    assert master.metric("rule_matched_nodes", object="r", rule="rule-0") is None


def test_a_held_rule_is_not_ready(fake):
    put_nodes(fake, "2")
    fake.put_rules(GPU)
    fake.start()
    fake.put_rules(GPU | when("acme.gpu", "n", "Gt", "one"))
    assert status(fake) == ("False", "Held", [(0, 1)])


def test_the_status_is_written_at_most_every_ten_seconds_and_not_at_rest(fake):
    fake.put_rules(GPU)
    fake.start()
    for count in range(1, 31):
        put_nodes(fake, *["2"] * count)
        fake.wait(1)
    assert status(fake) == ("True", "Valid", [(30, 0)])
    times = [time for time, _ in fake.status_writes]
    assert all(later - earlier >= 10 for earlier, later in itertools.pairwise(times))
    fake.restart()
    fake.wait(4000)
    assert len(fake.status_writes) == len(times)


@pytest.mark.parametrize("options", [{"instance": "blue"}, {"config": "noPublish: true"}])
def test_some_masters_write_no_status(fake, options):
    fake.put_rules(GPU)
    fake.start(**options)
    fake.wait(30)
    assert fake.status_writes == []


@pytest.mark.parametrize("code", [403, 404])
def test_a_status_that_cannot_be_written_costs_one_log_line(fake, code, logged):
    def refuse(path, patch):
        if path.startswith(NODE_FEATURE_RULES):
            raise api_error(code, "no")

    fake.before_write = refuse
    for name in "abc":
        fake.put_rules(GPU, name=name)
    fake.start()
    fake.wait(4000)
    assert sum("status" in line for line in logged()) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda fake: fake.delete_rules(), "Removed because the NodeFeatureRule r was deleted"),
        (
            lambda fake: fake.put_rules({"name": "other"}),
            'Removed because the rule "rule-0" of the NodeFeatureRule r was removed',
        ),
        (lambda fake: fake.put_rules(GPU | {"labels": {"b": "1"}}), "of the NodeFeatureRule r was changed"),
        (lambda fake: fake.put_feature({"a": "1"}, gpu={"n": "1"}), "no longer gives it for the Node's features"),
        (lambda fake: fake.put_feature({"a": "1"}, gpu={"n": "two"}), "fails on the Node's features"),
        (lambda fake: fake.put_feature(gpu={"n": "2"}), f"NodeFeature no longer has the label: label {F}a"),
        (lambda fake: (fake.delete_feature(), fake.wait(300)), "the worker's NodeFeature was deleted"),
        (
            lambda fake: fake.put_rules(GPU | {"taints": taints("a.io/t:NoSchedule")}),
            "matches: taint a.io/t:NoSchedule",
        ),
    ],
)
def test_a_removal_and_a_new_taint_are_events_with_their_cause(fake, change, message):
    fake.put_feature({"a": "1"}, gpu={"n": "2"}, owners=POD)
    fake.put_rules(GPU)
    fake.start("enableTaints: true")
    change(fake)
    fake.wait(5)
    assert any(message in each["message"] for each in fake.events), [each["message"] for each in fake.events]


def test_many_nodes_give_one_log_line_and_events_at_a_bounded_rate(fake, logged):
    put_nodes(fake, *["2"] * 100)
    fake.put_rules(GPU)
    fake.start()
    fake.delete_rules()
    assert fake.labels("n100") == {}
    assert len(fake.events) <= 25
    fake.wait(11)
    assert (len(fake.events), sum("was deleted" in line for line in logged())) == (100, 1)


def test_a_startup_taint_goes_in_the_write_that_brings_the_workers_labels(fake):
    fake.put_node(tainted=["a.io/new:NoSchedule", "a.io/new:NoExecute", "a.io/other:NoSchedule"])
    fake.put_feature({"vendor": "1"}, namespace="vendor")
    fake.start("startupTaints: [a.io/new]")
    assert len(fake.taints()) == 3
    fake.put_feature({"a": "1"})
    assert (fake.taints(), fake.labels(), len(fake.writes)) == (["a.io/other:NoSchedule"], {"a": "1", "vendor": "1"}, 2)


def test_a_startup_taint_waits_for_a_taint_that_is_held(fake):
    fake.put_node(tainted=["a.io/new:NoSchedule"])
    fake.put_feature({"a": "1"})
    fake.put_rules({"taints": taints("a.io/t:NoExecute")})
    fake.start("{startupTaints: [a.io/new], enableTaints: true, safety: {removalBudget: 0}}")
    assert fake.taints() == ["a.io/new:NoSchedule"]


def test_rules_and_groups_read_the_labels_that_the_master_does_not_own(fake):
    canary = when("node.label", "canary", "IsTrue")
    fake.put_feature({"own": "1"})
    fake.put_rules(
        {"labels": {"a": "@node.label.canary"}, **canary}, {"labels": {"b": "1"}, **when("node.label", F + "own")}
    )
    spec = {"featureGroupRules": [{"name": "canary", **canary}]}
    fake.put(GROUPS, {"metadata": {"name": "g", "namespace": "nfd"}, "spec": spec})
    fake.start(groups=True)
    for value, labels, members in (("true", {F + "a": "true", "canary": "true"}, [{"name": "n1"}]), (None, {}, None)):
        fake.edit_node({"metadata": {"labels": {"canary": value}}})
        fake.wait()
        assert fake.node().metadata.labels == {F + "own": "1", **labels}
        assert fake.objects[GROUPS]["nfd/g"]["status"].get("nodes") == members


def test_a_group_in_another_namespace_gets_an_event(fake):
    fake.put(GROUPS, {"metadata": {"name": "g", "namespace": "other"}})
    fake.start(groups=True)
    assert [(each["involvedObject"]["namespace"], each["reason"]) for each in fake.events] == [
        ("other", "GroupIgnored")
    ]
