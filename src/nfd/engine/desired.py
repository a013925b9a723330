"""Computes what a node's features and the rules ask for: its desired outputs, and its membership of groups."""

import functools
import itertools
import operator
from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from nfd.engine.config import MasterSettings
from nfd.engine.fitness import Fitness, UnmetBaseline
from nfd.engine.holds.record import Group
from nfd.engine.limits import COSTLY_WORK, MAX_LABELS, WorkMeter
from nfd.engine.outputs import OUTPUT_KINDS, OutputId, OutputKind, Outputs, prefixed, taint_key
from nfd.engine.result_cache import RuleResultCache
from nfd.engine.revision import ActiveRule
from nfd.engine.steps import Steps
from nfd.engine.store.interning import InternedSet
from nfd.engine.store.objects import ANY_FEATURE, CachedNodeFeature, MergedFeatures
from nfd.engine.validation import RejectionReason, disabled_by, known_valid, resolve_and_validate
from nfd.rules.feature import Scope
from nfd.rules.rule import RuleResult

_LARGEST_CACHED_LABELS = 32 * 1024
_RULES_IN_A_STEP, _WORK_OF_A_STEP = 20, 100  # Most results come from the cache, faster than a pause would be.

Origin = CachedNodeFeature | ActiveRule | UnmetBaseline


@dataclass(frozen=True)
class Rejection:
    kind: OutputKind
    key: str
    value: str
    reason: RejectionReason
    origin: Origin | None


@dataclass
class SharedSources:
    """The record's sources, cached for the Nodes that share an evaluation and have nothing held or unknown."""

    groups: list[Group] = field(default_factory=list)
    baselines_key: Hashable = None
    """The baselines and their results for which the groups were computed."""


@dataclass
class DesiredState:
    outputs: dict[OutputKind, dict[str, str]] = field(default_factory=lambda: {kind: {} for kind in OUTPUT_KINDS})
    """The valid outputs of every kind. Taints are in the order of their rules."""
    candidates: list[tuple[Origin, Outputs]] = field(default_factory=list)
    """What each source asked for, in order and before validation. Of several values for a key, the last counts."""
    rejections: list[Rejection] = field(default_factory=list)
    """The outputs that failed validation. Those of a kind that a setting disables are not listed."""
    dropped_labels: dict[str, RejectionReason] = field(default_factory=dict)
    """The labels of the sources that gave too many."""
    matches: dict[ActiveRule, RuleResult] = field(default_factory=dict)
    failures: list[tuple[ActiveRule, str]] = field(default_factory=list)
    over_limit: dict[str, str] = field(default_factory=dict)
    """The rule objects that failed as a whole because they cost too much, each with the cause."""
    baselines: Fitness = field(default_factory=Fitness)
    remembered: set[OutputId] = field(default_factory=set)
    """The outputs that come from the revisions which a broken edit has replaced."""
    shared_sources: SharedSources | None = None
    """It is set if other Nodes may share this evaluation."""

    def add_baselines(self, fitness: Fitness, settings: MasterSettings) -> None:
        """Adds the taints of the baselines. A baseline with an invalid taint is never evaluated."""
        self.baselines = fitness
        for origin, taints in fitness.taints.items():
            self.candidates.append((origin, {"taint": taints}))
            if not disabled_by("taint", settings):
                self.outputs["taint"].update(taints)

    def add_remembered(self, before: "DesiredState", rules: Container[Origin], actual: Outputs) -> None:
        """Adds what those rules give in another evaluation, as far as that does not disrupt the Node."""
        self.shared_sources = None
        for origin, outputs in before.outputs_by_origin():
            if not (isinstance(origin, ActiveRule) and origin in rules):
                continue
            for kind, key in outputs:
                if kind != "taint" and key not in actual[kind]:
                    self.outputs[kind][key] = before.outputs[kind][key]
                    self.candidates.append((origin, {kind: {key: before.outputs[kind][key]}}))
                    self.remembered.add((kind, key))

    def outputs_by_origin(self) -> Iterator[tuple[Origin, list[OutputId]]]:
        """Yields each source with the valid outputs for which it has the last word."""
        unclaimed = {kind: set(entries) for kind, entries in self.outputs.items()}
        for origin, outputs in reversed(self.candidates):
            won = []
            for kind, entries in outputs.items():
                keys = unclaimed[kind].intersection(entries)
                unclaimed[kind] -= keys
                won += [(kind, key) for key in keys]
            if won:
                yield origin, won

    def origin_of(self, kind: OutputKind, key: str) -> Origin | None:
        return next((origin for origin, outputs in reversed(self.candidates) if key in outputs.get(kind, ())), None)

    def rejection_of(self, output: OutputId) -> RejectionReason | None:
        reasons = (rejection.reason for rejection in self.rejections if (rejection.kind, rejection.key) == output)
        return next(reasons, self.dropped_labels.get(output[1]) if output[0] == "label" else None)

    def time_added(self, key: str) -> str | None:
        """Returns the `timeAdded` that the rule specifies for this taint, if any."""
        origin = self.origin_of("taint", key)
        taints = origin.revision.source.taints if isinstance(origin, ActiveRule) else []
        return next((taint.time_added for taint in reversed(taints) if taint_key(taint) == key), None)


