"""Matches one term of a rule: a feature, and the expressions that its elements must pass."""

from collections.abc import Iterator
from operator import itemgetter

from nfd.api.rules import FeatureMatcherTerm
from nfd.formats.errors import FormatError
from nfd.rules.budget import RuleBudget
from nfd.rules.expression import CompiledExpression
from nfd.rules.feature import Element, Feature


class CompiledTerm:
    """A compiled term. Its methods raise FormatError."""

    def __init__(self, term: FeatureMatcherTerm, budget: RuleBudget) -> None:
        self.spelling = term.feature
        self.feature = term.feature.lower()
        domain, dot, name = term.feature.partition(".")
        self.place_in_template = (domain, name) if dot else (self.feature, "")
        # The order decides between no match and an error, so it must be the same on every run.
        expressions = sorted((term.match_expressions or {}).items(), key=itemgetter(0))
        tests = [(name, CompiledExpression(expression, budget)) for name, expression in expressions]
        self.tests = None if term.match_expressions is None else tests
        self.name_test = None if term.match_name is None else CompiledExpression(term.match_name, budget)
        self._tests_cost = 1 + sum(test.cost for _, test in tests)

    def cost(self, feature: Feature) -> int:
        """Returns an upper bound of the number of tests that `match` makes."""
        instances = feature.instances or ()
        cost = self._tests_cost * (1 + len(instances))
        if self.name_test:
            names = len(feature.flags or ()) + len(feature.attributes or ()) + sum(map(len, instances))
            cost += self.name_test.cost * names
        return cost

    def match(self, feature: Feature) -> list[Element] | None:
        """Returns the elements that matched, or None if the term does not match."""
        elements = self.match_expressions(feature)
        if elements is None or not self.name_test:
            return elements
        named = self.match_name(feature)
        return elements + named if named else None

    def match_expressions(self, feature: Feature) -> list[Element] | None:
        if self.tests is None:
            return []
        elements = _match_flags_and_attributes(feature, self.tests)
        instances = [each for each in feature.instances or () if _match_instance(each, self.tests)]
        if elements is None:
            return instances or None
        return elements + instances

    def match_name(self, feature: Feature) -> list[Element]:
        assert self.name_test
        passes = self.name_test.on_value
        named: list[Element] = [{"Name": name} for name in feature.flags or () if passes(name)]
        named += ({"Name": name, "Value": value} for name, value in (feature.attributes or {}).items() if passes(name))
        named.sort(key=itemgetter("Name"))
        # `sum` tests every name, unlike `any`, because an error on any of them is an error of the term.
        return named + [each for each in feature.instances or () if sum(map(passes, each))]

    def all_tests(self) -> Iterator[tuple[str | None, CompiledExpression]]:
        """Yields each expression with its element's name, which is None for matchName."""
        yield from self.tests or ()
        if self.name_test:
            yield None, self.name_test


def _match_flags_and_attributes(feature: Feature, tests: list[tuple[str, CompiledExpression]]) -> list[Element] | None:
    if feature.flags is None and feature.attributes is None:
        return None
    elements: list[Element] = []
    for name, test in tests:
        if not (matched := match_flag_or_attribute(feature, name, test)):
            return None
        elements += matched
    return elements


def _match_instance(instance: Element, tests: list[tuple[str, CompiledExpression]]) -> bool:
    return all(match_attribute(instance, name, test) for name, test in tests)


def match_attribute(attributes: Element, name: str, test: CompiledExpression) -> bool:
    try:
        return test.on_attribute(attributes.get(name))
    except FormatError as error:
        raise FormatError(f"{name}: {error}") from None


def match_flag_or_attribute(feature: Feature, name: str, test: CompiledExpression) -> list[Element]:
    """Returns the flag and the attribute of that name that pass the test. An empty list means no match."""
    matched: list[Element] = []
    if feature.flags is not None and test.on_flag(name in feature.flags):
        matched.append({"Name": name})
    if feature.attributes is not None and match_attribute(feature.attributes, name, test):
        matched.append({"Name": name, "Value": feature.attributes.get(name, "")})
    sets = (feature.flags is not None) + (feature.attributes is not None)
    return [] if test.expression.op == "DoesNotExist" and len(matched) < sets else matched
