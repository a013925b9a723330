"""Limits on the correction of drift, so that a writer that undoes the master's writes cannot cause a write storm."""

import math
from collections.abc import Iterable, Set
from dataclasses import dataclass

from nfd.engine.holds.policy import Hold
from nfd.engine.outputs import OutputId
from nfd.engine.ownership import own_annotations
from nfd.engine.patch import NodePatch

_BURST = 5
_INTERVAL_SECONDS = 5.0

_PROMPT_SECONDS = 15.0  # Another master's corrections are rate limited too.
_CONFLICT_SCORE = 6
_CONFLICT_SECONDS = 3600  # After that the master tries one write, to see whether the other master is gone.


@dataclass(slots=True)
class Drift:
    """The corrections of one object. A write is one if the desired state is the same as when it was last in sync.

    They pass a token bucket: five at once, then one every five seconds. They stop if another master is undoing them.
    """

    conflict_ends_at: float = math.inf
    _desired_hash: int | None = None
    _full_at: float = 0.0
    _corrected_at: float | None = None
    _last_values: int | None = None
    _score: int = 0
    _contested: Set[OutputId] = frozenset()

    def delay(self, desired_hash: int, now: float) -> float:
        """Returns how long a write must wait."""
        if desired_hash != self._desired_hash:
            return 0
        return max(0, self._full_at - (_BURST - 1) * _INTERVAL_SECONDS - now)

    def record_write(self, desired_hash: int, now: float) -> None:
        if desired_hash == self._desired_hash:
            self._full_at = max(now, self._full_at) + _INTERVAL_SECONDS
            self._corrected_at = now

    def record_sync(self, desired_hash: int) -> None:
        self._desired_hash = desired_hash

    def finds_conflict(self, correction: NodePatch, instance: str, desired_hash: int, now: float) -> bool:
        """Counts the drift that this patch would correct, and returns whether its keys are contested from now on.

        A master undoes a write promptly and every time. It also rewrites the tracking annotations, or sets the same
        other value again. A person who merely removes a key never counts.
        """
        if not correction.patches or desired_hash != self._desired_hash or self._corrected_at is None:
            return False
        is_prompt = now - self._corrected_at < _PROMPT_SECONDS
        self._corrected_at = None
        values = tuple(change for change in correction.changes if change.before is not None)
        repeats_values = bool(values) and hash(values) == self._last_values
        self._last_values = hash(values)
        points = 2 if correction.corrects_ownership or not correction.changes else int(repeats_values)
        self._score = self._score + points if is_prompt else 0
        if not points or self._score < _CONFLICT_SCORE:
            return False
        self._contested |= {change.output for change in correction.changes} or {own_annotations(instance)}
        self.conflict_ends_at = now + _CONFLICT_SECONDS
        self._full_at = 0.0
        return True

    def contested(self, now: float) -> Set[OutputId]:
        """Returns the keys that the master no longer corrects."""
        if now >= self.conflict_ends_at:
            self._end_conflict()
        return self._contested

    def narrow_conflict(self, holds: Iterable[Hold]) -> None:
        """Ends the conflict over the keys that no longer differ."""
        if self._contested:
            self._contested = self._contested & {hold.change.output for hold in holds}
            if not self._contested:
                self._end_conflict()

    def _end_conflict(self) -> None:
        self._contested = frozenset()
        self.conflict_ends_at = math.inf