class Evaluator:
    """Applies rules one by one, so that a caller can pause between them or inspect what each one sees."""

    def __init__(self, features: MergedFeatures, settings: MasterSettings) -> None:
        self._features, self._settings = features, settings
        self.scope = Scope(features.lookup)
        self._desired = DesiredState(candidates=requested_by(features.objects, settings))
        self._results: list[tuple[ActiveRule, RuleResult]] = []
        self._meter: WorkMeter | None = None
        self._work = self._uncached_work = 0

    def apply(self, rule: ActiveRule) -> RuleResult:
        if rule.meter is not self._meter:
            self._meter, self._work, self._uncached_work = rule.meter, 0, 0
            self._check_limit(rule)
        over_limit = self._desired.over_limit
        if rule.object_name not in over_limit:
            cache = rule.revision.results
            result = cache.run(self._features, self.scope)
            self._results.append((rule, result))
            self._work += result.work
            self._uncached_work += cache.uncached_work
            if self._work < COSTLY_WORK or not self._check_limit(rule):
                return result
        return RuleResult(False, error=over_limit[rule.object_name])

    def finish(self) -> DesiredState:
        desired = self._desired
        for rule, result in self._results:
            if result.matched:
                desired.matches[rule] = result
                desired.candidates.append((rule, rule.revision.outputs(result)))
            elif result.error is not None:
                desired.failures.append((rule, result.error))
        merged = _merged(desired.candidates)
        if len(merged["label"]) > MAX_LABELS:
            _drop_largest_sources(desired)
            merged = _merged(desired.candidates)
        for kind, entries in merged.items():
            if entries and not disabled_by(kind, self._settings):
                self._validate(kind, entries)
        return desired

    def _check_limit(self, rule: ActiveRule) -> bool:
        """Returns whether the rule's object has failed as a whole. If so, its rules' results are taken back."""
        if not (cause := rule.meter.check(self._features.node, self._work, self._uncached_work)):
            return False
        self._desired.over_limit[rule.object_name] = cause
        self._desired.failures.append((rule, cause))
        self._results = [each for each in self._results if each[0].meter is not rule.meter]
        self.scope = Scope(self._features.lookup)
        for _, result in self._results:
            if result.error is None:
                self.scope.record(result.labels, result.vars)
        return True

    def _validate(self, kind: OutputKind, entries: dict[str, str]) -> None:
        """Makes `entries` the desired outputs of that kind, once the invalid ones are removed."""
        self._desired.outputs[kind], known = entries, known_valid(kind, self._settings)
        for key, value in [entry for entry in entries.items() if entry not in known]:
            checked = resolve_and_validate(kind, key, value, self.scope.lookup, self._settings)
            if isinstance(checked, str):
                entries[key] = checked
            else:
                del entries[key]
                self._desired.rejections.append(Rejection(kind, key, *checked, self._desired.origin_of(kind, key)))


def _merged(candidates: Iterable[tuple[Origin, Outputs]]) -> dict[OutputKind, dict[str, str]]:
    merged: dict[OutputKind, dict[str, str]] = {kind: {} for kind in OUTPUT_KINDS}
    for _, outputs in candidates:
        for kind, entries in outputs.items():
            merged[kind].update(entries)
    return merged


