"""Checks one node's features against a NodeBaseline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from nfd.api.baseline import Expectation, NodeBaseline
from nfd.api.names import NODE_DEVICE_FEATURE
from nfd.api.rules import FeatureMatcherTerm
from nfd.formats.errors import FormatError, printable, quote
from nfd.formats.selector import Selector
from nfd.formats.words import abridged
from nfd.hardware.bring_up import Facts, facts_of
from nfd.hardware.history import Entry, describe_entry
from nfd.hardware.identity import IDENTITY, PCI, is_in_the_same_place, is_unread
from nfd.hardware.inventory import Inventory
from nfd.hardware.names import device_name
from nfd.rules.budget import RuleBudget
from nfd.rules.comparison import compare_term
from nfd.rules.expression import CompiledExpression
from nfd.rules.feature import Element, Feature, Lookup
from nfd.rules.term import CompiledTerm

MAX_EXPECTATIONS = 100
MAX_TESTS = 100_000  # For one baseline on one node. A regular expression counts as four.

_MAX_DEVICES = 4

_Tests = Sequence[tuple[str, CompiledExpression]]


@dataclass(frozen=True)
class Deviation:
    expectation: str
    message: str
    facts: Facts = "physical"
    """It is physical unless software alone could make up for what is missing."""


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
        machine = Inventory(lookup)
        deviations = []
        unknown = None
        tests = 0
        for expectation, term in self._terms:
            try:
                tests += term.cost(lookup(term.feature) or Feature())
                if tests > MAX_TESTS:
                    raise FormatError(f"the baseline takes more than {MAX_TESTS:,} tests")
                if message := _deviation(expectation.count, term, machine, history):
                    if unread := _unread(expectation.count, term, machine):
                        unknown = unknown or printable(f"{quote(expectation.name)} needs {unread}, which was not read")
                    else:
                        facts = _failing_facts(expectation, term, machine, self.spec.expect)
                        deviations.append(Deviation(expectation.name, printable(message), facts))
            except FormatError as error:
                return BaselineResult(unknown=printable(f"{quote(expectation.name)} fails: {error}"))
        return BaselineResult(deviations) if deviations else BaselineResult(unknown=unknown)


def _deviation(count: int | None, term: CompiledTerm, machine: Inventory, history: Sequence[Entry]) -> str | None:
    feature = machine.published(term.feature)
    if feature and feature.instances is not None:
        return _deviation_of_instances(count, term, machine, history)
    found = int(feature is not None and term.match(feature) is not None)
    if found == (1 if count is None else count):
        return None
    return _failed_comparisons(term, feature) or f"expected {count}, found {found}"


def _deviation_of_instances(
    count: int | None, term: CompiledTerm, machine: Inventory, history: Sequence[Entry]
) -> str | None:
    tests = term.tests or []
    instances = machine.responsive(term.feature)
    matching = [instance for instance in instances if _passes(instance, tests)]
    if len(matching) == count or (count is None and matching):
        return None
    # What is there only for a pod is no surplus, and what a pod has taken is no loss.
    own = [instance for instance in machine.instances(term.feature) if _passes(instance, tests)]
    expected = 1 if count is None else count
    if count != 0 and len(own) <= expected <= len(own) + machine.count_in_pods(term.feature):
        return None
    if len(matching) > expected:
        details = [device_name(term.feature, instance) for instance in matching]
    elif term.feature == NODE_DEVICE_FEATURE:
        details = list(_unadvertised(matching, machine))
    else:
        details = list(_missing_devices(term, instances, history))
    totals = f"expected {'at least 1' if count is None else count}, found {len(matching)}"
    return f"{totals}: {abridged(details, _MAX_DEVICES, '; ')}" if details else totals


def _failing_facts(
    expectation: Expectation, term: CompiledTerm, machine: Inventory, expectations: Sequence[Expectation]
) -> Facts:
    count = expectation.count
    if (of_feature := facts_of(term.feature)) != "physical":
        return of_feature
    tests = term.tests or []
    physical = [(name, test) for name, test in tests if facts_of(term.feature, name) == "physical"]
    if len(physical) == len(tests):
        return "physical"
    instances = machine.responsive(term.feature)
    matching = sum(_passes(instance, tests) for instance in instances)
    present = sum(_passes(instance, physical) for instance in instances)
    # Devices of one model may be expected under several drivers, and move between them while the drivers load.
    model = _physical_part(expectation)
    expected_in_all = sum(other.count or 0 for other in expectations if _physical_part(other) == model)
    is_surplus = count is not None and 0 < count < matching and present > expected_in_all
    return "physical" if is_surplus or present < (1 if count is None else count) else "software"


def _physical_part(expectation: Expectation) -> object:
    feature = expectation.feature
    tests = (expectation.match_expressions or {}).items()
    return feature, {name: test for name, test in tests if facts_of(feature, name) == "physical"}


def _unadvertised(advertised: Sequence[Element], machine: Inventory) -> Iterator[str]:
    """Describes the devices on the bus that are of the same model as advertised ones, and are not advertised."""
    addresses = {device.get("address") for device in advertised}
    functions = machine.responsive(PCI)
    models = {(found.get("vendor"), found.get("device")) for found in functions if found.get("address") in addresses}
    for function in functions:
        if (function.get("vendor"), function.get("device")) in models and function.get("address") not in addresses:
            yield f"the {device_name(PCI, function)} is not advertised"


def _unread(count: int | None, term: CompiledTerm, machine: Inventory) -> str | None:
    """Names an element that was left unread, if the expectation could be met with such elements."""
    feature = machine.published(term.feature) or Feature()
    has_instances = feature.instances is not None
    matching = 0
    candidates = []
    for elements in machine.responsive(term.feature) if has_instances else [feature.attributes or {}]:
        failed = [name for name, test in term.tests or [] if not _passes(elements, [(name, test)])]
        if not failed:
            matching += 1
        elif all(is_unread(term.feature, elements, name) for name in failed):
            if not has_instances:
                candidates.append(failed[0])
            elif len(failed) < len(term.tests or []):  # Else any device without a link would pass for the one meant.
                candidates.append(f"{failed[0]} of the {device_name(term.feature, elements)}")
    expected = 1 if count is None else count
    return candidates[0] if feature != Feature() and matching < expected <= matching + len(candidates) else None


def _missing_devices(term: CompiledTerm, instances: Sequence[Element], history: Sequence[Entry]) -> Iterator[str]:
    """Describes the devices that the expectation is about, and that fail one of its tests or are gone."""
    tests = term.tests or []
    identifying = [(name, test) for name, test in tests if name in IDENTITY or name == "address"]
    for instance in instances:
        if _passes(instance, identifying) and not _passes(instance, tests):
            failures = _failed_comparisons(term, Feature(attributes=instance))
            yield f"the {device_name(term.feature, instance)} has {failures}"
    of_devices = [entry for entry in history if entry.feature == term.feature and entry.element is None]
    for entry in {entry.id: entry for entry in of_devices}.values():
        is_back = any(is_in_the_same_place(term.feature, entry.instance, instance) for instance in instances)
        if not is_back and _passes(entry.instance, identifying):
            yield describe_entry(entry)


def _passes(instance: Element, tests: _Tests) -> bool:
    try:
        return all(test.on_attribute(instance.get(name)) for name, test in tests)
    except FormatError:  # A link that has slowed down to "2.5" is not an integer, and must still fail "Ge 16".
        return False


def _failed_comparisons(term: CompiledTerm, feature: Feature | None) -> str:
    if feature is None:
        return f"there is no feature {term.feature}"
    failed = (each for each in compare_term(term, feature) if not each.passed)
    return " and ".join(f"{each.element} {each.found} (expected {each.expected})" for each in failed)
