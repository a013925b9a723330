"""When holds begin and end in time, across restarts and outages. tests/engine/test_decide.py has the causes."""

import pytest

from nfd.api.names import DAEMON_SETS, NAMESPACES, NODE_FEATURE_RULES, NODE_FEATURES, NODES, PODS
from nfd.kube import informer
from tests.engine.builders import POD, TRACK, F, daemon_set, pod, taints, when

GRACE_PERIOD = 300
TAINTS = "enableTaints: true"
COUNT_NICS = {"labelsTemplate": "nics={{ len .acme.nic }}", **when("acme.nic", "id")}
DEFAULT = {"labels": {"gpu": "false"}}
GPU = {"labels": {"gpu": "true"}, **when("acme.gpu", "n", "InRegexp", "2")}
BROKEN = GPU | when("acme.gpu", "n", "InRegexp", "(")
TAINT_WITHOUT_GPU = {"taints": taints("a.io/no-gpu:NoExecute"), **when("rule.matched", "gpu", "In", "false")}
SELECTS = {"nodeSelector": {F + "gpu": "true"}}


def lose(fake, config="", **feature):
    fake.put_rules(COUNT_NICS)
    fake.put_feature(**feature)
    master = fake.start(config)
    fake.delete_feature(feature.get("name", "n1"))
    return master


def start_with_a_gpu(fake, config="", **feature):
    fake.put_feature(gpu={"n": "2"}, **feature)
    fake.put_rules(GPU)
    return fake.start(config)


def test_the_keys_of_an_object_that_went_with_its_pod_stay_for_the_grace_period(fake):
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
    "end", [lambda fake: fake.put_feature(), lambda fake: (fake.delete(NODES, "n1"), fake.put_node())]
)
def test_a_hold_ends_when_the_object_returns_or_the_node_is_replaced(fake, end):
    lose(fake, labels={"a": "1"}, owners=POD)
    assert fake.labels() == {"a": "1"}
    end(fake)
    assert fake.labels() == {}


def test_a_grace_period_that_has_ended_does_not_begin_again_with_a_restart(fake):
    fake.put(DAEMON_SETS, daemon_set(nodeSelector={F + "a": "1"}))
    lose(fake, labels={"a": "1"}, owners=POD)
    fake.wait(GRACE_PERIOD + 1)
    master = fake.restart()
    assert (master.metric("marks_held", reason="feature_lost"), master.metric("marks_held", reason="in_use")) == (0, 1)


def start_on_a_node_from_nfd(fake, config=""):
    fake.put_node({F + "old": "1"}, {TRACK + "feature-labels": "old"})
    return fake.start(config)


def test_labels_found_at_start_outlast_rules_vendors_and_restarts_until_the_worker_publishes(fake):
    fake.put_feature({"vendor": "1"}, namespace="vendor")
    start_on_a_node_from_nfd(fake)
    fake.put_rules({"labels": {"new": "1"}})
    assert fake.labels() == {"old": "1", "vendor": "1", "new": "1"}
    assert fake.restart().metric("marks_held", reason="start") == 1
    fake.put_feature()
    assert fake.labels() == {"vendor": "1", "new": "1"}


@pytest.mark.parametrize(
    "event",
    [lambda fake: fake.wait(3600), lambda fake: fake.put_rules({}), lambda fake: fake.put_feature(namespace="x")],
    ids=["resync", "rule", "object"],
)
def test_without_a_grace_period_a_node_without_any_object_is_spared_as_in_nfd(fake, event):
    start_on_a_node_from_nfd(fake, "safety: {gracePeriod: 0s}")
    fake.wait(2 * GRACE_PERIOD)
    assert fake.labels() == {"old": "1"}
    event(fake)
    assert fake.labels() == {}


def test_a_new_node_is_labelled_while_a_rule_is_broken_and_a_restart_takes_nothing_away(fake):
    start_with_a_gpu(fake)
    for typo in (BROKEN, BROKEN | {"name": "renamed"}):
        fake.put_rules(typo)
        fake.wait()
    fake.put_node(name="n2")
    fake.put_feature(name="n2", node="n2", gpu={"n": "2"})
    assert fake.labels("n2") == {"gpu": "true"}
    assert fake.leader.metric("marks_held", reason="broken_rule") == 2
    assert fake.restart().metric("marks_held", reason="broken_rule") == 2
    fake.put_rules(GPU | when("acme.gpu", "n", "In", "3"))
    assert fake.labels("n1") == fake.labels("n2") == {}


