"""Rules are evaluated on the event loop, so their evaluation must leave time for probes, watches and the Lease."""

import asyncio
import time
from typing import TypeVar

from nfd.engine.steps import Steps

T = TypeVar("T")

_SLICE_SECONDS = 0.002


class TimeSlicer:
    """Runs one computation at a time, and yields to the event loop every 2 ms."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    async def run(self, steps: Steps[T], seconds: dict[str, float] | None = None) -> T:
        """Returns the computation's result. The time of each named step is added to `seconds`."""
        async with self._lock:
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
                    await asyncio.sleep(0)
                    slice_began = now = time.perf_counter()
                step_began = now
