"""The schemas under a real validator, beside the programs that read the same files."""

import functools
import json
from pathlib import Path

import jsonschema
import msgspec
import pytest

from nfd.api.baseline import NodeBaseline
from nfd.api.files import bind_object
from nfd.api.rules import OPERATORS, MatchExpression, NodeFeatureRule
from nfd.discovery.catalog import FEATURES
from nfd.discovery.custom_rules import load_rules
from nfd.discovery.worker_config import WorkerConfig, load_config
from nfd.engine.baseline_check import baseline_problem
from nfd.engine.config import MasterConfig, read_config
from nfd.formats import yaml
from nfd.formats.binding import bind
from nfd.rules.expression import CompiledExpression
from nfd.rules.rule import CompiledRule
from nfd.schema.files import SCHEMAS
from nfd.topology_updater.config import UpdaterConfig

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
CONFIG_SECTIONS = {"master": "master-config", "worker": "worker-config", "topologyUpdater": "updater-config"}


@functools.cache
def validator(kind):
    return jsonschema.Draft7Validator(SCHEMAS[kind]())


def documents(text):
    return [yaml.plain(tree) for tree in yaml.parse(text, "file")]


def errors(kind, *values):
    return [error.message for value in values for error in validator(kind).iter_errors(value)]


def rule(fields):
    head = "apiVersion: nfd.k8s-sigs.io/v1alpha1\nkind: NodeFeatureRule\nmetadata: {name: r, finalizers: [a]}\n"
    return head + f"spec: {{rules: [{{name: r, {fields}}}]}}"


def term(feature, expressions):
    return f"matchFeatures: [{{feature: {feature}, matchExpressions: {expressions}}}]"


def baseline(fields="", expectation="feature: pci.device"):
    head = "apiVersion: pynfd.dev/v1alpha1\nkind: NodeBaseline\nmetadata: {name: b}\n"
    return head + f"spec: {{expect: [{{name: e, {expectation}}}], {fields}}}"


def custom(fields):
    return f"sources: {{custom: [{{name: r, {fields}}}]}}"


def suite(expect, rules="[rules.yaml]"):
    return f"rules: {rules}\ntests: [{{node: {EXAMPLES}/features.yaml, expect: {expect}}}]"


@pytest.mark.parametrize("kind", SCHEMAS)
def test_the_command_prints_a_valid_schema(kind, run):
    status, out, _ = run("schema", kind)
    assert status == 0
    jsonschema.Draft7Validator.check_schema(json.loads(out))
    assert json.loads(out) == validator(kind).schema


def test_the_help_has_the_editors_line_unbroken(run):
    assert "  # yaml-language-server: $schema=rules.schema.json\n" in run("schema", "--help")[1]


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.yaml")), ids=lambda path: str(path.relative_to(EXAMPLES)))
def test_examples_are_valid(path):
    found = documents(path.read_text())
    if path.parent.name == "tests":
        assert errors("tests", *found) == []
    elif "kind" in found[0]:
        assert errors("rules", *found) == errors("baselines", *found) == []
    else:
        for section, kind in CONFIG_SECTIONS.items():
            assert errors(kind, found[0].get(section, {}).get("config")) == []


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("master-config", "nfd-master.conf"),
        ("worker-config", "nfd-worker.conf"),
        ("updater-config", "nfd-topology-updater.conf"),
        ("custom-rules", "custom.conf"),
    ],
)
def test_the_shipped_configs_are_valid(kind, name):
    paths = list(ROOT.glob(f"deployment/**/{name}"))
    assert paths
    for path in paths:
        assert errors(kind, *documents(path.read_text())) == []


@pytest.mark.parametrize(
    ("kind", "config"),
    [("master-config", MasterConfig()), ("worker-config", WorkerConfig()), ("updater-config", UpdaterConfig())],
)
def test_every_config_key_is_known(kind, config):
    def keys(value):
        return {key: keys(inner) for key, inner in value.items()} if isinstance(value, dict) else None

    assert errors(kind, keys(msgspec.to_builtins(config))) == []


