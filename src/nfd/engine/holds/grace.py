"""Finds what a Node is still waiting for: a NodeFeature that went with its pod, or the objects of a deleted CRD.

The record says what is awaited, and stops saying so when the grace period is over. Only the period's start is kept in
memory. It starts again after an outage or under a new leader, so that workers always get a whole one.
"""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from nfd.engine.holds.reasons import HoldReason
from nfd.engine.holds.record import Record
from nfd.engine.inputs import REQUIRED_KINDS, NodeInputs


@dataclass
class Waiting:
    features: dict[str, HoldReason] = field(default_factory=dict)
    """The missing NodeFeatures whose grace period is running, each with the reason of that hold."""
    crds: set[str] = field(default_factory=set)
    """The kinds whose objects may have gone with their CRD."""
    noticed: dict[Hashable, float] = field(default_factory=dict)
    ends_at: float = math.inf


def find_waiting(record: Record, inputs: NodeInputs, noticed: Mapping[Hashable, float], now: float) -> Waiting:
    """`noticed` is that of the Node's last decision."""
    waiting = Waiting()
    period = inputs.settings.config.safety.grace_period
    if period <= 0:
        return waiting

    def is_running(name: str, since: float) -> bool:
        waiting.noticed[name] = since
        current_since = [inputs.health[kind].current_since for kind in REQUIRED_KINDS]
        end = max(since, *(math.inf if time is None else time for time in current_since)) + period
        if now < end:
            waiting.ends_at = min(waiting.ends_at, end)
        return now < end

    for name in record.awaited.keys() - map(inputs.name_of, inputs.objects):
        if is_running(name, noticed.get(name, now)):
            waiting.features[name] = record.awaited[name]
    for kind, health in inputs.health.items():
        returned_at = health.crd_returned_at or -math.inf
        is_just_back = now < returned_at + period
        since = returned_at if is_just_back else noticed.get(kind, now)
        if health.is_crd_missing or ((is_just_back or kind in record.crds) and is_running(kind, since)):
            waiting.crds.add(kind)
    return waiting
