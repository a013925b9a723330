"""Compiles and evaluates one rule of a NodeFeatureRule, a group, a compatibility spec or the worker's config."""

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from nfd.api.rules import GroupRule, Rule
from nfd.formats.errors import FormatError, UserError, printable, quote
from nfd.formats.scalars import SPACES
from nfd.rules.budget import MAX_TESTS, RuleBudget
from nfd.rules.feature import Lookup, Scope, TemplateData
from nfd.rules.term import CompiledTerm

_NEGLIGIBLE_WORK = 20  # Recording less would take longer than the evaluation.
_BYTES_OF_A_PAIR = 150  # What Python needs for an entry of a dict, besides its text.


@dataclass(frozen=True, slots=True)
class RuleResult:
    """The output of a rule, before validation and prefixing. Results are cached and shared, so never change one."""

    matched: bool
    labels: Mapping[str, str] = field(default_factory=dict)
    vars: Mapping[str, str] = field(default_factory=dict)
    error: str | None = None
    work: int = field(default=0, compare=False)
    """What the evaluation cost, in the steps of `RuleBudget`."""


NO_MATCH = RuleResult(False)


@dataclass(frozen=True)
class RuleProblem:
    """An error that makes a rule statically invalid."""

    path: tuple[str | int, ...]
    """The field names and list positions that lead from the rule to the invalid part."""
    cause: str

    def __str__(self) -> str:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)
        return printable(f"{place[1:]}: {self.cause}" if place else self.cause)


class OutputTemplate:
    """A rule's labelsTemplate or varsTemplate, which prints lines of key=value."""

    def __init__(self, field: str, source: str) -> None:
        from nfd.rules.template import compile_template  # The template engine is large, and most rules do not need it.

        self._field = field
        self.problem: str | None = None
        """Why the template does not compile. As in NFD, that is an error only when the rule matches."""
        try:
            self._template = compile_template(source)
        except UserError as error:
            self.problem = str(error)

    def pairs(self, data: TemplateData, budget: RuleBudget) -> dict[str, str]:
        if self.problem:
            raise FormatError(f"{self._field}: {self.problem}")
        try:
            text = self._template.render(data, budget)
        except UserError as error:
            raise FormatError(f"{self._field}: {error}") from None
        pairs = {}
        for line in filter(None, (line.strip(SPACES) for line in text.split("\n"))):
            key, equals, value = line.partition("=")
            if not equals:
                raise FormatError(f'{self._field}: the output line {quote(line)} has no "="')
            pairs[key] = value
        budget.printed += len(text) + _BYTES_OF_A_PAIR * len(pairs)
        return pairs


class CompiledRule:
    def __init__(self, source: GroupRule) -> None:
        self.source = source
        budget = RuleBudget()
        self.branches = [[CompiledTerm(term, budget) for term in branch.match_features] for branch in source.match_any]
        self.terms = [CompiledTerm(term, budget) for term in source.match_features]
        self._static = RuleResult(True, source.labels if isinstance(source, Rule) else {}, source.vars)
        self.templates: dict[str, OutputTemplate] = {}
        """The templates by field name. A rule without matchers has none, because they would never run."""
        labels_template = source.labels_template if isinstance(source, Rule) else ""
        for name, text in (("labelsTemplate", labels_template), ("varsTemplate", source.vars_template)):
            if text and (self.branches or self.terms):
                self.templates[name] = OutputTemplate(name, text)
        self.problems = list(self._find_problems())

    @classmethod
    def refused(cls, source: GroupRule, cause: str) -> "CompiledRule":
        """Returns an invalid rule that fails on every node, without compiling the source."""
        rule = cls(GroupRule(source.name))
        rule.problems, rule._static = [RuleProblem((), cause)], RuleResult(False, error=cause)
        return rule

    def all_terms(self) -> Iterator[tuple[tuple[str | int, ...], CompiledTerm]]:
        """Yields each term with its path in the rule."""
        for index, term in enumerate(self.terms):
            yield ("matchFeatures", index), term
        for position, branch in enumerate(self.branches):
            for index, term in enumerate(branch):
                yield ("matchAny", position, "matchFeatures", index), term

    def run(self, scope: Scope) -> RuleResult:
        """Evaluates the rule as one of a series: later ones find its output in `rule.matched`."""
        result = self.evaluate(scope.lookup)
        if result.error is None:
            scope.record(result.labels, result.vars)
        return result

    def evaluate(self, lookup: Lookup) -> RuleResult:
        budget = RuleBudget()
        try:
            result = self._evaluate(lookup, budget)
        except FormatError as error:
            result = RuleResult(False, error=printable(str(error)))
        work = budget.work()
        return dataclasses.replace(result, work=work) if work > _NEGLIGIBLE_WORK else result

    def _evaluate(self, lookup: Lookup, budget: RuleBudget) -> RuleResult:
        printed: dict[str, dict[str, str]] = {"labelsTemplate": {}, "varsTemplate": {}}

        def matches(terms: list[CompiledTerm]) -> bool:
            if (data := _match(terms, lookup, budget)) is None:
                return False
            for name, template in self.templates.items():
                printed[name] |= template.pairs(data, budget)
            return True

        any_branch_matches = False
        for branch in self.branches:
            any_branch_matches |= matches(branch)
            if any_branch_matches and not self.templates:  # With templates, every branch adds to the output.
                break
        if self.branches and not any_branch_matches:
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


def _match(terms: list[CompiledTerm], lookup: Lookup, budget: RuleBudget) -> TemplateData | None:
    data: TemplateData = {}
    for term in terms:
        if (feature := lookup(term.feature)) is None:
            return None
        budget.tests -= term.cost(feature)
        if budget.tests < 0:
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
