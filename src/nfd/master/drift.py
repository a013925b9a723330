"""Limits on drift correction, so that a writer that undoes the master's writes cannot cause a write storm."""

from dataclasses import dataclass

from nfd.engine.patch import NodePatch

_BURST = 5
_INTERVAL_SECONDS = 5.0

_PROMPT_SECONDS = 15.0  # Another master's corrections are rate limited too.
_CONFLICT_SCORE = 6


@dataclass(slots=True)
class DriftRateLimiter:
    """A token bucket for one object: five corrections at once, then one every five seconds.

    A write corrects drift if the desired state has not changed since the object was last in sync.
    """

    _desired_hash: int | None = None
    _full_at: float = 0.0

    def delay(self, desired_hash: int, now: float) -> float:
        """Returns how long a write must wait."""
        if desired_hash != self._desired_hash:
            return 0
        return max(0, self._full_at - (_BURST - 1) * _INTERVAL_SECONDS - now)

    def record_sync(self, desired_hash: int, wrote: bool, now: float) -> None:
        if wrote and desired_hash == self._desired_hash:
            self._full_at = max(now, self._full_at) + _INTERVAL_SECONDS
        self._desired_hash = desired_hash

    def is_drift(self, desired_hash: int) -> bool:
        return desired_hash == self._desired_hash


@dataclass(slots=True)
class ConflictDetector:
    """Tells another master from a person, for one Node that has drifted.

    A master undoes a write promptly and every time. It also rewrites the tracking annotations, or sets the same other
    value again. A person who merely removes a key never counts.
    """

    _score: int = 0
    _written_at: float | None = None
    _last_values: int | None = None

    def record_write(self, now: float) -> None:
        self._written_at = now

    def is_conflict(self, correction: NodePatch, now: float) -> bool:
        """Counts the drift that this patch would correct, and returns whether to stop correcting it."""
        if self._written_at is None:
            return False  # It was counted already, and the correction is waiting for the rate limit.
        is_prompt, self._written_at = now - self._written_at < _PROMPT_SECONDS, None
        values = tuple(change for change in correction.changes if change.before is not None)
        repeats_values, self._last_values = bool(values) and hash(values) == self._last_values, hash(values)
        points = 2 if correction.corrects_ownership or not correction.changes else int(repeats_values)
        self._score = self._score + points if is_prompt else 0
        return points > 0 and self._score >= _CONFLICT_SCORE
