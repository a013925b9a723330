"""The cause of a change stays right where two things happen together, such as an edit and a reboot."""

import json

import pytest

from nfd.api import names
from nfd.api.names import DAEMON_SETS, NODE_BASELINES, NODE_FEATURE_RULES, NODE_FEATURES, PODS
from tests.engine.builders import POD, TRACK, F, daemon_set, pod, taints, when
from tests.fleet.samples import node_feature
from tests.hardware.samples import FOUR_GPUS, TAINT, WITHOUT_A_GPU, one_of
from tests.master.test_baselines import CONFIG, publish, put_baseline
from tests.master.test_fitness import ADVERTISED, GATED, POOL, STARTUP, WITH_DRIVER, start_pool, tainted

GPU = {"name": "gpu", "labels": {"gpu": "true"}, **when("acme.gpu", "n", "In", "2")}
FAILS = when("acme.gpu", "model", "Gt", "1")
EVICTING = TAINT | {"effect": "NoExecute"}
NIC = {"class": "0200", "vendor": "8086", "device": "1593"}
NVIDIA = {"class": "0302", "vendor": "10de", "device": "2330"}


def use(fake, key, value="true"):
    fake.put(DAEMON_SETS, daemon_set(nodeSelector={F + key: value}))


def held(fake, config=""):
    fake.wait()
    return {found.key.removeprefix(F): found.reason for found in fake.held_keys(config)}


def publish_worker(fake, features, labels=None, settings="a"):
    stored = node_feature("n1", features, namespace="nfd")
    annotations = {names.WORKER_VERSION_ANNOTATION: "1", names.WORKER_SETTINGS_ANNOTATION: settings}
    stored["metadata"] |= {"ownerReferences": POD, "annotations": annotations}
    stored["spec"]["labels"] = labels or {}
    fake.put(NODE_FEATURES, stored)


def put_pods_on_the_pool(fake):
    for name in POOL:
        fake.put(PODS, pod(name, name))


@pytest.mark.parametrize("key", ["usb-coral.present", "pci-gpu.present"])
def test_a_rules_label_that_is_named_like_a_workers_stays_while_in_use(fake, key):
    publish_worker(fake, {"pci.device": [NVIDIA], "usb.device": [{"class": "ff", "vendor": "1a6e"}]})
    fake.put_rules({"labels": {key: "true"}})
    use(fake, key)
    fake.start()
    fake.delete_rules()
    assert fake.labels() == {key: "true"}


def test_a_workers_label_with_an_underscore_in_its_serial_stays_while_in_use(fake):
    features = {"usb.device": [{"class": "ff", "vendor": "1a6e", "serial": "AB_12"}]}
    publish_worker(fake, features, {"usb-1a6e_AB_12.present": "true"})
    use(fake, "usb-1a6e_AB_12.present")
    fake.start()
    publish_worker(fake, features, settings="b")
    assert fake.labels() == {"usb-1a6e_AB_12.present": "true"}


def start_pool_that_advertises_four(fake, **spec):
    start_pool(fake, **spec)
    for name in POOL:
        fake.edit_node({"status": {"allocatable": {"a.io/gpu": "4"}}}, name)
    fake.wait()


WANTS_EIGHT = ADVERTISED | {"matchExpressions": {"a.io/gpu": one_of("8")}}


def test_a_wrong_edit_evicts_no_pod_after_it_has_settled(fake):
    put_pods_on_the_pool(fake)
    start_pool_that_advertises_four(fake, taint=EVICTING, maxTainted="100%")
    put_baseline(fake, WANTS_EIGHT, taint=EVICTING, maxTainted="100%", settleTime="1m")
    fake.wait(100)
    assert tainted(fake) == []


def test_a_wrong_edit_beyond_max_tainted_taints_no_node_after_it_has_settled(fake):
    start_pool_that_advertises_four(fake)
    put_baseline(fake, WANTS_EIGHT, settleTime="1m")
    fake.wait(100)
    assert tainted(fake) == []


def test_a_wrong_edit_evicts_no_pod_from_a_node_that_was_cordoned(fake):
    fake.put(PODS, pod())
    publish(fake)
    put_baseline(fake, WITH_DRIVER, taint=EVICTING)
    fake.start(CONFIG)
    fake.edit_node({"spec": {"unschedulable": True}})
    wrong = WITH_DRIVER | {"matchExpressions": {"device": one_of("0001"), "driver": one_of("rokcet")}}
    put_baseline(fake, wrong, taint=EVICTING)
    fake.wait()
    fake.edit_node({"spec": {"unschedulable": False}})
    assert fake.taints() == []


