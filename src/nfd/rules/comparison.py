"""Puts a term's trace into words: each expression's expected value beside the value that was found."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from nfd.api.names import RULE_MATCHED
from nfd.api.rules import MatchExpression
from nfd.formats.errors import quote
from nfd.formats.words import abridged
from nfd.rules.feature import Feature, Lookup
from nfd.rules.term import CompiledTerm
from nfd.rules.trace import Check, TermTrace, trace_term

_MAX_VALUES = 5
_EXPECTATIONS = {
    "": "anything",
    "Exists": "present",
    "DoesNotExist": "absent",
    "IsTrue": "true",
    "IsFalse": "false",
    "In": "{}",
    "NotIn": "anything but {}",
    "InRegexp": "a match of {}",
    "Gt": "> {}",
    "Ge": ">= {}",
    "Lt": "< {}",
    "Le": "<= {}",
}
_RANGES = {"GtLt": "> {} and < {}", "GeLe": ">= {} and <= {}"}


@dataclass(frozen=True)
class Comparison:
    feature: str
    element: str
    """The element's name, which is empty for the feature as a whole."""
    expected: str
    found: str
    passed: bool
    causes: tuple[str, ...] = ()
    """Where the value came from, or why it is missing, if that is not plain."""
    fails_everywhere: bool = False
    """Whether it fails on every instance, whatever the term's other expressions are."""
    expression: MatchExpression = field(default_factory=MatchExpression, compare=False)

    @property
    def subject(self) -> str:
        return f"{self.feature} {self.element}".rstrip()

    @property
    def reference(self) -> str | None:
        """Returns the name that the expression looks up in `rule.matched`, if it is a back-reference."""
        return self.element if self.feature.lower() == RULE_MATCHED else None

    def __str__(self) -> str:
        return f"{self.subject}: expected {self.expected}, found {self.found}"

    @property
    def with_causes(self) -> str:
        return f"{self} ({'; '.join(self.causes)})" if self.causes else str(self)


def failed_alternatives(branches: list[list[Comparison]], terms: list[Comparison]) -> list[list[Comparison]]:
    """Returns the failed expressions of each branch if none matches, or else those of matchFeatures."""
    failures = [[each for each in branch if not each.passed] for branch in branches]
    return failures if failures and all(failures) else [[each for each in terms if not each.passed]]


def shared_failures(alternatives: Sequence[Sequence[Comparison]]) -> list[Comparison]:
    """Returns one failure of each alternative, chosen and merged so that the list is short."""
    sharers = Counter((each.subject, each.expected) for failures in alternatives for each in failures)
    chosen: dict[tuple[str, str], Comparison] = {}
    for failures in filter(None, alternatives):
        best = max(failures, key=lambda each: (sharers[each.subject, each.expected], each.fails_everywhere))
        chosen.setdefault((best.subject, best.expected), best)
    merged: dict[object, Comparison] = {}
    for key, each in chosen.items():
        can_merge = each.expression.op == "In" and not each.reference
        first = merged.setdefault((each.subject, each.found, each.causes) if can_merge else key, each)
        if first is not each:
            union = MatchExpression("In", list(dict.fromkeys([*first.expression.value, *each.expression.value])))
            merged[each.subject, each.found, each.causes] = replace(first, expression=union, expected=_expected(union))
    return list(merged.values())


FindCauses = Callable[[CompiledTerm, Comparison], tuple[str, ...]]


def compare_terms(terms: Sequence[CompiledTerm], lookup: Lookup, causes: FindCauses) -> list[Comparison]:
    compared = ((term, each) for term in terms for each in compare_term(term, lookup(term.feature)))
    return [replace(each, causes=causes(term, each)) for term, each in compared]


def compare_term(term: CompiledTerm, feature: Feature | None) -> list[Comparison]:
    trace = whole = trace_term(term, feature)
    if not trace.checks:
        found = "present" if trace.matched else "no instance" if trace.exists else "no such feature"
        return [Comparison(term.spelling, "", "present", found, trace.matched)]
    if feature and feature.instances and not trace.error and any(each.state != "skipped" for each in trace.checks):
        trace = _on_closest_instances(term, feature, trace)
    comparisons = []
    for check, anywhere in zip(trace.checks, whole.checks, strict=True):
        element, expected = check.element or "(a name)", _expected(check.expression)
        comparison = Comparison(term.spelling, element, expected, _found(term, check), check.passed)
        comparisons.append(replace(comparison, fails_everywhere=not anywhere.passed, expression=check.expression))
    return comparisons


def _on_closest_instances(term: CompiledTerm, feature: Feature, whole: TermTrace) -> TermTrace:
    """Returns the trace on the instances that pass most. One must pass all, so values of others would mislead."""
    alike: dict[tuple[bool, ...], list[dict[str, str]]] = {}
    for instance in feature.instances or ():
        checks = trace_term(term, Feature(instances=[instance])).checks
        alike.setdefault(tuple(check.passed for check in checks), []).append(dict(instance))
    # Of two that miss by as much, the rarer is the likelier subject: one GPU among a hundred bridges.
    closest = trace_term(
        term, Feature(instances=alike[max(alike, key=lambda passed: (sum(passed), -len(alike[passed])))])
    )
    return closest if closest.matched == whole.matched else whole


def _expected(expression: MatchExpression) -> str:
    op, values = expression.op, [_quoted_if_needed(value) for value in expression.value]
    if op in _RANGES and len(values) == 2:
        return _RANGES[op].format(*values)
    return (
        _EXPECTATIONS[op].format(abridged(values, _MAX_VALUES, " or "))
        if op in _EXPECTATIONS
        else " ".join([op, *values])
    )


def _found(term: CompiledTerm, check: Check) -> str:
    if check.state != "values":
        words = {"no feature": "no such feature", "absent": "nothing", "flag": "a flag", "skipped": "(not tested)"}
        if check.state == "flag" and check.expression.op in ("Exists", "DoesNotExist"):
            return "it"
        return "nothing" if term.feature == RULE_MATCHED else words[check.state]
    values: Sequence[str] = check.found
    if check.element is None and check.passed and term.name_test:
        values = list(filter(term.name_test.on_value, values))
    return abridged([_quoted_if_needed(value) for value in values], _MAX_VALUES)


def _quoted_if_needed(value: str) -> str:
    return value if 0 < len(value) <= 100 and value.isprintable() and not {" ", ","} & set(value) else quote(value)
