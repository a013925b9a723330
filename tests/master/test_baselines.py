"""A baseline's taint and condition under faults."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from nfd.api import names
from tests.engine.builders import POD, TRACK, F
from tests.fleet.samples import node_feature
from tests.hardware.samples import FOUR_GPUS, GPUS, HARDWARE, NARROW, TAINT, WITHOUT_A_GPU, baseline, gpu

CONFIG = "enableTaints: true"
TAINTED = [f"{F}off-baseline:NoSchedule"]
TYPO = FOUR_GPUS | {"feature": "hardware.pcie"}


def publish(fake, changes=None, name="n1", history=()):
    stored = node_feature(name, HARDWARE | (changes or {}), namespace="nfd")
    stored["metadata"] |= {"ownerReferences": POD, "annotations": {names.HISTORY_ANNOTATION: json.dumps(history)}}
    fake.put(names.NODE_FEATURES, stored)


def put_baseline(fake, *expect, **more):
    fake.put(names.NODE_BASELINES, baseline(*expect, **{"nodeSelector": None, "taint": TAINT} | more))


def condition(fake, name="n1"):
    fake.wait()
    found = fake.node(name).status.condition(names.BASELINE_CONDITION)
    return found and found.status


def status(fake):
    fake.wait(15)
    return fake.objects[names.NODE_BASELINES]["rockets"]["status"]


def messages(fake, reason):
    fake.wait()
    return [each["message"] for each in fake.events if each["reason"] == reason]


def start_tainted(fake):
    publish(fake, NARROW)
    put_baseline(fake)
    master = fake.start(CONFIG)
    assert (fake.taints(), condition(fake)) == (TAINTED, "False")
    return master


def test_status_metric_and_events_follow_a_deviation(fake):
    master = start_tainted(fake)
    assert {"selectedNodes": 1, "deviatingNodes": 1, "deviatingNodeNames": ["n1"]}.items() <= status(fake).items()
    assert master.metric("baseline_deviating_nodes", baseline="rockets") == 1
    publish(fake)
    assert (fake.taints(), condition(fake), status(fake)["deviatingNodeNames"]) == ([], "True", [])
    assert master.metric("baseline_deviating_nodes", baseline="rockets") == 0
    assert GPUS[0] in messages(fake, "BaselineNotMet")[0] and len(messages(fake, "BaselineMet")) == 1
    assert messages(fake, "TaintAdded") == [f"Added because the NodeBaseline rockets is not met: taint {TAINTED[0]}"]
    assert messages(fake, "MarksRemoved") == [f"Removed because the NodeBaseline rockets is met: taint {TAINTED[0]}"]


def test_a_restart_and_a_resync_write_nothing(fake):
    start_tainted(fake)
    status(fake)
    before = len(fake.writes), len(fake.status_writes), len(fake.events)
    fake.restart(CONFIG)
    fake.wait(4000)
    assert (len(fake.writes), len(fake.status_writes), len(fake.events)) == before


def lose_worker(fake):
    fake.delete_feature()


def downgrade_worker(fake):
    fake.put(names.NODE_FEATURES, node_feature("n1", namespace="nfd"))


def break_baseline(fake):
    put_baseline(fake, TYPO, taint=TAINT | {"key": F + "other"}, nodeSelector={"matchLabels": {"no": "node"}})


def delete_crd(fake):
    fake.delete_crd(names.NODE_BASELINES)


def fail_watch(fake):
    fake.set_unreachable(names.NODE_BASELINES)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (lose_worker, "Unknown"),
        (downgrade_worker, "Unknown"),
        (break_baseline, "False"),
        (delete_crd, "False"),
        (fail_watch, "False"),
    ],
)
def test_what_is_unknown_changes_no_taint_also_across_a_restart(fake, fault, expected):
    start_tainted(fake)
    fault(fake)
    fake.wait(400)
    assert (fake.taints(), condition(fake)) == (TAINTED, expected)
    master = fake.restart(CONFIG)
    fake.wait(400)
    assert (fake.taints(), condition(fake)) == (TAINTED, expected)
    assert master.metric("marks_held", reason="baseline_unknown") == 1
    fake.restore_crds()
    fake.set_unreachable()
    put_baseline(fake)
    publish(fake)
    fake.wait(20)
    assert (fake.taints(), condition(fake)) == ([], "True")


def test_baselines_that_do_not_return_with_their_crd_go_after_the_grace_period(fake):
    start_tainted(fake)
    delete_crd(fake)
    fake.restore_crds()
    fake.wait(280)
    assert fake.taints() == TAINTED
    fake.wait(60)
    assert (fake.taints(), condition(fake)) == ([], None)


def test_an_invalid_baseline_shows_in_its_status_and_changes_no_node(fake):
    publish(fake)
    fake.start(CONFIG)
    writes = len(fake.writes)
    put_baseline(fake, TYPO)
    [ready] = status(fake)["conditions"]
    assert (ready["status"], len(fake.writes)) == ("False", writes) and "hardware.pcie" in ready["message"]
    assert len(messages(fake, "BaselineInvalid")) == 1


def test_a_deleted_baseline_takes_its_taint_condition_and_series(fake):
    master = start_tainted(fake)
    fake.delete(names.NODE_BASELINES, "rockets")
    assert (fake.taints(), condition(fake)) == ([], None)
    assert master.metric("baseline_deviating_nodes", baseline="rockets") is None


def test_a_baseline_can_select_by_a_label_of_the_master(fake):
    publish(fake, NARROW)
    put_baseline(fake, nodeSelector={"matchLabels": {F + "pool": "a"}})
    fake.put_rules({"labels": {"pool": "a"}})
    fake.start(CONFIG)
    assert fake.taints() == TAINTED
    fake.delete_rules()
    assert (fake.taints(), condition(fake)) == ([], None)


@pytest.mark.parametrize(("config", "instance", "expected"), [("", "", "False"), (CONFIG, "second", None)])
def test_no_taint_without_enable_taints_and_nothing_from_a_named_instance(fake, config, instance, expected):
    publish(fake, NARROW)
    put_baseline(fake)
    fake.start(config, instance=instance)
    assert (fake.taints(), condition(fake)) == ([], expected)


def test_the_budget_holds_a_taint_that_would_evict_a_whole_pool(fake):
    for name in ("n1", "n2", "n3"):
        fake.put_node(name=name)
        publish(fake, NARROW, name)
    fake.start("{enableTaints: true, safety: {removalBudget: 2}}")
    put_baseline(fake, taint=TAINT | {"effect": "NoExecute"}, maxTainted="100%")
    assert [(fake.taints(name), condition(fake, name)) for name in ("n1", "n2", "n3")] == [([], "False")] * 3
    key = f"{F}off-baseline:NoExecute"
    fake.edit_node({"metadata": {"annotations": {TRACK + "guard-approved": key}}})
    assert (fake.taints("n1"), fake.taints("n2")) == ([key], [])


def loss(minutes_ago=0):
    time = (datetime.now(UTC) - timedelta(minutes=minutes_ago)).isoformat()
    device = {key: value for key, value in gpu(GPUS[0]).items() if key in ("class", "vendor", "device", "slot")}
    return {
        "time": time,
        "feature": "hardware.pci",
        "id": GPUS[0],
        "element": None,
        "from": "x",
        "to": None,
        "device": device,
    }


def test_a_lost_gpu_is_one_event_that_names_it_and_the_taint(fake):
    old, new = loss(minutes_ago=600), loss()
    publish(fake, history=[old])
    put_baseline(fake)
    fake.start(CONFIG)
    publish(fake, WITHOUT_A_GPU, history=[old, new])
    words = f"lost the Acme Accelerators Rocket 80GB at {GPUS[0]} (slot 1) at {new['time'][:16].replace('T', ' ')} UTC"
    assert messages(fake, "HardwareChanged") == [f"n1 {words}, and is tainted"]
    assert fake.node().status.conditions[0].message.endswith(f'"four GPUs": expected 4, found 3: {words}')