@pytest.mark.parametrize("matcher", [when("acme.gpu", "n", "InRegexp", "("), FAILS])
def test_a_later_rule_that_never_gave_a_key_holds_nothing(fake, matcher):
    other = {"name": "other", "labels": {"other": "true"}, **matcher}
    fake.put_feature(gpu={"n": "2", "model": "x"})
    fake.put_rules(GPU)
    fake.start()
    fake.put_rules(GPU, other)
    fake.wait(60)
    fake.put_rules(other)
    fake.wait(3600)
    assert (fake.labels(), held(fake)) == ({}, {})


def test_a_key_in_use_of_a_removed_rule_is_not_adopted_by_a_new_rule_that_fails(fake):
    kept = {"name": "kept", "labels": {"kept": "true"}}
    fake.put_feature(gpu={"n": "2", "model": "x"})
    fake.put_rules(GPU, kept)
    use(fake, "gpu")
    fake.start()
    fake.put_rules(kept)
    assert held(fake) == {"gpu": "in_use"}
    fake.put_rules(kept, {"name": "new", "labels": {"new": "true"}, **FAILS})
    assert held(fake) == {"gpu": "in_use"}


def test_reordering_the_rules_that_a_reader_reads_is_declared(fake):
    low = {"name": "low", "vars": {"tier": "low"}}
    high = {"name": "high", "vars": {"tier": "high"}, **when("acme.gpu", "n")}
    reader = {"name": "reader", "labels": {"gpu": "true"}, **when("rule.matched", "tier", "In", "high")}
    fake.put_feature(gpu={"n": "2"})
    fake.put_rules(low, high, reader)
    use(fake, "gpu")
    fake.start()
    fake.put_rules(high, low, reader)
    assert fake.labels() == {"gpu": "true"}


@pytest.mark.parametrize("source", ["rule", "baseline"])
@pytest.mark.parametrize("is_master_down", [False, True])
def test_a_faulty_new_node_is_tainted_whether_or_not_the_master_saw_it_join(fake, source, is_master_down):
    publish(fake)
    if source == "rule":
        fake.put_rules({"taints": [EVICTING], **when("acme.health", "bad")})
    else:
        put_baseline(fake, taint=EVICTING)
    fake.start(CONFIG)
    if is_master_down:
        fake.stop()
    fake.put_node(name="n2")
    fake.put(PODS, pod("nfd-worker", "n2"))
    fake.wait(5)
    publish(fake, WITHOUT_A_GPU | {"acme.health": {"bad": "1"}}, "n2")
    if is_master_down:
        fake.start(CONFIG)
    fake.wait(60)
    assert fake.taints("n2") == [f"{TAINT['key']}:NoExecute"]


@pytest.mark.parametrize("is_rule_older", [False, True])
def test_a_first_installation_evicts_no_pod(fake, is_rule_older):
    health = {"taints": [EVICTING], **when("acme.health", "bad")}
    if is_rule_older:
        fake.put_rules(health)
        fake.wait(5)
    for name in POOL[1:]:
        fake.put_node(name=name)
        fake.put(PODS, pod(name, name))
        publish(fake, {"acme.health": {"bad": "1"}}, name)
    publish(fake)
    fake.wait(5)
    fake.put_rules(health)
    fake.start(CONFIG)
    assert tainted(fake) == []


def test_a_faulty_new_node_is_tainted_by_a_baseline_that_selects_by_a_rules_label(fake):
    publish(fake)
    fake.put_rules({"labels": {"gpu": "true"}, **when("hardware.pci", "device", "In", "0001")})
    put_baseline(fake, taint=EVICTING, nodeSelector={"matchLabels": {F + "gpu": "true"}})
    fake.start(CONFIG)
    fake.put_node(name="n2")
    fake.put(PODS, pod("nfd-worker", "n2"))
    fake.wait(5)
    publish(fake, WITHOUT_A_GPU, "n2")
    fake.wait(60)
    assert fake.taints("n2") == [f"{TAINT['key']}:NoExecute"]


