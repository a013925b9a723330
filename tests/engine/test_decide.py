"""`decide`, as tables: the cause of each kind of change, and whether it is held."""

import json
from dataclasses import dataclass, field, replace

import msgspec
import pytest

from nfd.api import names
from nfd.api.workloads import PodObject, TemplateObject
from nfd.daemon.cache_health import STALE, CacheHealth
from nfd.engine.holds import record
from nfd.engine.ruleset import compile_rules
from nfd.engine.store.objects import decode_node_feature
from tests.engine.builders import (
    POD,
    TRACK,
    F,
    converged,
    daemon_set,
    decision,
    feature,
    feature_object,
    inputs_with,
    node,
    patched,
    pod,
    rules,
    taints,
    when,
)

HAS_GPU = when("acme.gpu", "n", "Gt", "0")
GPU = {"name": "gpu", "labels": {"gpu": "true"}, **HAS_GPU}
DEFAULT = {"name": "default", "labels": {"gpu": "false"}}
VAR = {"name": "var", "vars": {"has": "true"}, **HAS_GPU}
READER = {"name": "reader", "labels": {"gpu": "true"}, **when("rule.matched", "has", "IsTrue")}
EVICT = {"name": "evict", "taints": taints("a.io/t:NoExecute"), **when("acme.gpu", "n", "In", "0")}
OTHER = {"name": "other", "labels": {"other": "1"}}
BROKEN = when("acme.gpu", "n", "InRegexp", "(")
NVIDIA = when("pci.device", "vendor", "In", "10de")
CARD = F + "pci-0302_10de.present"


def worker(count="1", labels=None, settings="a", owners=POD, cards=None, **more):
    """Returns the worker's NodeFeature. `cards` are the vendors in pci.device."""
    annotations = {names.WORKER_VERSION_ANNOTATION: "v", names.WORKER_SETTINGS_ANNOTATION: settings} | more.pop(
        "notes", {}
    )
    made = feature_object(
        labels, owners=owners, annotations=annotations, **({"gpu": {"n": count}} if count else {}), **more
    )
    if cards is not None:
        devices = [{"attributes": {"class": "0302", "vendor": vendor}} for vendor in cards]
        made["spec"]["features"]["instances"]["pci.device"] = {"elements": devices}
    return decode_node_feature(json.dumps(made).encode())


def vendor(labels=None, **more):
    return feature(labels, name="vendor-n1", namespace="vendor", **more)


@dataclass(frozen=True)
class World:
    rules: list = field(default_factory=lambda: [GPU])
    objects: list = field(default_factory=lambda: [worker()])
    config: str = "enableTaints: true"
    health: dict = field(default_factory=dict)

    def inputs(self, *nodes):
        made = inputs_with(self.objects, self.rules, self.config)
        made.health = {**made.health, **self.health}
        made.records = lambda: (record.decode(known.metadata.annotations[TRACK + "guard-record"]) for known in nodes)
        return made


def causes_of(made):
    """Returns the kind of cause of each disruptive change, or the reason if it is unknown."""
    return {
        change.key.removeprefix(F): getattr(cause, "reason", type(cause).__name__.lower())
        for change, cause in made.causes.items()
        if change.is_disruptive
    }