def read_as_the_programs_do(kind, text):
    [tree] = yaml.parse(text, "file")
    match kind:
        case "rules":
            document = bind_object(tree, NodeFeatureRule)
            assert not [note for note in document.notes if note.kind == "unknown"]
            assert not [problem for source in document.value.spec.rules for problem in CompiledRule(source).problems]
        case "baselines":
            assert baseline_problem(bind_object(tree, NodeBaseline).value.spec) is None
        case "master-config":
            read_config([tree])
        case "worker-config":
            load_rules(load_config([tree]).sources.custom, strict=True)
        case "updater-config":
            bind(tree, UpdaterConfig)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("rules", rule("labels: {a: true, b: 1, c: 1.5, d: null}, annotations: null, extendedResources: {e: 2}")),
        ("rules", rule(term("kernel.version", "{major: {op: Gt, value: [5]}}"))),
        ("rules", rule(term("kernel.version", "{full: {op: Ge, value: ['6.1'], type: version}}"))),
        ("rules", rule(term("vendor.example.com/fpga", "{anything: {op: Exists}}"))),
        ("rules", rule(term("acme.card", "{anything: {op: Exists, value: []}}"))),
        ("rules", rule(term("node.pool", "{anything: {op: Exists, value: null}}"))),
        ("rules", rule(term("kernel.loadedmodule", "{my_module: {op: Exists}}"))),
        ("rules", rule(term("rule.matched", "{earlier: {op: IsTrue}}"))),
        ("rules", rule(term("pci.Device", "{vendor: {op: In, value: [8086]}}"))),
        ("rules", rule("matchAny: [{matchFeatures: [{feature: cpu.cpuid, matchName: {op: In, value: [AVX]}}]}]")),
        ("rules", rule("taints: [{key: a.io/b, value: true, effect: NoExecute}]")),
        ("rules", rule("").replace("nfd.k8s-sigs.io", "nfd.openshift.io")),
        ("rules", "spec: {rules: [{name: without a kind}]}"),
        ("baselines", baseline("maxTainted: 2, for: 0, keepFor: 1h30m, holdStartupTaints: yes")),
        ("baselines", baseline("maxTainted: 10%, nodeSelector: {matchLabels: {pool: 1}}")),
        ("baselines", baseline(expectation="feature: acme.card, count: 2, matchExpressions: {a: {op: Exists}}")),
        ("master-config", "resyncPeriod: 1000000000\nklog: {v: 3}\nrestrictions:\nnfdApiParallelism: 5.0"),
        ("master-config", "labelWhitelist: foo\nEnableTaints: on"),
        ("master-config", "safety: {gracePeriod: 0, removalBudget: 5, removalWindow: 1h}"),
        ("master-config", "safety: {removalBudget: 10%, operatorLabels: [{anyOf: [a], when: {b: true}}]}"),
        ("worker-config", "core: {sleepInterval: -1s, ownerRefs: [node], sources: [all], labelWhiteList: 1}"),
        ("worker-config", "sources: {pci: {deviceClassWhiteList: [0300, 02, '0b40']}, usb: null}"),
        ("worker-config", custom("labels: {a: null}, " + term("kernel.loadedmodule", "[e1000, kvm]"))),
        ("worker-config", custom(term("pci.device", "{vendor: 8086, class: ['0200'], device: null}"))),
        ("worker-config", custom(term("kernel.version", "{major: {op: Gt, value: 5}}"))),
        ("worker-config", custom("matchFeatures: [{feature: cpu.cpuid, matchName: AVX}]")),
        ("updater-config", "excludeList: {'*': [memory], node-1: null}\npodExclude: [{namePattern: 1}]"),
    ],
)
def test_what_the_programs_take_is_valid(kind, text, logged):
    read_as_the_programs_do(kind, text)
    assert not [line for line in logged() if "unknown key" in line]
    assert errors(kind, *documents(text)) == []


@pytest.mark.parametrize(
    "text",
    [
        suite("{labels: {a.io/b: true, a.io/c: null}}", rules="rules.yaml"),
        suite("{taints: []}"),
        suite("{taints: {a.io/b: null}}"),
        suite("{taints: ['a.io/b=c:NoSchedule', {key: a.io/d, effect: NoExecute}]}"),
        suite("{extendedResources: {a.io/b: 2}}"),
    ],
)
def test_what_nfd_test_takes_is_valid(text, run, write):
    write("rules.yaml", rule("labels: {a.io/b: 'true'}"))
    status, _, err = run("test", write("tests.yaml", text))
    assert status in (0, 1), err
    assert errors("tests", *documents(text)) == []


