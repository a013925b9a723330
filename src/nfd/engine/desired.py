"""Computes what a node's features and the rules ask for: its desired outputs, and its membership of groups."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from nfd.engine.config import MasterSettings
from nfd.engine.outputs import OUTPUT_KINDS, OutputKind, Outputs, prefixed, taint_key
from nfd.engine.result_cache import RuleResultCache
from nfd.engine.ruleset import ActiveRule
from nfd.engine.steps import Steps, run_to_end
from nfd.engine.validation import RejectionReason, disabled_by, is_reference, resolve, validate_output
from nfd.features.interning import InternedSet
from nfd.features.objects import CachedNodeFeature, MergedFeatures
from nfd.formats.errors import FormatError, printable
from nfd.rules.feature import Scope
from nfd.rules.rule import RuleResult

Origin = CachedNodeFeature | ActiveRule


@dataclass(frozen=True)
class Rejection:
    kind: OutputKind
    key: str
    value: str
    reason: RejectionReason
    origin: Origin | None


@dataclass
class DesiredState:
    outputs: dict[OutputKind, dict[str, str]] = field(default_factory=lambda: {kind: {} for kind in OUTPUT_KINDS})
    """The valid outputs of every kind. Taints are in the order of their rules."""
    candidates: list[tuple[Origin, Outputs]] = field(default_factory=list)
    """What each source asked for, in order and before validation. Of several values for a key, the last counts."""
    rejections: list[Rejection] = field(default_factory=list)
    """The outputs that failed validation. Those of a kind that a setting disables are not listed."""
    failures: list[tuple[ActiveRule, str]] = field(default_factory=list)

    def origin_of(self, kind: OutputKind, key: str) -> Origin | None:
        return next((origin for origin, outputs in reversed(self.candidates) if key in outputs.get(kind, ())), None)

    def time_added(self, key: str) -> str | None:
        """Returns the `timeAdded` that the rule specifies for this taint, if any."""
        origin = self.origin_of("taint", key)
        taints = origin.effective.source.taints if isinstance(origin, ActiveRule) else []
        return next((taint.time_added for taint in reversed(taints) if taint_key(taint) == key), None)


class Evaluator:
    """Applies rules one by one, so that a caller can pause between them or inspect what each one sees."""

    def __init__(self, features: MergedFeatures, settings: MasterSettings) -> None:
        self._features, self._settings = features, settings
        self.scope = Scope(features.lookup)
        self._desired = DesiredState()
        self._desired.candidates += ((each, {"label": requested_labels(each, settings)}) for each in features.objects)

    def apply(self, rule: ActiveRule) -> RuleResult:
        result = rule.effective.results.run(self._features, self.scope)
        if result.matched:
            self._desired.candidates.append((rule, rule.effective.outputs(result)))
        elif result.error is not None:
            self._desired.failures.append((rule, result.error))
        return result

    def finish(self) -> DesiredState:
        candidates: dict[OutputKind, dict[str, str]] = {kind: {} for kind in OUTPUT_KINDS}
        for _, outputs in self._desired.candidates:
            for kind, entries in outputs.items():
                candidates[kind].update(entries)
        for kind, entries in candidates.items():
            if not disabled_by(kind, self._settings):
                self._validate(kind, entries)
        return self._desired

    def _validate(self, kind: OutputKind, entries: dict[str, str]) -> None:
        valid = self._desired.outputs[kind]
        for key, value in entries.items():
            try:
                if is_reference(kind, value):
                    value = resolve(value, self.scope.lookup)
                reason = validate_output(kind, key, value, self._settings)
            except FormatError as error:
                reason = RejectionReason("reference", printable(str(error)))
            if reason:
                self._desired.rejections.append(Rejection(kind, key, value, reason, self._desired.origin_of(kind, key)))
            else:
                valid[key] = value


def evaluate_rules(
    features: MergedFeatures, rules: Iterable[ActiveRule], settings: MasterSettings
) -> Steps[DesiredState]:
    evaluator = Evaluator(features, settings)
    for rule in rules:
        evaluator.apply(rule)
        yield rule.object_name
    return evaluator.finish()


def compute_desired(features: MergedFeatures, rules: Iterable[ActiveRule], settings: MasterSettings) -> DesiredState:
    return run_to_end(evaluate_rules(features, rules, settings))


def evaluate_group(features: MergedFeatures, rules: Sequence[RuleResultCache]) -> Steps[tuple[bool, dict[str, str]]]:
    """Returns whether the node is a member, and errors by rule name. A node without a NodeFeature is never a member."""
    if not features.objects:
        return False, {}
    scope = Scope(features.lookup)
    errors: dict[str, str] = {}
    for rule in rules:
        result = rule.run(features, scope)
        yield None
        if result.matched:
            return True, errors
        if result.error:
            errors[rule.rule.source.name] = result.error
    return False, errors


def requested_labels(source: CachedNodeFeature, settings: MasterSettings) -> Mapping[str, str]:
    """Returns the object's `spec.labels` with full keys, unless a restriction denies them."""
    if settings.config.restrictions.deny_node_feature_labels and not source.is_from_worker(settings.namespace):
        return {}
    return _prefixed_labels(source.labels, settings)


@functools.lru_cache(maxsize=64)
def _prefixed_labels(labels: InternedSet, settings: MasterSettings) -> Mapping[str, str]:
    return prefixed(labels.decode() or {}, settings)