CAUSES = {
    "a feature's content": ({}, {"objects": [worker("0")]}, {"gpu": "observed"}),
    "a feature is gone": ({}, {"objects": [worker(None)]}, {"gpu": "observed"}),
    "an unchanged rule fails on new data": ({}, {"objects": [worker("two")]}, {"gpu": "observed"}),
    "a label in a NodeFeature": ({"objects": [worker(labels={"a": "1"})]}, {"objects": [worker()]}, {"a": "observed"}),
    "a default takes over": ({"rules": [DEFAULT, GPU]}, {"objects": [worker("0")]}, {"gpu": "observed"}),
    "a dormant override wakes": (
        {"rules": [DEFAULT, GPU], "objects": [worker("0")]},
        {"objects": [worker()]},
        {"gpu": "observed"},
    ),
    "a dormant taint wakes": ({"rules": [EVICT]}, {"objects": [worker("0")]}, {"a.io/t:NoExecute": "observed"}),
    "through a var": ({"rules": [VAR, READER]}, {"objects": [worker("0")]}, {"gpu": "observed"}),
    "beside an unrelated edit": ({}, {"rules": [OTHER, GPU], "objects": [worker("0")]}, {"gpu": "observed"}),
    "beside a rename": ({}, {"rules": [GPU | {"name": "card"}], "objects": [worker("0")]}, {"gpu": "observed"}),
    "beside an edit of the outputs": (
        {},
        {"rules": [GPU | {"labels": {"gpu": "True"}}], "objects": [worker("0")]},
        {"gpu": "observed"},
    ),
    "beside a vendor's deletion": ({"objects": [worker(), vendor()]}, {"objects": [worker("0")]}, {"gpu": "observed"}),
    "beside a rule that never worked": (
        {},
        {"rules": [GPU, OTHER | BROKEN], "objects": [worker("0")]},
        {"gpu": "observed"},
    ),
    "a lost device, beside new settings": (
        {"rules": [GPU | NVIDIA], "objects": [worker(labels={CARD: "true"}, cards=["10de"])]},
        {"objects": [worker(settings="b", cards=["8086"])]},
        {"gpu": "observed", "pci-0302_10de.present": "observed"},
    ),
    "a deleted rule": ({}, {"rules": []}, {"gpu": "declared"}),
    "an edited value": ({}, {"rules": [GPU | {"labels": {"gpu": "True"}}]}, {"gpu": "declared"}),
    "an edited matcher": ({}, {"rules": [GPU | when("acme.gpu", "n", "Gt", "4")]}, {"gpu": "declared"}),
    "an output that is dropped": ({}, {"rules": [GPU | {"labels": {"gpu": "true!"}}]}, {"gpu": "declared"}),
    "a new override": ({"rules": [DEFAULT]}, {"rules": [DEFAULT, GPU]}, {"gpu": "declared"}),
    "a new taint": ({"rules": [], "objects": [worker("0")]}, {"rules": [EVICT]}, {"a.io/t:NoExecute": "declared"}),
    "the rule behind a var": ({"rules": [OTHER, VAR, READER]}, {"rules": [OTHER, READER]}, {"gpu": "declared"}),
    "a sibling of a rule that never worked": (
        {"rules": [GPU, OTHER | BROKEN]},
        {"rules": [OTHER | BROKEN]},
        {"gpu": "declared"},
    ),
    "an edit of a rule with an old error": (
        {"rules": [{"name": "a", "labels": {"gpu": "1"}, "matchAny": [HAS_GPU, when("pci.devices", "vendor")]}]},
        {"rules": [{"name": "a", "labels": {"gpu": "2"}, "matchAny": [HAS_GPU, when("pci.devices", "vendor")]}]},
        {"gpu": "declared"},
    ),
    "a deleted NodeFeature": (
        {"objects": [worker(None), vendor({"a": "1"}, gpu={"n": "1"})]},
        {"objects": [worker(None)]},
        {"a": "declared", "gpu": "declared"},
    ),
    "the master's settings": ({}, {"config": "labelWhiteList: x"}, {"gpu": "declared"}),
    "taints are switched on": (
        {"rules": [EVICT], "objects": [worker("0")], "config": ""},
        {"config": "enableTaints: true"},
        {"a.io/t:NoExecute": "declared"},
    ),
    "third parties are denied": (
        {"objects": [worker(), vendor({"a": "1"})]},
        {"config": "restrictions: {denyNodeFeatureLabels: true}"},
        {"a": "declared"},
    ),
    "the worker forgets a class": (
        {"objects": [worker(labels={CARD: "true"}, cards=["10de"])]},
        {"objects": [worker(settings="b", cards=["10de"])]},
        {"pci-0302_10de.present": "declared"},
    ),
    "the worker's source is switched off": (
        {"rules": [GPU | NVIDIA], "objects": [worker(labels={CARD: "true"}, cards=["10de"])]},
        {"objects": [worker(settings="b")]},
        {"gpu": "declared", "pci-0302_10de.present": "declared"},
    ),
    "a rule that does not compile": ({}, {"rules": [GPU | BROKEN]}, {"gpu": "broken_rule"}),
    "it is renamed too": ({}, {"rules": [GPU | BROKEN | {"name": "card"}]}, {"gpu": "broken_rule"}),
    "a broken rule for other keys replaces it": ({}, {"rules": [OTHER | BROKEN]}, {"gpu": "declared"}),
    "an error that lint finds": (
        {},
        {"rules": [GPU | when("pci.device", "vendor", "In", "10DE")]},
        {"gpu": "broken_rule"},
    ),
    "a template that fails": (
        {},
        {"rules": [GPU | {"labelsTemplate": "a={{ range .acme.gpu }}{{ .Valeu }}{{ end }}"}]},
        {"gpu": "broken_rule"},
    ),
    "the reader of a broken rule": (
        {"rules": [OTHER, VAR, READER]},
        {"rules": [OTHER | {"labels": {"other": "2"}}, {"name": "var", "varsTemplate": "{{", **HAS_GPU}, READER]},
        {"gpu": "broken_rule", "other": "declared"},
    ),
    "unless that is switched off": (
        {},
        {"rules": [GPU | BROKEN], "config": "safety: {holdBrokenRules: false}"},
        {"gpu": "declared"},
    ),
    "the worker's object is lost": ({"rules": [DEFAULT, GPU]}, {"objects": []}, {"gpu": "feature_lost"}),
    "a vendor's object is lost": (
        {"objects": [worker(), vendor({"a": "1"}, owners=POD)]},
        {"objects": [worker()]},
        {"a": "feature_lost"},
    ),
    "the worker's object is orphaned": (
        {},
        {"objects": [worker(owners=[{"kind": "Node"}], notes={names.WORKER_OWNERS_ANNOTATION: "ds,node,pod"})]},
        {"gpu": "feature_lost"},
    ),
    "one that only its Node ever owned is not": (
        {},
        {"objects": [worker(owners=[{"kind": "Node"}], notes={names.WORKER_OWNERS_ANNOTATION: "node"})]},
        {},
    ),
    "a watch is failing": ({}, {"rules": [], "health": {"NodeFeature": STALE}}, {"gpu": "stale_view"}),
    "a CRD is being deleted": (
        {},
        {"rules": [], "health": {"NodeFeatureRule": CacheHealth(is_crd_missing=True)}},
        {"gpu": "crd_deleted"},
    ),
    "a true loss meanwhile": (
        {},
        {"objects": [worker("0")], "health": {"NodeFeatureRule": CacheHealth(crd_returned_at=-1)}},
        {"gpu": "observed"},
    ),
}


