"""The checks of rules and baselines that the API server has already accepted."""

import random

import msgspec
import pytest

from nfd.api.baseline import NodeBaselineSpec
from nfd.api.rules import OPERATORS, Rule
from nfd.checks.rules import matcher_errors
from nfd.engine.baseline_check import baseline_problem
from nfd.lint.objects import errors_in_rule
from nfd.lint.outputs import DEFAULT_SETTINGS

ODD_TEXTS = ["â\x80\x9cyesâ\x80\x9d", "k" * 1100, "", " ", "\0", "\x7f", "\x85", "\u2028", "\ufffe", "😀", "<<", "a\nb"]
ODD_TEXTS += ["²", "9" * 5000, "İ", "@", "@.", "@cpu.cpuid.", "/", "*", "(", ",", "{{", "{{.}}", "null", "0300", "1.2-"]
ODD_TEXTS += ["{{range .pci.device}}{{.x}}{{end}}", "{{" + "(" * 3000 + "}}", "{{if 1}}" * 3000, "{{else}}", "{{$}}="]
ELEMENTS = {
    "pci.device": "class",
    "usb.device": "vendor",
    "kernel.config": "KVM",
    "kernel.version": "full",
    "memory.hugepages": "enabled",
    "memory.numa": "is_numa",
    "cpu.model": "vendor_id",
    "cpu.cpuid": "AVX",
}


def term(feature="pci.device", element="vendor", value="10de"):
    return {"feature": feature, "matchExpressions": {element: {"op": "In", "value": [value]}}}


def rule(**fields):
    return msgspec.convert({"name": "r", "labels": {"a": "1"}, "matchFeatures": [term()]} | fields, Rule)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"matchFeatures": [term(value="10DE")]}, 'never "10DE"; write "10de"'),
        ({"matchFeatures": [term(feature="pci.devices")]}, 'no feature "pci.devices"'),
        ({"matchAny": [{"matchFeatures": [term()]}, {"matchFeatures": [term(element="vendr")]}]}, '"vendr"'),
        ({"labelsTemplate": "{{range .pci.device}}a={{.vendr}}{{end}}"}, '"vendr"'),
        ({"varsTemplate": "{{if}}"}, "does not compile"),
    ],
)
def test_a_mistake_in_a_matcher_or_template_is_a_matcher_error(fields, words):
    [error] = matcher_errors(rule(**fields))
    assert words in error


@pytest.mark.parametrize(
    "fields",
    [
        {"labels": {"a": "â\x80\x9cyesâ\x80\x9d"}},
        {"labels": {"k" * 1100: "1"}},
        {"labelsTemplate": "kubernetes.io/a=1"},
        {"taints": [{"key": "a", "effect": "NoSchedule"}]},
    ],
)
def test_a_dropped_output_is_an_error_but_not_of_the_matchers(fields):
    [error] = errors_in_rule(rule(**fields), DEFAULT_SETTINGS)
    assert "the master drops" in error
    assert not matcher_errors(rule(**fields))


def test_no_text_in_any_field_makes_a_check_raise():
    generator = random.Random(1)

    def text():
        return generator.choice(ODD_TEXTS)

    def odd_term():
        feature, element = generator.choice(list(ELEMENTS.items()))
        values = [text() for _ in range(generator.randrange(3))]
        expression = {"op": generator.choice(OPERATORS), "value": values, "type": generator.choice(["", "version"])}
        return {"feature": feature, "matchExpressions": {element: expression, text(): expression}}

    for _ in range(300):
        taint = {"key": text(), "value": text(), "effect": text()}
        maps = {field: {text(): text()} for field in ("labels", "annotations", "extendedResources", "vars")}
        terms = [odd_term(), {"feature": text(), "matchName": {"op": "In", "value": [text()]}}]
        odd = rule(**maps, name=text(), labelsTemplate=text(), matchFeatures=terms, taints=[taint])
        errors = [*matcher_errors(odd), *errors_in_rule(odd, DEFAULT_SETTINGS)]
        assert errors
        assert all(error.isprintable() for error in errors)
        spec = {"expect": [odd_term() | {"name": text()}], "taint": taint}
        if generator.random() < 0.3:
            spec["nodeSelector"] = {"matchLabels": {text(): text()}}
        assert baseline_problem(msgspec.convert(spec, NodeBaselineSpec))
