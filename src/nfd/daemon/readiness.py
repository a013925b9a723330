"""What a daemon answers on /readyz: it is ready once it has started, unless something keeps failing."""

import time
from collections.abc import Callable

TOLERATED_SECONDS = 30


class Readiness:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._has_started = False
        self._deadlines: dict[str, float] = {}

    def started(self) -> None:
        """Records that the first list or publication has succeeded."""
        self._has_started = True

    def failing(self, activity: str, tolerated_seconds: float = TOLERATED_SECONDS) -> None:
        """Records a failure of an activity, such as "watching Nodes". The time counts from the first in a row."""
        self._deadlines.setdefault(activity, self._clock() + tolerated_seconds)

    def working(self, activity: str) -> None:
        self._deadlines.pop(activity, None)

    def problem(self) -> str | None:
        """Returns why the daemon is not ready, if it is not."""
        now = self._clock()
        overdue = sorted(activity for activity, deadline in self._deadlines.items() if deadline <= now)
        if overdue:
            return f"{' and '.join(overdue)} keeps failing"
        return None if self._has_started else "it is starting"
