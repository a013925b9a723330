"""The full status of a rule: every expression, with what it wanted and what it found.

The verdict is always that of `CompiledRule.evaluate`. This goes on where that stops, with the same tests, so it can
meet errors that the verdict never does.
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
from nfd.rules.term import CompiledTerm, held_in_sets, holds_on

T = TypeVar("T")


@dataclass(frozen=True)
class Check:
    element: str | None
    """None for matchName."""
    wanted: MatchExpression
    held: bool
    """In the flags or the attributes, or on any one instance: all checks can hold while their term fails."""
    state: Literal["no feature", "absent", "flag", "values", "skipped"]
    found: tuple[str, ...] = ()
    """With "values": the distinct values of the element, or for matchName the names."""
    error: str | None = None


@dataclass(frozen=True)
class TermStatus:
    feature: str
    """As the rule spells it."""
    exists: bool
    matched: bool
    checks: list[Check]
    error: str | None = None


@dataclass(frozen=True)
class RuleStatus:
    outcome: RuleResult
    terms: list[TermStatus]
    branches: list[list[TermStatus]]

    @property
    def error(self) -> str | None:
        """The verdict's error, else the first that any expression met."""
        terms = [*(term for branch in self.branches for term in branch), *self.terms]
        for term in terms:
            for error in filter(None, (term.error, *(check.error for check in term.checks))):
                return self.outcome.error or printable(f"{term.feature}: {error}")
        return self.outcome.error


def status_of(rule: CompiledRule, lookup: Lookup) -> RuleStatus:
    def of_terms(terms: list[CompiledTerm]) -> list[TermStatus]:
        return [term_status(term, lookup(term.feature)) for term in terms]

    return RuleStatus(rule.evaluate(lookup), of_terms(rule.terms), [of_terms(branch) for branch in rule.branches])


def term_status(term: CompiledTerm, feature: Feature | None) -> TermStatus:
    if feature is None or term.cost(feature) > MAX_TESTS:
        state: Literal["no feature", "skipped"] = "no feature" if feature is None else "skipped"
        checks = [Check(name, test.expression, False, state) for name, test in term.all_tests()]
        return TermStatus(term.spelling, feature is not None, False, checks)
    elements, error = _attempt(lambda: term.match(feature))
    checks = [_check_element(feature, name, test) for name, test in term.tests or ()]
    if term.name_test:
        checks.append(_check_names(feature, term, term.name_test))
    return TermStatus(term.spelling, True, elements is not None, checks, error)


def _check_element(feature: Feature, name: str, test: CompiledExpression) -> Check:
    instances = feature.instances or ()
    held, error = _attempt(
        lambda: len(held_in_sets(feature, name, test)) + sum(holds_on(each, name, test) for each in instances)
    )
    found = tuple(dict.fromkeys(each[name] for each in (feature.attributes or {}, *instances) if name in each))
    is_flag = name in (feature.flags or ())
    return Check(
        name, test.expression, bool(held), "values" if found else "flag" if is_flag else "absent", found, error
    )


def _check_names(feature: Feature, term: CompiledTerm, test: CompiledExpression) -> Check:
    if _attempt(lambda: term.match_expressions(feature))[0] is None:
        return Check(None, test.expression, False, "skipped")
    named, error = _attempt(lambda: term.match_name(feature))
    names = sorted(set[str]().union(feature.flags or (), feature.attributes or (), *feature.instances or ()))
    return Check(None, test.expression, bool(named), "values" if names else "absent", tuple(names), error)


def _attempt(work: Callable[[], T]) -> tuple[T | None, str | None]:
    try:
        return work(), None
    except FormatError as error:
        return None, printable(str(error))
