"""The trace of a rule on one node: the result of every expression, with the values that it found.

`CompiledRule.evaluate` always decides the result. A trace also evaluates the expressions after the first that fails,
so it can contain errors that the result does not.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

from nfd.api.rules import MatchExpression
from nfd.formats.errors import FormatError, printable
from nfd.rules.budget import MAX_TESTS
from nfd.rules.expression import CompiledExpression
from nfd.rules.feature import Feature, Lookup
from nfd.rules.rule import CompiledRule, RuleResult
from nfd.rules.term import CompiledTerm, match_attribute, match_flag_or_attribute

T = TypeVar("T")


@dataclass(frozen=True)
class Check:
    """The result of one expression. All checks of a term can pass on different instances while the term fails."""

    element: str | None
    """The element's name, or None for matchName."""
    expression: MatchExpression
    passed: bool
    state: Literal["no feature", "absent", "flag", "values", "skipped"]
    found: tuple[str, ...] = ()
    """The distinct values of the element, or the names for matchName."""
    error: str | None = None


@dataclass(frozen=True)
class TermTrace:
    feature: str
    exists: bool
    matched: bool
    checks: list[Check]
    error: str | None = None


@dataclass(frozen=True)
class RuleTrace:
    result: RuleResult
    terms: list[TermTrace]
    branches: list[list[TermTrace]]

    @property
    def error(self) -> str | None:
        """Returns the result's error, or else the first error of any expression."""
        if self.result.error:
            return self.result.error
        for terms in (*self.branches, self.terms):
            for term in terms:
                for error in (term.error, *(check.error for check in term.checks)):
                    if error:
                        return printable(f"{term.feature}: {error}")
        return None


def trace_rule(rule: CompiledRule, lookup: Lookup) -> RuleTrace:
    terms = [trace_term(term, lookup(term.feature)) for term in rule.terms]
    branches = [[trace_term(term, lookup(term.feature)) for term in branch] for branch in rule.branches]
    return RuleTrace(rule.evaluate(lookup), terms, branches)


def trace_term(term: CompiledTerm, feature: Feature | None) -> TermTrace:
    if feature is None or term.cost(feature) > MAX_TESTS:
        state: Literal["no feature", "skipped"] = "no feature" if feature is None else "skipped"
        checks = [Check(name, test.expression, False, state) for name, test in term.all_tests()]
        return TermTrace(term.spelling, feature is not None, False, checks)
    elements, error = _result_or_error(lambda: term.match(feature))
    checks = [_check_element(feature, name, test) for name, test in term.tests or ()]
    if term.name_test:
        checks.append(_check_names(feature, term, term.name_test))
    return TermTrace(term.spelling, True, elements is not None, checks, error)


def _check_element(feature: Feature, name: str, test: CompiledExpression) -> Check:
    def passes() -> bool:
        elements = match_flag_or_attribute(feature, name, test)
        return bool(elements + [each for each in instances if match_attribute(each, name, test)])

    instances = feature.instances or ()
    passed, error = _result_or_error(passes)
    found = tuple(dict.fromkeys(each[name] for each in (feature.attributes or {}, *instances) if name in each))
    if found:
        return Check(name, test.expression, bool(passed), "values", found, error)
    return Check(name, test.expression, bool(passed), "flag" if name in (feature.flags or ()) else "absent", (), error)


def _check_names(feature: Feature, term: CompiledTerm, test: CompiledExpression) -> Check:
    elements, _ = _result_or_error(lambda: term.match_expressions(feature))
    if elements is None:
        return Check(None, test.expression, False, "skipped")
    named, error = _result_or_error(lambda: term.match_name(feature))
    names = sorted(set[str]().union(feature.flags or (), feature.attributes or (), *feature.instances or ()))
    return Check(None, test.expression, bool(named), "values" if names else "absent", tuple(names), error)


def _result_or_error(function: Callable[[], T]) -> tuple[T | None, str | None]:
    try:
        return function(), None
    except FormatError as error:
        return None, printable(str(error))
