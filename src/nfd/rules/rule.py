"""One rule, of a NodeFeatureRule, a group, a compatibility spec or the worker's config."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nfd.api.rules import GroupRule, Rule
from nfd.formats.errors import FormatError, printable
from nfd.rules.budget import MAX_TESTS, RuleBudget
from nfd.rules.feature import Element, Lookup, Scope
from nfd.rules.term import CompiledTerm

if TYPE_CHECKING:
    from nfd.rules.output import OutputTemplate

TemplateData = dict[str, dict[str, list[Element]]]


@dataclass(frozen=True, slots=True)
class RuleResult:
    """Keys and values are as the rule wrote them. Outcomes are shared: never change one."""

    matched: bool
    labels: Mapping[str, str] = field(default_factory=dict)
    vars: Mapping[str, str] = field(default_factory=dict)
    error: str | None = None


NO_MATCH = RuleResult(False)


@dataclass(frozen=True)
class RuleProblem:
    """Something that is wrong with a rule on its face."""

    path: tuple[str | int, ...]
    """Field names and list positions, from the rule to the faulty part."""
    cause: str

    def __str__(self) -> str:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return printable(f"{place[1:]}: {self.cause}")


class CompiledRule:
    def __init__(self, source: GroupRule) -> None:
        self.source, allowance = source, RuleBudget()
        self.branches = [
            [CompiledTerm(term, allowance) for term in branch.match_features] for branch in source.match_any
        ]
        self.terms = [CompiledTerm(term, allowance) for term in source.match_features]
        self._static = RuleResult(True, source.labels if isinstance(source, Rule) else {}, source.vars)
        self.templates: dict[str, OutputTemplate] = {}
        """By field name. A rule without matchers has none: they would never run."""
        labels_template = source.labels_template if isinstance(source, Rule) else ""
        for name, text in (("labelsTemplate", labels_template), ("varsTemplate", source.vars_template)):
            if text and (self.branches or self.terms):
                from nfd.rules import output  # The template engine is large, and most rules do without it.

                self.templates[name] = output.OutputTemplate(name, text)
        self.problems = list(self._find_problems())

    def all_terms(self) -> Iterator[tuple[tuple[str | int, ...], CompiledTerm]]:
        """Each with its path in the rule."""
        for index, term in enumerate(self.terms):
            yield ("matchFeatures", index), term
        for position, branch in enumerate(self.branches):
            for index, term in enumerate(branch):
                yield ("matchAny", position, "matchFeatures", index), term

    def run(self, scope: Scope) -> RuleResult:
        """Evaluates the rule as one of a series: later ones find its output in `rule.matched`."""
        outcome = self.evaluate(scope.lookup)
        if outcome.error is None:
            scope.record(outcome.labels, outcome.vars)
        return outcome

    def evaluate(self, lookup: Lookup) -> RuleResult:
        try:
            return self._evaluate(lookup, RuleBudget())
        except FormatError as error:
            return RuleResult(False, error=printable(str(error)))

    def _evaluate(self, lookup: Lookup, allowance: RuleBudget) -> RuleResult:
        printed: dict[str, dict[str, str]] = {"labelsTemplate": {}, "varsTemplate": {}}

        def matches(terms: list[CompiledTerm]) -> bool:
            if (data := _match(terms, lookup, allowance)) is None:
                return False
            for name, template in self.templates.items():
                printed[name] |= template.pairs(data, allowance)
            return True

        # With templates every branch adds to the output. Without, the first match settles it.
        branches = map(matches, self.branches)
        if self.branches and not any(list(branches) if self.templates else branches):
            return NO_MATCH
        if self.terms and not matches(self.terms):
            return NO_MATCH
        if not self.templates:
            return self._static
        labels, vars = printed.values()
        return RuleResult(True, {**labels, **self._static.labels}, {**vars, **self._static.vars})

    def _find_problems(self) -> Iterator[RuleProblem]:
        for path, term in self.all_terms():
            for name, test in term.all_tests():
                if test.problem:
                    inner = ("matchName",) if name is None else ("matchExpressions", name)
                    yield RuleProblem((*path, *inner), test.problem)
        for name, template in self.templates.items():
            if template.problem:
                yield RuleProblem((name,), template.problem)


def _match(terms: list[CompiledTerm], lookup: Lookup, allowance: RuleBudget) -> TemplateData | None:
    data: TemplateData = {}
    for term in terms:
        if (feature := lookup(term.feature)) is None:
            return None
        allowance.tests -= term.cost(feature)
        if allowance.tests < 0:
            raise FormatError(f"the rule needs more than {MAX_TESTS:,} tests on this node")
        try:
            elements = term.match(feature)
        except FormatError as error:
            raise FormatError(f"{term.spelling}: {error}") from None
        if elements is None:
            return None
        domain, name = term.place_in_template
        data.setdefault(domain, {}).setdefault(name, []).extend(elements)
    return data
