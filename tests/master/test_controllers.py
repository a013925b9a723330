"""The controllers for Nodes and groups, and what the master reports about them."""

import asyncio
import itertools

from nfd.api.names import NODE_FEATURE_RULES, NODE_FEATURES, NODES
from nfd.kube.errors import api_error
from nfd.master.cache import decode_node
from nfd.master.time_slicer import TimeSlicer
from tests.engine.builders import POD, when
from tests.master.fake_cluster import GROUPS


def test_a_converged_node_gets_no_write_from_a_resync_or_a_restart(fake):
    fake.put_feature({"a": "1"})
    fake.start()
    fake.wait(4000)
    fake.restart()
    assert (fake.labels(), len(fake.writes)) == ({"a": "1"}, 1)


def test_a_heartbeat_leaves_the_cached_content_equal():
    text = '{"metadata":{"name":"n1","resourceVersion":"%d"},"status":{"conditions":[{"reason":"%d"}]}}'
    assert decode_node((text % (1, 1)).encode()).content == decode_node((text % (2, 2)).encode()).content


def remove_labels(fake):
    stored = fake.objects[NODES]["n1"]
    fake.put(NODES, stored | {"metadata": stored["metadata"] | {"labels": {}}})


def test_drift_correction_slows_down_but_a_new_desired_state_is_written_at_once(fake):
    fake.put_feature({"a": "1"})
    fake.start()
    for _ in range(8):
        remove_labels(fake)
        while not fake.node().metadata.labels:
            fake.wait(0.01)
    times = [time for time, _ in fake.writes[1:]]
    assert [round(later - earlier) for earlier, later in itertools.pairwise(times)] == [0, 0, 0, 0, 5, 5, 5]
    fake.put_feature({"a": "2"})
    assert fake.labels() == {"a": "2"}


def test_a_node_that_changes_before_the_write_is_decided_again(fake):
    def edit_once(path, patch):
        fake.before_write = lambda path, patch: None
        fake.put_node({"theirs": "1"})

    fake.put_feature({"a": "1"})
    fake.before_write = edit_once
    fake.start()
    assert sorted(key.rpartition("/")[2] for key in fake.node().metadata.labels) == ["a", "theirs"]


def test_a_hold_ends_although_the_caches_become_current_in_the_middle_of_the_decision(fake, monkeypatch):
    async def slow_run(self, steps, seconds=None, priority=False):
        await asyncio.sleep(60 if fake.unreachable else 0)
        return await run(self, steps, seconds)

    fake.put_feature({"old": "1"})
    fake.start()
    run = TimeSlicer.run
    monkeypatch.setattr(TimeSlicer, "run", slow_run)
    fake.set_unreachable(NODE_FEATURE_RULES)
    fake.wait()
    fake.put_feature({})
    fake.wait()
    fake.set_unreachable()
    fake.wait(60)
    assert fake.labels() == {}


def test_a_group_lists_its_members_and_keeps_those_whose_object_is_lost(fake):
    def members():
        fake.wait()
        return [each["name"] for each in fake.objects[GROUPS]["nfd/g"].get("status", {}).get("nodes", [])]

    spec = {"featureGroupRules": [{"name": "gpu", **when("acme.gpu", "n")}]}
    fake.put(GROUPS, {"metadata": {"name": "g", "namespace": "nfd"}, "spec": spec})
    fake.start(groups=True)
    assert (members(), fake.writes) == ([], [])
    fake.put_feature(gpu={"n": "1"}, owners=POD)
    assert members() == ["n1"]
    fake.delete_feature()
    fake.wait(290)
    assert members() == ["n1"]
    fake.wait(10)
    assert members() == []


def test_a_group_keeps_a_lost_member_across_a_restart(fake):
    spec = {"featureGroupRules": [{"name": "gpu", **when("acme.gpu", "n")}]}
    fake.put(GROUPS, {"metadata": {"name": "g", "namespace": "nfd"}, "spec": spec})
    fake.put_feature(gpu={"n": "1"}, owners=POD)
    fake.start(groups=True)
    fake.delete_feature()
    fake.restart(groups=True)
    fake.wait(290)
    assert fake.objects[GROUPS]["nfd/g"]["status"] == {"nodes": [{"name": "n1"}]}
    fake.wait(20)
    assert fake.objects[GROUPS]["nfd/g"]["status"] == {}


