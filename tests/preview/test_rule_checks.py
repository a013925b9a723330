"""kubectl nfd validate and dryrun: NFD's words, without its faults."""

import pytest

from nfd.cli.main import KUBECTL_NFD
from tests.engine.builders import taints, when
from tests.preview.objects import features, rule_object

NULL_EXPRESSION = {"matchFeatures": [{"feature": "kernel.version", "matchExpressions": {"major": None}}]}


@pytest.fixture
def plugin(run, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("n.yaml", features("n1"))

    def plugin(command, *objects):
        write("r.yaml", *objects)
        status, out, err = run(*command.split(), program=KUBECTL_NFD)
        return status, out.splitlines(), err.splitlines()

    return plugin


def test_unprefixed_keys_and_dynamic_values_are_valid(plugin):
    rule = {"labels": {"a": "@x.y.z"}, "annotations": {"b": "2"}, "extendedResources": {"c": "@x.y.z"}}
    lines = ["Validating NodeFeatureRule r.yaml", "Validating rule:  rule-0", "NodeFeatureRule r.yaml is valid"]
    assert plugin("validate -f=r.yaml", rule_object(rule)) == (0, lines, [])
    assert plugin("validate -f r.yaml", "")[0] == 0


@pytest.mark.parametrize(
    ("rule", "error"),
    [
        ({"name": ""}, "rule name cannot be empty"),
        ({"labels": {"kubernetes.io/a": "1"}}, 'invalid label "kubernetes.io/a":"1" namespace is not allowed'),
        ({"labels": {"a b": "1"}}, 'invalid label "a b":"1" invalid label key "a b": '),
        ({"annotations": {"a": "x" * 1025}}, f'invalid annotation "a":"{"x" * 1025}" invalid value: too long: '),
        ({"extendedResources": {"a": "x"}}, 'invalid extended resource "a":"x" invalid value "x": '),
        ({"taints": taints("t=v:NoSchedule")}, "invalid taint t=v:NoSchedule: unprefixed keys are not allowed"),
        ({"taints": taints("a.io/t=v:")}, "invalid taint a.io/t=v:: empty taint effect"),
        ({"taints": taints("a.io/t=v:No")}, "invalid taint a.io/t=v:No: invalid taint effect"),
        ({"varsTemplate": "{{ if }}"}, "invalid template: "),
        (when("cpu", "a"), "invalid feature name cpu (not <domain>.<feature>), cannot be used for templating"),
        (when("a.b", "c", "Bogus"), 'invalid expression in rule "rule-0": '),
        (when("a.b", "c", "InRegexp", "("), 'invalid expression in rule "rule-0": '),
        (when("a.b", "c", "GtLt", "2", "1"), 'invalid expression in rule "rule-0": '),
        (NULL_EXPRESSION, 'invalid expression in rule "rule-0": line 3: '),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_invalid_rule_in_a_later_document(rule, error, plugin):
    status, out, (found,) = plugin("validate -f r.yaml", rule_object({}, name="a"), rule_object(rule))
    assert (status, out[-1]) == (1, "NodeFeatureRule r.yaml is not valid")
    assert found.startswith(error)


def test_dryrun_prints_sorted_blocks_and_follows_back_references(plugin):
    first = rule_object({"name": "first", "vars": {"v": "true"}}, name="a")
    rule = {"labels": {"z": "@kernel.version.major", "kubernetes.io/b": "1"}, "annotations": {"a.io/n": "hi"}}
    rule |= {"extendedResources": {"a.io/r": "2"}, "taints": taints("a.io/t=v:NoSchedule")}
    status, out, err = plugin("dryrun -f r.yaml -n n.yaml", rule_object(rule | when("rule.matched", "v")), first)
    assert (status, err) == (0, [])
    assert out == [
        'Evaluating NodeFeatureRule "r.yaml" against NodeFeature "n.yaml"',
        "Processing rule:  first",
        "Processing rule:  rule-0",
        "***\tTaints\t***",
        "{a.io/t v NoSchedule <nil>}",
        "***\tLabels\t***",
        "kubernetes.io/b=1",
        "z=6",
        "\t-Validation errors-",
        'invalid label "kubernetes.io/b":"1" namespace is not allowed',
        "***\tExtended Resources\t***",
        "a.io/r=2",
        "***\tAnnotations\t***",
        "a.io/n=hi",
        'NodeFeatureRule "r.yaml" is valid for NodeFeature "n.yaml"',
    ]


@pytest.mark.parametrize(
    ("rule", "features_file", "error"),
    [
        (when("system.osrelease", "ID", "Gt", "1"), "n.yaml", 'failed to process rule: "rule-0" - '),
        (NULL_EXPRESSION, "n.yaml", 'failed to process rule: "rule-0" - '),
        ({"labels": {"a": "@x.y.z"}}, "n.yaml", 'failed to get dynamic value for label "a": feature x.y not found'),
        ({"matchFeatures": "x"}, "n.yaml", "error parsing NodeFeatureRule: r.yaml:1:"),
        ({}, "none.yaml", "error reading NodeFeature file: none.yaml"),
    ],
)
def test_dryrun_errors(rule, features_file, error, plugin):
    status, out, (found,) = plugin(f"dryrun -f r.yaml -n {features_file}", rule_object(rule))
    assert (status, out[-1]) == (1, f'NodeFeatureRule "r.yaml" is not valid for NodeFeature "{features_file}"')
    assert found.startswith(error)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("validate", 'required flag(s) "nodefeaturerule-file" not set'),
        ("dryrun", 'required flag(s) "nodefeature-file", "nodefeaturerule-file" not set'),
        ("test -f r.yaml --nope", "unknown flag: --nope"),
    ],
)
def test_usage_errors_go_to_both_streams(command, message, plugin):
    assert plugin(command) == (1, [message], [f"Error: {message}"])
