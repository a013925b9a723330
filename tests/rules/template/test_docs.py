import re
from pathlib import Path

import pytest

from nfd.api.rules import Rule
from nfd.formats import yaml
from nfd.formats.binding import bind
from nfd.rules.feature import Feature
from nfd.rules.rule import CompiledRule
from nfd.rules.template import compile_template

PAGE = (Path(__file__).parents[3] / "docs/reference/templates.md").read_text()
RULES = re.findall(r"```yaml\n(.*?)```\s+```text\n(.*?)```", PAGE, re.DOTALL)
ONE_LINERS = re.findall(r"^(\{\{.*\}\}) +→ (.*)$", PAGE, re.MULTILINE)

NODE = {
    "pci.device": Feature(instances=[{"vendor": "10de", "device": device} for device in ("2330", "2330", "20b0")]),
    "cpu.cpuid": Feature(flags={"AVX2", "AVX512F", "AVX512BW"}),
    "kernel.version": Feature(attributes={"full": "6.8.0-45-generic"}),
}


def test_no_example_is_overlooked():
    assert (len(RULES), len(ONE_LINERS)) == (PAGE.count("```yaml"), PAGE.count("→"))


@pytest.mark.parametrize(("source", "labels"), RULES, ids=range(len(RULES)))
def test_rules_give_the_labels_shown(source, labels):
    (rule,) = bind(yaml.parse_one(source, "templates.md"), list[Rule])
    result = CompiledRule(rule).evaluate(NODE.get)
    assert [f"{key}={value}" for key, value in result.labels.items()] == labels.splitlines()


@pytest.mark.parametrize(("source", "output"), ONE_LINERS)
def test_one_liners_give_what_is_shown(source, output):
    assert compile_template(source).render({}) == output
