"""Finds the cause of a change, by comparing the source that the record names with that source as it is now."""

from collections.abc import Iterable
from dataclasses import dataclass

from nfd.engine.desired import Origin
from nfd.engine.holds.lost_devices import DEVICE_LISTS, has_lost_its_device
from nfd.engine.holds.reasons import HoldReason
from nfd.engine.holds.record import WORKER, Source, SourceKind, fingerprint
from nfd.engine.holds.situation import Situation
from nfd.engine.holds.sources import describe, describe_origin, is_source, source_of
from nfd.engine.inputs import NodeInputs
from nfd.engine.outputs import Change
from nfd.engine.revision import ActiveRule
from nfd.engine.store.objects import CachedNodeFeature
from nfd.engine.validation import disabled_by


@dataclass(frozen=True)
class Observed:
    why: str


@dataclass(frozen=True)
class Unknown:
    reason: HoldReason
    why: str = ""


@dataclass(frozen=True)
class Declared:
    why: str
    kinds: tuple[SourceKind, ...] = ()
    """The kinds of object whose deletion would explain it."""


Cause = Observed | Unknown | Declared
_NEW = Observed("it is new")


def find_causes(changes: Iterable[Change], situation: Situation) -> dict[Change, Cause]:
    # Nearly all changes are additions, and those are in doubt only while some input is.
    is_in_doubt = situation.unknowns.whole_node or situation.unknowns.readers
    return {change: _cause_of(change, situation) if is_in_doubt or change.is_disruptive else _NEW for change in changes}


def _cause_of(change: Change, situation: Situation) -> Cause:
    """`recorded` is the source that gave the key, and `origin` the one that gives it now. Either may be missing."""
    recorded = situation.record.giver_of.get(fingerprint(change.output))
    origin = situation.desired.origin_of(*change.output)
    if not change.is_disruptive:
        return _unknown_addition(change, origin, situation) or _NEW
    cause = _unknown(change, recorded, origin, situation) or _known(change, recorded, origin, situation)
    if isinstance(cause, Declared) and situation.waiting.crds.intersection(cause.kinds):
        return Unknown("crd_deleted", cause.why)
    return cause


def _unknown_addition(change: Change, origin: Origin | None, situation: Situation) -> Unknown | None:
    health = situation.inputs.health
    is_stale = not (health["NodeFeature"].is_current and health["Namespace"].is_current)
    if is_stale or (isinstance(origin, ActiveRule) and not health["NodeFeatureRule"].is_current):
        return Unknown(situation.unknowns.whole_node or "stale_view")
    if isinstance(origin, ActiveRule) and origin in situation.unknowns.readers:
        return None if change.output in situation.desired.remembered else Unknown(situation.unknowns.rules[origin])
    return None


def _unknown(change: Change, recorded: Source | None, origin: Origin | None, situation: Situation) -> Unknown | None:
    unknowns = situation.unknowns
    if unknowns.whole_node:
        return Unknown(unknowns.whole_node)
    if recorded in unknowns.sources:
        return Unknown(unknowns.sources[recorded], f"it comes from {describe(recorded)}")
    suspects = [origin] if isinstance(origin, ActiveRule) else []
    if not recorded and change.before is not None:
        suspects += situation.inputs.rules.givers_of(change.output)
    holds_broken_rules = situation.inputs.settings.config.safety.hold_broken_rules
    for rule in suspects:
        if reason := unknowns.rules.get(rule):
            return Unknown(reason, f"{describe_origin(rule)} may give it")
        if not recorded and change.after is None and rule.revision.errors and holds_broken_rules:
            return Unknown("broken_rule", f"{describe_origin(rule)} may have given it")
    return None


def _known(change: Change, recorded: Source | None, origin: Origin | None, situation: Situation) -> Cause:
    inputs = situation.inputs
    rejection = situation.desired.rejection_of(change.output)
    if setting := disabled_by(change.kind, inputs.settings):
        return Declared(setting)
    if change.after is None and rejection and rejection.part in ("policy", "namespace", "size"):
        return Declared(rejection.cause)
    is_workers_label = change.kind == "label" and (not recorded or recorded.is_of("NodeFeature", WORKER))
    if is_workers_label and has_lost_its_device(change.key, inputs):
        return Observed("the worker's NodeFeature no longer has the label")
    if recorded and (edit := _edit_of(recorded, situation)):
        return edit
    if recorded and not _is_overridden(change, recorded, origin, situation):
        return Observed(rejection.cause if rejection else _observation(recorded, situation))
    if origin is None or (not recorded and change.output in situation.owned):
        return Declared("its source is not known, and nothing asks for it as it is", ("NodeFeature", "NodeFeatureRule"))
    return _cause_of_new_origin(change, origin, situation)


