"""Finds the cause of a change, by comparing the source that the record names with that source as it is now."""

from collections.abc import Iterable
from dataclasses import dataclass

from nfd.engine.desired import Origin
from nfd.engine.fitness import UnmetBaseline
from nfd.engine.inputs import NodeInputs
from nfd.engine.lost_devices import DEVICE_LISTS, has_lost_its_device
from nfd.engine.outputs import Change
from nfd.engine.provenance import Situation, revision_of_object
from nfd.engine.reasons import HoldReason
from nfd.engine.record import WORKER, Source, SourceKind, fingerprint
from nfd.engine.revision import ActiveRule
from nfd.engine.store.objects import CachedNodeFeature
from nfd.engine.validation import disabled_by
from nfd.formats.errors import quote


@dataclass(frozen=True)
class Observed:
    """What gave the key is as it was, and the node differs."""

    why: str


@dataclass(frozen=True)
class Unknown:
    """Something that the key may depend on is missing or broken."""

    reason: HoldReason
    why: str = ""


@dataclass(frozen=True)
class Declared:
    """Somebody has changed a rule, a baseline, a NodeFeature's existence, or settings."""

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
    recorded = situation.record.giver_of.get(fingerprint(change.output))
    origin = situation.desired.origin_of(*change.output)
    if not change.is_disruptive:
        return _unknown_addition(change, origin, situation) or _NEW
    if unknown := _unknown(change, recorded, origin, situation):
        return unknown
    cause = _known_cause(change, recorded, origin, situation)
    if isinstance(cause, Declared) and situation.waiting.crds.intersection(cause.kinds):
        return Unknown("crd_deleted", cause.why)
    return cause


def _unknown_addition(change: Change, origin: Origin | None, situation: Situation) -> Unknown | None:
    """Holds a new key only if it may be false: its cache is stale, or its rule reads an unknown one."""
    health = situation.inputs.health
    is_from_rule = isinstance(origin, ActiveRule)
    is_stale = not (health["NodeFeature"].is_current and health["Namespace"].is_current)
    if is_stale or (is_from_rule and not health["NodeFeatureRule"].is_current):
        return Unknown(situation.unknowns.whole_node or "stale_view")
    if isinstance(origin, ActiveRule) and origin in situation.unknowns.readers:
        return None if change.output in situation.desired.remembered else Unknown(situation.unknowns.rules[origin])
    return None


def _unknown(change: Change, recorded: Source | None, origin: Origin | None, situation: Situation) -> Unknown | None:
    unknowns = situation.unknowns
    if unknowns.whole_node:
        return Unknown(unknowns.whole_node)
    if recorded and recorded in unknowns.sources:
        return Unknown(unknowns.sources[recorded], f"it comes from {_describe(recorded)}")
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


def _known_cause(change: Change, recorded: Source | None, origin: Origin | None, situation: Situation) -> Cause:
    if dropped := _dropped_by_settings(change, situation):
        return dropped
    is_workers_label = change.kind == "label" and (not recorded or recorded[:2] == ("NodeFeature", WORKER))
    if is_workers_label and has_lost_its_device(change.key, situation.inputs):
        return Observed("the worker's NodeFeature no longer has the label")
    if recorded:
        if edit := _edit_of(recorded, situation):
            return edit
        if not _is_overridden(change, recorded, origin, situation):
            return Observed(_observation(change, recorded, situation))
    elif origin is None or change.output in situation.owned:
        return Declared("its source is not known, and nothing asks for it as it is", ("NodeFeature", "NodeFeatureRule"))
    assert origin
    return _cause_of_newcomer(change, origin, situation)


def _dropped_by_settings(change: Change, situation: Situation) -> Declared | None:
    if change.after is not None:
        return None
    if setting := disabled_by(change.kind, situation.inputs.settings):
        return Declared(setting)
    for rejection in situation.desired.rejections:
        is_this_key = (rejection.kind, rejection.key) == change.output
        if is_this_key and rejection.reason.part in ("policy", "namespace"):
            return Declared(rejection.reason.cause)
        if rejection.reason.part == "size" and change.key in situation.desired.dropped_labels:
            return Declared(rejection.reason.cause)
    return None


def _edit_of(recorded: Source, situation: Situation) -> Declared | None:
    """Returns how a recorded source has been changed since, if it has."""
    inputs = situation.inputs
    match recorded.kind:
        case "NodeFeature":
            return _edit_of_object(recorded, inputs)
        case "NodeFeatureRule":
            return _edit_of_rule(recorded, situation)
        case "NodeBaseline":
            if not (baseline := inputs.baselines.get(recorded.object)):
                return Declared(f"{_describe(recorded)} was deleted", ("NodeBaseline",))
            if baseline.source.revision != recorded.revision:
                return Declared(f"{_describe(recorded)} was changed")
            return _edit_of_publishers(recorded, baseline.compiled.features, inputs)