@pytest.mark.parametrize(("before", "change", "expected"), CAUSES.values(), ids=CAUSES)
def test_the_cause_of_a_change(before, change, expected):
    world = World(**before)
    marked = converged(world.inputs(), node())
    inputs = replace(world, **change).inputs(marked)
    made = decision(inputs, marked)
    assert causes_of(made) == expected
    held = {key: cause for key, cause in expected.items() if cause not in ("observed", "declared")}
    for again in (made, decision(inputs, patched(marked, made.patch.patches))):
        disruptive = (hold for hold in again.holds.values() if hold.change.is_disruptive)
        assert {hold.change.key.removeprefix(F): hold.reason for hold in disruptive} == held


def affinity(*alternatives, operator="Exists"):
    terms = [{"matchExpressions": [{"key": F + key, "operator": operator}]} for key in alternatives]
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    }


def workloads(*objects):
    daemon_sets = [
        msgspec.convert(found, TemplateObject).workload("DaemonSet") for found in objects if "status" not in found
    ]
    pods = [msgspec.convert(found, PodObject).workload() for found in objects if "status" in found]
    return {"DaemonSet": daemon_sets, "Pod": pods}


def reasons(made):
    return {hold.change.key.removeprefix(F): hold.reason for hold in made.holds.values()}


