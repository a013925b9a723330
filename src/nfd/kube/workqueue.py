"""A work queue with the guarantees of client-go's, and three priorities.

A key is queued at most once, is never processed twice at the same time, and is processed again if it was added while
it was being processed.
"""

import asyncio
from collections import OrderedDict

_SHORTEST_DELAY = 0.001  # A delay that is only a rounding error would end before the clock has moved.


class WorkQueue:
    def __init__(self) -> None:
        self._priority: OrderedDict[str, None] = OrderedDict()
        self._normal: OrderedDict[str, None] = OrderedDict()
        self._last: OrderedDict[str, None] = OrderedDict()
        self._processing: set[str] = set()
        self._dirty: dict[str, bool] = {}  # Keys that were added while being processed, and whether with priority.
        self._postponed: set[str] = set()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._not_empty = asyncio.Event()

    def __len__(self) -> int:
        """Returns the number of keys that are waiting or being processed."""
        return len(self._priority) + len(self._normal) + len(self._last) + len(self._processing)

    @property
    def has_waiting_keys(self) -> bool:
        """Returns whether any key is waiting, other than those that `add_last` has postponed."""
        return bool(self._priority or self._normal)

    def add(self, key: str, *, priority: bool = False) -> None:
        """Queues a key. One with priority goes ahead of all keys without."""
        if key in self._processing:
            self._dirty[key] = priority or self._dirty.get(key, False)
            return
        self._last.pop(key, None)
        if priority:
            self._normal.pop(key, None)
            self._priority[key] = None
        elif key not in self._priority:
            self._normal[key] = None
        self._not_empty.set()

    def add_last(self, key: str) -> None:
        """Queues a key that is being processed again, for when nothing else is waiting."""
        self._postponed.add(key)

    def add_after(self, key: str, seconds: float) -> None:
        """Queues a key after a delay. Of several delays for one key, the one that ends first counts."""
        loop = asyncio.get_running_loop()
        seconds = max(seconds, _SHORTEST_DELAY)
        if timer := self._timers.get(key):
            if timer.when() <= loop.time() + seconds:
                return
            timer.cancel()
        self._timers[key] = loop.call_later(seconds, self._add_delayed, key)

    async def get(self) -> str:
        """Waits for a key and returns it. The caller must pass it to `done` afterwards."""
        while not (waiting := self._priority or self._normal or self._last):
            self._not_empty.clear()
            await self._not_empty.wait()
        key, _ = waiting.popitem(last=False)
        self._processing.add(key)
        return key

    def done(self, key: str) -> None:
        self._processing.remove(key)
        if key in self._dirty:
            self.add(key, priority=self._dirty.pop(key))
        elif key in self._postponed:
            self._last[key] = None
            self._not_empty.set()
        self._postponed.discard(key)

    def _add_delayed(self, key: str) -> None:
        del self._timers[key]
        self.add(key)
