"""Decides from readings of error counters which faults are present.

Some counters are judged by their count since boot, and others by how much they have risen within a window. A rise is
the difference between two of our own readings, so an old count is none, and neither is a counter that was reset.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

WARNING = "warning"
FATAL = "fatal"

UNRESPONSIVE = "unresponsive"
LINK_FLAPPING = "link_flapping"
RDMA_ERRORS = "rdma_errors"
PCIE_ERRORS = "pcie_errors"
MEMORY_ERRORS = "memory_errors"
KINDS = UNRESPONSIVE, LINK_FLAPPING, RDMA_ERRORS, PCIE_ERRORS, MEMORY_ERRORS


class Fault(NamedTuple):
    kind: str
    address: str
    severity: str


class Threshold(NamedTuple):
    """Exceeding the limit is a fault of that kind and severity."""

    kind: str
    severity: str
    limit: int
    is_rate: bool


class ErrorCounter(NamedTuple):
    name: str
    address: str
    threshold: Threshold

    @property
    def fault(self) -> Fault:
        return Fault(self.threshold.kind, self.address, self.threshold.severity)


Readings = Mapping[ErrorCounter, int | None]
"""The count of each counter that exists. It is None if the counter cannot be read."""


class _Rise(NamedTuple):
    time: float
    amount: float


class _Trend(NamedTuple):
    last_count: int
    read_at: float
    rises: tuple[_Rise, ...] = ()


@dataclass(frozen=True)
class FaultState:
    trends: Mapping[ErrorCounter, _Trend] = field(default_factory=dict)
    last_rises: Mapping[Fault, float] = field(default_factory=dict)
    """The present faults that come from a rate, each with the time of its last rise."""
    by_count: frozenset[Fault] = frozenset()
    """The present faults that come from a count since boot."""

    @classmethod
    def resumed(cls, published: Iterable[Fault], thresholds: Iterable[Threshold], now: float) -> Self:
        """Returns the state after a restart. The times of earlier rises are lost, so the window starts again."""
        faults = frozenset(published)
        rates = {(threshold.kind, threshold.severity) for threshold in thresholds if threshold.is_rate}
        return cls({}, {fault: now for fault in faults if (fault.kind, fault.severity) in rates}, faults)

    @property
    def faults(self) -> set[Fault]:
        return {*self.last_rises, *self.by_count}


def observe(state: FaultState, readings: Readings, now: float, window: float) -> FaultState:
    """Returns the state after these readings."""
    trends = {}
    last_rises = {fault: time for fault, time in state.last_rises.items() if now - time < window}
    by_count = set()
    for counter, count in readings.items():
        limit = counter.threshold.limit
        if not counter.threshold.is_rate:
            if counter.fault in state.by_count if count is None else count > limit:
                by_count.add(counter.fault)
            continue
        trend = state.trends.get(counter)
        if count is None:
            if trend:
                trends[counter] = trend
        elif trend is None or count <= trend.last_count:
            trends[counter] = _Trend(count, now, trend.rises if trend else ())
        else:
            # More rises than the limit exceed it whatever their size, so older ones need not be kept.
            rises = (*_within(window, trend.rises, now), _rise(trend, count, now, window))[-limit - 1 :]
            trends[counter] = _Trend(count, now, rises)
            if counter.fault in last_rises or sum(rise.amount for rise in rises) > limit:
                last_rises[counter.fault] = now
    return FaultState(trends, last_rises, frozenset(by_count))


def _within(window: float, rises: Iterable[_Rise], now: float) -> list[_Rise]:
    return [rise for rise in rises if now - rise.time < window]


def _rise(trend: _Trend, count: int, now: float, window: float) -> _Rise:
    """Returns the rise since the last reading. If that is longer ago than the window, only a share of it counts."""
    elapsed = now - trend.read_at
    share = window / elapsed if elapsed > window else 1
    return _Rise(now, (count - trend.last_count) * share)


def worst(faults: Iterable[Fault]) -> list[Fault]:
    """Returns one fault for each kind and address, in order."""
    present = set(faults)
    return sorted(
        fault for fault in present if fault.severity == FATAL or fault._replace(severity=FATAL) not in present
    )