SELECTS = {"nodeSelector": {F + "gpu": "true"}}
TWO = {"name": "gpu", "labels": {"gpu": "true", "card": "true"}, "extendedResources": {"gpus": "2"}}
TAINT = TWO | {"taints": taints("a.io/t=x:NoExecute")}
USES = {
    "a DaemonSet": (daemon_set(**SELECTS), [], ["gpu"]),
    "a pod": (pod(**SELECTS), [], ["gpu"]),
    "another value": (pod(**SELECTS), [TWO | {"labels": {"gpu": "True"}}], ["gpu"]),
    "a workload that does not match today": (daemon_set(nodeSelector={F + "gpu": "true", "zone": "a"}), [], []),
    "required affinity": (daemon_set(**affinity("gpu")), [], ["gpu"]),
    "an alternative stays": (pod(**affinity("gpu", "card")), [TWO | {"labels": {"card": "true"}}], []),
    "an alternative comes": (pod(**affinity("gpu", "new")), [TWO | {"labels": {"new": "true"}}], []),
    "both alternatives go": (pod(**affinity("gpu", "card")), [], ["card", "gpu"]),
    "any value will do": (pod(**affinity("gpu")), [TWO | {"labels": {"gpu": "yes"}}], []),
    "a request": (pod(containers=[{"resources": {"limits": {F + "gpus": 2}}}]), [], ["gpus"]),
    "an init container's": (pod(initContainers=[{"resources": {"requests": {F + "gpus": "1"}}}]), [], ["gpus"]),
    "overhead": (pod(overhead={F + "gpus": "1"}), [], ["gpus"]),
    "too little is left": (pod(overhead={F + "gpus": "2"}), [TWO | {"extendedResources": {"gpus": "1"}}], ["gpus"]),
    "enough is left": (pod(overhead={F + "gpus": "1"}), [TWO | {"extendedResources": {"gpus": "1"}}], []),
    "an eviction": (pod(), [TAINT], ["a.io/t:NoExecute"]),
    "a later eviction": (
        pod(tolerations=[{"operator": "Exists", "tolerationSeconds": 60}]),
        [TAINT],
        ["a.io/t:NoExecute"],
    ),
    "a toleration": (pod(tolerations=[{"key": "a.io/t", "value": "x"}]), [TAINT], []),
    "NoSchedule evicts nothing": (pod(), [TWO | {"taints": taints("a.io/t:NoSchedule")}], []),
}


@pytest.mark.parametrize(("workload", "edited", "in_use"), USES.values(), ids=USES)
def test_a_declared_change_waits_while_a_workload_uses_the_key(workload, edited, in_use):
    marked = converged(World([TWO]).inputs(), node())
    made = decision(World(edited).inputs(), marked, workloads=workloads(workload))
    assert reasons(made) == dict.fromkeys(in_use, "in_use")
    assert {change.output for change in made.patch.changes} == {c.output for c in made.causes} - made.holds.keys()


@pytest.mark.parametrize(
    ("config", "approval", "is_held"),
    [
        ("", None, True),
        ("", F + "gpu", False),
        ("", F + "card", True),
        ("safety: {holdInUse: false}", None, False),
        (f"safety: {{allowRemoval: ['{F}g?u']}}", None, False),
        ("safety: {allowRemoval: ['g*']}", None, False),
        ("safety: {allowRemoval: [card]}", None, True),
    ],
)
def test_what_lets_a_key_in_use_go(config, approval, is_held):
    marked = converged(World().inputs(), node())
    if approval:
        marked.metadata.annotations[TRACK + "guard-approved"] = approval
    made = decision(World([], config=config).inputs(), marked, workloads=workloads(daemon_set(**SELECTS)))
    after = patched(marked, made.patch.patches).metadata
    assert (F + "gpu" in after.labels, TRACK + "guard-approved" in after.annotations) == (is_held, False)


@pytest.mark.parametrize(
    ("is_operated", "left", "expected"),
    [(True, {}, {"pci-0302_10de.present": "in_use"}), (True, {"pci-10de.present": "true"}, {}), (False, {}, {})],
)
def test_the_last_label_that_gpu_operator_reads_is_in_use(is_operated, left, expected):
    theirs = node({"nvidia.com/gpu.present": "true"} if is_operated else {})
    marked = converged(World([], [worker(labels={CARD: "true"}, cards=["10de"])]).inputs(), theirs)
    assert (
        reasons(decision(World([], [worker(labels=left, settings="b", cards=["10de"])]).inputs(), marked)) == expected
    )


@pytest.mark.parametrize(
    ("change", "known", "missing"),
    [
        ({}, {}, None),
        ({"rules": [GPU, OTHER]}, {}, None),
        ({"objects": [worker("0")]}, {}, None),
        ({"rules": []}, {}, "DaemonSet"),
        ({"rules": []}, {"DaemonSet": workloads(daemon_set(**SELECTS))["DaemonSet"]}, None),
        ({"rules": []}, {"DaemonSet": []}, "Pod"),
        ({"rules": [GPU, TAINT | {"labels": {}}]}, {}, "Pod"),
    ],
)
def test_workloads_are_asked_for_only_when_they_decide_something(change, known, missing):
    marked = converged(World().inputs(), node())
    assert decision(World(**change).inputs(), marked, workloads=known).missing_workloads == missing


