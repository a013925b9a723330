"""Computes the Node's condition HardwareBaseline from the results of its baselines."""

import re
from collections.abc import Mapping

from nfd.api.names import BASELINE_CONDITION
from nfd.api.node import NodeCondition
from nfd.engine.baselines import ActiveBaselines, deviations_text
from nfd.hardware.baseline import BaselineResult

_MAX_MESSAGE = 1000
_REASONS = {"False": "BaselineNotMet", "Unknown": "BaselineUnknown", "True": "BaselineMet"}  # The worst comes first.
_NAMED_BASELINE = re.compile(r'NodeBaseline "([a-z0-9.-]+)"')


def desired_condition(
    stored: NodeCondition | None, results: Mapping[str, BaselineResult], baselines: ActiveBaselines, now: str
) -> NodeCondition | None:
    """Returns the condition, which equals `stored` if nothing is to change. A Node that is not selected has none."""
    statuses = {each.status for each in results.values()}
    depends_on_unknown = stored and any(map(baselines.is_unknown, _NAMED_BASELINE.findall(stored.message)))
    if not baselines.is_current or (depends_on_unknown and "False" not in statuses):
        return stored
    if not (status := next((each for each in _REASONS if each in statuses), None)):
        return None
    parts = [_describe(name, result) for name, result in results.items() if result.status == status]
    message = ". ".join(each[: max(_MAX_MESSAGE // len(parts), 300)] for each in parts)[:_MAX_MESSAGE]
    since = stored.last_transition_time if stored and stored.status == status else now
    return NodeCondition(BASELINE_CONDITION, status, _REASONS[status], message, since)


def condition_patch(condition: NodeCondition | None) -> dict[str, object]:
    """Returns a strategic merge patch for the Node's status, which leaves all other conditions alone."""
    return {"status": {"conditions": [condition or {"type": BASELINE_CONDITION, "$patch": "delete"}]}}


def _describe(name: str, result: BaselineResult) -> str:
    if result.unknown:
        return f'The NodeBaseline "{name}" cannot be checked, because {result.unknown}'
    if result.deviations:
        return f'The NodeBaseline "{name}" is not met: {deviations_text(result)}'
    return f'The NodeBaseline "{name}" is met'
