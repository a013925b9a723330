"""The decision about one Node: its desired outputs, the holds that apply, and the patch that follows from both."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nfd.api.node import Node
from nfd.engine.desired import DesiredState, evaluate_rules
from nfd.engine.holds import Hold, HoldReason, current_holds, seconds_to_expiry
from nfd.engine.inputs import NodeInputs
from nfd.engine.outputs import OUTPUT_KINDS
from nfd.engine.patch import NodePatch, compute_patch
from nfd.engine.ruleset import ActiveRule
from nfd.engine.steps import Steps


@dataclass(frozen=True)
class Decision:
    desired: DesiredState
    patch: NodePatch
    holds: Sequence[Hold]
    """The holds to pass to the next decision about this Node."""
    held: Mapping[HoldReason, int]
    """How many outputs are on the Node only because of a hold or a last known good input."""
    requeue_after: float | None


def decide(node: Node, inputs: NodeInputs, holds: Sequence[Hold], now: float) -> Steps[Decision]:
    """Computes the decision, one rule in each step."""
    holds = current_holds(node, inputs, holds, now)
    desired = yield from evaluate_rules(inputs.features, inputs.rules, inputs.settings)
    patch = compute_patch(node, desired, inputs.settings, holds)

    held = Counter(hold.reason for hold, _ in patch.held)
    for origin, outputs in desired.candidates:
        if isinstance(origin, ActiveRule) and origin.is_held:
            held.update("broken_rule" for kind in outputs for key in outputs[kind] if key in desired.outputs[kind])
    if inputs.live_features is not None:
        live = yield from evaluate_rules(inputs.live_features, inputs.rules, inputs.settings)
        for kind in OUTPUT_KINDS:
            held.update("feature_lost" for key in desired.outputs[kind] if key not in live.outputs[kind])
    return Decision(desired, patch, holds, held, seconds_to_expiry(holds, inputs, now))
