"""Checks one node's features against a NodeBaseline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from nfd.api.baseline import Expectation, NodeBaseline
from nfd.api.rules import FeatureMatcherTerm
from nfd.formats.errors import FormatError, printable, quote
from nfd.formats.selector import Selector
from nfd.formats.words import abridged
from nfd.hardware.changes import IDENTITY, id_of
from nfd.hardware.history import Entry, describe_entry
from nfd.hardware.names import device_name
from nfd.rules.budget import RuleBudget
from nfd.rules.comparison import compare_term
from nfd.rules.expression import CompiledExpression
from nfd.rules.feature import Element, Feature, Lookup
from nfd.rules.term import CompiledTerm

MAX_EXPECTATIONS = 100
MAX_TESTS = 100_000  # For one baseline on one node. A regular expression counts as four.

_MAX_DEVICES = 4


@dataclass(frozen=True)
class Deviation:
    expectation: str
    message: str


@dataclass(frozen=True)
class BaselineResult:
    deviations: Sequence[Deviation] = ()
    unknown: str | None = None
    """Why the node cannot be judged, if it cannot."""

    @property
    def status(self) -> Literal["True", "False", "Unknown"]:
        """Returns whether the baseline is met, in the words of a condition."""
        if self.unknown:
            return "Unknown"
        return "False" if self.deviations else "True"


def compile_expectation(expectation: Expectation, budget: RuleBudget) -> CompiledTerm:
    return CompiledTerm(FeatureMatcherTerm(expectation.feature, expectation.match_expressions), budget)


class CompiledBaseline:
    def __init__(self, baseline: NodeBaseline) -> None:
        self.name, self.spec = baseline.metadata.name, baseline.spec
        self._selector = self.spec.node_selector or Selector()
        budget = RuleBudget()
        self._terms = [(each, compile_expectation(each, budget)) for each in self.spec.expect[:MAX_EXPECTATIONS]]
        self.features = sorted({term.feature for _, term in self._terms})
        """The names of the features that it reads."""

    def selects(self, labels: Mapping[str, str]) -> bool:
        return self._selector.matches(labels)

    def check(self, lookup: Lookup, history: Sequence[Entry] = ()) -> BaselineResult:
        """Returns the deviations. The history only serves to name a device that is gone."""
        deviations, tests = [], 0
        for expectation, term in self._terms:
            try:
                feature = lookup(term.feature)
                tests += term.cost(feature or Feature())
                if tests > MAX_TESTS:
                    raise FormatError(f"the baseline takes more than {MAX_TESTS:,} tests")
                if message := _deviation(expectation.count, term, feature, history):
                    deviations.append(Deviation(expectation.name, printable(message)))
            except FormatError as error:
                return BaselineResult(unknown=printable(f"{quote(expectation.name)} fails: {error}"))
        return BaselineResult(deviations)


def _deviation(count: int | None, term: CompiledTerm, feature: Feature | None, history: Sequence[Entry]) -> str | None:
    if feature and feature.instances is not None:
        return _deviation_of_instances(count, term, feature.instances, history)
    found = int(feature is not None and term.match(feature) is not None)
    if found == (1 if count is None else count):
        return None
    return _failed_comparisons(term, feature) or f"expected {count}, found {found}"


def _deviation_of_instances(
    count: int | None, term: CompiledTerm, instances: Sequence[Element], history: Sequence[Entry]
) -> str | None:
    tests = term.tests or []
    matching = [each for each in instances if _passes(each, tests)]
    if len(matching) == count or (count is None and matching):
        return None
    if count is not None and len(matching) > count:
        details = [device_name(term.feature, each) for each in matching]
    else:
        details = list(_missing_devices(term, instances, history))
    totals = f"expected {'at least 1' if count is None else count}, found {len(matching)}"
    return f"{totals}: {abridged(details, _MAX_DEVICES, '; ')}" if details else totals


def _missing_devices(term: CompiledTerm, instances: Sequence[Element], history: Sequence[Entry]) -> Iterator[str]:
    """Describes the devices that the expectation is about, and that fail one of its tests or are gone."""
    tests = term.tests or []
    identifying = [(name, test) for name, test in tests if name in IDENTITY or name == "address"]
    for instance in instances:
        if _passes(instance, identifying) and not _passes(instance, tests):
            failures = _failed_comparisons(term, Feature(attributes=instance))
            yield f"the {device_name(term.feature, instance)} has {failures}"
    present = set(map(id_of, instances))
    last_entries = {each.id: each for each in history if each.feature == term.feature and each.element is None}
    for entry in last_entries.values():
        if entry.id not in present and _passes({**entry.device, "address": entry.id or ""}, identifying):
            yield describe_entry(entry)


def _passes(instance: Element, tests: Sequence[tuple[str, CompiledExpression]]) -> bool:
    try:
        return all(test.on_attribute(instance.get(name)) for name, test in tests)
    except FormatError:  # A link that has slowed down to "2.5" is not an integer, and must still fail "Ge 16".
        return False


def _failed_comparisons(term: CompiledTerm, feature: Feature | None) -> str:
    if feature is None:
        return f"there is no feature {term.feature}"
    failed = (each for each in compare_term(term, feature) if not each.passed)
    return " and ".join(f"{each.element} {each.found} (expected {each.expected})" for each in failed)
