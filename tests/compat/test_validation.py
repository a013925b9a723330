import msgspec
import pytest

from nfd.api.features import Features
from nfd.compat.spec import read_spec
from nfd.compat.validation import validate
from nfd.formats.errors import UserError

FEATURES = msgspec.convert(
    {
        "flags": {"cpu.cpuid": {"elements": {"AVX": {}}}},
        "attributes": {"cpu.cpuid": {"elements": {"LEVEL": "2"}}, "kernel.version": {"elements": {"full": "6.8"}}},
        "instances": {"pci.device": {"elements": [{"attributes": {"a": "1"}}, {"attributes": {"b": "1"}}]}},
    },
    Features,
)
HOLDS = "{feature: cpu.cpuid, matchExpressions: {AVX: {op: Exists}}}"
FAILS = "{feature: cpu.cpuid, matchExpressions: {AMX: {op: Exists}}}"
NEEDS_VAR = "{matchFeatures: [{feature: rule.matched, matchExpressions: {v: {op: Exists}}}]}"


def results(sets, tags=()):
    return validate(read_spec(f"compatibilities: [{sets}]".encode())[0], FEATURES, tags)


def rules(text):
    return results(f"{{rules: [{text}]}}")[0].rules


def test_json_leaves_out_what_is_empty_and_keeps_nulls():
    version = "{feature: kernel.version, matchExpressions: {full: {op: Ge, value: ['6'], type: version}}}"
    branches = "[{matchFeatures: []}, {matchFeatures: [{feature: a.b, matchName: {}}]}]"
    sets = f"{{}}, {{tag: t, weight: 2, description: d, rules: [{{matchAny: {branches}, matchFeatures: [{version}]}}]}}"
    assert msgspec.json.encode(results(sets)).decode() == (
        '[{"rules":null},{"rules":[{"name":"","isMatch":true,"matchedExpressions":[{"feature":"kernel.version",'
        '"name":"full","expression":{"op":"Ge","value":["6"],"type":"version"},"matcherType":"matchExpression",'
        '"isMatch":true}],"matchedAny":[{"matchedExpressions":null},{"matchedExpressions":[{"feature":"a.b","name":"",'
        '"expression":{"op":""},"matcherType":"matchName","isMatch":false}]}]}],"description":"d","weight":2,"tag":"t"}]'
    )


@pytest.mark.parametrize(
    ("terms", "verdict", "statuses"),
    [
        (f"{HOLDS}, {FAILS}", False, [False, True]),
        (f"{FAILS}, {{feature: pci.device, matchName: {{op: Exists}}}}", False, [False, True]),
        (HOLDS.replace("cpu.", "CPU."), True, [True]),
        ("{feature: cpu.cpuid, matchExpressions: {LEVEL: {op: DoesNotExist}}}", False, [False]),
        ("{feature: pci.device, matchExpressions: {a: {op: Exists}, b: {op: Exists}}}", False, [True, True]),
        (f"{HOLDS}, {HOLDS.replace('cpu.cpuid', 'kernel.version')}", False, [True, False]),
    ],
)
def test_each_entry_has_its_own_status(terms, verdict, statuses):
    (rule,) = rules(f"{{matchFeatures: [{terms}]}}")
    assert (rule.is_match, [entry.is_match for entry in rule.matched_expressions]) == (verdict, statuses)


def test_only_a_matching_rule_sets_vars():
    setter = f"{{vars: {{v: x}}, matchAny: [{{matchFeatures: [{FAILS}]}}], matchFeatures: [{HOLDS}]}}"
    assert [rule.is_match for rule in rules(f"{setter}, {NEEDS_VAR}")] == [False, False]


@pytest.mark.parametrize(("tags", "verdicts"), [((), [True, True]), (["b", "c"], [False]), (["c"], [])])
def test_vars_run_through_the_sets_that_are_kept(tags, verdicts):
    sets = f"{{tag: a, rules: [{{vars: {{v: x}}}}]}}, {{tag: b, rules: [{NEEDS_VAR}]}}"
    assert [each.rules[0].is_match for each in results(sets, tags)] == verdicts


def test_an_error_behind_a_failed_term_leaves_no_result():
    faulty = "{feature: kernel.version, matchExpressions: {full: {op: Gt, value: ['1']}}}"
    with pytest.raises(UserError, match=r'rule "r": .*"6.8" is not an integer'):
        rules(f"{{name: r, matchFeatures: [{FAILS}, {faulty}]}}")


def test_what_is_not_read_as_written_is_a_warning():
    spec, warnings = read_spec(b"\xef\xbb\xbfcompatibilities:\r\n- tag: 0300\r\n  other: 1\r\n")
    assert spec.compatibilities[0].tag == "192"
    assert [warning.split(":")[1] for warning in warnings] == ["2", "3"]
