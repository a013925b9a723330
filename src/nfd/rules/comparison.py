"""Puts a term's trace into words: each expression's expected value beside the value that was found."""

from collections.abc import Sequence
from dataclasses import dataclass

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

    @property
    def subject(self) -> str:
        return f"{self.feature} {self.element}".rstrip()

    @property
    def reference(self) -> str | None:
        """Returns the name that the expression looks up in `rule.matched`, if it is a back-reference."""
        return self.element if self.feature.lower() == RULE_MATCHED else None

    def __str__(self) -> str:
        return f"{self.subject}: expected {self.expected}, found {self.found}"


def compare_terms(terms: Sequence[CompiledTerm], lookup: Lookup) -> list[Comparison]:
    return [each for term in terms for each in compare_term(term, lookup(term.feature))]


def compare_term(term: CompiledTerm, feature: Feature | None) -> list[Comparison]:
    trace = trace_term(term, feature)
    if not trace.checks:
        found = "present" if trace.matched else "no instance" if trace.exists else "no such feature"
        return [Comparison(term.spelling, "", "present", found, trace.matched)]
    if feature and feature.instances and not trace.error and any(each.state != "skipped" for each in trace.checks):
        trace = _on_closest_instances(term, feature, trace)
    return [
        Comparison(
            term.spelling, check.element or "(a name)", _expected(check.expression), _found(term, check), check.passed
        )
        for check in trace.checks
    ]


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