def test_a_boolean_of_yaml_1_1_is_valid_as_an_editor_reads_it():
    assert errors("master-config", {"enableTaints": "yes", "noPublish": "Off"}) == []


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("rules", rule("matchFeature: []")),
        ("rules", rule("matchfeatures: []")),
        ("rules", rule("labels: [a]")),
        ("rules", rule("matchAny: [{feature: cpu.cpuid}]")),
        ("rules", rule("taints: [{key: a.io/b, effect: noschedule}]")),
        ("rules", rule(term("pci.devices", "{}"))),
        ("rules", rule(term("pci.device", "{vendr: {op: Exists}}"))),
        ("rules", rule(term("pci.device", "[{key: vendor, operator: Exists}]"))),
        ("rules", rule(term("pci.device", "{vendor: 10de}"))),
        ("rules", rule(term("pci.device", "{vendor: {op: Equals, value: [10de]}}"))),
        ("rules", rule(term("pci.device", "{vendor: {op: In, values: [10de]}}"))),
        ("rules", rule(term("pci.device", "{vendor: {op: In, value: 10de}}"))),
        ("rules", rule(term("acme.card", "{size: {value: ['1']}}"))),
        ("rules", rule(term("kernel.version", "{full: {op: Ge, value: ['6.1'], type: semver}}"))),
        ("rules", rule("").replace("NodeFeatureRule", "NodeFeatureRules")),
        ("rules", rule("").replace("v1alpha1", "v1")),
        ("rules", "kind: List\nitems: [{kind: NodeFeatureRule, spec: {rule: []}}]"),
        ("rules", "kind: NodeFeatureGroup\nspec: {featureGroupRules: [{name: g, labels: {a: b}}]}"),
        ("rules", "spec: {rules: [{labels: {a: b}}]}"),
        ("rules", "- name: a rule without its object"),
        ("baselines", baseline("for: 300")),
        ("baselines", baseline("keepFor: 1d")),
        ("baselines", baseline("maxTainted: half")),
        ("baselines", baseline("nodeSelector: {pool: gpu}")),
        ("baselines", baseline(expectation="feature: pci.device, count: '8'")),
        ("baselines", baseline(expectation="feature: pci.device, matchExpressions: {vendr: {op: Exists}}")),
        ("tests", suite("{label: {a: b}}")),
        ("tests", suite("{labels: [a]}")),
        ("tests", "rules: [a.yaml]\ntests: [{expect: {labels: {a: b}}}]"),
        ("tests", "rules: [a.yaml]"),
        ("master-config", "enableTaints: 'true'"),
        ("master-config", "EnableTaints: 1"),
        ("master-config", "gracePeriod: 5m"),
        ("master-config", "safety: {gracePeriod: 300}"),
        ("master-config", "safety: {removalBudget: 200%}"),
        ("master-config", "extraLabelNs: a.io"),
        ("worker-config", "worker: {config: {}}"),
        ("worker-config", "core: {sleepInterval: '60'}"),
        ("worker-config", "core: {ownerRefs: [daemonset]}"),
        ("worker-config", "sources: {PCI: {}}"),
        ("worker-config", "sources: {hardware: {faults: {maxLinkDowns: -1}}}"),
        ("worker-config", custom("taints: []")),
        ("worker-config", custom(term("pci.device", "{vendr: 8086}"))),
        ("worker-config", custom(term("pci.device", "{vendor: [8086]}"))),
        ("custom-rules", "- {name: r, matchOn: []}"),
        ("updater-config", "excludeList: [memory]"),
    ],
)
def test_a_mistake_is_invalid(kind, text):
    assert errors(kind, *documents(text))


@pytest.mark.parametrize("operator", OPERATORS)
def test_an_operator_takes_as_many_values_as_in_the_engine(operator):
    for values in ([], ["1"], ["1", "2"], ["1", "2", "3"]):
        text = rule(term("acme.card", json.dumps({"size": {"op": operator, "value": values}})))
        assert bool(errors("rules", *documents(text))) is bool(
            CompiledExpression(MatchExpression(operator, values)).problem
        )


def test_every_feature_and_element_is_offered():
    definition = validator("rules").schema["definitions"]["FeatureMatcherTerm"]
    assert set(definition["properties"]["feature"]["anyOf"][0]["enum"]) > set(FEATURES)
    offered = {
        case["if"]["properties"]["feature"]["const"]: set(case["then"]["properties"]["matchExpressions"]["properties"])
        for case in definition["allOf"]
    }
    assert offered == {name: set(feature.elements) for name, feature in FEATURES.items()}