def _edit_of(recorded: Source, situation: Situation) -> Declared | None:
    """Returns how a recorded source has been changed since, if it has."""
    inputs = situation.inputs
    if recorded.kind == "NodeFeatureRule":
        return _edit_of_rule(recorded, situation)
    if recorded.kind == "NodeBaseline":
        if not (baseline := inputs.baselines.get(recorded.object)):
            return Declared(f"{describe(recorded)} was deleted", ("NodeBaseline",))
        if baseline.source.revision != recorded.revision:
            return Declared(f"{describe(recorded)} was changed")
        return _edit_of_publishers(recorded, baseline.compiled.features, inputs)
    if not (cached := inputs.publishers.get(recorded.object)):
        return _deletion_of(recorded.object, inputs)
    if source_of(cached, inputs) != recorded:
        return Declared(f"the settings behind {describe(recorded)} have changed, or the worker's version has")
    return None


def _edit_of_rule(recorded: Source, situation: Situation) -> Declared | None:
    rules = situation.inputs.rules
    desired = situation.desired
    namesakes = rules.namesakes(recorded)
    # If only its outputs were edited and it does not match, then the old rule would not match either.
    has_result = {*desired.matches, *(rule for rule, _ in desired.failures)}
    unmatched = (rule for rule in namesakes if rules.has_same_condition(rule, recorded) and rule not in has_result)
    if rule := rules.unchanged(recorded) or next(unmatched, None):
        return _edit_of_publishers(recorded, rules.lineage[rule].features, situation.inputs)
    if recorded.object not in rules.by_object:
        return Declared(f"the NodeFeatureRule {recorded.object} was deleted", ("NodeFeatureRule",))
    if namesakes and namesakes[0] in rules.readers:
        return Declared(f"{describe(recorded)} was changed, or one that it reads", ("NodeFeatureRule",))
    return Declared(f"{describe(recorded)} was {'changed' if namesakes else 'removed'}")


def _edit_of_publishers(recorded: Source, features: Iterable[str], inputs: NodeInputs) -> Declared | None:
    """Returns how the NodeFeatures behind an unchanged rule or baseline have been changed, if they have."""
    for name, settings in recorded.publishers:
        if not (cached := inputs.publishers.get(name)):
            return _deletion_of(name, inputs)
        if (cached.worker_settings or "") == settings:
            continue
        for feature in features:
            is_its_own = feature in cached.features or feature not in inputs.features.sets
            if is_its_own and not (feature in DEVICE_LISTS and feature in cached.features):
                return Declared(f"the worker's settings or version have changed, and it reads {feature}")
    return None


def _deletion_of(name: str, inputs: NodeInputs) -> Declared:
    source = describe(Source("NodeFeature", name))
    if name in map(inputs.name_of, inputs.objects):
        return Declared(f"the namespace of {source} is no longer selected")
    return Declared(f"{source} was deleted", ("NodeFeature",))


def _is_overridden(change: Change, recorded: Source, origin: Origin | None, situation: Situation) -> bool:
    """Returns whether the recorded source still asks for the key, and a later one has the last word."""
    for candidate, outputs in situation.desired.candidates:
        if change.key in outputs.get(change.kind, ()) and is_source(candidate, recorded, situation.inputs):
            return candidate is not origin
    return False


def _cause_of_new_origin(change: Change, origin: Origin, situation: Situation) -> Cause:
    """Returns the cause for a source that did not give the key before. It is observed if that source lay dormant."""
    if isinstance(origin, CachedNodeFeature):
        return Observed("a NodeFeature asks for it")
    for recorded, key, is_dormant in situation.record.entries:
        if is_dormant and key == fingerprint(change.output) and is_source(origin, recorded, situation.inputs):
            return _edit_of(recorded, situation) or Observed(f"{describe_origin(origin)} now gives it")
    # Only a rule that reads others can begin to match because they were deleted.
    kinds: tuple[SourceKind, ...] = ("NodeFeatureRule",) if origin in situation.inputs.rules.readers else ()
    return Declared(f"{describe_origin(origin)} is new or was changed", kinds)


def _observation(recorded: Source, situation: Situation) -> str:
    source = describe(recorded)
    if recorded.kind == "NodeFeature":
        return f"{source} no longer has the label"
    if recorded.kind == "NodeFeatureRule":
        fails = any(is_source(rule, recorded, situation.inputs) for rule, _ in situation.desired.failures)
        return f"{source} {'fails on' if fails else 'no longer gives it for'} the Node's features"
    if not (verdict := situation.desired.baselines.verdicts.get(recorded.object)):
        return f"{source} no longer selects the Node"
    return "the Node is cordoned" if verdict.reason == "Cordoned" else f"{source} is met"
