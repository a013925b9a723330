"""From one node's features and the rules to the marks that it should have, with the reasons."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from nfd.engine.config import MasterSettings
from nfd.engine.outputs import OUTPUT_KINDS, OutputKind, Outputs, prefixed, taint_key
from nfd.engine.ruleset import ActiveRule
from nfd.engine.validation import RejectionReason, disabled_by, resolve, validate_output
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
    """Every kind is there. Taints are in the order of their rules."""
    candidates: list[tuple[Origin, Outputs]] = field(default_factory=list)
    """Who asked for what, in order and before any filter. Of several offers for a key, the last alone counts."""
    rejections: list[Rejection] = field(default_factory=list)
    """Not those of a kind that is switched off as a whole: see `filters.disabled_by`."""
    failures: list[tuple[ActiveRule, str]] = field(default_factory=list)

    def origin_of(self, kind: OutputKind, key: str) -> Origin | None:
        return next((origin for origin, marks in reversed(self.candidates) if key in marks.get(kind, ())), None)

    def time_added(self, key: str) -> str | None:
        """What the rule that gives this taint says, if anything."""
        origin = self.origin_of("taint", key)
        taints = origin.effective.source.taints if isinstance(origin, ActiveRule) else []
        return next((taint.time_added for taint in reversed(taints) if taint_key(taint) == key), None)


class Evaluator:
    """Rule by rule, so that a caller can pause between rules, or look at what each one sees."""

    def __init__(self, features: MergedFeatures, settings: MasterSettings) -> None:
        self._features, self._settings = features, settings
        self.scope = Scope(features.lookup)
        self._wanted = DesiredState()
        self._wanted.candidates += ((each, {"label": requested_labels(each, settings)}) for each in features.objects)

    def apply(self, rule: ActiveRule) -> RuleResult:
        outcome = rule.effective.results.run(self._features, self.scope)
        if outcome.matched:
            self._wanted.candidates.append((rule, rule.effective.outputs(outcome)))
        elif outcome.error is not None:
            self._wanted.failures.append((rule, outcome.error))
        return outcome

    def finish(self) -> DesiredState:
        offered: dict[OutputKind, dict[str, str]] = {kind: {} for kind in OUTPUT_KINDS}
        for _, marks in self._wanted.candidates:
            for kind, entries in marks.items():
                offered[kind].update(entries)
        for kind, entries in offered.items():
            if not disabled_by(kind, self._settings):
                self._admit(kind, entries)
        return self._wanted

    def _admit(self, kind: OutputKind, entries: dict[str, str]) -> None:
        admitted, is_dynamic = self._wanted.outputs[kind], kind in ("label", "extendedResource")
        for key, value in entries.items():
            try:
                if is_dynamic and value.startswith("@"):
                    value = resolve(value, self.scope.lookup)
                refusal = validate_output(kind, key, value, self._settings)
            except FormatError as error:
                refusal = RejectionReason("reference", printable(str(error)))
            if refusal:
                self._wanted.rejections.append(Rejection(kind, key, value, refusal, self._wanted.origin_of(kind, key)))
            else:
                admitted[key] = value


def compute_desired(features: MergedFeatures, rules: Iterable[ActiveRule], settings: MasterSettings) -> DesiredState:
    evaluation = Evaluator(features, settings)
    for rule in rules:
        evaluation.apply(rule)
    return evaluation.finish()


def requested_labels(source: CachedNodeFeature, settings: MasterSettings) -> Mapping[str, str]:
    """The object's `spec.labels`, with full keys, if they count."""
    if settings.config.restrictions.deny_node_feature_labels and not source.is_from_worker(settings.namespace):
        return {}
    return _prefixed_labels(source.labels, settings)


@functools.lru_cache(maxsize=64)
def _prefixed_labels(labels: InternedSet, settings: MasterSettings) -> Mapping[str, str]:
    return prefixed(labels.decode() or {}, settings)