def _drop_largest_sources(desired: DesiredState) -> None:
    """Drops the labels of the NodeFeatures and rule objects that give the most, until the rest are within the limit."""

    def source_of(origin: Origin) -> str:
        return (
            f"NodeFeatureRule {origin.object_name}" if isinstance(origin, ActiveRule) else f"NodeFeature {origin.key}"
        )

    keys: dict[str, set[str]] = {}
    origins: dict[str, Origin] = {}
    for origin, outputs in desired.candidates:
        keys.setdefault(source_of(origin), set()).update(outputs.get("label", ()))
        origins.setdefault(source_of(origin), origin)
    givers, dropped = Counter(key for each in keys.values() for key in each), set()
    for source in sorted(keys, key=lambda each: -len(keys[each])):
        if len(givers) <= MAX_LABELS:
            break
        givers -= Counter(keys[source])
        dropped.add(source)
        cause = f"a Node may get {MAX_LABELS:,} labels, and the {source} gives the most; all its labels are dropped"
        reason = RejectionReason("size", cause)
        desired.dropped_labels |= dict.fromkeys(keys[source], reason)
        desired.rejections.append(Rejection("label", min(keys[source]), "", reason, origins[source]))
    desired.candidates = [
        (origin, {**outputs, "label": {}} if source_of(origin) in dropped else outputs)
        for origin, outputs in desired.candidates
    ]


def evaluate_rules(
    features: MergedFeatures, rules: Iterable[ActiveRule], settings: MasterSettings
) -> Steps[DesiredState]:
    evaluator = Evaluator(features, settings)
    for name, of_object in itertools.groupby(rules, operator.attrgetter("object_name")):
        for position, rule in enumerate(of_object, 1):
            evaluator.apply(rule)
            if rule.revision.results.uncached_work > _WORK_OF_A_STEP or position % _RULES_IN_A_STEP == 0:
                yield name
        yield name
    return evaluator.finish()


def evaluate_group(
    features: MergedFeatures, rules: Sequence[RuleResultCache], meter: WorkMeter
) -> Steps[tuple[bool | None, dict[str, str]]]:
    """Returns whether the node is a member, and errors by rule name. A node without a NodeFeature is never a member.

    Membership is None, which means unknown, if the group's rules cost too much or read a feature that is unknown.
    """
    if not features.objects:
        return False, {}
    if (unknown := features.unresolved) and any(ANY_FEATURE in unknown or unknown & {*rule.features} for rule in rules):
        return None, {}
    scope, work, uncached_work = Scope(features.lookup), 0, 0
    errors: dict[str, str] = {}
    for rule in rules:
        result = RuleResult(False) if meter.is_suspended else rule.run(features, scope)
        work, uncached_work = work + result.work, uncached_work + rule.uncached_work
        if cause := meter.check(features.node, work, uncached_work):
            return None, {rule.rule.source.name: cause}
        yield None
        if result.matched:
            return True, errors
        if result.error:
            errors[rule.rule.source.name] = result.error
    return False, errors


def are_labels_denied(source: CachedNodeFeature, settings: MasterSettings) -> bool:
    return settings.config.restrictions.deny_node_feature_labels and not source.is_from_worker(settings.namespace)


def requested_by(objects: Iterable[CachedNodeFeature], settings: MasterSettings) -> list[tuple[Origin, Outputs]]:
    return [(cached, {"label": requested_labels(cached, settings)}) for cached in objects]


def requested_labels(source: CachedNodeFeature, settings: MasterSettings) -> Mapping[str, str]:
    """Returns the object's `spec.labels` with full keys, unless a restriction denies them."""
    if are_labels_denied(source, settings):
        return {}
    decode = _prefixed_labels if source.labels.size > _LARGEST_CACHED_LABELS else _prefixed_labels_cached
    return decode(source.labels, settings)


def _prefixed_labels(labels: InternedSet, settings: MasterSettings) -> Mapping[str, str]:
    return prefixed(labels.decode() or {}, settings)


_prefixed_labels_cached = functools.lru_cache(maxsize=64)(_prefixed_labels)
