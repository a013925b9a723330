"""When the master holds a Node's outputs, and when each hold ends."""

import pytest

from nfd.api.names import NODE_FEATURE_RULES, NODES
from tests.engine.builders import POD, TRACK, F, when

GRACE_PERIOD = 300
COUNT_NICS = {"labelsTemplate": "nics={{ len .acme.nic }}", **when("acme.nic", "id")}


def lose(fake, config="", **feature):
    fake.put_rules(COUNT_NICS)
    fake.put_feature(**feature)
    master = fake.start(config)
    fake.delete_feature(feature.get("name", "n1"))
    return master


def test_an_object_that_is_deleted_with_its_pod_is_used_for_the_grace_period(fake):
    master = lose(fake, labels={"a": "1"}, owners=POD, nic=[{"id": "x"}])
    fake.wait(GRACE_PERIOD - 2)
    assert fake.labels() == {"a": "1", "nics": "1"}
    assert master.metric("marks_held", reason="feature_lost") == 2
    fake.wait(1)
    assert fake.labels() == {}
    assert master.metric("marks_held", reason="feature_lost") == 0


@pytest.mark.parametrize(("owners", "config"), [([], ""), ([{"kind": "Node"}], ""), (POD, "safety: {gracePeriod: 0s}")])
def test_other_deletions_take_effect_at_once(fake, owners, config):
    lose(fake, config, labels={"a": "1"}, owners=owners)
    assert fake.labels() == {}


@pytest.mark.parametrize(
    "end",
    [
        lambda fake: fake.put_feature(),
        lambda fake: fake.put_feature(node="n2"),
        lambda fake: (fake.delete(NODES, "n1"), fake.put_node()),
    ],
)
def test_a_hold_ends_when_the_object_returns_or_the_node_is_replaced(fake, end):
    lose(fake, labels={"a": "1"}, owners=POD)
    assert fake.labels() == {"a": "1"}
    end(fake)
    assert fake.labels() == {}


def test_a_successor_under_another_name_doubles_no_device_even_when_it_is_lost_too(fake):
    lose(fake, labels={"a": "old", "b": "old"}, name="z", owners=POD, nic=[{"id": "x"}])
    fake.put_feature({"a": "new"}, name="a", owners=POD, nic=[{"id": "x"}])
    assert fake.labels() == {"a": "new", "b": "old", "nics": "1"}
    fake.delete_feature("a")
    assert fake.labels() == {"a": "new", "b": "old", "nics": "1"}


def start_on_labelled_node(fake, *listed, config=""):
    fake.put_node({F + "old": "1"}, {TRACK + "feature-labels": "old"})
    fake.put_rules(*listed)
    return fake.start(config)


def test_labels_found_at_start_outlast_rules_and_vendors_until_the_worker_publishes(fake):
    fake.put_feature({"vendor": "1"}, namespace="vendor")
    master = start_on_labelled_node(fake)
    fake.put_rules({"labels": {"new": "1"}})
    assert fake.labels() == {"old": "1", "vendor": "1", "new": "1"}
    fake.delete_rules()
    assert fake.labels() == {"old": "1", "vendor": "1"}
    assert master.metric("marks_held", reason="start") == 1
    fake.put_feature()
    assert fake.labels() == {"vendor": "1"}


@pytest.mark.parametrize("config", ["", "safety: {gracePeriod: 0s}"])
@pytest.mark.parametrize(
    "event",
    [lambda fake: fake.wait(3600), lambda fake: fake.put_rules({}), lambda fake: fake.put_feature(namespace="x")],
    ids=["resync", "rule", "object"],
)
def test_after_the_grace_period_a_node_without_any_object_is_treated_as_nfd_does(fake, config, event):
    start_on_labelled_node(fake, config=config)
    fake.wait(2 * GRACE_PERIOD)
    assert fake.labels() == {"old": "1"}
    event(fake)
    assert fake.labels() == {}


def pattern_rule(pattern, label="old", **more):
    return {"labels": {label: "1"}, **when("acme.gpu", "n", "InRegexp", pattern), **more}


@pytest.fixture
def gpu(fake):
    fake.put_feature(gpu={"n": "2"})


def test_the_last_valid_revision_stays_active_and_follows_the_features(fake, gpu):
    master = start_on_labelled_node(fake, pattern_rule("2"))
    for typo in ("(", "2("):
        fake.put_rules(pattern_rule(typo, "renamed"), {"labels": {"other": "1"}})
    assert fake.labels() == {"old": "1", "other": "1"}
    assert master.metric("marks_held", reason="broken_rule") == 1
    fake.put_feature(gpu={"n": "3"})
    assert fake.labels() == {"other": "1"}


def test_revisions_are_identified_by_object_name_and_occurrence(fake, gpu):
    start_on_labelled_node(fake, pattern_rule("2", "first", name="same"), pattern_rule("2", "second", name="same"))
    edited = [pattern_rule("3", "first", name="same"), pattern_rule("(", "x", name="same")]
    fake.put_rules(*edited)
    assert fake.labels() == {"second": "1"}
    fake.put_rules(*edited, uid="recreated")
    assert fake.labels() == {}


def test_without_a_valid_revision_the_keys_that_an_invalid_rule_names_are_held(fake, gpu):
    fake.put_node(name="n2")
    start_on_labelled_node(fake, pattern_rule("("))
    fake.wait(2 * GRACE_PERIOD)
    assert (fake.labels(), fake.labels("n2")) == ({"old": "1"}, {})
    fake.delete_rules()
    assert fake.labels() == {}


@pytest.mark.parametrize(
    "listed",
    [
        [pattern_rule("(", "x", vars={"v": "1"})],
        [pattern_rule("2", "x", labelsTemplate="{{")],
        [pattern_rule("(", "x"), {"labels": {"old": "1"}, **when("rule.matched", "x")}],
    ],
    ids=["vars", "template", "back-reference"],
)
@pytest.mark.parametrize("end", [lambda fake: fake.wait(GRACE_PERIOD), lambda fake: fake.delete_rules()])
def test_an_invalid_rule_with_unknown_keys_holds_all_that_was_found_at_start(fake, gpu, listed, end):
    start_on_labelled_node(fake, *listed)
    assert fake.labels() == {"old": "1"}
    end(fake)
    assert fake.labels() == {}


def test_an_error_in_the_nodes_data_is_not_held(fake):
    fake.put_feature(gpu={"n": "two"})
    start_on_labelled_node(fake, {"labels": {"old": "1"}, **when("acme.gpu", "n", "Gt", "1")})
    assert fake.labels() == {}


def test_holding_invalid_rules_can_be_disabled(fake, gpu):
    start_on_labelled_node(fake, pattern_rule("2"), config="safety: {holdBrokenRules: false}")
    fake.put_rules(pattern_rule("("))
    assert fake.labels() == {}


def test_with_a_stale_cache_labels_are_added_but_not_removed(fake):
    fake.put_feature({"old": "1"})
    fake.start()
    fake.set_unreachable(NODE_FEATURE_RULES)
    fake.wait()
    fake.put_feature({"new": "1"})
    assert fake.labels() == {"old": "1", "new": "1"}
    fake.set_unreachable()
    fake.wait(20)
    assert fake.labels() == {"new": "1"}
