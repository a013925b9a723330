import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nfd.api.rules import FeatureMatcherTerm, MatchAnyElem, MatchExpression, Rule
from nfd.formats import yaml
from nfd.formats.binding import bind
from nfd.rules.feature import Feature, Scope
from nfd.rules.rule import CompiledRule
from nfd.rules.trace import trace_rule

NODE = {
    "cpu.cpuid": Feature(flags={"AVX", "SSE"}, attributes={"AVX10": "2"}),
    "os.release": Feature(attributes={"ID": "debian", "major": "12"}),
    "net.device": Feature(instances=[{"name": "a", "speed": "10"}, {"name": "b", "speed": "100"}, {"name": "c"}]),
    "net.down": Feature(instances=[{"speed": "100"}, {"speed": ""}]),
    "usb.device": Feature(instances=[]),
}
NO_MATCH = "{feature: os.release, matchExpressions: {ID: {op: In, value: [arch]}}}"
MATCHES = "{feature: os.release, matchExpressions: {ID: {op: Exists}}}"
RAISES = "{feature: os.release, matchExpressions: {ID: {op: Gt, value: ['1']}}}"


def rule(text):
    return CompiledRule(bind(yaml.parse_one(text, "rule"), Rule))


def evaluate(text):
    result = rule(text).evaluate(NODE.get)
    return "error" if result.error else result.matched


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("feature: CPU.cpuid", True),
        ("feature: no.such, matchExpressions: {x: {op: DoesNotExist}}", False),
        ("feature: cpu.cpuid, matchExpressions: {AVX: {op: Exists}, AVX10: {op: Ge, value: ['2']}}", True),
        ("feature: cpu.cpuid, matchExpressions: {AVX10: {op: DoesNotExist}}", False),
        ("feature: usb.device", True),
        ("feature: usb.device, matchExpressions: {}", False),
        ("feature: net.device, matchExpressions: {name: {op: In, value: [a]}, speed: {op: Gt, value: ['50']}}", False),
        (
            "feature: net.device, matchExpressions: {speed: {op: DoesNotExist}}, matchName: {op: In, value: [speed]}",
            True,
        ),
        ("feature: net.down, matchExpressions: {speed: {op: Gt, value: ['50']}}", "error"),
        ("feature: os.release, matchName: {op: Gt, value: ['1']}", "error"),
        ("feature: usb.device, matchName: {op: Bogus}", False),
    ],
)
def test_terms(term, expected):
    assert evaluate(f"matchFeatures: [{{{term}}}]") == expected


def test_expressions_run_in_order_of_name_so_a_rule_cannot_flap():
    both = "major: {op: In}", "ID: {op: In, value: [arch]}"
    for order in (both, both[::-1]):
        assert evaluate(f"matchFeatures: [{{feature: os.release, matchExpressions: {{{', '.join(order)}}}}}]") is False


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("labelsTemplate: '{{'", True),
        (f"matchFeatures: [{NO_MATCH}, {RAISES}]", False),
        (f"matchAny: [{{matchFeatures: [{MATCHES}]}}, {{matchFeatures: [{RAISES}]}}]", True),
        (f"matchAny: [{{matchFeatures: [{MATCHES}]}}, {{matchFeatures: [{RAISES}]}}]\nvarsTemplate: a=b", "error"),
        (f"matchAny: [{{matchFeatures: [{NO_MATCH}]}}]\nmatchFeatures: [{RAISES}]", False),
        (f"matchFeatures: [{NO_MATCH}]\nlabelsTemplate: '{{{{'", False),
        (f"matchFeatures: [{MATCHES}]\nlabelsTemplate: no equals sign", "error"),
    ],
)
def test_where_evaluation_stops(text, expected):
    assert evaluate(text) == expected


def test_templates_see_the_matched_elements_of_each_run_and_static_labels_win():
    result = rule("""
labels: {a: static}
labelsTemplate: |
  {{ range .net.device }} {{ .name }}=x=y
  {{ end }}
matchAny:
  - matchFeatures: [{feature: net.device, matchExpressions: {speed: {op: Lt, value: ["50"]}}}]
  - matchFeatures: [{feature: net.device, matchExpressions: {speed: {op: DoesNotExist}}}]
""").evaluate(NODE.get)
    assert result.labels == {"a": "static", "c": "x=y"}


def test_back_references_exist_once_a_rule_has_ended_without_an_error():
    scope, absent = (
        Scope(NODE.get),
        rule("matchFeatures: [{feature: rule.matched, matchExpressions: {x: {op: DoesNotExist}}}]"),
    )
    rule(f"vars: {{x: lost}}\nmatchFeatures: [{RAISES}]").run(scope)
    assert [absent.run(scope).matched, absent.run(scope).matched] == [False, True]
    rule(f"vars: {{z: lost}}\nmatchAny: [{{matchFeatures: [{NO_MATCH}]}}]").run(scope)
    rule("{labels: {x: label, w: '@a.b.c'}, vars: {x: var}}").run(scope)
    assert scope.matched == {"x": "var", "w": "@a.b.c"}


