"""A label that flaps evicts pods, so what was read before and now fails keeps its last value for a while."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from nfd.daemon import log
from nfd.discovery.discoverer import USER_SOURCES
from nfd.discovery.feature import FeatureKey, FeatureResult

HOLD_SECONDS = 300.0


class LastGoodCache:
    """Keeps the last good value of each key, and limits how long it may be used."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._values: dict[Hashable, Any] = {}
        self._held_until: dict[Hashable, float] = {}
        self._log = log.TransitionLogger("keeping the last value", "no longer keeping the last value")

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
            self._log.start(key, **cause, limit="5m")
            return True
        self.forget(key)
        return False

    def next_expiry(self) -> float | None:
        return min((end for end in list(self._held_until.values()) if end > self._clock()), default=None)


class LastGoodResults:
    """Replaces the result of a failed read with the last good one, which at first comes from the stored object."""

    def __init__(self, cache: LastGoodCache) -> None:
        self._cache = cache
        self._from_stored: set[FeatureKey] = set()

    def seed(self, stored: Iterable[FeatureResult]) -> None:
        for result in stored:
            self._cache.remember(result.key, result)
            self._from_stored.add(result.key)

    def last_value(self, key: FeatureKey) -> object:
        return last.value if (last := self._cache.last(key)) else None

    def or_last_good(self, result: FeatureResult) -> FeatureResult:
        """Returns the result, or the last good one for five minutes if this one is worse."""
        last = self._cache.last(result.key)
        if last and self._is_worse(result, last) and self._cache.hold(result.key, feature=result.feature):
            return _fall_back(result, last)
        self._cache.remember(result.key, result)
        self._from_stored.discard(result.key)
        return result

    def last_good(self, failure: FeatureResult) -> FeatureResult:
        """Returns the last good result without a time limit, for a failure that says nothing about the host."""
        last = self._cache.last(failure.key)
        return _fall_back(failure, last) if last else failure

    def _is_worse(self, result: FeatureResult, last: FeatureResult) -> bool:
        """Returns whether the result has a new error. A file that has never been readable holds nothing."""
        if not result.errors or (last.value is None and not last.labels):
            return False
        if result.key in self._from_stored:
            # The errors of the earlier worker are not known, so an error counts as new if something is missing.
            if result.source in USER_SOURCES or last.value is None:
                return _lacks_names(result, last)
            return _size(result) < _size(last)
        if result.source in USER_SOURCES and not result.is_abandoned:
            return False  # LastGoodFiles has held their files one by one.
        return not set(result.errors) <= set(last.errors)


def _size(result: FeatureResult) -> int:
    """Returns the number of labels, flags and values that are not empty."""
    if result.kind == "flag":
        return len(result.labels) + len(result.value or ())
    groups = (result.value or []) if result.kind == "instance" else [result.value or {}]
    return len(result.labels) + sum(1 for group in groups for value in group.values() if value)


def _lacks_names(result: FeatureResult, last: FeatureResult) -> bool:
    return bool(last.labels.keys() - result.labels.keys() or set(last.value or ()) - set(result.value or ()))


def _fall_back(result: FeatureResult, last: FeatureResult) -> FeatureResult:
    labels = last.labels | result.labels
    if last.value is None:  # The custom rules, or a feature of which only the labels are published.
        return dataclasses.replace(result, labels=labels, drop_in_rules=last.drop_in_rules or result.drop_in_rules)
    if result.source not in USER_SOURCES or result.value is None:
        return dataclasses.replace(last, errors=result.errors)
    # The files that could be read count as they are. The stored object supplies what the others may have had.
    missing = {name: value for name, value in last.value.items() if name not in result.value}
    parts = {"the stored object": missing, **result.parts}
    return dataclasses.replace(result, value=missing | result.value, labels=labels, parts=parts)
