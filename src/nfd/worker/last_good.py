"""A label that flaps evicts pods, so what was read before and now fails keeps its last value for a while."""

import dataclasses
from collections.abc import Callable, Hashable
from typing import Any

from nfd.daemon import log
from nfd.discovery.discoverer import USER_SOURCES
from nfd.discovery.feature import FeatureResult

HOLD_SECONDS = 300.0


class LastGoodCache:
    """Keeps the last good value of each key, and limits how long it may be used."""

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
        """Returns whether there is a last value that may still be used."""
        now = self._clock()
        if key in self._values and now < self._held_until.setdefault(key, now + HOLD_SECONDS):
            self._log.start(key, **cause)
            return True
        self.forget(key)
        return False

    def next_expiry(self) -> float | None:
        return min((end for end in self._held_until.values() if end > self._clock()), default=None)

    def or_last_good(self, result: FeatureResult) -> FeatureResult:
        """Returns the result, or the last one if this one has an error that the last did not have.

        So one failing file of one device holds its feature, and a file that has never been readable holds nothing.
        """
        if result.source in USER_SOURCES:  # LastGoodFiles holds their files one by one.
            return result
        key = result.feature, result.kind
        last: FeatureResult | None = self.last(key)
        is_worse = last and last.value is not None and not set(result.errors) <= set(last.errors)
        if last and is_worse and self.hold(key, feature=result.feature):
            return dataclasses.replace(last, errors=result.errors)
        self.remember(key, result)
        return result