@pytest.mark.parametrize(
    ("key", "feature", "device"),
    [
        ("pci-0302_10de.present", "pci.device", NVIDIA),
        ("usb-ff_1a6e.present", "usb.device", {"class": "ff", "vendor": "1a6e"}),
        ("network-sriov.capable", "network.device", {"name": "ens1", "sriov_totalvfs": "8"}),
        ("storage-nonrotationaldisk", "storage.block", {"name": "nvme0n1", "rotational": "0"}),
        ("memory-nv.present", "memory.nv", {"name": "region0", "devtype": "nd_pmem"}),
    ],
)
def test_a_workers_label_goes_with_its_device_whatever_else_changed(fake, key, feature, device):
    publish_worker(fake, {feature: [device]}, {key: "true"})
    use(fake, key)
    fake.start()
    publish_worker(fake, {feature: []}, settings="b")
    assert fake.labels() == {}


def test_a_new_worker_version_that_reports_a_device_otherwise_is_declared(fake):
    publish_worker(fake, {"hardware.pci": [NVIDIA | {"link_width": "16"}]})
    fake.put_rules({"labels": {"gpu": "true"}, **when("hardware.pci", "link_width", "In", "16")})
    use(fake, "gpu")
    fake.start()
    publish_worker(fake, {"hardware.pci": [NVIDIA | {"link_width": "8"}]}, settings="b")
    assert fake.labels() == {"gpu": "true"}


@pytest.mark.parametrize("has_returned", [False, True])
def test_the_startup_taint_stays_while_baselines_may_return_with_their_crd(fake, has_returned):
    publish(fake)
    put_baseline(fake, holdStartupTaints=True)
    fake.start(GATED)
    fake.delete_crd(NODE_BASELINES)
    if has_returned:
        fake.restore_crds()
        fake.wait(20)
    fake.put_node(name="n2", tainted=[STARTUP])
    publish(fake, WITHOUT_A_GPU, "n2")
    assert fake.taints("n2") == [STARTUP]


def test_a_fault_brings_an_unchanged_rules_taint_soon_after_the_crd_has_returned(fake):
    health = {"taints": taints("a.io/bad:NoSchedule"), **when("acme.health", "bad")}
    fake.put_feature(health={"ok": "1"})
    fake.put_rules(health)
    fake.start(CONFIG)
    fake.delete_crd(NODE_FEATURE_RULES)
    fake.restore_crds()
    fake.put_rules(health)
    fake.wait(30)
    fake.put_feature(health={"bad": "1"})
    assert fake.taints() == ["a.io/bad:NoSchedule"]


def test_holds_equal_the_gauge_for_a_node_that_is_spared(fake):
    config = "safety: {gracePeriod: 0s}"
    fake.put_node({F + "old": "1"}, {TRACK + "feature-labels": "old"})
    master = fake.start(config)
    assert len(held(fake, config)) == master.metric("marks_held", reason="start")


def test_without_a_grace_period_a_restart_leaves_a_hold_approvable(fake):
    config = "safety: {gracePeriod: 0s}"
    fake.put_feature({"gpu": "true"}, owners=POD)
    use(fake, "gpu")
    fake.start(config)
    fake.delete_feature()
    assert held(fake, config) == {"gpu": "in_use"}
    fake.restart(config)
    fake.edit_node({"metadata": {"annotations": {TRACK + "guard-approved": F + "gpu"}}})
    assert fake.labels() == {}


def test_an_absurd_timer_in_a_record_ends_no_command_and_stops_no_node(fake):
    publish(fake, WITHOUT_A_GPU)
    put_baseline(fake, **{"for": "1m"})
    text = json.dumps({"timers": {"rockets": ["deviating", 10**400]}})
    fake.put_node(annotations={TRACK + "guard-record": text})
    fake.held_keys(CONFIG)
    fake.start(CONFIG)
    fake.wait(100)
    assert fake.taints()


def test_the_record_never_makes_a_write_too_large(fake):
    fake.put_node({F + "gpu": "true"}, {TRACK + "feature-labels": "gpu", "other": "x" * (256 * 1024 - 100)})
    fake.put_feature({"a": "true"}, owners=POD)
    fake.start()
    annotations = fake.node().metadata.annotations
    assert len("".join([*annotations, *annotations.values()])) <= 256 * 1024


def test_no_guard_annotation_in_the_mode_of_nfd_for_a_baseline_that_is_met(fake):
    publish(fake)
    put_baseline(fake)
    fake.start("{enableTaints: true, safety: {gracePeriod: 0s, holdBrokenRules: false, holdInUse: false}}")
    assert TRACK + "guard-record" not in fake.node().metadata.annotations