def test_problems_name_their_place():
    found = rule(
        "varsTemplate: '{{ nope }}'\nmatchAny: [{matchFeatures: [{feature: a.b, matchName: {op: In}}]}]"
    ).problems
    assert [problem.path for problem in found] == [("matchAny", 0, "matchFeatures", 0, "matchName"), ("varsTemplate",)]
    assert str(found[0]) == "matchAny[0].matchFeatures[0].matchName: In needs at least one value"


def test_a_rule_cannot_do_unbounded_work():
    term = FeatureMatcherTerm("big.set", match_name=MatchExpression("InRegexp", ["x"] * 100))
    result = CompiledRule(Rule(match_features=[term])).evaluate(lambda _: Feature(flags=set(map(str, range(7000)))))
    assert "more than 1,000,000 tests" in result.error


@pytest.mark.parametrize(
    ("patterns", "branches", "is_refused"),
    [
        ([r"^5\.15\.\d+-generic$"] * 5000, 1, False),
        (["^[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}$"], 50, False),
        ([r"\pL{400}"] * 100, 1, True),
        ([r"\pL{1000}"], 100, True),
        ([r"\pL{0}" * 100_000], 1, True),
    ],
    ids=["many short", "many counted", "many large", "too large for RE2, in many branches", "slow to parse"],
)
def test_a_rules_patterns_share_a_budget_for_compiling(patterns, branches, is_refused):
    branch = MatchAnyElem([FeatureMatcherTerm("cpu.cpuid", match_name=MatchExpression("InRegexp", patterns))])
    problems = CompiledRule(Rule(match_any=[branch] * branches)).problems
    assert ["too many or too large" in each.cause for each in problems[-1:]] == [True] * is_refused


@pytest.mark.parametrize("template", ["{{ range 20000 }}{{ end }}", "a=b\n" * 10_000], ids=["steps", "output"])
def test_branches_do_not_multiply_the_budget_of_a_template(template):
    def error(branches):
        return (
            CompiledRule(Rule(labels_template=template, match_any=[MatchAnyElem()] * branches)).evaluate(NODE.get).error
        )

    assert error(2) is None
    assert "more than 1,000,000 steps" in error(10_000)


def test_the_worker_imports_the_template_engine_only_for_a_template():
    code = "import sys, nfd.worker.main, nfd.rules.trace; sys.exit('nfd.rules.template' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_trace_evaluates_every_expression():
    trace = trace_rule(
        rule(f"""
matchFeatures:
  - {NO_MATCH}
  - {{feature: OS.release, matchName: {{op: In, value: [ID]}}}}
  - feature: cpu.cpuid
    matchExpressions: {{AVX10: {{op: DoesNotExist}}, AVX: {{op: Exists}}}}
    matchName: {{op: Exists}}
  - {{feature: net.device, matchExpressions: {{name: {{op: In, value: [a]}}, speed: {{op: In, value: ["100"]}}}}}}
  - {{feature: no.such, matchExpressions: {{ID: {{op: Exists}}}}}}
  - {RAISES}
"""),
        NODE.get,
    )
    assert [[(check.passed, check.state, check.found) for check in term.checks] for term in trace.terms] == [
        [(False, "values", ("debian",))],
        [(True, "values", ("ID", "major"))],
        [(True, "flag", ()), (False, "values", ("2",)), (False, "skipped", ())],
        [(True, "values", ("a", "b", "c")), (True, "values", ("10", "100"))],
        [(False, "no feature", ())],
        [(False, "values", ("debian",))],
    ]
    assert [term.matched for term in trace.terms] == [False, True, False, False, False, False]
    assert (trace.result.error, trace.error) == (None, 'os.release: ID: "debian" is not an integer')


EXPRESSIONS = st.builds(
    MatchExpression,
    st.sampled_from(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "IsTrue"]),
    st.lists(st.sampled_from(["a", "10", "debian"]), max_size=1),
    st.just(""),
)
TESTS = st.dictionaries(st.sampled_from(["AVX", "ID", "name", "speed"]), EXPRESSIONS, max_size=2)
TERMS = st.lists(
    st.builds(FeatureMatcherTerm, st.sampled_from([*NODE, "no.such"]), st.none() | TESTS, st.none() | EXPRESSIONS),
    max_size=2,
)


@given(TERMS, st.lists(TERMS, max_size=2))
def test_a_trace_agrees_with_the_result(terms, branches):
    trace = trace_rule(
        CompiledRule(Rule(match_features=terms, match_any=[MatchAnyElem(each) for each in branches])), NODE.get
    )
    any_branch = not branches or any(all(term.matched for term in branch) for branch in trace.branches)
    if trace.result.error is None:
        assert trace.result.matched == (any_branch and all(term.matched for term in trace.terms))
    else:
        assert any(term.error for each in (trace.terms, *trace.branches) for term in each)
