"""Computes the Node's condition HardwareBaseline from the verdicts of its baselines."""

import re
from typing import get_args

import msgspec

from nfd.api.meta import timestamp
from nfd.api.names import BASELINE_CONDITION
from nfd.api.node import NodeCondition
from nfd.engine.baselines import deviations_text
from nfd.engine.fitness import Verdict, VerdictReason
from nfd.engine.holds.situation import Situation

_MAX_MESSAGE = 1000
_WORST_FIRST: tuple[VerdictReason, ...] = get_args(VerdictReason)
_NAMED_BASELINE = re.compile(r'NodeBaseline "([a-z0-9.-]+)"')


def condition_after(situation: Situation) -> NodeCondition | None:
    """Returns the condition, which equals the Node's if nothing is to change. A Node that is not selected has none."""
    stored = situation.node.status.condition(BASELINE_CONDITION)
    inputs = situation.inputs
    # A Node has one condition for all baselines, which two instances would fight over.
    if inputs.settings.instance or not inputs.health["NodeFeature"].is_current or not (stored or inputs.baselines):
        return stored
    fitness = situation.desired.baselines
    may_return = "NodeBaseline" in situation.waiting.crds
    reasons = {verdict.reason for verdict in fitness.verdicts.values()}
    unjudged = set(_NAMED_BASELINE.findall(stored.message)) - fitness.verdicts.keys() if stored else set()
    depends_on_unknown = any(may_return or name in fitness.unknown for name in unjudged)
    if not fitness.is_current or (depends_on_unknown and "BaselineNotMet" not in reasons):
        return stored
    if not (reason := next((reason for reason in _WORST_FIRST if reason in reasons), None)):
        return None
    worst = {name: verdict for name, verdict in fitness.verdicts.items() if verdict.reason == reason}
    share = max(_MAX_MESSAGE // len(worst), 300)
    message = ". ".join(describe_verdict(name, verdict)[:share] for name, verdict in worst.items())[:_MAX_MESSAGE]
    status = next(iter(worst.values())).status
    since = stored.last_transition_time if stored and stored.status == status else timestamp(situation.now)
    return NodeCondition(BASELINE_CONDITION, status, reason, message, since)


def condition_patch(condition: NodeCondition | None, now: str = "") -> dict[str, object]:
    """Returns a strategic merge patch for the Node's status, which leaves all other conditions alone."""
    if condition is None:
        return {"status": {"conditions": [{"type": BASELINE_CONDITION, "$patch": "delete"}]}}
    return {"status": {"conditions": [msgspec.to_builtins(condition) | {"lastHeartbeatTime": now}]}}


def describe_verdict(name: str, verdict: Verdict) -> str:
    baseline = f'The NodeBaseline "{name}"'
    deviations = deviations_text(verdict.result)
    match verdict.reason:
        case "BaselineUnknown":
            return f"{baseline} cannot be checked, because {verdict.result.unknown}"
        case "BaselineNotMet":
            return f"{baseline} is not met: {deviations}"
        case "Cordoned":
            return f"{baseline} is not judged while the Node is cordoned: {deviations}"
        case "Settling":
            return f"{baseline} waits for drivers and device plugins: {deviations}"
        case "BaselineMet":
            return f"{baseline} is met"