def test_new_settings_that_let_a_vendor_change_a_value_are_declared(fake):
    fake.put_feature({"gpu": "true"})
    fake.put_feature({"gpu": "false"}, namespace="vendor")
    use(fake, "gpu")
    fake.start("restrictions: {denyNodeFeatureLabels: true}")
    assert fake.labels() == {"gpu": "true"}
    fake.restart()
    assert fake.labels() == {"gpu": "true"}


def test_a_resource_does_not_shrink_below_what_the_pods_request_together(fake):
    fake.put_feature()
    fake.put_rules({"extendedResources": {"a.io/x": "8"}})
    for number in range(8):
        fake.put(PODS, pod(f"p{number}", containers=[{"resources": {"limits": {"a.io/x": "1"}}}]))
    fake.start()
    fake.put_rules({"extendedResources": {"a.io/x": "1"}})
    fake.wait()
    assert fake.node().status.capacity == {"a.io/x": "8"}


def test_changed_values_do_not_widen_a_budget_in_percent(fake):
    nodes = [f"n{number}" for number in range(1, 11)]

    def publish_value(name, value, settings):
        annotations = {names.WORKER_SETTINGS_ANNOTATION: settings}
        fake.put_feature({"a": value}, name=name, node=name, annotations=annotations)

    for name in nodes:
        fake.put_node(name=name)
        publish_value(name, "old", "a")
    fake.start("safety: {removalBudget: 50%}")
    for name in nodes:
        publish_value(name, "new", "b")
        fake.wait()
    assert sum(fake.labels(name) == {"a": "new"} for name in nodes) == 5


def test_a_fault_is_tainted_after_a_harmless_edit_while_its_worker_was_away(fake):
    fake.put(PODS, pod())
    publish(fake)
    put_baseline(fake, taint=EVICTING)
    fake.start(CONFIG)
    fake.delete_feature()
    fake.wait()
    put_baseline(fake, taint=EVICTING, keepFor="1m")
    fake.wait()
    publish(fake, WITHOUT_A_GPU)
    assert fake.taints()


def test_raising_max_tainted_lets_a_waiting_fault_through(fake):
    put_pods_on_the_pool(fake)
    start_pool(fake, taint=EVICTING, maxTainted=1)
    for name in POOL[:2]:
        publish(fake, WITHOUT_A_GPU, name)
        fake.wait()
    put_baseline(fake, taint=EVICTING, maxTainted="100%")
    fake.wait(60)
    assert tainted(fake) == POOL[:2]


@pytest.mark.parametrize("count", [5, 6, 7, 8, 9, 10])
def test_an_edit_while_the_worker_is_away_for_long_evicts_no_pod(fake, count):
    fake.put(PODS, pod())
    publish(fake)
    put_baseline(fake, taint=EVICTING)
    fake.start(CONFIG)
    fake.delete_feature()
    fake.wait(400)
    put_baseline(fake, FOUR_GPUS | {"count": count}, taint=EVICTING)
    fake.wait()
    publish(fake)
    assert fake.taints() == []


def test_a_worker_that_returns_late_with_other_settings_evicts_no_pod(fake):
    fake.put(PODS, pod())
    fake.put_rules({"taints": [EVICTING], **when("acme.config", "wanted", "DoesNotExist")})
    publish_worker(fake, {"acme.config": {"wanted": "1"}})
    fake.start(CONFIG)
    fake.delete_feature()
    fake.wait(400)
    publish_worker(fake, {"acme.config": {"other": "1"}}, settings="b")
    assert fake.taints() == []


def test_a_typo_in_the_only_rule_before_a_reader_takes_no_key_in_use(fake):
    first = {"name": "first", "labels": {"x": "1"}, **when("acme.gpu", "n", "In", "3")}
    reader = {"name": "reader", "labels": {"gpu": "true"}, **when("rule.matched", "off", "DoesNotExist")}
    fake.put_feature(gpu={"n": "2"})
    fake.put_rules(first, reader)
    use(fake, "gpu")
    fake.start()
    assert fake.labels() == {"gpu": "true"}
    fake.put_rules(first | when("acme.gpu", "n", "InRegexp", "("), reader)
    assert fake.labels() == {"gpu": "true"}


def test_a_restart_writes_nothing_after_a_reader_is_deleted(fake):
    fake.put_feature()
    fake.put_rules({"vars": {"v": "1"}}, name="a")
    fake.put_rules({"labels": {"b": "1"}, **when("rule.matched", "v", "DoesNotExist")}, name="b")
    fake.start()
    fake.delete_rules("b")
    fake.wait(60)
    writes = len(fake.writes)
    fake.restart()
    assert len(fake.writes) == writes
