"""The removal budget, on a fleet of ten Nodes."""

import pytest

from nfd.formats.errors import InputError
from tests.engine.builders import POD, TRACK, F, settings_with, taints, when

NAMES = [f"n{number}" for number in range(1, 11)]
HAS_GPU = when("acme.gpu", "n")
GPU = {"labels": {"gpu": "true"}, **HAS_GPU}


def config(budget=2):
    return f"{{enableTaints: true, safety: {{removalBudget: {budget}}}}}"


def start(fake, budget=2, owners=()):
    for name in NAMES:
        fake.put_node(name=name)
        fake.put_feature(name=name, node=name, gpu={"n": "1"}, owners=owners)
    fake.put_rules(GPU)
    return fake.start(config(budget))


def having(fake, key="gpu"):
    fake.wait()
    return sum(F + key in fake.node(name).metadata.labels for name in NAMES)


def delete_objects(fake, *names):
    """Makes a declared change on one Node after another."""
    for name in names:
        fake.delete_feature(name)
        fake.wait()


def approve(fake, key, *names):
    for name in names:
        fake.edit_node({"metadata": {"annotations": {TRACK + "guard-approved": key}}}, name)


@pytest.mark.parametrize(("budget", "allowed"), [(2, 2), (0, 0), ("30%", 3), ("39%", 3), ("1%", 1), ("100%", 10)])
def test_a_key_leaves_at_most_that_many_nodes(fake, budget, allowed):
    start(fake, budget)
    delete_objects(fake, *NAMES)
    assert having(fake) == 10 - allowed


def test_a_true_loss_neither_asks_nor_spends(fake):
    start(fake)
    for name in NAMES[2:]:
        fake.put_feature(name=name, node=name)
    assert having(fake) == 2
    delete_objects(fake, "n1", "n2")
    assert having(fake) == 0


def test_a_restart_does_not_refill_the_budget(fake):
    start(fake)
    for name in NAMES[:3]:
        delete_objects(fake, name)
        fake.restart(config())
    assert having(fake) == 8


def test_the_budget_is_renewed_after_the_window_unless_it_has_tripped(fake):
    start(fake)
    delete_objects(fake, "n1", "n2")
    fake.wait(3600)
    delete_objects(fake, "n3", "n4", "n5")
    assert having(fake) == 6
    fake.wait(7200)
    fake.restart(config())
    delete_objects(fake, "n6")
    assert having(fake) == 6
    for name in ("n5", "n6"):
        fake.put_feature(name=name, node=name, gpu={"n": "1"})
    fake.wait()
    delete_objects(fake, "n7")
    assert having(fake) == 5


def test_a_change_of_rules_beyond_the_budget_touches_no_node_for_that_key(fake):
    master = start(fake)
    writes = len(fake.writes)
    fake.put_rules(GPU | {"labels": {"card": "true"}})
    assert (having(fake), having(fake, "card"), len(fake.writes) - writes) == (10, 10, 10)
    assert master.metric("marks_held", reason="budget") == 10
    fake.put_rules(GPU)
    assert (having(fake), having(fake, "card")) == (10, 10)  # Now the other label is held.
    fake.wait(5)
    assert {each["reason"] for each in fake.events} == {"RemovalBudgetExceeded"}


def test_a_change_of_rules_within_the_budget_is_applied(fake):
    start(fake, 10)
    fake.delete_rules()
    assert having(fake) == 0


def test_a_change_that_is_made_while_no_master_runs_is_judged_as_a_whole(fake):
    start(fake)
    fake.stop()
    fake.delete_rules()
    fake.start(config())
    assert having(fake) == 10


def test_an_approval_frees_its_nodes_once_and_the_event_names_the_first_cause(fake):
    start(fake)
    fake.delete_rules()
    fake.wait()
    approve(fake, F + "gpu", *NAMES[:7])
    assert having(fake) == 3
    assert not fake.node().metadata.annotations
    fake.wait(5)
    removed = [each["message"] for each in fake.events if each["reason"] == "MarksRemoved"]
    assert removed == [f"Removed because the NodeFeatureRule r was deleted: label {F}gpu"] * 7


@pytest.mark.parametrize(("effect", "tainted"), [("NoExecute", 0), ("NoSchedule", 10)])
def test_only_taints_that_evict_count(fake, effect, tainted):
    start(fake)
    fake.put_rules(GPU | {"taints": taints(f"a.io/t:{effect}")})
    assert sum(bool(fake.taints(name)) for name in NAMES) == tainted


def test_changed_values_and_resources_count_but_annotations_do_not(fake):
    start(fake)
    fake.put_rules(GPU | {"annotations": {"note": "1"}, "extendedResources": {"gpus": "1"}})
    fake.wait()
    fake.put_rules(GPU | {"labels": {"gpu": "yes"}})
    assert fake.labels() == {"gpu": "true"}
    assert (F + "note" in fake.node().metadata.annotations, fake.node().status.capacity) == (False, {F + "gpus": "1"})


def test_switching_the_budget_off_ends_its_holds(fake):
    start(fake)
    fake.delete_rules()
    fake.wait()
    fake.restart()
    assert (having(fake), fake.node().metadata.annotations) == (0, {})


@pytest.mark.parametrize(
    ("text", "name"),
    [
        *((f"safety: {{removalBudget: {bad}}}", "safety.removalBudget") for bad in ("-1", "1.5", "101%", "ten", "[1]")),
        *((f"safety: {{removalWindow: {bad}}}", "safety.removalWindow") for bad in ("0s", "-1h", "60", "hour")),
        *((f"safety: {{gracePeriod: {bad}}}", "safety.gracePeriod") for bad in ("600", "'600'", "1.5", "-1s", "[]")),
        *((f"startupTaints: {bad}", "startupTaints") for bad in ("a.io/b", "['a.io/b:NoSchedule']", "['']")),
    ],
)
def test_a_bad_setting_is_named(text, name):
    with pytest.raises(InputError, match=name):
        settings_with(text)


def test_a_tripped_budget_outlasts_a_reinstall(fake):
    start(fake, 3, POD)
    fake.put_rules(GPU | {"taints": taints("a.io/t:NoExecute")})
    fake.wait()
    fake.stop()
    for name in NAMES:
        fake.delete_feature(name)
    fake.start(config(3))
    for name in NAMES:
        fake.put_feature(name=name, node=name, gpu={"n": "1"})
        assert fake.taints(name) == []


def test_a_percentage_counts_only_the_same_kind_of_key(fake):
    start(fake, "50%")
    fake.put_rules(GPU | {"labels": {"gpu": "true", "a.io/gpu": "true"}})
    fake.wait()
    fake.put_rules(GPU | {"labels": {"gpu": "true", "a.io/gpu": "true"}, "taints": taints("a.io/gpu:NoExecute")})
    fake.wait()
    assert not any(fake.taints(name) for name in NAMES)
    delete_objects(fake, *NAMES)
    assert sum("a.io/gpu" in fake.node(name).metadata.labels for name in NAMES) == 5


def test_an_approval_outlasts_a_conflict_on_the_second_write(fake):
    def conflict_once(path, patch):
        if path.endswith("n1/status"):
            fake.before_write = lambda path, patch: None
            fake.edit_node({"metadata": {"labels": {"theirs": "1"}}})

    start(fake, 0)
    for rule in (GPU | {"extendedResources": {"gpus": "1"}}, GPU):
        fake.put_rules(rule)
        fake.wait()
    fake.before_write = conflict_once
    approve(fake, F + "gpus", "n1")
    fake.wait()
    assert fake.node().status.capacity == {}
