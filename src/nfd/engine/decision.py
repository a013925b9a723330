"""The decision about one Node: its desired outputs, the holds that apply, and the patch that follows from both."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nfd.api.node import Node
from nfd.engine import baselines
from nfd.engine.checkpoint import annotation_name, approved_keys, guard_annotations
from nfd.engine.desired import DesiredState, evaluate_rules
from nfd.engine.holds import Hold, HoldReason, continuing_holds, derived_holds, narrowed, seconds_to_expiry
from nfd.engine.inputs import NodeInputs
from nfd.engine.outputs import OUTPUT_KINDS, KeyPatterns, OutputId, output_ids, taint_key
from nfd.engine.ownership import namespace_of
from nfd.engine.patch import NodePatch, compute_patch
from nfd.engine.revision import ActiveRule
from nfd.engine.steps import Steps


@dataclass(frozen=True)
class Decision:
    desired: DesiredState
    patch: NodePatch
    holds: Sequence[Hold]
    """The lasting holds, to be passed to the next decision about this Node."""
    held: dict[OutputId, HoldReason]
    """The outputs that would change but for a hold or a last known good input."""
    needs_budget: frozenset[OutputId]
    """The changes of the patch that count against the removal budget."""
    requeue_after: float | None


def decide(node: Node, inputs: NodeInputs, holds: Sequence[Hold], now: float) -> Steps[Decision]:
    """Computes the decision, in small steps."""
    settings, annotations = inputs.settings, node.metadata.annotations
    approved = approved_keys(annotations, settings.instance)
    holds = [_without(approved, hold) for hold in continuing_holds(holds, inputs, now)]
    desired = yield from evaluate_rules(inputs.features, inputs.active.rules, settings)
    yield from apply_baselines(node, desired, inputs)
    objects = inputs.features.objects
    worker_has_published = any(each.is_from_worker(settings.namespace) and not each.references for each in objects)
    all_holds = [*holds, *derived_holds(inputs, desired)]
    patch = compute_patch(node, desired, settings, all_holds, worker_has_published)

    withheld = [change for _, change in patch.held]
    holds = narrowed(holds, all_holds, withheld, inputs, now)
    guard = guard_annotations(inputs, desired, holds)
    guard[baselines.annotation_name(settings.instance)] = baselines.record(
        desired.baselines, _taints_after(node, patch)
    )
    patch.annotate(node, guard)
    if not any(change.output in approved for change in withheld):
        # An approval is used once. It goes with the last write, so that it still counts if that one fails.
        patch.annotate(node, {annotation_name(settings.instance, "approved"): None}, in_last_write=True)
    is_contested = bool(patch.patches) and not patch.changes and any(hold.reason == "conflict" for hold in holds)
    if is_contested:
        patch.patches.clear()  # The other master would undo a write of the annotations too.

    held: dict[OutputId, HoldReason] = (
        dict.fromkeys(_from_held_rules(desired), "broken_rule") if inputs.active.on_last_valid_revision else {}
    )
    if inputs.live_features is not None:
        live = yield from evaluate_rules(inputs.live_features, inputs.active.rules, settings)
        live.add_baselines(desired.baselines, settings)
        only_with_lost = {kind: desired.outputs[kind].keys() - live.outputs[kind].keys() for kind in OUTPUT_KINDS}
        held |= dict.fromkeys(output_ids(only_with_lost), "feature_lost")
    held |= {change.output: hold.reason for hold, change in patch.held}
    if is_contested and "conflict" not in held.values():
        held["annotation", f"{namespace_of(settings.instance)}/*"] = "conflict"
    needs_budget = frozenset(each.output for each in patch.changes if each.is_budgeted and each.output not in approved)
    return Decision(desired, patch, holds, held, needs_budget, seconds_to_expiry(holds, inputs, now))


def apply_baselines(node: Node, desired: DesiredState, inputs: NodeInputs) -> Steps[None]:
    """Adds the baselines' results and taints to the desired state."""
    # A baseline may select by a label that this decision adds, and its taint must not come later than that label.
    labels = node.metadata.labels | desired.outputs["label"] if inputs.baselines.by_name else {}
    features = inputs.live_features or inputs.features, inputs.features
    outcome = yield from baselines.evaluate_baselines(
        inputs.baselines, labels, node.metadata.annotations, *features, inputs.settings
    )
    desired.add_baselines(outcome, inputs.settings)


def _taints_after(node: Node, patch: NodePatch) -> Iterator[str]:
    changed = {change.key: change.after for change in patch.changes if change.kind == "taint"}
    taints = {taint_key(taint): taint.value for taint in node.spec.taints} | changed
    return (key for key, value in taints.items() if value is not None)


def _without(approved: KeyPatterns, hold: Hold) -> Hold:
    if hold.reason != "budget":
        return hold
    return dataclasses.replace(hold, keys=KeyPatterns(output for output in hold.keys if output not in approved))


def _from_held_rules(desired: DesiredState) -> Iterator[OutputId]:
    for origin, outputs in desired.candidates:
        if isinstance(origin, ActiveRule) and origin.uses_last_valid:
            yield from ((kind, key) for kind, key in output_ids(outputs) if key in desired.outputs[kind])
