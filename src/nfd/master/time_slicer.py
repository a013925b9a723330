"""Rules are evaluated on the event loop, so their evaluation must leave time for probes, watches and the Lease."""

import asyncio
import time
from typing import TypeVar

from nfd.engine.steps import Steps

T = TypeVar("T")

_SLICE_SECONDS = 0.002
_LONG_STEP_SECONDS = 0.05


class TimeSlicer:
    """Runs computations one at a time, and yields to the event loop every 2 ms.

    A computation with priority does not wait for one without: that one pauses at the end of its slice.
    """

    def __init__(self) -> None:
        self._lock, self._priority_lock = asyncio.Lock(), asyncio.Lock()

    async def run(self, steps: Steps[T], seconds: dict[str, float] | None = None, *, priority: bool = False) -> T:
        """Returns the computation's result. The time of each named step is added to `seconds`."""
        async with self._priority_lock if priority else self._lock:
            slice_began = step_began = time.perf_counter()
            while True:
                try:
                    name = next(steps)
                except StopIteration as end:
                    result: T = end.value
                    return result
                now = time.perf_counter()
                if name is not None and seconds is not None:
                    seconds[name] = seconds.get(name, 0) + now - step_began
                if now - slice_began > _SLICE_SECONDS:
                    # A request needs several turns of the loop, and must not wait for a long step in each of them.
                    await asyncio.sleep(_LONG_STEP_SECONDS if now - step_began > _LONG_STEP_SECONDS else 0)
                    if not priority:
                        async with self._priority_lock:
                            pass
                    slice_began = now = time.perf_counter()
                step_began = now
