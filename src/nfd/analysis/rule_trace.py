"""One rule on one node, in words: each expression with the value wanted beside the value found."""

from collections.abc import Sequence
from dataclasses import dataclass

from nfd.api.names import RULE_MATCHED
from nfd.api.rules import MatchExpression
from nfd.engine.ruleset import ActiveRule
from nfd.formats.errors import quote
from nfd.rules.feature import Feature, Lookup
from nfd.rules.rule import RuleResult
from nfd.rules.term import CompiledTerm
from nfd.rules.trace import Check, TermTrace, trace_term

_MOST_VALUES = 4
_WISHES = {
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
    """Empty for the feature as a whole."""
    wanted: str
    found: str
    held: bool

    @property
    def subject(self) -> str:
        return f"{self.feature} {self.element}".rstrip()

    @property
    def reference(self) -> str | None:
        """The name that it seeks among the output of earlier rules."""
        return self.element if self.feature.lower() == RULE_MATCHED else None

    def __str__(self) -> str:
        return f"{self.subject}: wanted {self.wanted}, found {self.found}"


@dataclass(frozen=True, eq=False)
class Verdict:
    rule: ActiveRule
    outcome: RuleResult
    branches: list[list[Comparison]]
    terms: list[Comparison]

    @property
    def failed(self) -> list[Comparison]:
        """The first expression that fails: of each branch if none matches, else of matchFeatures."""
        firsts = [next((each for each in part if not each.held), None) for part in (*self.branches, self.terms)]
        return [each for each in (firsts[:-1] if self.branches and all(firsts[:-1]) else firsts[-1:]) if each]

    @property
    def reason(self) -> str:
        if self.outcome.error is not None:
            return f"error: {self.outcome.error}"
        if not self.outcome.matched:
            return "; or ".join(map(str, self.failed))
        matching = [part for part in (*self.branches, self.terms) if all(each.held for each in part)]
        return "; ".join(str(each) for part in matching for each in part) or "it has no conditions"


def compare_terms(terms: Sequence[CompiledTerm], lookup: Lookup) -> list[Comparison]:
    return [each for term in terms for each in _compare(term, lookup(term.feature))]


def _compare(term: CompiledTerm, feature: Feature | None) -> list[Comparison]:
    status = trace_term(term, feature)
    if not status.checks:
        found = "present" if status.matched else "no instance" if status.exists else "no such feature"
        return [Comparison(term.spelling, "", "present", found, status.matched)]
    if feature and feature.instances and not status.error and any(each.state != "skipped" for each in status.checks):
        status = _on_closest_instances(term, feature, status)
    return [
        Comparison(term.spelling, _element(check), _wish(check.expression), _found(term, check), check.passed)
        for check in status.checks
    ]


def _on_closest_instances(term: CompiledTerm, feature: Feature, whole: TermTrace) -> TermTrace:
    """One instance must pass all expressions, so values of different ones would mislead. Those that come closest."""
    alike: dict[tuple[bool, ...], list[dict[str, str]]] = {}
    for instance in feature.instances or ():
        checks = trace_term(term, Feature(instances=[instance])).checks
        alike.setdefault(tuple(check.passed for check in checks), []).append(dict(instance))
    # Of two that miss by as much, the rarer is the likelier subject: one GPU among a hundred bridges.
    closest = trace_term(term, Feature(instances=alike[max(alike, key=lambda held: (sum(held), -len(alike[held])))]))
    return closest if closest.matched == whole.matched else whole


def _element(check: Check) -> str:
    return "(a name)" if check.element is None else check.element


def _wish(expression: MatchExpression) -> str:
    op, values = expression.op, [_shown(value) for value in expression.value]
    if op in _RANGES and len(values) == 2:
        return _RANGES[op].format(*values)
    return _WISHES[op].format(_some(values, " or ")) if op in _WISHES else f"{op} {_some(values, ', ')}".rstrip()


def _found(term: CompiledTerm, check: Check) -> str:
    if check.state != "values":
        words = {"no feature": "no such feature", "absent": "nothing", "flag": "a flag", "skipped": "(not tested)"}
        if check.state == "flag" and check.expression.op in ("Exists", "DoesNotExist"):
            return "it"
        return "nothing" if term.feature == RULE_MATCHED else words[check.state]
    values: Sequence[str] = check.found
    if check.element is None and check.passed and term.name_test:
        values = list(filter(term.name_test.on_value, values))
    return _some([_shown(value) for value in values], ", ")


def _shown(value: str) -> str:
    return value if 0 < len(value) <= 100 and value.isprintable() and not {" ", ","} & set(value) else quote(value)


def _some(values: Sequence[str], separator: str) -> str:
    more = len(values) - _MOST_VALUES
    return separator.join(values) if more <= 1 else f"{separator.join(values[:_MOST_VALUES])} ({more:,} more)"
