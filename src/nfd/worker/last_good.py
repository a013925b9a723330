"""A label that flaps evicts pods, so what was read before and now fails keeps its last value while the error lasts."""

import dataclasses
import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, cast

from nfd.daemon import log
from nfd.discovery.discoverer import USER_SOURCES
from nfd.discovery.feature import FeatureKey, FeatureResult


class _Use(NamedTuple):
    what: str
    until: float


class LastGoodCache:
    """Keeps the last good value of each key, and knows which of them stand in."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._values: dict[Hashable, Any] = {}
        self._in_use: dict[Hashable, _Use] = {}
        self._log = log.TransitionLogger("keeping the last value", "no longer keeping the last value")

    def last(self, key: Hashable) -> Any:
        return self._values.get(key)

    def remember(self, key: Hashable, value: object) -> None:
        self._values[key] = value
        self._end_use(key)

    def forget(self, key: Hashable) -> None:
        self._values.pop(key, None)
        self._end_use(key)

    def stand_in(self, key: Hashable, what: str, cause: str | None, seconds: float = math.inf) -> bool:
        """Returns whether there is a last value that has stood in for less than that many seconds."""
        now = self._clock()
        use = self._in_use.get(key)
        if use is None or math.isinf(use.until) != math.isinf(seconds):
            use = _Use(what, now + seconds)
        if key not in self._values or now >= use.until:
            self.forget(key)
            return False
        self._in_use[key] = use
        self._log.start(key, of=what, err=cause)
        return True

    def unreadable(self) -> set[str]:
        """Returns the features and files whose last value stands in for as long as their error lasts."""
        return {use.what for use in self._uses() if math.isinf(use.until)}

    def next_expiry(self) -> float:
        return min((use.until for use in self._uses() if use.until > self._clock()), default=math.inf)

    def _uses(self) -> list[_Use]:
        return list(self._in_use.values())  # A copy, because a read's thread may change them.

    def _end_use(self, key: Hashable) -> None:
        self._in_use.pop(key, None)
        self._log.end(key)


class LastGoodResults:
    """Replaces the result of a failed read with the last good one, which at first comes from the stored object."""

    def __init__(self, cache: LastGoodCache) -> None:
        self._cache = cache
        self._from_stored: set[FeatureKey] = set()

    def seed(self, stored: Iterable[FeatureResult]) -> None:
        for result in stored:
            self._cache.remember(result.key, result)
            self._from_stored.add(result.key)

    def last(self, key: FeatureKey) -> FeatureResult | None:
        return cast(FeatureResult | None, self._cache.last(key))

    def is_from_stored(self, key: FeatureKey) -> bool:
        """Returns whether this worker has yet to read the feature well."""
        return key in self._from_stored

    def or_last_good(self, result: FeatureResult) -> FeatureResult:
        """Returns the result, or the last good one if this one is worse."""
        last = self._cache.last(result.key)
        if last and self._is_worse(result, last):
            self._cache.stand_in(result.key, result.feature, result.errors[-1])
            return _fall_back(result, last)
        self._cache.remember(result.key, result)
        self._from_stored.discard(result.key)
        return result

    def with_last_labels(self, result: FeatureResult) -> FeatureResult:
        """Returns the result with the labels of the last good one, which it does not replace."""
        last = self._cache.last(result.key)
        return _unite(result, last) if last else result

    def with_nothing_taken_out(self, result: FeatureResult, cause: str) -> FeatureResult:
        """Returns the result with all that the last one had, for a pass in which mounts are lost.

        What comes from sysfs says nothing then. The other features may still gain elements and change their values.
        """
        last = self._cache.last(result.key) or FeatureResult(result.feature, result.kind)
        if result.uses_sysfs or result.kind == "instance":
            return dataclasses.replace(last, errors=(cause,))
        united = _unite(result, last)
        self._cache.remember(result.key, united)
        return united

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
            return False  # LastGoodFiles has replaced their files one by one.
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
    if last.value is None or result.source in USER_SOURCES:
        # What could be read counts as it is. The last result supplies what the rest may have had.
        return _unite(result, last)
    return dataclasses.replace(last, errors=result.errors)


def _unite(result: FeatureResult, last: FeatureResult) -> FeatureResult:
    """Returns the result with the labels, flags and attributes that only the last one has."""
    united = dataclasses.replace(
        result, labels=last.labels | result.labels, drop_in_rules=result.drop_in_rules or last.drop_in_rules
    )
    if last.value is None:
        return united
    if result.value is None:
        return dataclasses.replace(united, value=last.value, parts=last.parts)
    parts = result.parts
    if result.source in USER_SOURCES:
        missing = {name: value for name, value in last.value.items() if name not in result.value}
        parts = {"the stored object": missing, **parts}
    return dataclasses.replace(united, value=last.value | result.value, parts=parts)
