"""The decision about one Node. The master and every command that predicts it call `decide`.

It computes the desired outputs, finds the cause of each difference from the Node, holds what must wait, and returns the
patches for the rest, together with the record from which the next decision starts.
"""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from nfd.api.meta import timestamp
from nfd.api.names import BASELINE_CONDITION
from nfd.api.node import Node, NodeCondition
from nfd.engine import annotations, record
from nfd.engine.annotation_limit import has_room_for
from nfd.engine.budget import Claims, Standing
from nfd.engine.causes import Cause, Declared, find_causes
from nfd.engine.condition import desired_condition
from nfd.engine.desired import DesiredState, evaluate_rules
from nfd.engine.dormant import record_of_newcomer
from nfd.engine.fitness import Fitness, judge_node
from nfd.engine.grace import find_waiting
from nfd.engine.holds import USAGE_CHECK_SECONDS, Context, Hold, Holds, find_holds
from nfd.engine.inputs import NodeInputs
from nfd.engine.outputs import Change, KeyPatterns, OutputId, taint_key
from nfd.engine.ownership import namespace_of
from nfd.engine.patch import NodePatch, compute_patch, outputs_on
from nfd.engine.provenance import Situation, sources_after
from nfd.engine.reasons import APPROVABLE
from nfd.engine.record import WORKER, Record, annotation_name, fingerprint
from nfd.engine.steps import Steps
from nfd.engine.unknowns import Unknowns, find_unknowns, predecessors
from nfd.engine.usage import WorkloadKind


@dataclass(frozen=True)
class Decision:
    desired: DesiredState
    unknowns: Unknowns
    causes: Mapping[Change, Cause]
    """Every change that is due, whether it is held or not."""
    holds: Mapping[OutputId, Hold]
    patch: NodePatch
    condition: NodeCondition | None
    """The Node's condition HardwareBaseline."""
    missing_workloads: WorkloadKind | None
    """The workloads to list before deciding again."""
    claims: Claims
    noticed: Mapping[Hashable, float]
    """The `Context.noticed` of the next decision."""
    recheck_at: float
    """When to decide again even if nothing changes."""
    follows_a_deletion: bool
    """Whether an object is gone, so that the caller must make sure that it did not go with its CRD."""

    @property
    def is_open(self) -> bool:
        """Returns whether some change waits only for a list of workloads, or for the answer of a limit."""
        return any(hold.is_open for hold in self.holds.values())


def decide(node: Node, inputs: NodeInputs, context: Context, now: float) -> Steps[Decision]:
    """Computes the decision, in small steps."""
    settings = inputs.settings
    situation = yield from _assess(node, inputs, context, now)
    desired = situation.desired
    patch = compute_patch(node, desired, settings)
    causes = find_causes(patch.changes, situation)
    approved = annotations.approved_keys(node.metadata.annotations, settings.instance)
    holds = find_holds(causes, situation, approved, context, now)
    is_starting = situation.is_behind_startup_taint and _may_serve(situation, holds)
    if holds.by_key or is_starting:
        patch = compute_patch(node, desired, settings, holds.by_key.keys(), removes_startup_taints=is_starting)
        started = Declared("it is a startup taint, and the worker has published")
        causes |= {change: started for change in patch.changes if change not in causes}

    new_record = _write_record(patch, situation, holds, context, now)
    _use_up_approval(patch, situation, holds, approved)
    if context.contested is not None and patch.patches and not patch.changes:
        patch.patches.clear()  # The other master would undo a write of the annotations too.
        own = Change("annotation", f"{namespace_of(settings.instance)}/*", None, None)
        if not context.contested:
            holds.by_key[own.output] = Hold(own, "conflict")
    return Decision(
        desired,
        situation.unknowns,
        causes,
        holds.by_key,
        patch,
        _condition(situation, now),
        holds.missing_workloads,
        _claims(situation, holds, new_record),
        situation.waiting.noticed | holds.unused_since,
        _recheck_at(situation, holds, now),
        _follows_a_deletion(causes.values(), situation),
    )


