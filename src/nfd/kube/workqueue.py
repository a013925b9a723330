"""A queue of keys. Bursts merge, no key is handled twice at once, and a change during handling runs it again."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from nfd.kube.backoff import backoff
from nfd.kube.client import ApiError

K = TypeVar("K", bound=Hashable)

_FIRST_RETRY, _LONGEST_RETRY = 0.05, 60.0


class WorkQueue(Generic[K]):
    def __init__(self) -> None:
        self._urgent: OrderedDict[K, None] = OrderedDict()
        self._bulk: OrderedDict[K, None] = OrderedDict()
        self._active: set[K] = set()
        self._again: dict[K, bool] = {}  # Active keys that were added meanwhile, and whether urgently.
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._failures: dict[K, int] = {}
        self._filled = asyncio.Event()

    def __len__(self) -> int:
        """Keys that are waiting or being handled."""
        return len(self._urgent) + len(self._bulk) + len(self._active)

    def add(self, key: K, *, urgent: bool = False) -> None:
        """An urgent key goes ahead of all others."""
        if key in self._active:
            self._again[key] = urgent or self._again.get(key, False)
            return
        if urgent:
            self._bulk.pop(key, None)
            self._urgent[key] = None
        elif key not in self._urgent:
            self._bulk[key] = None
        self._filled.set()

    def add_after(self, key: K, seconds: float) -> None:
        """Of several such calls for a key, the one that is due first counts."""
        loop = asyncio.get_running_loop()
        if timer := self._timers.get(key):
            if timer.when() <= loop.time() + seconds:
                return
            timer.cancel()
        self._timers[key] = loop.call_later(seconds, self._due, key)

    async def run(
        self, handle: Callable[[K], Awaitable[None]], workers: int, failed: Callable[[K, Exception, int], None]
    ) -> None:
        """Handles keys for ever. One that raises is reported, with its failures in a row, and retried later."""
        async with asyncio.TaskGroup() as tasks:
            for _ in range(workers):
                tasks.create_task(self._work(handle, failed))

    async def _work(self, handle: Callable[[K], Awaitable[None]], failed: Callable[[K, Exception, int], None]) -> None:
        while True:
            key = await self._take()
            try:
                await handle(key)
                self._failures.pop(key, None)
            except Exception as error:
                failures = self._failures[key] = self._failures.get(key, 0) + 1
                asked = error.retry_after if isinstance(error, ApiError) else 0
                self.add_after(key, max(asked, backoff(failures, _FIRST_RETRY, _LONGEST_RETRY)))
                failed(key, error, failures)
            except asyncio.CancelledError:
                self._again.setdefault(key, False)
                raise
            finally:
                self._active.remove(key)
                if key in self._again:
                    self.add(key, urgent=self._again.pop(key))
            await asyncio.sleep(0)

    async def _take(self) -> K:
        while not (waiting := self._urgent or self._bulk):
            self._filled.clear()
            await self._filled.wait()
        key, _ = waiting.popitem(last=False)
        self._active.add(key)
        return key

    def _due(self, key: K) -> None:
        del self._timers[key]
        self.add(key)