def _edit_of_object(recorded: Source, inputs: NodeInputs) -> Declared | None:
    if not (cached := inputs.publishers.get(recorded.object)):
        return _deletion_of(recorded.object, inputs)
    if revision_of_object(cached, inputs.settings) != recorded.revision:
        return Declared(f"the settings behind {_describe(recorded)} have changed, or the worker's version has")
    return None


def _edit_of_rule(recorded: Source, situation: Situation) -> Declared | None:
    rules = situation.inputs.rules
    rule = rules.unchanged(recorded) or _unmatched_successor(recorded, situation)
    if rule:
        return _edit_of_publishers(recorded, rules.lineage[rule].features, situation.inputs)
    if recorded.object not in rules.by_object:
        return Declared(f"the NodeFeatureRule {recorded.object} was deleted", ("NodeFeatureRule",))
    if not (namesakes := rules.namesakes(recorded)):
        return Declared(f"{_describe(recorded)} was removed")
    if namesakes[0] in rules.readers:
        return Declared(f"{_describe(recorded)} was changed, or one that it reads", ("NodeFeatureRule",))
    return Declared(f"{_describe(recorded)} was changed")


def _unmatched_successor(recorded: Source, situation: Situation) -> ActiveRule | None:
    """Returns the rule if only its outputs were edited and it does not match. The old one would not match either."""
    rules = situation.inputs.rules
    for rule in rules.namesakes(recorded):
        has_failed = any(rule is failed for failed, _ in situation.desired.failures)
        if rules.has_same_condition(rule, recorded) and rule not in situation.desired.matches and not has_failed:
            return rule
    return None


def _edit_of_publishers(recorded: Source, features: Iterable[str], inputs: NodeInputs) -> Declared | None:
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
    source = _describe(Source("NodeFeature", name))
    if name in map(inputs.name_of, inputs.objects):
        return Declared(f"the namespace of {source} is no longer selected")
    return Declared(f"{source} was deleted", ("NodeFeature",))


def _is_overridden(change: Change, recorded: Source, origin: Origin | None, situation: Situation) -> bool:
    """Returns whether the recorded source still asks for the key, and a later one has the last word."""
    for candidate, outputs in situation.desired.candidates:
        if change.key in outputs.get(change.kind, ()) and _is_same(candidate, recorded, situation.inputs):
            return candidate is not origin
    return False


def _cause_of_newcomer(change: Change, origin: Origin, situation: Situation) -> Cause:
    """Returns the cause for a source that did not give the key before. It is observed if that source lay dormant."""
    if isinstance(origin, CachedNodeFeature):
        return Observed("a NodeFeature asks for it")
    key = fingerprint(change.output)
    for recorded, keys in situation.record.sources.items():
        if key in keys.dormant and _is_same(origin, recorded, situation.inputs):
            return _edit_of(recorded, situation) or Observed(f"{describe_origin(origin)} now gives it")
    # Only a rule that reads others can begin to match because they were deleted.
    kinds: tuple[SourceKind, ...] = ("NodeFeatureRule",) if origin in situation.inputs.rules.readers else ()
    return Declared(f"{describe_origin(origin)} is new or was changed", kinds)


def _is_same(origin: Origin, recorded: Source, inputs: NodeInputs) -> bool:
    if isinstance(origin, ActiveRule):
        lineage = inputs.rules.lineage.get(origin)
        return bool(lineage and (origin.object_name, lineage.source.revision) == (recorded.object, recorded.revision))
    if isinstance(origin, UnmetBaseline):
        return (recorded.kind, recorded.object) == ("NodeBaseline", origin.name)
    return (recorded.kind, recorded.object) == ("NodeFeature", inputs.name_of(origin))


def _observation(change: Change, recorded: Source, situation: Situation) -> str:
    desired = situation.desired
    for rejection in desired.rejections:
        if (rejection.kind, rejection.key) == change.output:
            return rejection.reason.cause
    source = _describe(recorded)
    match recorded.kind:
        case "NodeFeature":
            return f"{source} no longer has the label"
        case "NodeFeatureRule":
            fails = any(_is_same(rule, recorded, situation.inputs) for rule, _ in desired.failures)
            return f"{source} {'fails on' if fails else 'no longer gives it for'} the Node's features"
        case "NodeBaseline":
            if not (verdict := desired.baselines.verdicts.get(recorded.object)):
                return f"{source} no longer selects the Node"
            return "the Node is cordoned" if verdict.reason == "Cordoned" else f"{source} is met"


def _describe(source: Source) -> str:
    if source.kind == "NodeFeatureRule" and source.rule:
        return f"the rule {quote(source.rule)} of the NodeFeatureRule {source.object}"
    if source.kind != "NodeFeature":
        return f"the {source.kind} {source.object}"
    if source.object == WORKER:
        return "the worker's NodeFeature"
    return f"a NodeFeature in the namespace {source.object.partition('/')[0]}"


def describe_origin(origin: Origin) -> str:
    if isinstance(origin, ActiveRule):
        return _describe(Source("NodeFeatureRule", origin.object_name, origin.name))
    return f"the {origin.key}" if isinstance(origin, UnmetBaseline) else f"the NodeFeature {origin.key}"
