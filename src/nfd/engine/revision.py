"""A rule as the engine evaluates it: its compiled revisions, and the keys that they can give."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from nfd.api.rules import Rule
from nfd.engine.config import MasterSettings
from nfd.engine.limits import WorkMeter
from nfd.engine.outputs import KeyPatterns, OutputKeys, Outputs, output_ids, prefixed, taint_key
from nfd.engine.result_cache import RuleResultCache
from nfd.rules.expression import COMPARISONS
from nfd.rules.keys import key_patterns
from nfd.rules.rule import RuleResult

RuleId = tuple[str, str, int]


class Revision:
    """One version of a rule's text, compiled."""

    def __init__(
        self, source: Rule, results: RuleResultCache, settings: MasterSettings, lint_errors: Sequence[str] = ()
    ) -> None:
        self.source, self.results, self.compiled = source, results, results.rule
        self.lint_errors, self._settings = lint_errors, settings
        named: Outputs = {
            "label": prefixed(source.labels, settings),
            "annotation": prefixed(source.annotations, settings),
            "extendedResource": prefixed(source.extended_resources, settings),
            "taint": {taint_key(taint): taint.value for taint in source.taints},
        }
        self.named: Outputs = {kind: entries for kind, entries in named.items() if entries}
        """The outputs that the rule spells out, as opposed to those that its template prints."""

    @property
    def named_keys(self) -> OutputKeys:
        return {kind: entries.keys() for kind, entries in self.named.items()}

    @functools.cached_property
    def possible_keys(self) -> KeyPatterns:
        """Returns the keys that the rule can give. Those of a template that does not compile are left out."""
        printed = dict.fromkeys(key_patterns(self.source.labels_template), "")
        labels = {*printed, *prefixed(printed, self._settings)}  # The computed part may contain a namespace.
        return KeyPatterns([*output_ids(self.named), *output_ids({"label": labels})])

    @functools.cached_property
    def features_read(self) -> frozenset[str]:
        """Returns the features that the rule matches, or reads with an `@` value."""
        values = (*self.source.labels.values(), *self.source.extended_resources.values())
        referenced = (".".join(value[1:].split(".")[:2]) for value in values if value.startswith("@"))
        return frozenset((*self.results.features, *referenced))

    @property
    def can_fail(self) -> bool:
        """Returns whether the rule has a template or a comparison, which can fail on a node's data."""
        tests = (test for _, term in self.compiled.all_terms() for _, test in term.all_tests())
        return bool(self.compiled.templates) or any(test.expression.op in COMPARISONS for test in tests)

    @property
    def has_unknown_keys(self) -> bool:
        """Returns whether the rule has a template that did not compile, so that it might print any key."""
        if not self.compiled.templates:  # An object that is too large has not been compiled at all.
            return bool(self.compiled.problems and (self.source.labels_template or self.source.vars_template))
        return any(template.problem for template in self.compiled.templates.values())

    def outputs(self, result: RuleResult) -> Outputs:
        """Returns the outputs of a match, with full keys and before validation."""
        if "labelsTemplate" not in self.compiled.templates:
            return self.named
        return {**self.named, "label": prefixed(result.labels, self._settings)}


@dataclass(frozen=True, eq=False)
class ActiveRule:
    object_name: str
    object_uid: str
    meter: WorkMeter
    """All rules of the object share it."""
    name: str
    occurrence: int
    """How many earlier rules of the object have the same name."""
    spec: Revision
    effective: Revision
    """The revision that is evaluated: `spec`, or the last valid revision if `spec` has a problem."""
    problem: str | None = None
    """Why `spec` is not trusted: it is invalid, or the edit that brought it looks like a typo."""
    was_ever_valid: bool = True
    """It is false only if the master has seen the rule's whole life, and it was never valid."""

    @property
    def identity(self) -> RuleId:
        return self.object_name, self.name, self.occurrence

    @property
    def uses_last_valid(self) -> bool:
        return self.effective is not self.spec
