"""A Node serves only while it is fit: settling, cordons, the startup gate, maxTainted, `for` and advertised devices."""

import pytest

from nfd.api import names
from nfd.api.meta import timestamp
from tests.engine.builders import TRACK, pod
from tests.hardware.samples import FOUR_GPUS, GPUS, NARROW, TAINT, WITHOUT_A_GPU, gpu, one_of, pci, rdma
from tests.master.test_baselines import CONFIG, TAINTED, publish, put_baseline

SETTLE_TIME = 1800
STARTUP = "a.io/new:NoSchedule"
GATED = "{enableTaints: true, startupTaints: [a.io/new]}"
WITH_DRIVER = FOUR_GPUS | {"matchExpressions": {"device": one_of("0001"), "driver": one_of("rocket")}}
NONE_UNBOUND = FOUR_GPUS | {"matchExpressions": {"driver": one_of("none")}, "count": 0}
PORT = {"name": "port", "feature": "hardware.rdma", "matchExpressions": {"state": one_of("ACTIVE")}}
ADVERTISED = {"name": "plugin", "feature": "node.allocatable", "matchExpressions": {"a.io/gpu": one_of("4")}}
IN_SLICES = {"name": "slices", "feature": "node.device", "matchExpressions": {"driver": one_of("a.io")}, "count": 4}
UNBOUND = {"hardware.pci": pci(*(gpu(address, driver="none") for address in GPUS))}
POOL = [f"n{number}" for number in range(1, 7)]


def set_ready(fake, status="True", seconds_ago=0):
    others = [found for found in fake.objects[names.NODES]["n1"]["status"]["conditions"] if found["type"] != "Ready"]
    ready = {"type": "Ready", "status": status, "lastTransitionTime": timestamp(fake.now() - seconds_ago)}
    fake.edit_node({"status": {"conditions": [*others, ready]}})


def advertise(fake, count):
    fake.edit_node({"status": {"allocatable": {"a.io/gpu": str(count)}}})


def state(fake, name="n1"):
    taints = fake.taints(name)
    return fake.node(name).status.condition(names.BASELINE_CONDITION).reason, taints


def test_devices_that_are_split_between_drivers_may_all_be_unbound_during_maintenance(fake):
    unbound = NONE_UNBOUND | {"name": "spare", "matchExpressions": {"device": one_of("0001"), "driver": one_of("none")}}
    publish(fake, UNBOUND)
    put_baseline(fake, WITH_DRIVER | {"count": 3}, unbound | {"count": 1})
    fake.start(CONFIG)
    fake.edit_node({"spec": {"unschedulable": True}})
    assert state(fake) == ("Cordoned", [])


@pytest.mark.parametrize(
    ("expectation", "hardware", "is_software"),
    [
        (WITH_DRIVER, UNBOUND, True),
        (NONE_UNBOUND, UNBOUND, True),
        (PORT, {"hardware.rdma": rdma(state="DOWN")}, True),
        (WITH_DRIVER, WITHOUT_A_GPU, False),
        (WITH_DRIVER, {"hardware.pci": pci(*(gpu(address, driver="none") for address in GPUS[1:]))}, False),
        (FOUR_GPUS, NARROW, False),
    ],
)
@pytest.mark.parametrize(
    ("situation", "reason"),
    [
        (lambda fake: set_ready(fake), "Settling"),
        (lambda fake: set_ready(fake, "Unknown", 9999), "Settling"),
        (lambda fake: (set_ready(fake), fake.edit_node({"spec": {"unschedulable": True}})), "Cordoned"),
        (lambda fake: set_ready(fake, seconds_ago=9999), None),
    ],
)
def test_only_facts_that_software_brings_up_are_excused(fake, expectation, hardware, is_software, situation, reason):
    publish(fake, hardware)
    put_baseline(fake, expectation)
    situation(fake)
    fake.start(CONFIG)
    assert state(fake) == ((reason, []) if is_software and reason else ("BaselineNotMet", TAINTED))