def test_what_waits_for_a_stale_cache_arrives_when_it_is_current(fake):
    fake.put_feature({"old": "1"})
    master = fake.start()
    fake.set_unreachable(NODE_FEATURE_RULES)
    fake.wait()
    fake.put_feature({"new": "1"})
    assert (fake.labels(), master.readiness.problem()) == ({"old": "1", "new": "1"}, None)
    fake.wait(30)
    assert master.readiness.problem() == "watching NodeFeatureRules keeps failing"
    fake.set_unreachable()
    fake.wait(20)
    assert (fake.labels(), master.readiness.problem()) == ({"new": "1"}, None)


@pytest.mark.parametrize("namespace", ["nfd", "vendor"])
def test_a_lost_object_and_a_restart_change_no_value_and_add_no_taint(fake, namespace):
    fake.put_feature()
    fake.put_feature(namespace=namespace, owners=POD, gpu={"n": "2"})
    fake.put_rules(DEFAULT, GPU, TAINT_WITHOUT_GPU)
    fake.start(TAINTS)
    fake.delete_feature(namespace=namespace)
    fake.restart(TAINTS)
    fake.restart(TAINTS)
    fake.put_rules({"labels": {"new": "1"}}, name="other")
    fake.wait(GRACE_PERIOD - 10)
    assert (fake.labels(), fake.taints()) == ({"gpu": "true", "new": "1"}, [])
    fake.wait(10)
    assert (fake.labels(), fake.taints()) == ({"gpu": "false", "new": "1"}, ["a.io/no-gpu:NoExecute"])


def test_a_lost_object_is_held_although_its_namespace_is_deleted(fake):
    fake.put(NAMESPACES, {"metadata": {"name": "vendor", "labels": {"nfd": "yes"}}})
    fake.put_feature({"a": "1"}, namespace="vendor", owners=POD)
    fake.start("restrictions: {nodeFeatureNamespaceSelector: {matchLabels: {nfd: 'yes'}}}")
    fake.delete(NAMESPACES, "vendor")
    fake.wait()
    fake.delete_feature(namespace="vendor")
    assert fake.labels() == {"a": "1"}


@pytest.mark.parametrize(("outage", "left"), [(2 * GRACE_PERIOD, GRACE_PERIOD), (1, 9)], ids=["long", "brief"])
def test_after_an_outage_workers_get_a_whole_grace_period_unless_it_was_brief(fake, outage, left):
    lose(fake, labels={"a": "1"}, owners=POD)
    fake.wait(GRACE_PERIOD - 10)
    fake.set_unreachable(NODE_FEATURES)
    fake.wait(outage)
    fake.set_unreachable()
    fake.wait(left - 2)
    assert fake.labels() == {"a": "1"}
    fake.wait(20)
    assert fake.labels() == {}


def test_a_master_that_was_paused_past_the_grace_period_does_not_trust_its_caches(fake):
    lose(fake, labels={"a": "1"}, owners=POD)
    fake.wait()
    fake.silence_watches(NODE_FEATURES)
    fake.put_feature({"a": "1"}, owners=POD)
    writes = len(fake.writes)
    fake.loop.jump(2 * GRACE_PERIOD)
    fake.wait(10)
    assert (fake.labels(), len(fake.writes)) == ({"a": "1"}, writes)


def test_a_standby_with_a_silent_watch_catches_up_before_its_first_write(fake):
    fake.put_feature(gpu={"n": "2"})
    fake.start(is_standby=True)
    fake.silence_watches(NODE_FEATURE_RULES)
    fake.put_rules(GPU)
    fake.start()
    writes = len(fake.writes)
    fake.fail_over(to=0)
    assert (fake.labels(), len(fake.writes)) == ({"gpu": "true"}, writes)


def test_a_watch_that_is_cut_resumes_without_a_list(fake):
    start_with_a_gpu(fake)
    fake.reads.clear()
    fake.set_unreachable(NODE_FEATURES)
    fake.wait(20)
    fake.put_feature()
    fake.set_unreachable()
    fake.wait(20)
    assert (fake.labels(), {limit for _, limit in fake.reads}) == ({}, {1})


@pytest.mark.parametrize("collection", [NODE_FEATURES, NODE_FEATURE_RULES])
@pytest.mark.parametrize("restarts", [False, True])
def test_objects_that_go_with_their_crd_are_held_until_a_grace_period_after_its_return(fake, collection, restarts):
    master = start_with_a_gpu(fake)
    fake.delete_crd(collection)
    fake.wait(2 * GRACE_PERIOD)
    assert master.metric("marks_held", reason="crd_deleted") == 1
    fake.restore_crds()
    fake.wait(30)
    if restarts:
        fake.restart()
    fake.wait(GRACE_PERIOD - 40)
    assert fake.labels() == {"gpu": "true"}
    fake.wait(60)
    assert (fake.labels(), fake.node().metadata.annotations) == ({}, {})


