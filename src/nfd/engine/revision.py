"""A rule as the engine evaluates it: its compiled text, the keys that it can give and the names that it reads."""

import functools
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

import msgspec

from nfd.api.names import RULE_MATCHED
from nfd.api.rules import Rule
from nfd.checks.rules import matcher_errors
from nfd.engine.config import MasterSettings
from nfd.engine.holds.record import digest, fingerprint
from nfd.engine.limits import WorkMeter
from nfd.engine.outputs import KeyPatterns, OutputKeys, Outputs, output_ids, prefixed, taint_key
from nfd.engine.result_cache import RuleResultCache
from nfd.rules.keys import key_patterns, matches_pattern
from nfd.rules.rule import CompiledRule, RuleResult

DIGEST_LENGTH = 4
_BACK_REFERENCE = f"@{RULE_MATCHED}."


class Revision:
    """One version of a rule's text, compiled. With a `refusal` it is not compiled, and fails on every node."""

    def __init__(self, source: Rule, settings: MasterSettings, rules_in_object: int, refusal: str = "") -> None:
        self.source = source
        self.refusal = refusal
        self._settings = settings
        self.compiled = CompiledRule.refused(source, refusal) if refusal else CompiledRule(source)
        self.results = RuleResultCache(self.compiled, rules_in_object)
        self.problem = next(map(str, self.compiled.problems), None)
        """Why the rule is invalid."""
        self.errors: Sequence[str] = [self.problem] if self.problem else matcher_errors(source)
        """That problem, or else what `nfd lint` calls an error in its matchers and templates."""
        named: Outputs = {
            "label": prefixed(source.labels, settings),
            "annotation": prefixed(source.annotations, settings),
            "extendedResource": prefixed(source.extended_resources, settings),
            "taint": {taint_key(taint): taint.value for taint in source.taints},
        }
        self.named: Outputs = {kind: entries for kind, entries in named.items() if entries}
        """The outputs that the rule spells out, as opposed to those that its template prints."""
        outputs = self.named, source.vars, source.labels_template, source.vars_template, settings.auto_prefix
        self.outputs_digest = digest_of(outputs)
        self.matchers_digest = digest_of((source.match_features, source.match_any, refusal))
        self.errors_digest = digest_of(self.errors) if self.errors else ""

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
    def possible_names(self) -> frozenset[str]:
        """Returns the names, or patterns of names, that the rule can put into `rule.matched`."""
        source = self.source
        printed = *key_patterns(source.labels_template), *key_patterns(source.vars_template)
        return frozenset((*source.labels, *source.vars, *printed))

    @functools.cached_property
    def features_read(self) -> frozenset[str]:
        """Returns the features that the rule matches, or reads with an `@` value."""
        referenced = (".".join(value[1:].split(".")[:2]) for value in self._values() if value.startswith("@"))
        return frozenset((*self.results.features, *referenced))

    @functools.cached_property
    def elements_read(self) -> Mapping[str, Set[str] | None]:
        """Returns the flags and attributes that the rule names in each feature. None means that it tests all names."""
        named: dict[str, set[str]] = {feature: set() for feature in self.features_read}
        for value in self._values():
            if value.startswith("@") and len(parts := value[1:].split(".", 2)) == 3:
                named[f"{parts[0]}.{parts[1]}"].add(parts[2])
        terms = [term for _, term in self.compiled.all_terms()]
        for term in terms:
            named[term.feature].update(name for name, _ in term.tests or ())
        return named | {term.feature: None for term in terms if term.name_test}

    @functools.cached_property
    def names_read(self) -> frozenset[str]:
        """Returns the elements of `rule.matched` that the rule names. It may also test all their names."""
        in_values = (
            value.removeprefix(_BACK_REFERENCE) for value in self._values() if value.startswith(_BACK_REFERENCE)
        )
        return frozenset((*self.results.references, *in_values))

    def may_have_given(self, fingerprints: Set[str]) -> bool:
        """Returns whether this may be an edit of a rule that gave those keys. A broken template may hide any key."""
        own = *output_ids(self.named), *(("var", name) for name in self.possible_names)
        return self.has_hidden_keys or not fingerprints or not fingerprints.isdisjoint(map(fingerprint, own))

    @property
    def has_hidden_keys(self) -> bool:
        return bool(self.source.labels_template or self.source.vars_template or self.refusal)

    def reads_from(self, other: "Revision") -> bool:
        """Returns whether the rule may read what the other one puts into `rule.matched`."""
        if self.results.reads_every_reference:
            return bool(other.possible_names)
        return any(matches_pattern(name, pattern) for name in self.names_read for pattern in other.possible_names)

    def outputs(self, result: RuleResult) -> Outputs:
        """Returns the outputs of a match, with full keys and before validation."""
        if "labelsTemplate" not in self.compiled.templates:
            return self.named
        return {**self.named, "label": prefixed(result.labels, self._settings)}

    def _values(self) -> tuple[str, ...]:
        return *self.source.labels.values(), *self.source.extended_resources.values()


@dataclass(frozen=True, eq=False)
class ActiveRule:
    object_name: str
    object_uid: str
    meter: WorkMeter
    """All rules of the object share it."""
    revision: Revision
    created: str = ""
    """The object's creationTimestamp."""

    @property
    def name(self) -> str:
        return self.revision.source.name


def digest_of(declared: object) -> str:
    return digest(msgspec.json.encode(declared, order="sorted"), DIGEST_LENGTH)