def _assess(node: Node, inputs: NodeInputs, context: Context, now: float) -> Steps[Situation]:
    settings = inputs.settings
    stored = annotations.record_of(node.metadata, settings.instance, settings.namespace)
    if stored.is_first and stored == Record():
        stored = record_of_newcomer(node, inputs, stored)
    waiting = find_waiting(stored, inputs, context.noticed, now)
    desired = yield from evaluate_rules(inputs.features, inputs.rules.rules, settings)
    fitness = Fitness(is_current=inputs.health["NodeBaseline"].is_current)
    if inputs.baselines and fitness.is_current:
        # A baseline may select by a label that this decision adds, and its taint must not come later than that label.
        labels = desired.outputs["label"] | node.metadata.labels
        fitness = yield from judge_node(node, labels, inputs.features, inputs.baselines, stored, settings, now)
    desired.add_baselines(fitness, settings)
    unknowns = find_unknowns(stored, inputs, desired, waiting)
    if inputs.rules.replaced and (inputs.rules.with_errors or desired.failures):
        yield from _add_from_replaced_rules(node, inputs, desired, unknowns)
    return Situation(node, inputs, stored, desired, waiting, unknowns)


def _add_from_replaced_rules(node: Node, inputs: NodeInputs, desired: DesiredState, unknowns: Unknowns) -> Steps[None]:
    """Lets the revisions that a broken edit replaced add keys, so that a new Node is still labelled.

    Only this process remembers them, so they never remove or change anything.
    """
    rules = inputs.rules
    if unknowns.whole_node or inputs.features.unresolved or not inputs.settings.config.safety.hold_broken_rules:
        return
    stand_ins = {}
    for rule in {*unknowns.broken_edits, *(rule for rule, _ in desired.failures)}:
        for source in predecessors(rule, rules, inputs.sources_on_any_node()).keys() & rules.replaced.keys():
            stand_ins[rule] = rules.replaced[source]
    if stand_ins:
        earlier = [stand_ins.get(rule, rule) for rule in rules.rules]
        before = yield from evaluate_rules(inputs.features, earlier, inputs.settings)
        desired.add_remembered(before, {*stand_ins.values(), *unknowns.readers}, outputs_on(node))


def _may_serve(situation: Situation, holds: Holds) -> bool:
    """Returns whether the worker has published, and nothing that may taint the Node is unknown or held."""
    inputs = situation.inputs
    unknowns = situation.unknowns
    worker = inputs.publishers.get(WORKER)
    if not worker or worker.references or unknowns.whole_node or situation.desired.baselines.keeps_startup_taints:
        return False
    if any(hold.change.kind == "taint" and hold.change.before is None for hold in holds.by_key.values()):
        return False
    baselines = inputs.health["NodeBaseline"]
    has_no_baselines = (baselines.is_forbidden or baselines.is_crd_missing) and not inputs.baselines
    if not (baselines.is_current or has_no_baselines):
        return False
    if "NodeBaseline" in situation.waiting.crds:
        recorded = (source.object for source in inputs.sources_on_any_node() if source.kind == "NodeBaseline")
        if any(name not in inputs.baselines for name in recorded):
            return False
    if not inputs.settings.config.enable_taints:
        return True
    return "NodeFeatureRule" not in situation.waiting.crds and not any(
        rule.revision.source.taints for rule in unknowns.rules
    )


def _write_record(patch: NodePatch, situation: Situation, holds: Holds, context: Context, now: float) -> Record:
    """Adds the new record to the patch, and returns it."""
    node = situation.node
    settings = situation.inputs.settings
    name = annotation_name(settings.instance)
    rejected = [(rejection.kind, rejection.key) for rejection in patch.rejections]
    unwritten = [*holds.by_key, *rejected]

    def text_of(new: Record) -> str | None:
        is_tainted = any(source.kind == "NodeBaseline" and keys.given for source, keys in new.sources.items())
        if settings.config.safety.is_off and not (is_tainted or new.timers):
            return None
        if new == Record() and not patch.owns_keys:
            return None
        is_unchanged = new.is_covered_by(situation.record) and not situation.record.is_first
        if is_unchanged:
            return node.metadata.annotations[name]
        text = record.encode(new)
        return text if has_room_for({name: text}, node.metadata.annotations, patch.annotations) else None

    final = _record_after(situation, unwritten, holds, context, now)
    patch.annotate(node, dict.fromkeys(annotations.earlier_annotations(settings.instance)))
    resources = [change for change in patch.changes if change.kind == "extendedResource" and change.is_disruptive]
    if not resources:
        patch.annotate(node, {name: text_of(final)})
        return final
    # The second write may fail, so until then the record must still explain the old resources.
    if len(patch.patches) > 1:
        unwritten += (change.output for change in resources)
        patch.annotate(node, {name: text_of(_record_after(situation, unwritten, holds, context, now))})
    patch.annotate_last({name: text_of(final)})
    return final