def test_settling_ends_in_time_and_leaves_a_taint_that_a_cordon_lifts(fake):
    publish(fake, UNBOUND)
    put_baseline(fake, WITH_DRIVER)
    set_ready(fake)
    fake.start(CONFIG)
    fake.wait(SETTLE_TIME - 10)
    assert state(fake) == ("Settling", [])
    fake.wait(10)
    assert state(fake) == ("BaselineNotMet", TAINTED)
    set_ready(fake, "False")
    assert state(fake) == ("Settling", TAINTED)
    fake.edit_node({"spec": {"unschedulable": True}})
    assert state(fake) == ("Cordoned", [])


def test_withdrawn_devices_settle_from_their_own_start_across_a_restart(fake):
    publish(fake)
    put_baseline(fake, ADVERTISED)
    advertise(fake, 4)
    fake.start(CONFIG)
    fake.wait(4000)
    advertise(fake, 3)
    fake.wait(1000)
    fake.restart(CONFIG)
    fake.wait(SETTLE_TIME - 1010)
    assert state(fake) == ("Settling", [])
    fake.wait(10)
    assert state(fake) == ("BaselineNotMet", TAINTED)


def test_the_taint_comes_after_for_and_goes_after_keep_for_across_restarts(fake):
    publish(fake)
    put_baseline(fake, **{"for": "1m", "keepFor": "2m"})
    fake.start(CONFIG)
    for hardware, seconds in ((NARROW, 50), (None, 5), (NARROW, 50)):
        publish(fake, hardware)
        fake.wait(seconds)
    fake.restart(CONFIG)
    assert state(fake) == ("BaselineNotMet", [])
    fake.wait(10)
    assert state(fake) == ("BaselineNotMet", TAINTED)
    publish(fake)
    fake.wait(110)
    fake.restart(CONFIG)
    assert state(fake) == ("BaselineMet", TAINTED)
    fake.wait(10)
    assert state(fake) == ("BaselineMet", [])


@pytest.mark.parametrize(("holds", "while_settling"), [(True, [STARTUP]), (False, [])])
def test_the_startup_taint_can_wait_until_the_baseline_is_first_met(fake, holds, while_settling):
    fake.put_node(tainted=[STARTUP])
    set_ready(fake)
    publish(fake, UNBOUND)
    put_baseline(fake, WITH_DRIVER, holdStartupTaints=holds)
    fake.start(GATED)
    assert state(fake) == ("Settling", while_settling)
    publish(fake)
    assert state(fake) == ("BaselineMet", [])


@pytest.mark.parametrize(("is_only_forbidden", "expected"), [(False, [STARTUP]), (True, [])])
def test_the_startup_taint_waits_for_baselines_that_cannot_be_read_for_now(fake, is_only_forbidden, expected):
    fake.put_node(tainted=[STARTUP])
    publish(fake)
    (fake.forbidden_lists if is_only_forbidden else fake.unreachable).add(names.NODE_BASELINES)
    fake.start(GATED)
    assert fake.taints() == expected


def start_pool(fake, config=CONFIG, **spec):
    for name in POOL:
        fake.put_node(name=name)
        publish(fake, name=name)
    put_baseline(fake, **spec)
    return fake.start(config)


def tainted(fake):
    fake.wait()
    return [name for name in POOL if TAINT["key"] in str(fake.node(name).spec.taints)]


@pytest.mark.parametrize(
    ("limit", "allowed"), [({}, 3), ({"maxTainted": 2}, 2), ({"maxTainted": 0}, 1), ({"maxTainted": "100%"}, 6)]
)
def test_faults_beyond_max_tainted_wait_until_there_is_room(fake, limit, allowed):
    start_pool(fake, **limit)
    for name in POOL:
        publish(fake, NARROW, name)
        fake.wait()
    master = fake.restart(CONFIG)
    assert tainted(fake) == POOL[:allowed]
    assert master.metric("marks_held", reason="max_tainted") == len(POOL) - allowed
    assert sum(len(held.nodes) for held in fake.held_keys(CONFIG)) == len(POOL) - allowed
    assert state(fake, "n6")[0] == "BaselineNotMet"
    publish(fake, name="n1")
    assert len(tainted(fake)) == min(allowed, 5)


