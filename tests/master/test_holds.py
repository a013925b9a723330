"""When the master holds a Node's outputs, and when each hold ends."""

import pytest

from nfd.api.names import NAMESPACES, NODE_FEATURE_RULES, NODE_FEATURES, NODES
from tests.engine.builders import POD, TRACK, F, taints, when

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
    ("listed", "outlasts_the_period"),
    [
        ([pattern_rule("(", "x", vars={"v": "1"})], False),
        ([pattern_rule("2", "x", labelsTemplate="{{")], True),
        ([pattern_rule("(", "x"), {"labels": {"old": "1"}, **when("rule.matched", "x")}], True),
    ],
    ids=["vars", "template", "back-reference"],
)
def test_an_invalid_rule_at_start_holds_what_may_depend_on_it(fake, gpu, listed, outlasts_the_period):
    start_on_labelled_node(fake, *listed)
    assert fake.labels() == {"old": "1"}
    fake.wait(GRACE_PERIOD)
    assert ("old" in fake.labels()) == outlasts_the_period
    fake.delete_rules()
    assert fake.labels() == {}


def test_a_template_that_never_compiles_does_not_hold_other_labels_for_ever(fake):
    fake.put_feature({"worker": "1"}, gpu={"n": "2"})
    start_on_labelled_node(fake, pattern_rule("2", "x", labelsTemplate="{{"))
    fake.wait(GRACE_PERIOD)
    fake.put_feature(gpu={"n": "2"})
    assert fake.labels() == {"old": "1"}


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


TAINTS = "enableTaints: true"
DEFAULT = {"labels": {"gpu": "false"}}
OVERRIDE = {"labels": {"gpu": "true"}, **when("acme.gpu", "n", "InRegexp", "2")}
TAINT_WITHOUT_GPU = {"taints": taints("a.io/no-gpu:NoExecute"), **when("rule.matched", "gpu", "In", "false")}


def guard_annotations(fake):
    return sorted(key.removeprefix(TRACK) for key in fake.node().metadata.annotations if "/guard" in key)


@pytest.mark.parametrize("namespace", ["nfd", "vendor"])
def test_a_lost_object_and_a_restart_change_no_value_and_add_no_taint(fake, namespace):
    fake.put_feature()
    fake.put_feature(namespace=namespace, owners=POD, gpu={"n": "2"})
    fake.put_rules(DEFAULT, OVERRIDE, TAINT_WITHOUT_GPU)
    fake.start(TAINTS)
    assert guard_annotations(fake) == (["guard-sources"] if namespace == "vendor" else [])
    fake.delete_feature(namespace=namespace)
    fake.restart(TAINTS)
    fake.restart(TAINTS)
    fake.put_rules({"labels": {"new": "1"}}, name="other")
    fake.wait(GRACE_PERIOD - 10)
    assert (fake.labels(), fake.taints()) == ({"gpu": "true", "new": "1"}, [])
    fake.wait(10)
    assert (fake.labels(), fake.taints()) == ({"gpu": "false", "new": "1"}, ["a.io/no-gpu:NoExecute"])
    assert guard_annotations(fake) == []


def test_a_lost_object_is_held_although_its_namespace_is_deleted(fake):
    fake.put(NAMESPACES, {"metadata": {"name": "vendor", "labels": {"nfd": "yes"}}})
    fake.put_feature({"a": "1"}, namespace="vendor", owners=POD)
    fake.start("restrictions: {nodeFeatureNamespaceSelector: {matchLabels: {nfd: 'yes'}}}")
    fake.delete(NAMESPACES, "vendor")
    fake.wait()
    fake.delete_feature(namespace="vendor")
    assert fake.labels() == {"a": "1"}


def test_while_an_object_is_lost_an_edited_rule_that_reads_it_removes_nothing(fake):
    fake.put_rules(OVERRIDE, {"labels": {"other": "1"}})
    fake.put_feature(owners=POD, gpu={"n": "2"})
    fake.start()
    fake.delete_feature()
    fake.put_rules(OVERRIDE | when("acme.gpu", "n", "In", "3"))
    assert fake.labels() == {"gpu": "true"}
    fake.put_feature(owners=POD, gpu={"n": "2"})
    assert fake.labels() == {}


def test_after_an_outage_workers_get_a_whole_grace_period(fake):
    lose(fake, labels={"a": "1"}, owners=POD)
    fake.wait(GRACE_PERIOD - 10)
    fake.set_unreachable(NODE_FEATURES)
    fake.wait(2 * GRACE_PERIOD)
    fake.set_unreachable()
    fake.wait(GRACE_PERIOD - 2)
    assert fake.labels() == {"a": "1"}
    fake.wait(20)
    assert fake.labels() == {}


PCI = {"name": "gpu", "labels": {"gpu": "true"}, **when("pci.device", "vendor", "In", "10de")}
TYPOS = {
    "feature": PCI | when("pci.devices", "vendor", "In", "10de"),
    "element": PCI | when("pci.device", "vendr", "In", "10de"),
    "value": PCI | when("pci.device", "vendor", "In", "10DE"),
    "field": PCI | {"labels": {}, "labelsTemplate": "gpu={{ range .pci.device }}{{ .vendr }}{{ end }}"},
    "label": PCI | {"labels": {"gpu": "true!"}},
    "renamed": PCI | {"name": "card", "labels": {"card": "true"}, **when("pci.device", "vendor", "InRegexp", "(")},
}


