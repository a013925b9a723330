"""Finds the inputs of a Node that are missing or broken, and the rules whose results are unknown because of them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import cast

from nfd.api.names import NODE_FEATURE_NAMES
from nfd.engine.desired import DesiredState
from nfd.engine.grace import Waiting
from nfd.engine.inputs import REQUIRED_KINDS, NodeInputs, RecordedSources, recorded_sources
from nfd.engine.reasons import HoldReason
from nfd.engine.record import Record, Source, fingerprint
from nfd.engine.revision import ActiveRule
from nfd.engine.ruleset import RuleSet
from nfd.engine.store.objects import ANY_FEATURE


@dataclass
class Unknowns:
    whole_node: HoldReason | None = None
    """Why every key may depend on something unknown."""
    rules: dict[ActiveRule, HoldReason] = field(default_factory=dict)
    """The rules whose results are unknown."""
    readers: set[ActiveRule] = field(default_factory=set)
    """Those of `rules` that read another one's output. They may match only because that is missing."""
    broken_edits: dict[ActiveRule, RecordedSources] = field(default_factory=dict)
    """The rules that an edit has broken, each with what it was before. One that never gave a key is not in `rules`."""
    sources: dict[Source, HoldReason] = field(default_factory=dict)
    """The recorded sources that are unknown now. The record keeps them as they are."""


def find_unknowns(record: Record, inputs: NodeInputs, desired: DesiredState, waiting: Waiting) -> Unknowns:
    unknowns = Unknowns(_whole_node(inputs, waiting))
    rules = inputs.rules
    if inputs.settings.config.safety.hold_broken_rules:
        unknowns.broken_edits = dict(_broken_edits(record, inputs, desired))
    for rule, before in unknowns.broken_edits.items():
        if any(before.values()):
            unknowns.rules[rule] = "broken_rule"
    for name in desired.over_limit:
        unknowns.rules |= dict.fromkeys(rules.by_object[name], "broken_rule")
    if missing := _missing_features(inputs, waiting):
        for rule in rules.rules:
            if not missing.isdisjoint(rule.revision.features_read):
                unknowns.rules.setdefault(rule, "feature_lost")
    if unknowns.rules:
        _add_readers(unknowns, rules)
    if unknowns.rules or unknowns.broken_edits or desired.baselines.unknown or not desired.baselines.is_current:
        unknowns.sources = dict(_unknown_sources(record, rules, desired, unknowns))
    if "NodeBaseline" in waiting.crds:
        for source in record.sources:
            if source.kind == "NodeBaseline" and source.object not in inputs.baselines:
                unknowns.sources.setdefault(source, "crd_deleted")
    return unknowns


def _whole_node(inputs: NodeInputs, waiting: Waiting) -> HoldReason | None:
    for kind in REQUIRED_KINDS:
        if not inputs.health[kind].is_current:
            return "crd_deleted" if inputs.health[kind].is_crd_missing else "stale_view"
    if waiting.features:
        return cast(HoldReason, min(waiting.features.values()))
    return "feature_lost" if ANY_FEATURE in inputs.features.unresolved else None


def _missing_features(inputs: NodeInputs, waiting: Waiting) -> set[str]:
    """Returns the features that cannot be read. Which ones a lost NodeFeature had is not known, so any may be."""
    missing = inputs.features.unresolved
    if waiting.features or ANY_FEATURE in missing:
        published = (name for lineage in inputs.rules.lineage.values() for name in lineage.features)
        missing = missing | (set(published) - inputs.features.sets.keys() - NODE_FEATURE_NAMES)
    return missing


