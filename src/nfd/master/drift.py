"""A rate limit on drift correction, so that a writer that undoes the master's writes cannot cause a write storm."""

from dataclasses import dataclass

_BURST = 5
_INTERVAL_SECONDS = 5.0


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
