import json

import pytest

from nfd.api.names import FEATURE_PREFIX as F
from tests.engine.builders import when
from tests.fleet.samples import node
from tests.preview.objects import HAS_GPU, config_map, features, master, rule_object

N1 = [node("n1"), features("n1")]


@pytest.fixture
def explain(run, write):
    def explain(objects, *arguments):
        status, out, err = run("explain", "n1", *arguments, "--from", write("dump.yaml", *objects))
        assert (status, err) == (0, "")
        return json.loads(out) if "-ojson" in arguments else out.splitlines()

    return explain


@pytest.mark.parametrize(
    ("conditions", "reason"),
    [
        (when("kernel.version", "major", "Gt", "6"), "kernel.version major: expected > 6, found 6"),
        (when("kernel.version", "minor", "GeLe", "1", "2"), "kernel.version minor: expected >= 1 and <= 2, found 8"),
        (when("kernel.config", "RT", "In", "y"), "kernel.config RT: expected y, found nothing"),
        (when("cpu.cpuid", "AVX", "DoesNotExist"), "cpu.cpuid AVX: expected absent, found it"),
        (
            when("cpu.cpuid", "AVX", "IsTrue"),
            "cpu.cpuid AVX: expected true, found a flag (AVX of cpu.cpuid is a flag, which has no value, "
            "so IsTrue never matches; write {op: Exists})",
        ),
        (when("acme.x", "a"), "acme.x a: expected present, found no such feature"),
        (when("pci.device", "vendor", "In", "1002"), "pci.device vendor: expected 1002, found 1a03, 15b3, 10de"),
        (
            {"matchAny": [when("cpu.cpuid", "SVE"), when("cpu.cpuid", "SME")]},
            "cpu.cpuid SVE: expected present, found nothing; or cpu.cpuid SME: expected present, found nothing",
        ),
    ],
)
def test_why_a_rule_does_not_match(conditions, reason, explain):
    answer = explain([*N1, rule_object({"labels": {"a": "1"}, **conditions})], "a", "-ojson")
    assert answer["rules"] == [{"object": "r", "name": "rule-0", "matched": False, "reason": reason}]
    assert (answer["marks"], answer["missing"]) == (
        [],
        [{"kind": "label", "key": F + "a", "rules": ['rule "rule-0" of r']}],
    )


def test_a_rule_that_fails_on_the_nodes_data(explain):
    rule = rule_object({"labels": {"a": "1"}, **when("system.osrelease", "ID", "Gt", "1")})
    (verdict,) = explain([*N1, rule], "-ojson")["rules"]
    assert verdict["reason"].startswith("error: ") and '"ubuntu"' in verdict["reason"]


def test_who_overrides_whom(explain):
    objects = [node("n1", owned={"a": "3"}), features("n1", labels={"a": "1"})]
    objects += rule_object({"labels": {"a": "3"}}, name="z"), rule_object({"labels": {"a": "2"}}, name="b")
    assert explain(objects, "a")[:-1] == [
        f"label {F}a=3 is set on n1",
        '├── ✓ rule "rule-0" of z',
        '├── ✓ rule "rule-0" of b  asks for 2, and is overridden',
        "└── ✓ NodeFeature node-feature-discovery/n1  asks for 1, and is overridden",
    ]


@pytest.mark.parametrize(
    ("output", "arguments", "key", "cause"),
    [
        ({"labels": {"kubernetes.io/a": "1"}}, [], "kubernetes.io/a", "reserved"),
        ({"labels": {"a.io/a": "1"}}, ["-deny-label-ns=a.io"], "a.io/a", "denyLabelNs"),
        ({"labels": {"a": "@kernel.version.none"}}, [], "a", "none"),
        ({"taints": [{"key": "a.io/t", "effect": "NoSchedule"}]}, [], "a.io/t", "enableTaints"),
    ],
)
def test_the_filter_that_drops_an_output(output, arguments, key, cause, explain):
    answer = explain([*N1, rule_object(output), master(*arguments)], key, "-ojson")
    assert answer["marks"] == [] and cause in answer["dropped"][0]["reason"]


def test_a_label_that_a_template_would_print(explain):
    rule = {"labelsTemplate": "{{ range .pci.device }}gpu-{{ .device }}=true\n{{ end }}", **HAS_GPU}
    lines = explain([*N1, rule_object(rule)], "gpu-20b0")
    assert lines[:2] == [
        f"label {F}gpu-20b0 is missing on n1",
        '└── ✓ rule "rule-0" of r  matches, but does not print it',
    ]


def test_unmanaged_stale_and_unknown_keys(explain):
    objects = [node("n1", {"rack": "a"}, {"old": "1"}), features("n1"), rule_object({"labels": {"a.io/gpu": "1"}})]
    assert explain(objects, "rack")[1] == "└── by another writer: this master does not own it"
    assert explain(objects, "old")[:2] == [
        f"label {F}old is missing on n1  (the Node still has it)",
        "└── no rule or NodeFeature sets it any more",
    ]
    assert explain(objects, "gpu")[1] == "Did you mean a.io/gpu?"