def _broken_edits(
    record: Record, inputs: NodeInputs, desired: DesiredState
) -> Iterator[tuple[ActiveRule, RecordedSources]]:
    """Yields the rules that have a new error, or that fail on this Node where an earlier revision did not."""
    rules = inputs.rules
    failing = [rule for rule, _ in desired.failures if not rule.revision.errors]
    if not (failing or rules.with_errors):
        return
    on_this_node = recorded_sources([record])
    for rule in failing:
        if before := predecessors(rule, rules, on_this_node):
            yield rule, before
    for rule in rules.with_errors:
        if rules.lineage[rule].source in on_this_node:
            continue
        # An error breaks a rule on every Node, also on a new one that has never seen it work.
        before = {**predecessors(rule, rules, on_this_node), **predecessors(rule, rules, inputs.sources_on_any_node())}
        if before := {old: keys for old, keys in before.items() if old.errors != rule.revision.errors_digest}:
            yield rule, before


def predecessors(rule: ActiveRule, rules: RuleSet, recorded: RecordedSources) -> RecordedSources:
    """Returns the recorded rules that an edit has replaced by this one, perhaps under a new name.

    If the record lists `gpu` and `nic`, and the object now has `nic` as it was and a broken `gpus`, then `gpu` is the
    predecessor of `gpus`, unless `gpus` plainly gives other keys.
    """
    of_object = [source for source in recorded if source[:2] == ("NodeFeatureRule", rule.object_name)]
    gone = [source for source in of_object if not rules.unchanged(source)]
    same_name = [source for source in gone if rule in rules.namesakes(source)]
    if same_name or any(rules.unchanged(source) is rule for source in of_object):
        return {source: recorded[source] for source in same_name}
    renamed = {source: recorded[source] for source in gone if not rules.namesakes(source)}
    # A source without a revision is a hold of version 0.1, which had already found the successor.
    return {old: keys for old, keys in renamed.items() if not old.revision or rule.revision.may_have_given(keys)}


def _add_readers(unknowns: Unknowns, rules: RuleSet) -> None:
    for reader in rules.readers:
        for earlier in _rules_read_by(reader, rules, unknowns):
            if reason := unknowns.rules.get(earlier):
                unknowns.rules.setdefault(reader, reason)
                unknowns.readers.add(reader)
                break


def _rules_read_by(reader: ActiveRule, rules: RuleSet, unknowns: Unknowns) -> Iterator[ActiveRule]:
    yield from rules.lineage[reader].reads
    # A broken rule may no longer show which names it gives, but the record does.
    names = {fingerprint(("var", name)) for name in reader.revision.names_read}
    for broken, before in unknowns.broken_edits.items():
        if broken is not reader and _gave_any(before.values(), names, reader):
            yield broken
    # rule.matched exists only after some rule has ended without an error.
    first = rules.rules[0]
    if first is not reader and all(rule in unknowns.rules for rule in _until(reader, rules.rules)):
        yield first


def _gave_any(given: Iterable[frozenset[str]], names: set[str], reader: ActiveRule) -> bool:
    return reader.revision.results.reads_every_reference or any(keys & names for keys in given)


def _until(last: ActiveRule, rules: Iterable[ActiveRule]) -> Iterator[ActiveRule]:
    for rule in rules:
        if rule is last:
            return
        yield rule


def _unknown_sources(
    record: Record, rules: RuleSet, desired: DesiredState, unknowns: Unknowns
) -> Iterator[tuple[Source, HoldReason]]:
    replaced = {source for before in unknowns.broken_edits.values() for source in before}
    for source in record.sources:
        if source.kind == "NodeBaseline" and desired.baselines.is_unknown(source.object):
            yield source, "baseline_unknown"
        elif source.kind == "NodeFeatureRule":
            if source._replace(publishers=()) in replaced:
                yield source, "broken_rule"
            elif reason := _reason_of_successor(source, rules, desired, unknowns.rules):
                yield source, reason


def _reason_of_successor(
    source: Source, rules: RuleSet, desired: DesiredState, unknown: Mapping[ActiveRule, HoldReason]
) -> HoldReason | None:
    if source.object in desired.over_limit:
        return "broken_rule"
    unchanged = rules.unchanged(source)
    successors = [unchanged] if unchanged else rules.namesakes(source)
    return next((unknown[rule] for rule in successors if rule in unknown), None)
