import re

import pytest

from nfd.formats.errors import InputError
from tests.hosts import CUSTOM_D, FEATURES_D, Link

HOST = {f"{FEATURES_D}/site": "# +no-label\ncount=10\n# +no-label\nfast\n# +no-label\nfirmware=1.10.2\n"}


def rule(matcher):
    return f"- name: it\n  labels: {{hit: true}}\n  matchFeatures:\n  - feature: local.feature\n    {matcher}\n"


def plain_rule(name):
    return f"- labels: {{hit-{name}: 'true', hit-last: {name}}}\n"


@pytest.mark.parametrize(
    ("matcher", "matches"),
    [
        ("matchExpressions: [fast, count=10]", True),
        ("matchExpressions: [count=11]", False),
        ("matchExpressions: {count: }", True),
        ("matchExpressions: {other: }", False),
        ("matchExpressions: {other: {}}", True),
        ("matchExpressions: {count: 10, fast: true}", True),
        ("matchExpressions: {count: 1e1}", True),
        ("matchExpressions: {count: ['9', '10']}", True),
        ("MATCHEXPRESSIONS: {count: {OP: Gt, Value: 9, note: ignored}}", True),
        ("matchExpressions: {count: {op: Ge, value: 10}}", True),
        ("matchExpressions: {count: {op: Le, value: 9}}", False),
        ("matchExpressions: {count: {op: GeLe, value: ['1', '10']}}", True),
        ("matchExpressions: {firmware: {op: Gt, value: 1.9.0, type: version}}", True),
        ("matchName: fast", True),
        ("matchName: {op: InRegexp, value: ^slow}", False),
    ],
)
def test_short_forms_in_the_config_and_in_a_file(on, matcher, matches):
    expected = {"hit": "true"} if matches else {}
    assert on(HOST, f"custom:\n{rule(matcher)}").labels("hit") == expected
    assert on(HOST | {f"{CUSTOM_D}/rules": rule(matcher)}).labels("hit") == expected


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("{op: Is}", 'unknown operator "Is"'),
        ("{op: In}", "In needs at least one value"),
        ("{op: In, value: }", "expected a value or a list of values"),
        ("[10]", "put it in quotes"),
        ("{op: Gt, value: many}", '"many"'),
        ("{op: GtLt, value: ['2', '1']}", "must be below the second"),
        ("{op: InRegexp, value: '('}", "invalid regular expression"),
    ],
)
def test_a_faulty_expression_is_fatal_in_the_config_and_costs_a_file(on, expression, cause):
    faulty = rule(f"matchExpressions: {{count: {expression}}}")
    with pytest.raises(InputError, match=rf"^worker.conf:6:\d+: .*{re.escape(cause)}"):
        on(HOST, f"custom:\n{faulty}")
    found = on({f"{CUSTOM_D}/1": plain_rule("a") + faulty, f"{CUSTOM_D}/2": plain_rule("b")})
    assert found.labels("hit") == {"hit-b": "true", "hit-last": "b"}
    assert "custom.d/1:6:" in found.problems[0] and cause in found.problems[0]


@pytest.mark.parametrize("extra", ["taints: []", "matchOn: []", "name: again"])
def test_a_stray_key_is_a_warning_in_the_config_and_costs_a_file(on, extra):
    text = f"- name: it\n  labels: {{hit: 'true'}}\n  {extra}\n"
    in_config, in_file = on({}, f"custom:\n{text}"), on({f"{CUSTOM_D}/rules": text})
    assert (in_config.labels("hit"), in_file.labels("hit")) == ({"hit": "true"}, {})
    assert in_config.problems[0].startswith("worker.conf:4:3: ") and "rules:3:3: " in in_file.problems[0]


def test_an_unquoted_id_is_pointed_out(on):
    (problem,) = on(HOST, f"custom:\n{rule('matchExpressions: {count: 0300}')}").problems
    assert problem == 'worker.conf:6:31: unquoted 0300 is read as "192"; did you mean "0300"?'


def test_order_and_depth_of_files(on):
    files = {"1": "a", "2/x": "b", "2/deeper/x": "deep", ".dir/x": "dot", ".hidden": "hidden", "3.txt": "c"}
    tree = {f"{CUSTOM_D}/{name}": plain_rule(label) for name, label in files.items()}
    found = on(tree | {f"{CUSTOM_D}/4": Link("2")}, f"custom:\n{plain_rule('config')}")
    assert found.labels("hit") == {f"hit-{name}": "true" for name in ("config", "dot", "a", "b", "c")} | {
        "hit-last": "c"
    }


@pytest.mark.parametrize(
    ("text", "labels", "line"),
    [
        (f"{plain_rule('a')}---\n{plain_rule('b')}", {"hit-last": "a"}, 2),
        (f"{plain_rule('a')}---\r\n{{ not YAML", {"hit-last": "a"}, 2),
        (f"---\n# None yet.\n---\n{plain_rule('b')}", {}, 3),
        (f"\ufeff# Ours.\n\n%YAML 1.1\n---\n{plain_rule('a')}---\n# The end.\n", {"hit-last": "a"}, None),
    ],
)
def test_only_the_first_document_counts_and_the_rest_is_not_lost_in_silence(on, text, labels, line):
    found = on({f"{CUSTOM_D}/rules": text})
    assert found.labels("hit-last") == labels
    told = [problem.partition("custom.d/")[2] for problem in found.problems]
    assert told == ([f'rules:{line}: only the first document counts; remove the "---"'] if line else [])


def test_templates_back_references_and_a_rule_that_fails(on):
    rules = """custom:
    - {name: broken, labelsTemplate: "{{", matchFeatures: [{feature: local.feature, matchExpressions: [fast]}]}
    - {name: first, vars: {tier: 1.50}, labels: {hit-empty: , hit-dynamic: "@local.feature.count"}}
    - labelsTemplate: "{{ range .rule.matched }}hit-{{ .Name }}={{ .Value }}{{ end }}"
      matchFeatures: [{feature: rule.matched, matchExpressions: [tier]}]
    """
    found = on(HOST, rules)
    assert found.labels("hit") == {"hit-empty": "", "hit-tier": "1.5"}
    assert any(problem.startswith('worker.conf:2: rule "broken": labelsTemplate') for problem in found.problems)
