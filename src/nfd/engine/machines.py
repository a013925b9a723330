"""Nodes that the rules cannot tell apart are one machine, and the rules run once for it."""

from collections.abc import Hashable
from dataclasses import replace
from weakref import WeakKeyDictionary

from nfd.engine.desired import DesiredState, SharedSources, evaluate_rules, requested_by
from nfd.engine.inputs import NodeInputs
from nfd.engine.revision import ActiveRule
from nfd.engine.ruleset import RuleSet
from nfd.engine.steps import Steps
from nfd.engine.validation import is_reference

_MAX_MACHINES = 128
_MAX_OUTPUTS = 500
_MAX_WORK = 50_000

_known: WeakKeyDictionary[RuleSet, dict[Hashable, DesiredState]] = WeakKeyDictionary()
"""What the rules ask for on each machine, without the candidates that are one Node's NodeFeatures."""


def evaluate_machine(inputs: NodeInputs) -> Steps[DesiredState]:
    """Returns what `evaluate_rules` does for those inputs."""
    objects = inputs.features.objects
    known = _known.setdefault(inputs.rules, {})
    key = _cache_key(inputs)
    if not (shared := known.get(key)):
        desired = yield from evaluate_rules(inputs.features, inputs.rules.rules, inputs.settings)
        if not _can_be_shared(desired):
            return desired
        if len(known) >= _MAX_MACHINES:
            known.clear()
        of_rules = desired.candidates[len(objects) :]
        shared = replace(desired, candidates=of_rules, shared_sources=SharedSources())
        known[key] = shared
    outputs = {kind: entries.copy() for kind, entries in shared.outputs.items()}
    candidates = requested_by(objects, inputs.settings) + shared.candidates
    return replace(shared, outputs=outputs, candidates=candidates, remembered=set())


def _cache_key(inputs: NodeInputs) -> Hashable:
    """Returns all that the rules' results and the record's sources depend on, besides the rules."""
    sets = inputs.features.sets
    objects = inputs.features.objects
    return (
        inputs.settings,
        tuple((inputs.name_of(cached), cached.worker_settings, cached.labels, *cached.features) for cached in objects),
        tuple(
            (feature, interned.cache_key(names))
            for feature, names in inputs.rules.elements_read.items()
            for interned in sets.get(feature, ())
        ),
        tuple(meter.is_suspended for meter in inputs.rules.meters),
    )


def _can_be_shared(desired: DesiredState) -> bool:
    """Returns whether the result is small, and depends on nothing but the cache key."""
    is_small = sum(map(len, desired.outputs.values())) <= _MAX_OUTPUTS
    is_cheap = sum(result.work for result in desired.matches.values()) <= _MAX_WORK
    has_problems = desired.rejections or desired.over_limit
    return is_small and is_cheap and not has_problems and not _has_unforeseen_reference(desired)


def _has_unforeseen_reference(desired: DesiredState) -> bool:
    """Returns whether a NodeFeature or a template gives an `@` value, which may read any element."""
    for origin, outputs in desired.candidates:
        spelled_out = origin.revision.source.labels.values() if isinstance(origin, ActiveRule) else ()
        values = outputs.get("label", {}).values()
        if any(is_reference("label", value) and value not in spelled_out for value in values):
            return True
    return False
