"""Limits the time of a read. A driver or a network file system can block one forever, and no signal ends that."""

import asyncio
import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

READ_SECONDS = 10.0


class _Call(Generic[T]):
    def __init__(self, function: Callable[[], T]) -> None:
        self._function = function
        self.started_at = time.monotonic()
        self.outcome: Future[T] = Future()
        self.outcome.set_running_or_notify_cancel()

    def run(self) -> None:
        self.started_at = time.monotonic()
        try:
            self.outcome.set_result(self._function())
        except Exception as error:
            self.outcome.set_exception(error)


class TimedReads:
    """Gives up on a read that takes too long, and starts no further one of its key until it has returned."""

    def __init__(self, seconds: float = READ_SECONDS) -> None:
        self.seconds = seconds
        self._blocked: dict[Hashable, _Call[Any]] = {}

    async def run(self, reads: Mapping[K, Callable[[], T]]) -> dict[K, T]:
        """Runs the reads in order, and returns the results of those that finish in time."""
        self._blocked = {key: call for key, call in self._blocked.items() if not call.outcome.done()}
        calls = {key: _Call(read) for key, read in reads.items() if key not in self._blocked}
        await self._start_all(deque(calls.values()))
        results = {}
        for key, call in calls.items():
            if not call.outcome.done():
                remaining = call.started_at + self.seconds - time.monotonic()
                await asyncio.wait([asyncio.wrap_future(call.outcome)], timeout=remaining)
            if call.outcome.done():
                results[key] = call.outcome.result()
            else:
                self._blocked[key] = call
        return results

    async def _start_all(self, waiting: deque[_Call[T]]) -> None:
        """Runs the calls in one thread, and hands the rest to a new one whenever a call stalls.

        One device can block several features, and their time limits must not add up.
        """

        def run_waiting() -> None:
            with contextlib.suppress(IndexError):
                while True:
                    waiting.popleft().run()

        while waiting:
            thread, left = in_daemon_thread(run_waiting), None
            while waiting and len(waiting) != left:
                left = len(waiting)
                await asyncio.wait([thread], timeout=self.seconds / 10)


def in_daemon_thread(function: Callable[[], T]) -> asyncio.Future[T]:
    """Runs the function like asyncio.to_thread, except that the exit of the process does not wait for it."""
    call = _Call(function)
    threading.Thread(target=call.run, daemon=True).start()
    return asyncio.wrap_future(call.outcome)
