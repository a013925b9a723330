"""Limits the time of a read. A driver or a network file system can block one forever, and no signal ends that."""

import asyncio
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

READ_SECONDS = 10.0


class TimedReads:
    """Gives up on a read that takes too long, and starts no further one of its key until it has returned."""

    def __init__(self, seconds: float = READ_SECONDS) -> None:
        self.seconds = seconds
        self._running: dict[Hashable, asyncio.Future[Any]] = {}

    async def run(self, key: Hashable, read: Callable[[], T]) -> T:
        """Raises TimeoutError if the read takes too long, and at once while an earlier one is still blocked."""
        if key in self._running:
            raise TimeoutError
        self._running[key] = outcome = in_daemon_thread(read)
        outcome.add_done_callback(lambda _: self._running.pop(key))
        async with asyncio.timeout(self.seconds):
            return await asyncio.shield(outcome)


def in_daemon_thread(function: Callable[[], T]) -> asyncio.Future[T]:
    """Runs the function like asyncio.to_thread, except that the exit of the process does not wait for it."""
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()
    threading.Thread(target=_complete, args=(outcome, function), daemon=True).start()
    return asyncio.wrap_future(outcome)


def _complete(outcome: Future[T], function: Callable[[], T]) -> None:
    try:
        outcome.set_result(function())
    except Exception as error:
        outcome.set_exception(error)
