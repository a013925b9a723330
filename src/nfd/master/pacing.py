"""Two brakes: on how long evaluation may keep the event loop, and on how often an object is repaired."""

import asyncio
import time

_SLICE_SECONDS = 0.002
_REPAIR_BURST = 5
_REPAIR_SECONDS = 5.0


class Turn:
    """The right to compute. Its holder pauses often, and while it pauses probes, watches and the Lease get the loop."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._ends = 0.0

    async def __aenter__(self) -> None:
        await self._lock.acquire()
        self._ends = time.perf_counter() + _SLICE_SECONDS

    async def __aexit__(self, *_: object) -> None:
        self._lock.release()

    def is_over(self) -> bool:
        return time.perf_counter() > self._ends

    async def pause(self) -> None:
        await asyncio.sleep(0)
        self._ends = time.perf_counter() + _SLICE_SECONDS


class RepairLimit:
    """Against a writer that undoes our work: five repairs of an object at once, then one every five seconds.

    A write is a repair if what we want has not changed since the object was last right.
    """

    def __init__(self) -> None:
        self._wanted: dict[str, int] = {}
        self._paid_until: dict[str, float] = {}

    def delay(self, key: str, wanted: int, now: float) -> float:
        """How long a write must wait. `wanted` is a hash."""
        if self._wanted.get(key) != wanted:
            return 0
        return max(0, self._paid_until.get(key, now) - (_REPAIR_BURST - 1) * _REPAIR_SECONDS - now)

    def settled(self, key: str, wanted: int, wrote: bool, now: float) -> None:
        if wrote and self._wanted.get(key) == wanted:
            self._paid_until[key] = max(now, self._paid_until.get(key, now)) + _REPAIR_SECONDS
        self._wanted[key] = wanted

    def forget(self, key: str) -> None:
        self._wanted.pop(key, None)
        self._paid_until.pop(key, None)