def test_a_new_rule_is_decided_only_on_the_nodes_that_it_concerns(fake):
    for number in range(1, 21):
        fake.put_node(name=f"n{number}")
        fake.put_feature({"a": "1"}, name=f"n{number}", node=f"n{number}", gpu={"n": str(number % 10)})
    fake.put_rules({"vars": {"any": "true"}}, name="first")
    master = fake.start()
    for change in (
        lambda: fake.put_rules({"labels": {"b": "1"}, **when("acme.gpu", "n", "In", "1")}),
        fake.delete_rules,
    ):
        before = master.metric("node_update_requests_total")
        change()
        assert fake.labels("n11").keys() == {"a", *(["b"] if fake.objects[NODE_FEATURE_RULES].get("r") else [])}
        assert master.metric("node_update_requests_total") - before == 2


def test_a_master_whose_writes_all_fail_is_not_ready(fake):
    def refuse(path, patch):
        raise api_error(403, "no")

    fake.put_feature({"a": "1"})
    fake.before_write = refuse
    master = fake.start()
    fake.wait(30)
    assert master.readiness.problem() == "writing Nodes keeps failing"
    fake.delete(NODES, "n1")
    fake.wait()
    assert master.readiness.problem() is None


def test_an_object_that_cannot_be_decoded_costs_only_itself(fake):
    fake.put_node(name="n2")
    fake.put_feature({"a": "1"})
    fake.put_rules({"labels": {"b": "1"}})
    fake.start()
    fake.put(NODE_FEATURE_RULES, fake.objects[NODE_FEATURE_RULES]["r"] | {"spec": {"rules": 5}})
    fake.put(NODE_FEATURES, fake.objects[NODE_FEATURES]["nfd/n1"] | {"spec": {"features": 5}})
    fake.put_feature({"c": "1"}, name="n2", node="n2")
    assert (fake.labels("n1"), fake.labels("n2")) == ({"a": "1", "b": "1"}, {"b": "1", "c": "1"})


def test_a_problem_of_many_nodes_and_resyncs_is_reported_once(fake, logged):
    nodes = ["n1", "n2", "n3"]
    for name in nodes:
        fake.put_node(name=name)
        fake.put_feature({"a": "1"}, name=name, node=name, owners=POD, gpu={"n": name})
    fake.put_rules(when("acme.gpu", "n", "Gt", "1"), when("acme.gpu", "n", "In"), {"labels": {"bad": "a b"}})
    master = fake.start("resyncPeriod: 10s")
    for name in nodes:
        fake.delete_feature(name)
    fake.wait(60)
    assert (master.metric("marks_held", reason="feature_lost"), master.metric("rules_failing")) == (3, 1)
    fake.delete_rules()
    fake.wait(300)
    assert (master.metric("marks_held", reason="feature_lost"), master.metric("rules_failing")) == (0, 0)
    assert [line.split('"')[1] for line in logged()] == [
        "reconciling Nodes",
        "rule is invalid or has an error",
        "rule evaluation failed",
        "dropping an invalid or denied key",
        "holding changes to Nodes",
        "rule evaluation succeeds again",
        "rule is valid again",
        "no longer dropping a key",
        "no longer holding changes to Nodes",
        "removing labels, annotations, resources or taints from Nodes",
    ]
    events = [(each["involvedObject"]["kind"], each["reason"]) for each in fake.events]
    on_rule = [("NodeFeatureRule", reason) for reason in ("RuleBroken", "RuleFailed", "MarkDropped")]
    assert sorted(events) == sorted(on_rule + [("Node", "MarksHeld"), ("Node", "MarksRemoved")] * 3)


def test_an_outage_is_logged_once_for_all_nodes(fake, logged):
    def fail(path, patch):
        raise api_error(500, "no")

    for name in ("n1", "n2"):
        fake.put_node(name=name)
        fake.put_feature({"a": "1"}, name=name, node=name)
    fake.before_write = fail
    fake.start()
    fake.before_write = lambda path, patch: None
    fake.wait(10)
    assert fake.labels("n1") == fake.labels("n2") == {"a": "1"}
    assert [line.split('"')[1] for line in logged()][1:] == ["reconcile failed, retrying", "reconcile succeeds again"]
