"""The decision about one Node. The master and every command that predicts it call `decide`.

It computes the desired outputs, finds the cause of each difference from the Node, holds what must wait, and returns the
patches for the rest, together with the record from which the next decision starts.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from nfd.api.node import Node, NodeCondition
from nfd.engine.condition import condition_after
from nfd.engine.desired import DesiredState, evaluate_rules
from nfd.engine.fitness import Fitness, judge_node
from nfd.engine.holds.annotations import annotation_name, record_of
from nfd.engine.holds.budget import Claims, claims_of
from nfd.engine.holds.causes import Cause, Declared, find_causes
from nfd.engine.holds.dormant import record_of_newcomer
from nfd.engine.holds.grace import find_waiting
from nfd.engine.holds.policy import Hold, find_holds
from nfd.engine.holds.record import Record
from nfd.engine.holds.recording import write_record
from nfd.engine.holds.situation import Context, Situation
from nfd.engine.holds.unknowns import Unknowns, find_unknowns, predecessors
from nfd.engine.holds.usage import USAGE_CHECK_SECONDS, WorkloadKind
from nfd.engine.inputs import NodeInputs
from nfd.engine.machines import evaluate_machine
from nfd.engine.outputs import Change, OutputId
from nfd.engine.patch import NodePatch, compute_patch, outputs_on
from nfd.engine.startup import may_serve
from nfd.engine.steps import Steps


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
    situation = yield from _assess(node, inputs, context, now)
    desired = situation.desired
    patch = compute_patch(node, desired, inputs.settings)
    causes = find_causes(patch.changes, situation)
    holds = find_holds(causes, situation)
    is_starting = situation.is_behind_startup_taint and may_serve(situation, holds)
    if holds.by_key or is_starting:
        patch = compute_patch(node, desired, inputs.settings, holds.by_key.keys(), removes_startup_taints=is_starting)
        started = Declared("it is a startup taint, and the worker has published")
        causes |= {change: started for change in patch.changes if change not in causes}
    next_record = write_record(patch, holds, situation)
    if context.contested and not patch.changes:
        patch.patches.clear()  # The other master would undo a write of the annotations alone too.

    rechecks = [situation.waiting.ends_at, *(verdict.changes_at for verdict in desired.baselines.verdicts.values())]
    rechecks += (now + USAGE_CHECK_SECONDS for hold in holds.by_key.values() if hold.reason == "in_use")
    has_lost_a_baseline = any(source.object not in inputs.baselines for source in situation.record.baselines)
    return Decision(
        desired,
        situation.unknowns,
        causes,
        holds.by_key,
        patch,
        condition_after(situation),
        holds.missing_workloads,
        claims_of(situation, holds.questions, next_record),
        situation.waiting.noticed | holds.unused_since,
        min(rechecks),
        has_lost_a_baseline or any(cause.kinds for cause in causes.values() if isinstance(cause, Declared)),
    )


def _assess(node: Node, inputs: NodeInputs, context: Context, now: float) -> Steps[Situation]:
    settings = inputs.settings
    record = record_of(node.metadata, settings.instance, settings.namespace)
    if record == Record() and annotation_name(settings.instance) not in node.metadata.annotations:
        record = record_of_newcomer(node, inputs)
    waiting = find_waiting(record, inputs, context.noticed, now)
    desired = yield from evaluate_machine(inputs)
    fitness = Fitness(is_current=inputs.health["NodeBaseline"].is_current)
    if inputs.baselines and fitness.is_current:
        # A baseline may select by a label that this decision adds, and its taint must not come later than that label.
        labels = desired.outputs["label"] | node.metadata.labels
        fitness = yield from judge_node(node, labels, inputs.features, inputs.baselines, record, settings, now)
    desired.add_baselines(fitness, settings)
    unknowns = find_unknowns(record, inputs, desired, waiting)
    yield from _add_from_replaced_rules(node, inputs, desired, unknowns)
    return Situation(node, inputs, context, now, record, desired, waiting, unknowns)


def _add_from_replaced_rules(node: Node, inputs: NodeInputs, desired: DesiredState, unknowns: Unknowns) -> Steps[None]:
    """Lets the revisions that a broken edit replaced add keys, so that a new Node is still labelled.

    Only this process remembers them, so they never remove or change anything.
    """
    rules = inputs.rules
    is_wanted = rules.replaced and inputs.settings.config.safety.hold_broken_rules
    if not is_wanted or unknowns.whole_node or inputs.features.unresolved:
        return
    stand_ins = {}
    for rule in {*unknowns.broken_edits, *(rule for rule, _ in desired.failures)}:
        if replaced := rules.last_replaced(predecessors(rule, rules, inputs.sources_on_any_node())):
            stand_ins[rule] = replaced
    if stand_ins:
        earlier = [stand_ins.get(rule, rule) for rule in rules.rules]
        before = yield from evaluate_rules(inputs.features, earlier, inputs.settings)
        desired.add_remembered(before, {*stand_ins.values(), *unknowns.readers}, outputs_on(node))