def test_every_kind_of_output_and_rules_that_are_not_applied(explain, write):
    taint = {"key": "a.io/t", "value": "v", "effect": "NoSchedule"}
    rule = {"labels": {"a": "1"}, "annotations": {"b": "2"}, "extendedResources": {"c": "3"}, "taints": [taint]}
    answer = explain([*N1, master("-enable-taints")], "-f", write("new.yaml", rule_object(rule)), "-ojson")
    assert [(each["kind"], each["key"], each["value"]) for each in answer["marks"]] == [
        ("label", F + "a", "1"),
        ("annotation", F + "b", "2"),
        ("extendedResource", F + "c", "3"),
        ("taint", "a.io/t:NoSchedule", "v"),
    ]
    assert len(answer["pending"]) == 4


def test_the_whole_node_for_a_person(explain):
    objects = [node("n1", owned={"asked": "1", "gpu": "true"}), features("n1", labels={"asked": "1"})]
    listed = {"labels": {"gpu": "true"}, **HAS_GPU}, {"labels": {"arm": "true"}, **when("cpu.cpuid", "SVE")}
    assert [line for line in explain([*objects, rule_object(*listed)])[1:-1] if line] == [
        "1 label from NodeFeature node-feature-discovery/n1",
        "  asked=1",
        "Set",
        "gpu=true",
        '└── ✓ rule "rule-0" of r',
        "    └── ✓ pci.device vendor: expected 10de, found 10de",
        "Missing",
        "arm",
        '└── ✗ rule "rule-1" of r',
        "    └── ✗ cpu.cpuid SVE: expected present, found nothing",
    ]


def test_holds_are_mentioned(explain):
    broken = rule_object({"labels": {"a": "1"}, **when("cpu.model", "id", "InRegexp", "(")})
    notes = explain([node("n1"), features("n1", name="vendors"), broken], "-ojson")["notes"]
    assert ["is invalid" in notes[0], "no NodeFeature from nfd-worker for n1" in notes[1]] == [True, True]


def test_text_from_the_cluster_stays_text(explain):
    rule = rule_object({"name": "\x1b[2J[bold]", "labels": {"a": "1"}, **when("system.name", "nodename", "In", "x")})
    out = "\n".join(explain([node("n1"), features("n1", {"system.name": {"nodename": "\x1b[31m"}}), rule], "a"))
    assert "\x1b" not in out and "[bold]" in out


ITEM = {"key": "other", "path": "nfd-master.conf"}


@pytest.mark.parametrize(
    ("objects", "is_tainted", "origin", "note"),
    [
        ([], False, "the defaults", None),
        ([master("-enable-taints")], True, "Deployment node-feature-discovery/nfd-master", None),
        ([master("-enable-taints", namespace="elsewhere")], True, "Deployment elsewhere/nfd-master", None),
        ([master("-enable-taints=$(ON)", env=[{"name": "ON", "value": "true"}])], True, "Deployment", None),
        ([master("-enable-taints", "-prune")], False, "the defaults", None),
        ([master("-nonsense")], False, "Deployment", "its settings are invalid"),
        ([master(config_map={"name": "c"})], False, "Deployment", "its ConfigMap c cannot be read"),
        ([master("-instance=b", name="a"), master("-enable-taints")], True, "Deployment", "Other masters run too"),
        (
            [master(config_map={"name": "c"}), config_map("c", {"nfd-master.conf": "enableTaints: true"})],
            True,
            "and ConfigMap c",
            None,
        ),
        (
            [master(config_map={"name": "c", "items": [ITEM]}), config_map("c", {"other": "enableTaints: true"})],
            True,
            "and ConfigMap c",
            None,
        ),
    ],
)
def test_the_running_masters_settings_are_used_and_named(objects, is_tainted, origin, note, explain):
    rule = rule_object({"taints": [{"key": "a.io/t", "effect": "NoSchedule"}]})
    answer = explain([*N1, rule, *objects], "-ojson")
    assert bool(answer["marks"]) == is_tainted and origin in answer["settings"]
    assert [note in each for each in answer["notes"] if "nfd-worker" not in each] == [True] * bool(note)


def test_a_config_file_beats_the_running_master(explain, write):
    config = write("master.conf", "restrictions: {disableLabels: true}")
    answer = explain([*N1, rule_object({"labels": {"a": "1"}}), master()], "--master-config", config, "-ojson")
    assert (answer["marks"], answer["settings"]) == ([], config)


def test_no_such_node(run, write):
    status, out, err = run("explain", "N1", "--from", write("dump.yaml", *N1))
    assert (status, out) == (2, "") and 'did you mean "n1"?' in err
