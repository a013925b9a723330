"""The label guard. Times are plain numbers: the decisions read no clock."""

import pytest

from tests.engine.builders import POD, TRACK, F, converged, feature, node, rules, state_with, when

OLD = node({F + "old": "1"}, {TRACK + "feature-labels": "old"})
COUNT_NICS = {"labelsTemplate": "nics={{ len .acme.nic }}", **when("acme.nic", "id")}


def labels(state, before=None):
    after = converged(state, before or node())
    found = {key.removeprefix(F): value for key, value in after.metadata.labels.items()}
    assert after.metadata.annotations.get(TRACK + "feature-labels", "") == ",".join(sorted(found))
    return found


def after_losing(lost, config="", node_exists=True):
    state = state_with(config)
    state.put_rules(rules(COUNT_NICS))
    state.put_feature(None, lost)
    return state, state.remove_feature(lost, node_exists, now=100)


def test_an_object_that_went_with_its_pod_stays_in_force_for_the_period():
    state, until = after_losing(feature({"a": "1"}, owners=POD, nic=[{"id": "x"}]))
    assert until == 400 and not state.features.end_holds("n1", 399)
    assert labels(state) == {"a": "1", "nics": "1"}
    assert state.decide(node()).held == {"feature_lost": 2}
    assert state.features.end_holds("n1", 400) and labels(state) == {}


@pytest.mark.parametrize(
    ("owners", "config", "node_exists"),
    [([], "", True), ([{"kind": "Node"}], "", True), (POD, "safety: {gracePeriod: 0s}", True), (POD, "", False)],
)
def test_what_is_not_held(owners, config, node_exists):
    state, until = after_losing(feature({"a": "1"}, owners=owners), config, node_exists)
    assert (until, labels(state)) == (None, {})


@pytest.mark.parametrize(
    "end",
    [
        lambda s: s.put_feature(None, feature()),
        lambda s: s.put_feature(None, feature(node="n2")),
        lambda s: s.node_gone("n1"),
    ],
)
def test_a_hold_ends_with_the_objects_return_or_the_nodes_end(end):
    state, _ = after_losing(feature({"a": "1"}, owners=POD))
    end(state)
    assert labels(state) == {}


def test_a_successor_under_another_name_doubles_no_device_even_when_it_is_held_too():
    state, _ = after_losing(feature({"a": "old", "b": "old"}, name="z", owners=POD, nic=[{"id": "x"}]))
    successor = feature({"a": "new"}, name="a", owners=POD, nic=[{"id": "x"}])
    state.put_feature(None, successor)
    assert labels(state) == {"a": "new", "b": "old", "nics": "1"}
    state.remove_feature(successor, True, now=110)
    assert labels(state) == {"a": "new", "b": "old", "nics": "1"}


def started(*objects, listed=(), config=""):
    state = state_with(config)
    state.put_rules(rules(*listed))
    for each in objects:
        state.put_feature(None, each)
    state.start(["n1"], lambda _: OLD)
    return state


def test_marks_found_at_start_outlast_rules_and_vendors_until_the_worker_publishes():
    state = started(feature({"vendor": "1"}, namespace="vendor"))
    state.put_rules(rules({"labels": {"new": "1"}}))
    marked = converged(state, OLD)
    assert labels(state, marked) == {"old": "1", "vendor": "1", "new": "1"}
    state.remove_rules("r")
    state.resync()
    assert labels(state, marked) == {"old": "1", "vendor": "1"}
    assert state.decide(marked).held == {"start": 1}
    state.put_feature(None, feature())
    assert labels(state, marked) == {"vendor": "1"}


@pytest.mark.parametrize("config", ["", "safety: {gracePeriod: 0s}"])
@pytest.mark.parametrize(
    "event",
    [lambda s: s.resync(), lambda s: s.put_rules(rules()), lambda s: s.put_feature(None, feature(namespace="x"))],
)
def test_after_the_period_nfds_own_sparing_is_left(config, event):
    state = started(config=config)
    state.end_grace()
    assert labels(state, OLD) == {"old": "1"}
    event(state)
    assert labels(state, OLD) == {}


def pattern_rule(pattern, label="old", **more):
    return {"labels": {label: "1"}, **when("acme.gpu", "n", "InRegexp", pattern), **more}


GPU = feature(gpu={"n": "2"})


def test_the_last_sound_revision_stays_in_force_and_follows_the_facts():
    state = started(GPU, listed=[pattern_rule("2")])
    for typo in ("(", "2("):
        state.put_rules(rules(pattern_rule(typo, "renamed"), {"labels": {"other": "1"}}))
    assert labels(state) == {"old": "1", "other": "1"}
    assert state.decide(node()).held == {"broken_rule": 1}
    state.put_feature(GPU, feature(gpu={"n": "3"}))
    assert labels(state, OLD) == {"other": "1"}


def test_revisions_go_by_object_name_and_occurrence():
    state = started(GPU, listed=[pattern_rule("2", "first", name="same"), pattern_rule("2", "second", name="same")])
    edited = [pattern_rule("3", "first", name="same"), pattern_rule("(", "x", name="same")]
    state.put_rules(rules(*edited))
    assert labels(state) == {"second": "1"}
    state.put_rules(rules(*edited, uid="recreated"))
    assert labels(state) == {}


def test_without_a_sound_revision_the_keys_that_a_broken_rule_names_are_kept():
    state = started(GPU, listed=[pattern_rule("(")])
    state.end_grace()
    assert (labels(state, OLD), labels(state)) == ({"old": "1"}, {})
    state.remove_rules("r")
    assert labels(state, OLD) == {}


@pytest.mark.parametrize(
    "listed",
    [
        [pattern_rule("(", "x", vars={"v": "1"})],
        [pattern_rule("2", "x", labelsTemplate="{{")],
        [pattern_rule("(", "x"), {"labels": {"old": "1"}, **when("rule.matched", "x")}],
    ],
    ids=["vars", "template", "back-reference"],
)
@pytest.mark.parametrize("end", [lambda s: s.end_grace(), lambda s: s.remove_rules("r")])
def test_a_broken_rule_with_unknown_keys_spares_all_that_was_found_at_start(listed, end):
    state = started(GPU, listed=listed)
    assert labels(state, OLD) == {"old": "1"}
    end(state)
    assert labels(state, OLD) == {}


def test_no_hold_for_an_error_in_the_nodes_data_or_when_switched_off():
    state = started(feature(gpu={"n": "two"}), listed=[{"labels": {"old": "1"}, **when("acme.gpu", "n", "Gt", "1")}])
    assert labels(state, OLD) == {}
    state = started(GPU, listed=[pattern_rule("2")], config="safety: {holdBrokenRules: false}")
    state.put_rules(rules(pattern_rule("(")))
    assert labels(state, OLD) == {}


def test_a_stale_view_adds_marks_but_removes_none():
    state = started(feature({"new": "1"}))
    state.is_stale = True
    assert labels(state, OLD) == {"old": "1", "new": "1"}
    state.is_stale = False
    assert labels(state, OLD) == {"new": "1"}
