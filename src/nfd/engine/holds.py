"""Holds keep a Node's outputs in place while the master cannot tell whether they are still desired."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from nfd.api.node import Node
from nfd.engine.inputs import NodeInputs
from nfd.engine.outputs import OutputKeys
from nfd.engine.ownership import owned_keys
from nfd.engine.ruleset import ActiveRule, RuleId
from nfd.engine.validation import disabled_by

HoldReason = Literal["feature_lost", "start", "broken_rule", "stale_view"]
HOLD_REASONS: tuple[HoldReason, ...] = get_args(HoldReason)


@dataclass(frozen=True, slots=True)
class Hold:
    reason: HoldReason
    keys: OutputKeys
    since: float | None = None
    """When its grace period began. A hold without one is derived from the inputs again in every decision."""
    rule: RuleId | None = None


def startup_holds(node: Node, inputs: NodeInputs, now: float) -> list[Hold]:
    """Returns the holds for a Node that a new leader finds.

    That leader cannot tell an output whose source is gone from one whose source has not come back yet.
    """
    owned = owned_keys(node.metadata.annotations, inputs.settings.instance)
    if not any(owned.values()):
        return []
    holds = [] if inputs.has_worker_object else [Hold("start", owned, now)]
    unpredictable = (rule for rule in inputs.unknown_rules if _has_unknown_outputs(rule, inputs.rules))
    return holds + [Hold("broken_rule", owned, now, rule.identity) for rule in unpredictable]


def current_holds(node: Node, inputs: NodeInputs, previous: Sequence[Hold], now: float) -> list[Hold]:
    """Returns the previous holds that have not ended, and those that follow from the inputs."""
    holds = [hold for hold in previous if _continues(hold, inputs, now)]
    for rule in inputs.unknown_rules:
        named = rule.spec.named_keys
        holds.append(
            Hold("broken_rule", {kind: named[kind] for kind in named if not disabled_by(kind, inputs.settings)})
        )
    if inputs.is_stale:
        holds.append(Hold("stale_view", owned_keys(node.metadata.annotations, inputs.settings.instance)))
    return holds


def seconds_to_expiry(holds: Sequence[Hold], inputs: NodeInputs, now: float) -> float | None:
    """Returns the time until the next grace period ends, if any is running."""
    period = inputs.settings.config.safety.grace_period
    remaining = (hold.since + period - now for hold in holds if hold.since is not None)
    return min((seconds for seconds in remaining if seconds > 0), default=None)


def _continues(hold: Hold, inputs: NodeInputs, now: float) -> bool:
    if hold.since is None:
        return False
    in_grace_period = now < hold.since + inputs.settings.config.safety.grace_period
    if hold.reason == "broken_rule":
        return in_grace_period and any(rule.identity == hold.rule for rule in inputs.unknown_rules)
    # NFD holds the outputs of a Node without any NodeFeature until a rule changes or the first resync, however long.
    nfd_would_hold = not inputs.objects and inputs.resynced_at <= hold.since
    return nfd_would_hold or (in_grace_period and not inputs.has_worker_object)


def _has_unknown_outputs(rule: ActiveRule, rules: Sequence[ActiveRule]) -> bool:
    """Returns whether outputs that the rule does not name may depend on it."""
    source = rule.spec.source
    if source.labels_template or source.vars_template or source.vars:
        return True
    later = (each.effective.results for each in rules[rules.index(rule) + 1 :] if source.labels)
    return any(each.reads_every_reference or not source.labels.keys().isdisjoint(each.references) for each in later)