def _record_after(
    situation: Situation, unwritten: Iterable[OutputId], holds: Holds, context: Context, now: float
) -> Record:
    old = situation.record
    inputs = situation.inputs
    safety = inputs.settings.config.safety
    fitness = situation.desired.baselines

    awaited = dict(situation.waiting.features)
    if safety.grace_period > 0:
        awaited |= {name: "feature_lost" for name, cached in inputs.publishers.items() if cached.is_pod_owned}
    is_held_for_crd = any(hold.reason == "crd_deleted" for hold in holds.by_key.values())
    for kind in situation.waiting.crds:
        if kind in old.awaited or (is_held_for_crd and (kind != "NodeBaseline" or fitness.is_current)):
            awaited[kind] = "crd_deleted"

    held = dict(old.held) if situation.unknowns.whole_node else {}
    for output, hold in holds.by_key.items():
        key = fingerprint(output)
        if hold.reason in APPROVABLE and not hold.is_open:
            held[key] = hold.reason
        elif key in old.held:
            held[key] = old.held[key]

    spent = {key: time for key, time in old.spent.items() if time > now - safety.removal_window}
    for limit, output in holds.questions:
        if limit == "budget" and context.answers.get((limit, output)):
            spent[fingerprint(output)] = math.ceil(now)

    timers = {name: timer for name, timer in old.timers.items() if fitness.is_unknown(name)}
    timers |= {name: verdict.timer for name, verdict in fitness.verdicts.items() if verdict.timer}
    return Record(sources_after(situation, unwritten), awaited, held, spent, timers)


def _use_up_approval(patch: NodePatch, situation: Situation, holds: Holds, approved: KeyPatterns) -> None:
    """Removes an approval with the last write, so that it still counts if that one fails."""
    name = annotation_name(situation.inputs.settings.instance, "approved")
    is_still_needed = situation.unknowns.whole_node or any(output in approved for output in holds.by_key)
    if name in situation.node.metadata.annotations and not is_still_needed:
        patch.annotate_last({name: None})


def _condition(situation: Situation, now: float) -> NodeCondition | None:
    stored = situation.node.status.condition(BASELINE_CONDITION)
    inputs = situation.inputs
    # A Node has one condition for all baselines, which two instances would fight over.
    if inputs.settings.instance or not inputs.health["NodeFeature"].is_current or not (stored or inputs.baselines):
        return stored
    may_return = "NodeBaseline" in situation.waiting.crds
    return desired_condition(stored, situation.desired.baselines, may_return, timestamp(now))


def _claims(situation: Situation, holds: Holds, new_record: Record) -> Claims:
    standings = () if situation.is_behind_startup_taint else tuple(_standings(situation))
    refused = frozenset(key for key, reason in new_record.held.items() if reason == "budget")
    spent = situation.record.spent
    removed = frozenset(spent).difference(map(fingerprint, situation.owned)) if spent else frozenset()
    return Claims(frozenset(holds.questions), tuple(spent.items()), removed, refused, standings)


def _standings(situation: Situation) -> Iterator[Standing]:
    for name, verdict in situation.desired.baselines.verdicts.items():
        baseline = situation.inputs.baselines[name]
        if not baseline.taint_key:
            continue
        is_tainted = baseline.taint_key in map(taint_key, situation.node.spec.taints)
        revisions = (source.revision for source in situation.record.sources if source[:2] == ("NodeBaseline", name))
        is_edit = bool(verdict.result.deviations) and not is_tainted and baseline.source.revision not in revisions
        yield Standing(name, is_tainted, is_edit)


def _follows_a_deletion(causes: Iterable[Cause], situation: Situation) -> bool:
    baselines = (source.object for source in situation.record.sources if source.kind == "NodeBaseline")
    has_lost_a_baseline = any(name not in situation.inputs.baselines for name in baselines)
    return has_lost_a_baseline or any(isinstance(cause, Declared) and cause.kinds for cause in causes)


def _recheck_at(situation: Situation, holds: Holds, now: float) -> float:
    times = [verdict.changes_at for verdict in situation.desired.baselines.verdicts.values()]
    if any(hold.reason == "in_use" for hold in holds.by_key.values()):
        times.append(now + USAGE_CHECK_SECONDS)
    return min([situation.waiting.ends_at, *times])