def test_a_held_key_goes_when_two_checks_in_a_row_find_no_user():
    inputs = World([]).inputs()
    marked = converged(World().inputs(), node())
    used = workloads(daemon_set(**SELECTS))
    held = patched(marked, decision(inputs, marked, workloads=used).patch.patches)
    noticed = {}
    outcomes = []
    for now, users in enumerate([workloads(), used, workloads(), workloads()], 1):
        made = decision(inputs, held, now=now * 20, workloads=users, noticed=noticed)
        noticed = made.noticed
        outcomes.append(bool(made.holds))
    assert outcomes == [True, True, True, False]


def test_a_key_that_is_held_after_a_loss_of_the_worker_follows_the_hardware_when_it_returns():
    used = workloads(daemon_set(**SELECTS))
    marked = converged(World().inputs(), node())
    expired = decision(World(objects=[]).inputs(), marked, now=400, workloads=used, noticed={"worker": 0})
    assert reasons(expired) == {"gpu": "in_use"}
    returned = decision(World(objects=[worker("0")]).inputs(), patched(marked, expired.patch.patches), workloads=used)
    assert (causes_of(returned), returned.holds) == ({"gpu": "observed"}, {})


def test_a_held_taint_stays_declared_although_its_rule_gives_a_label():
    marked = converged(World().inputs(), node())
    inputs = World([GPU, TAINT]).inputs()
    for _ in range(3):
        made = decision(inputs, marked, workloads=workloads(pod()))
        marked = patched(marked, made.patch.patches)
        assert reasons(made) == {"a.io/t:NoExecute": "in_use"}


@pytest.mark.parametrize("typo", [BROKEN, when("pci.devices", "vendor")])
def test_a_typo_and_its_fix_cause_no_write(typo):
    sound = [DEFAULT, GPU, VAR, READER, EVICT]
    marked = converged(World(sound).inputs(), node())
    for position in (1, 2, 4):
        edited = [rule | typo if index == position else rule for index, rule in enumerate(sound)]
        assert decision(World(edited).inputs(marked), marked).patch.patches == []


NEVER_WORKED = {"name": "bad", "labelsTemplate": "t={{ 1", **HAS_GPU}


@pytest.mark.parametrize("edits", [[GPU | BROKEN, GPU], [GPU | BROKEN], [GPU | {"labels": {"gpu": "yes"}}]])
def test_a_template_that_never_worked_is_not_taken_for_an_edit_of_its_deleted_sibling(edits):
    marked = converged(World([GPU, NEVER_WORKED]).inputs(), node())
    used = workloads(daemon_set(**SELECTS))
    for edited in [*([rule, NEVER_WORKED] for rule in edits), [NEVER_WORKED], [NEVER_WORKED]]:
        made = decision(World(edited).inputs(marked), marked, workloads=used)
        marked = patched(marked, made.patch.patches)
    assert reasons(made) == {"gpu": "in_use"}


def test_a_typo_beside_a_template_that_never_worked_and_its_removal_cause_no_write():
    marked = converged(World([GPU, NEVER_WORKED]).inputs(), node())
    for edited in ([GPU | BROKEN, NEVER_WORKED], [GPU]):
        assert decision(World(edited).inputs(marked), marked).patch.patches == []


def test_a_broken_rule_holds_a_new_nodes_taint_only_if_it_ever_gave_a_key():
    lacks_gpu = {"taints": taints("a.io/t:NoExecute"), **when("rule.matched", "gpu", "DoesNotExist")}
    marked = converged(World([OTHER, GPU, lacks_gpu]).inputs(), node())
    broken = World([OTHER, GPU | BROKEN, lacks_gpu])
    assert reasons(decision(broken.inputs(marked), node())) == {"a.io/t:NoExecute": "broken_rule"}
    assert reasons(decision(broken.inputs(), node())) == {}


@pytest.mark.parametrize(("is_recorded", "expected"), [(True, {F + "gpu": "true"}), (False, {F + "gpu": "false"})])
def test_a_replaced_revision_labels_a_new_node_if_other_nodes_record_it(is_recorded, expected):
    inputs = World([DEFAULT, GPU]).inputs()
    marked = converged(World([DEFAULT, GPU if is_recorded else GPU | {"labels": {"card": "1"}}]).inputs(), node())
    inputs.records = World().inputs(marked).records
    inputs.rules = inputs.rules.with_object("r", compile_rules([rules(DEFAULT, GPU | BROKEN)], inputs.settings).rules)
    assert converged(inputs, node()).metadata.labels == expected