def start_with_a_card(fake):
    devices = {"pci.device": {"elements": [{"attributes": {"vendor": "10de"}}]}}
    fake.put_feature()
    fake.put(NODE_FEATURES, fake.objects[NODE_FEATURES]["nfd/n1"] | {"spec": {"features": {"instances": devices}}})
    fake.put_rules(DEFAULT, PCI, TAINT_WITHOUT_GPU)
    fake.start(TAINTS)


@pytest.mark.parametrize("typo", TYPOS.values(), ids=TYPOS)
def test_a_typo_is_held_across_restarts_and_further_typos_until_it_is_fixed(fake, typo):
    start_with_a_card(fake)
    for step in (lambda: None, lambda: fake.restart(TAINTS), lambda: fake.wait(4000), lambda: fake.restart(TAINTS)):
        fake.put_rules(DEFAULT, typo, TAINT_WITHOUT_GPU)
        fake.wait()
        step()
        assert (fake.labels(), fake.taints()) == ({"gpu": "true"}, [])
    fake.put_rules(DEFAULT, TYPOS["feature"], TAINT_WITHOUT_GPU)
    assert (fake.labels(), fake.taints()) == ({"gpu": "true"}, [])
    fake.put_rules(DEFAULT, PCI | when("pci.device", "vendor", "In", "1002"), TAINT_WITHOUT_GPU)
    assert (fake.labels(), fake.taints()) == ({"gpu": "false"}, ["a.io/no-gpu:NoExecute"])
    assert guard_annotations(fake) == []


@pytest.mark.parametrize("typo", ["value", "renamed"])
def test_a_typo_that_is_applied_while_no_master_runs_is_held(fake, typo):
    start_with_a_card(fake)
    fake.stop()
    fake.put_rules(DEFAULT, TYPOS[typo], TAINT_WITHOUT_GPU)
    fake.start(TAINTS)
    fake.wait(4000)
    assert (fake.labels(), fake.taints()) == ({"gpu": "true"}, [])


@pytest.mark.parametrize("never_valid", [TYPOS["feature"], PCI | when("pci.device", "vendor", "InRegexp", "(")])
def test_a_rule_that_was_never_valid_does_not_hold_the_rules_that_read_it(fake, never_valid):
    fake.put_feature()
    fake.start(TAINTS)
    fake.put_rules(DEFAULT, never_valid, TAINT_WITHOUT_GPU)
    assert fake.taints() == ["a.io/no-gpu:NoExecute"]


@pytest.mark.parametrize("collection", [NODE_FEATURES, NODE_FEATURE_RULES])
@pytest.mark.parametrize("restarts", [False, True])
def test_objects_that_go_with_their_crd_are_held_until_a_grace_period_after_its_return(fake, collection, restarts):
    fake.put_feature(gpu={"n": "2"})
    fake.put_rules(OVERRIDE)
    master = fake.start()
    fake.delete_crd(collection)
    fake.wait(2 * GRACE_PERIOD)
    assert master.metric("marks_held", reason="crd_deleted") == 1
    fake.restore_crds()
    fake.wait(30)
    if restarts:
        fake.put_feature(gpu={"n": "2" if collection == NODE_FEATURE_RULES else "3"})
        fake.restart()
    fake.wait(GRACE_PERIOD - 40)
    assert fake.labels() == {"gpu": "true"}
    fake.wait(60)
    assert (fake.labels(), guard_annotations(fake)) == ({}, [])


@pytest.mark.parametrize("text", ["{", "[1]", '[{"reason": "later"}]'])
def test_a_damaged_guard_annotation_is_replaced(fake, text):
    fake.put_node({}, {TRACK + "guard-holds": text})
    fake.put_feature({"a": "1"})
    fake.start()
    assert (fake.labels(), guard_annotations(fake)) == ({"a": "1"}, [])


@pytest.mark.parametrize(("field", "expected"), [("Valeu", {"gpu": "true"}), ("Name", {})])
@pytest.mark.parametrize("edits_first", [True, False])
def test_an_edit_is_checked_for_typos_when_the_missing_features_return(fake, field, expected, edits_first):
    def rule(field):
        template = "{{ range .acme.gpu }}{{ if eq ." + field + ' "2" }}gpu=true{{ end }}{{ end }}'
        return {"labelsTemplate": template, **when("acme.gpu", "n")}

    lose_and_restart = [fake.delete_feature, fake.restart]
    edit = [lambda: fake.put_rules(rule(field))]
    fake.put_feature(owners=POD, gpu={"n": "2"})
    fake.put_rules(rule("Value"))
    fake.start()
    for step in [*edit, *lose_and_restart] if edits_first else [*lose_and_restart, *edit, fake.restart]:
        step()
        fake.wait()
    fake.put_feature(owners=POD, gpu={"n": "2"})
    fake.wait(5)
    assert fake.labels() == expected


def test_a_namespace_that_is_not_served_gets_one_warning(fake, caplog):
    fake.put(NAMESPACES, {"metadata": {"name": "vendor"}})
    fake.put_feature({"a": "1"}, namespace="vendor")
    fake.start("restrictions: {nodeFeatureNamespaceSelector: {matchLabels: {nfd: 'yes'}}}")
    fake.put_feature({"a": "2"}, namespace="vendor")
    fake.wait()
    assert (fake.labels(), caplog.text.count("does not select their namespace")) == ({}, 1)


def test_a_standby_forgets_that_a_crd_came_late(fake):
    fake.put_feature({"a": "1"})
    fake.deleted_crds[NODE_FEATURE_RULES] = "gone"
    fake.start()
    fake.start(is_standby=True)
    fake.restore_crds()
    fake.wait(2000)
    fake.fail_over()
    fake.put_feature()
    assert fake.labels() == {}
