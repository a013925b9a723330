"""A label that flaps evicts pods, so what was read before and now fails keeps its last value for a while."""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

from nfd.daemon import log
from nfd.discovery.labels import USER_SOURCES
from nfd.discovery.reading import FeatureResult

HOLD_SECONDS = 300.0


class Bridge:
    """The last good value of each key."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._values: dict[Hashable, Any] = {}
        self._held_until: dict[Hashable, float] = {}
        self._log = log.TransitionLogger(
            "keeping the last value for up to five minutes", "no longer keeping the last value"
        )

    def last(self, key: Hashable) -> Any:
        return self._values.get(key)

    def remember(self, key: Hashable, value: object) -> None:
        self.forget(key)
        self._values[key] = value

    def forget(self, key: Hashable) -> None:
        self._values.pop(key, None)
        self._held_until.pop(key, None)
        self._log.end(key)

    def hold(self, key: Hashable, **cause: object) -> bool:
        """Whether there is a last value that may still stand in."""
        now = self._clock()
        if key in self._values and now < self._held_until.setdefault(key, now + HOLD_SECONDS):
            self._log.start(key, **cause)
            return True
        self.forget(key)
        return False

    def next_end(self) -> float | None:
        return min((end for end in self._held_until.values() if end > self._clock()), default=None)

    def steady(self, reading: FeatureResult) -> FeatureResult:
        """The reading, or the last one if this one met a failure that the last did not.

        So one failing file of one device holds its feature, and a file that has never been readable holds nothing.
        """
        if reading.source in USER_SOURCES:  # Their files are bridged one by one.
            return reading
        key = reading.feature, reading.kind
        last: FeatureResult | None = self.last(key)
        is_worse = last and last.value is not None and not set(reading.failures) <= set(last.failures)
        if last and is_worse and self.hold(key, feature=reading.feature):
            return dataclasses.replace(last, failures=reading.failures)
        self.remember(key, reading)
        return reading