@pytest.mark.parametrize(("stale", "added"), [("NodeFeature", []), ("NodeFeatureRule", [F + "a"])])
def test_no_key_comes_from_a_stale_cache(stale, added):
    inputs = World(objects=[worker(labels={"a": "1"})], health={stale: STALE}).inputs()
    assert [change.key for change in decision(inputs, node()).patch.changes] == added


@pytest.mark.parametrize(
    ("key", "source", "config", "expected"),
    [
        ("a.io/tenant", vendor, "", "theirs"),
        ("a.io/tenant", vendor, "restrictions: {allowOverwrite: true}", "ours"),
        (F + "tenant", vendor, "", "ours"),
        ("a.io/tenant", lambda labels: worker(labels=labels), "", "ours"),
    ],
)
def test_which_node_features_may_change_another_writers_label(key, source, config, expected):
    inputs = World([], [source({key: "ours"})], config).inputs()
    assert converged(inputs, node({key: "theirs"})).metadata.labels == {key: expected}


def test_a_second_workers_object_adds_its_labels_and_no_device():
    count = {"labelsTemplate": "cards={{ len .pci.device }}", **NVIDIA}
    objects = [
        worker(cards=["10de"], labels={"b": "1"}, namespace="a"),
        worker(cards=["10de", "10de"], labels={"a": "1"}),
    ]
    labels = converged(World([count], objects).inputs(), node()).metadata.labels
    assert labels == {F + "a": "1", F + "b": "1", F + "cards": "2"}


def test_with_all_protection_off_no_guard_annotation_is_left():
    off = World(config="safety: {gracePeriod: 0s, holdBrokenRules: false, holdInUse: false}")
    marked = converged(off.inputs(), converged(World().inputs(), node()))
    assert marked.metadata.annotations == {TRACK + "feature-labels": "gpu"}


def test_the_record_explains_a_resource_until_the_write_that_removes_it():
    marked = converged(World([TWO | HAS_GPU]).inputs(), node())
    inputs = World([TWO | HAS_GPU], [worker("0")]).inputs()
    first_write, _ = decision(inputs, marked).patch.patches
    assert causes_of(decision(inputs, patched(marked, [first_write]))) == {"gpus": "observed"}


def test_the_record_stays_within_its_limit():
    many = [{"name": f"rule-{number}", "labels": {f"a-{number}": "1"}} for number in range(1500)]
    marked = converged(World(many).inputs(), node())
    assert len(marked.metadata.labels) == 1500
    assert record.MAX_BYTES / 2 < len(marked.metadata.annotations[TRACK + "guard-record"]) <= record.MAX_BYTES


@pytest.mark.parametrize("text", ["{", "[1]", '{"sources": [{"kind": "Later"}]}', "[" * 100_000])
@pytest.mark.parametrize("name", ["guard-record", "guard-holds"])
def test_a_damaged_annotation_is_replaced(name, text):
    assert converged(World().inputs(), node({}, {TRACK + name: text})) == converged(World().inputs(), node())


@pytest.mark.parametrize(
    ("annotations", "world", "expected"),
    [
        ({}, World([]), {}),
        ({}, World([], []), {"gpu": "start"}),
        ({}, World([GPU | BROKEN]), {"gpu": "broken_rule"}),
        ({"guard-sources": "vendor/vendor-n1"}, World([]), {"gpu": "feature_lost"}),
        ({"guard-sources": "vendor/vendor-n1"}, World([], [worker(), vendor()]), {}),
        (
            {"guard-holds": json.dumps([{"reason": "broken_rule", "source": "r", "keys": {"label": [F + "g*"]}}])},
            World([OTHER | BROKEN]),
            {"gpu": "broken_rule"},
        ),
        (
            {"guard-holds": json.dumps([{"reason": "budget", "keys": {"label": [F + "gpu"]}}])},
            World([], config="safety: {removalBudget: 9}"),
            {"gpu": "budget"},
        ),
        ({"guard-holds": json.dumps([{"reason": "crd_deleted"}])}, World([]), {"gpu": "crd_deleted"}),
    ],
)
def test_a_node_from_nfd_or_from_version_0_1_is_held_as_it_was(annotations, world, expected):
    notes = {TRACK + name: text for name, text in {"feature-labels": "gpu", **annotations}.items()}
    before = node({F + "gpu": "true"}, notes)
    after = converged(world.inputs(), before)
    assert reasons(decision(world.inputs(), before)) == reasons(decision(world.inputs(), after)) == expected
    assert not after.metadata.annotations.keys() & {TRACK + name for name in annotations}