@pytest.mark.parametrize("delay", ["0s", "1m"])
def test_a_wrong_edit_taints_no_further_node_until_a_person_approves(fake, delay):
    start_pool(fake)
    publish(fake, NARROW)
    fake.wait()
    put_baseline(fake, FOUR_GPUS | {"count": 8}, **{"for": delay})
    fake.wait(100)
    fake.restart(CONFIG)
    assert tainted(fake) == ["n1"]
    fake.edit_node({"metadata": {"annotations": {TRACK + "guard-approved": TAINTED[0]}}}, "n2")
    assert tainted(fake) == ["n1", "n2"]


def test_nodes_behind_the_startup_taint_do_not_count(fake):
    start_pool(fake, GATED, maxTainted=1, holdStartupTaints=True)
    fake.put_node(name="n2", tainted=[STARTUP])
    for name in ("n2", "n1"):
        publish(fake, NARROW, name)
        fake.wait()
    assert tainted(fake) == ["n1", "n2"]


@pytest.mark.parametrize(("is_fault", "expected"), [(True, ["n1"]), (False, [])], ids=["fault", "edit"])
def test_a_fault_evicts_pods_and_an_edit_does_not(fake, is_fault, expected):
    evicting = TAINT | {"effect": "NoExecute"}
    fake.put(names.PODS, pod())
    start_pool(fake, taint=evicting, maxTainted="100%")
    if is_fault:
        publish(fake, NARROW)
    else:
        put_baseline(fake, FOUR_GPUS | {"count": 8}, taint=evicting, maxTainted="100%")
    assert tainted(fake)[:1] == (expected or ["n2"])


def put_slice(fake, name, addresses, generation=1, slices=1):
    attribute = "resource.kubernetes.io/pciBusID"
    devices = [{"name": f"gpu-{at[5]}", "attributes": {attribute: {"string": at}}} for at in addresses]
    pool = {"name": "n1", "generation": generation, "resourceSliceCount": slices}
    spec = {"driver": "a.io", "nodeName": "n1", "pool": pool, "devices": devices}
    fake.put(names.RESOURCE_SLICES, {"metadata": {"name": name}, "spec": spec})


def test_only_a_complete_newest_generation_of_slices_counts_and_the_missing_device_is_named(fake):
    publish(fake)
    put_slice(fake, "old", GPUS)
    fake.start(CONFIG)
    assert names.RESOURCE_SLICES not in dict(fake.reads)
    put_baseline(fake, IN_SLICES, settleTime="0s")
    assert state(fake) == ("BaselineMet", [])
    writes = len(fake.writes)
    fake.restart(CONFIG)
    assert len(fake.writes) == writes
    put_slice(fake, "a", GPUS[:2], generation=2, slices=2)
    assert state(fake) == ("BaselineUnknown", [])
    put_slice(fake, "b", GPUS[2:3], generation=2, slices=2)
    assert state(fake) == ("BaselineNotMet", TAINTED)
    assert f"{GPUS[3]} (slot 4) is not advertised" in fake.node().status.condition(names.BASELINE_CONDITION).message
    fake.delete(names.NODE_BASELINES, "rockets")
    fake.wait()
    fake.reads.clear()
    fake.wait(200)
    assert names.RESOURCE_SLICES not in dict(fake.reads)


def test_without_the_right_to_read_slices_the_baseline_is_unknown(fake):
    publish(fake)
    put_baseline(fake, IN_SLICES, settleTime="0s")
    fake.forbidden_lists.add(names.RESOURCE_SLICES)
    master = fake.start(CONFIG)
    fake.wait(100)
    assert (state(fake), master.readiness.problem()) == (("BaselineUnknown", []), None)
