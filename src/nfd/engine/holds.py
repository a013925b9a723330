"""Holds freeze a Node's outputs while the master cannot tell whether a change is intended.

The principle is that unknown is not absent. While an input is unknown, nothing that may depend on it is removed or
changed, and no such taint is added. New labels, annotations and extended resources are still added.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from nfd.engine.dependencies import dependent_keys
from nfd.engine.desired import DesiredState
from nfd.engine.inputs import NodeInputs
from nfd.engine.outputs import EVERY_KEY, Change, KeyPatterns
from nfd.engine.store.objects import ANY_FEATURE

HoldReason = Literal[
    "feature_lost", "start", "broken_rule", "stale_view", "crd_deleted", "baseline_unknown", "budget", "conflict"
]
HOLD_REASONS: tuple[HoldReason, ...] = get_args(HoldReason)

_CONFLICT_SECONDS = 3600  # After that the master tries one write, to see whether the other master is gone.

WHY_HELD: dict[HoldReason, str] = {
    "feature_lost": "a NodeFeature was deleted with its pod and may return, or a shared one is missing",
    "start": "the worker's NodeFeature has been missing since this master took over",
    "broken_rule": "a rule is invalid, or its last edit looks like a typo",
    "stale_view": "the watch on NodeFeatures, rules or namespaces is failing",
    "crd_deleted": "the CRD of NodeFeatures or rules was deleted, and its objects may return within the grace period",
    "baseline_unknown": "a NodeBaseline is invalid or cannot be read, or the features that it checks are missing",
    "budget": 'the change exceeds safety.removalBudget; undo its cause, or run "nfd holds approve"',
    "conflict": "another master or controller undoes this master's writes; each master needs its own -instance",
}


@dataclass(frozen=True, slots=True)
class Hold:
    reason: HoldReason
    keys: KeyPatterns
    source: str = ""
    """The NodeFeature or the rule object that is unknown."""
    since: float | None = None
    """When it began, if it ends or narrows with time."""
    outlasts_grace_period: bool = False
    """Whether it outlasts the grace period, for those keys alone that no other source accounts for by then."""

    def covers(self, change: Change) -> bool:
        if self.reason == "budget":
            return change.is_budgeted and change.output in self.keys
        return (change.is_disruptive or self.reason == "conflict") and change.output in self.keys


def continuing_holds(holds: Iterable[Hold], inputs: NodeInputs, now: float) -> list[Hold]:
    """Returns those of a Node's lasting holds that have not ended."""
    return [hold for hold in holds if _continues(hold, inputs, now)]


def derived_holds(inputs: NodeInputs, desired: DesiredState) -> Iterator[Hold]:
    """Yields the holds that follow from the current inputs, and so need not be remembered."""
    rules = inputs.active.rules
    if inputs.health.is_crd_deleted:
        yield Hold("crd_deleted", EVERY_KEY)
    for name, keys in inputs.active.unknown_keys.items():
        yield Hold("broken_rule", keys, name)
    for name in desired.over_limit:
        over_limit = {rule for rule in rules if rule.object_name == name}
        yield Hold("broken_rule", KeyPatterns(dependent_keys(rules, over_limit)), name)
    if (live := inputs.live_features) is not None:
        lost = {name for name, sets in inputs.features.sets.items() if sets != live.sets.get(name)}
        yield Hold("feature_lost", KeyPatterns(dependent_keys(rules, unknown_features=lost)))
    if unresolved := inputs.features.unresolved:
        keys = (
            EVERY_KEY if ANY_FEATURE in unresolved else KeyPatterns(dependent_keys(rules, unknown_features=unresolved))
        )
        yield Hold("feature_lost", keys)
    if inputs.health.is_stale:
        yield Hold("stale_view", EVERY_KEY)
    yield from baseline_holds(desired)


def baseline_holds(desired: DesiredState) -> Iterator[Hold]:
    """Yields a hold for each taint that a baseline gave, while that baseline or its result is unknown."""
    for name, key in desired.baselines.frozen.items():
        yield Hold("baseline_unknown", KeyPatterns([("taint", key)]), name)


def narrowed(
    lasting: Iterable[Hold], all_holds: Sequence[Hold], withheld: Sequence[Change], inputs: NodeInputs, now: float
) -> list[Hold]:
    """Returns the lasting holds. Those that exist only for certain changes shrink to the changes that are still due."""
    result = []
    for hold in lasting:
        grace_is_over = (
            hold.outlasts_grace_period and hold.since is not None and inputs.grace_left(hold.since, now) <= 0
        )
        # A conflict without keys is about the master's own annotations.
        if not (hold.reason == "budget" or (hold.reason == "conflict" and hold.keys.by_kind) or grace_is_over):
            result.append(hold)
            continue
        keys = {change.output for change in withheld if hold.covers(change)}
        if hold.reason == "budget":  # While an input is unknown, a change that is not due now may not be undone.
            unknown = [other.keys for other in all_holds if other.reason not in ("budget", "conflict")]
            keys.update(output for output in hold.keys if any(output in each for each in unknown))
        if keys:
            since = None if grace_is_over else hold.since
            result.append(dataclasses.replace(hold, keys=KeyPatterns(keys), since=since))
    return result


def seconds_to_expiry(holds: Iterable[Hold], inputs: NodeInputs, now: float) -> float | None:
    """Returns the time until the next hold ends or narrows, if any will."""
    remaining = (_seconds_left(hold, inputs, now) for hold in holds)
    return min((seconds for seconds in remaining if seconds > 0), default=None)


def _seconds_left(hold: Hold, inputs: NodeInputs, now: float) -> float:
    if hold.since is None:
        return 0
    return hold.since + _CONFLICT_SECONDS - now if hold.reason == "conflict" else inputs.grace_left(hold.since, now)


def _continues(hold: Hold, inputs: NodeInputs, now: float) -> bool:
    has_time_left = _seconds_left(hold, inputs, now) > 0
    match hold.reason:
        case "start":
            # Upstream NFD keeps the outputs of a Node without any NodeFeature until a rule changes or the first resync.
            upstream_would_hold = not inputs.objects and inputs.resynced_at <= (hold.since or 0)
            return upstream_would_hold or (has_time_left and not inputs.has_worker_object)
        case "feature_lost":
            return has_time_left and all(each.key != hold.source for each in inputs.objects)
        case "broken_rule":
            return hold.source in inputs.active.unknown_keys and (
                hold.since is None or hold.outlasts_grace_period or has_time_left
            )
        case "budget":
            return bool(inputs.settings.config.safety.removal_budget)
    return has_time_left