def test_a_namespace_that_is_not_served_gets_one_warning(fake, caplog):
    fake.put(NAMESPACES, {"metadata": {"name": "vendor"}})
    fake.put_feature({"a": "1"}, namespace="vendor")
    fake.start("restrictions: {nodeFeatureNamespaceSelector: {matchLabels: {nfd: 'yes'}}}")
    fake.put_feature({"a": "2"}, namespace="vendor")
    fake.wait()
    assert (fake.labels(), caplog.text.count("does not select their namespace")) == ({}, 1)


def test_a_standby_forgets_that_a_crd_came_late(fake):
    fake.put_feature(gpu={"n": "2"})
    fake.deleted_crds[NODE_FEATURE_RULES] = "gone"
    fake.start()
    fake.start(is_standby=True)
    fake.restore_crds()
    fake.put_rules(GPU)
    fake.wait(2000)
    fake.fail_over()
    fake.delete_rules()
    assert fake.labels() == {}


def workload_lists(fake):
    return [path for path, _ in fake.reads if path in (PODS, DAEMON_SETS)]


def test_workloads_are_listed_for_a_declared_change_alone_and_daemon_sets_once(fake):
    for name in ("n1", "n2", "n3"):
        fake.put_node(name=name)
        fake.put_feature(name=name, node=name, gpu={"n": "2"})
    fake.put_rules(GPU)
    fake.start()
    fake.put_feature(gpu={"n": "0"})
    fake.wait(4000)
    assert workload_lists(fake) == []
    fake.delete_rules()
    assert (fake.labels("n2"), workload_lists(fake)) == ({}, [DAEMON_SETS, PODS, PODS])


def test_a_key_outlasts_the_replacement_of_its_user_and_goes_after_its_end(fake):
    fake.put(DAEMON_SETS, daemon_set(**SELECTS))
    start_with_a_gpu(fake)
    fake.delete_rules()
    fake.wait(100)
    fake.delete(DAEMON_SETS, "apps/d")
    fake.restart()
    fake.wait(15)
    fake.put(PODS, pod(**SELECTS))
    fake.wait(100)
    assert fake.labels() == {"gpu": "true"}
    (held,) = (event["message"] for event in fake.events[:1] if event["reason"] == "MarksHeld")
    assert "the DaemonSet apps/d" in held and "the NodeFeatureRule r was deleted" in held
    fake.put(PODS, pod(phase="Succeeded", **SELECTS))
    fake.wait(40)
    assert fake.labels() == {}


def test_while_workloads_cannot_be_listed_only_declared_changes_wait(fake):
    start_with_a_gpu(fake, labels={"a": "1"})
    fake.set_unreachable(PODS)
    fake.delete_rules()
    fake.put_feature(gpu={"n": "2"})
    assert fake.labels() == {"gpu": "true"}
    fake.set_unreachable()
    fake.wait(5)
    assert fake.labels() == {}


@pytest.mark.parametrize(("also_forbidden", "expected"), [([], {}), ([NODES], {"gpu": "true"})], ids=["role", "start"])
def test_a_role_without_the_lists_protects_nothing_but_a_starting_server_is_waited_for(fake, also_forbidden, expected):
    fake.put(DAEMON_SETS, daemon_set(**SELECTS))
    master = start_with_a_gpu(fake)
    fake.forbidden_lists = {PODS, DAEMON_SETS, *also_forbidden}
    fake.delete_rules()
    assert (fake.labels(), master.metric("marks_held", reason="in_use")) == (expected, len(expected))


def test_an_edit_that_changes_no_output_is_written_after_all_others(fake):
    names = [f"n{number}" for number in range(1, 31)]
    for name in names:
        fake.put_node(name=name)
        fake.put_feature(name=name, node=name, gpu={"n": "2" if name < "n5" else "22"})
    fake.put_rules(GPU)
    fake.start("nfdApiParallelism: 1")
    fake.writes.clear()
    fake.put_rules(GPU | when("acme.gpu", "n", "In", "2"))
    fake.wait()
    changed = [name for name in names if name >= "n5"]
    assert [path.rpartition("/")[2] for _, path in fake.writes[: len(changed)]] == changed
    assert len(fake.writes) == len(names)


def test_two_masters_that_differ_only_in_their_records_stay_at_peace_through_real_changes(fake, monkeypatch):
    # A master that is renewing a watch sees a change late, and undoes the other's write meanwhile.
    monkeypatch.setattr(informer, "_WATCH_SECONDS", (3600, 3600))
    fake.put_feature(namespace="vendor", owners=POD)
    fake.put_feature({"a": "1"})
    fake.start()
    fake.start("safety: {gracePeriod: 0s}")
    fake.wait(300)
    writes = len(fake.writes)
    for value in "23456":
        fake.put_feature({"a": value})
        fake.wait(120)
    assert fake.labels() == {"a": "6"}
    assert len(fake.writes) - writes <= 10
