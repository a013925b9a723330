"""Finds the inputs of a Node that are missing or broken, and the rules whose results are unknown because of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from nfd.api.names import NODE_FEATURE_NAMES
from nfd.engine.desired import DesiredState
from nfd.engine.holds.grace import Waiting
from nfd.engine.holds.reasons import HoldReason
from nfd.engine.holds.record import Record, Source, fingerprint
from nfd.engine.inputs import REQUIRED_KINDS, NodeInputs, RecordedSources, recorded_sources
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

    def is_known(self, giver: object) -> bool:
        return not (self.whole_node or giver in self.rules or giver in self.broken_edits)


def find_unknowns(record: Record, inputs: NodeInputs, desired: DesiredState, waiting: Waiting) -> Unknowns:
    unknowns = Unknowns(_whole_node(inputs, waiting))
    rules = inputs.rules
    if inputs.settings.config.safety.hold_broken_rules and (desired.failures or rules.with_errors):
        unknowns.broken_edits = dict(_broken_edits(record, inputs, desired))
        unknowns.rules = {rule: "broken_rule" for rule, before in unknowns.broken_edits.items() if any(before.values())}
    for name in desired.over_limit:
        unknowns.rules |= dict.fromkeys(rules.by_object[name], "broken_rule")
    missing = inputs.features.unresolved
    if waiting.features or ANY_FEATURE in missing:  # Which features a lost NodeFeature had is not known.
        read = {name for lineage in rules.lineage.values() for name in lineage.features}
        missing |= read - inputs.features.sets.keys() - NODE_FEATURE_NAMES
    if missing:
        lacking = (rule for rule in rules.rules if missing & rule.revision.features_read)
        unknowns.rules |= {rule: "feature_lost" for rule in lacking if rule not in unknowns.rules}
    if unknowns.rules:
        _add_readers(unknowns, rules)
    if unknowns.rules or unknowns.broken_edits or record.baselines:
        for source in record.sources:
            if reason := _why_unknown(source, unknowns, inputs, desired, waiting):
                unknowns.sources[source] = reason
    return unknowns


def predecessors(rule: ActiveRule, rules: RuleSet, recorded: RecordedSources) -> RecordedSources:
    """Returns the recorded rules that an edit has replaced by this one, perhaps under a new name.

    If the record lists `gpu` and `nic`, and the object now has `nic` as it was and a broken `gpus`, then `gpu` is the
    predecessor of `gpus`, unless `gpus` plainly gives other keys.
    """
    of_object = [source for source in recorded if source.is_of("NodeFeatureRule", rule.object_name)]
    gone = [source for source in of_object if not rules.unchanged(source)]
    same_name = [source for source in gone if rule in rules.namesakes(source)]
    if same_name or any(rules.unchanged(source) is rule for source in of_object):
        return {source: recorded[source] for source in same_name}
    renamed = {source: recorded[source] for source in gone if not rules.namesakes(source)}
    # A source without a revision is a hold of version 0.1, which had already found the successor.
    return {old: keys for old, keys in renamed.items() if not old.revision or rule.revision.may_have_given(keys)}


def _whole_node(inputs: NodeInputs, waiting: Waiting) -> HoldReason | None:
    for kind in REQUIRED_KINDS:
        if not inputs.health[kind].is_current:
            return "crd_deleted" if inputs.health[kind].is_crd_missing else "stale_view"
    if waiting.features:
        return min(waiting.features.values())
    return "feature_lost" if ANY_FEATURE in inputs.features.unresolved else None


def _broken_edits(
    record: Record, inputs: NodeInputs, desired: DesiredState
) -> Iterator[tuple[ActiveRule, RecordedSources]]:
    """Yields the rules that have a new error, or that fail on this Node where an earlier revision did not."""
    rules = inputs.rules
    on_this_node = recorded_sources([record])
    for rule, _ in desired.failures:
        if not rule.revision.errors and (before := predecessors(rule, rules, on_this_node)):
            yield rule, before
    for rule in rules.with_errors:
        if rules.lineage[rule].source in on_this_node:
            continue
        # An error breaks a rule on every Node, also on a new one that has never seen it work.
        before = {**predecessors(rule, rules, on_this_node), **predecessors(rule, rules, inputs.sources_on_any_node())}
        if before := {old: keys for old, keys in before.items() if old.errors != rule.revision.errors_digest}:
            yield rule, before


def _add_readers(unknowns: Unknowns, rules: RuleSet) -> None:
    for reader in rules.readers:
        read = list(rules.lineage[reader].reads)
        # A broken rule may no longer show which names it gives, but the record does.
        names = {fingerprint(("var", name)) for name in reader.revision.names_read}
        for broken, before in unknowns.broken_edits.items():
            if reader.revision.results.reads_every_reference or any(keys & names for keys in before.values()):
                read.append(broken)
        # rule.matched exists only after some rule has ended without an error.
        if all(rule in unknowns.rules for rule in rules.rules[: rules.rules.index(reader)]):
            read.append(rules.rules[0])
        if reasons := [unknowns.rules[rule] for rule in read if rule is not reader and rule in unknowns.rules]:
            unknowns.rules.setdefault(reader, reasons[0])
            unknowns.readers.add(reader)


def _why_unknown(
    source: Source, unknowns: Unknowns, inputs: NodeInputs, desired: DesiredState, waiting: Waiting
) -> HoldReason | None:
    if source.kind == "NodeFeatureRule":
        is_replaced = any(source._replace(publishers=()) in before for before in unknowns.broken_edits.values())
        if is_replaced or source.object in desired.over_limit:
            return "broken_rule"
        unchanged = inputs.rules.unchanged(source)
        successors = [unchanged] if unchanged else inputs.rules.namesakes(source)
        return next(filter(None, map(unknowns.rules.get, successors)), None)
    if source.kind == "NodeBaseline" and desired.baselines.is_unknown(source.object):
        return "baseline_unknown"
    may_return = source.kind == "NodeBaseline" and source.kind in waiting.crds and source.object not in inputs.baselines
    return "crd_deleted" if may_return else None
