"""The shape of every controller: event handlers add keys to a queue, and workers reconcile one key at a time."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from nfd.daemon import log
from nfd.kube.backoff import backoff
from nfd.kube.errors import ApiError
from nfd.kube.workqueue import WorkQueue

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.05, 60.0


@dataclass(frozen=True)
class Result:
    requeue_after: float | None = None
    """The seconds after which to reconcile the key again, even if no event comes."""


class Controller:
    """Calls `reconcile` for each queued key. If it raises, the key is retried with exponential backoff."""

    def __init__(self, kind: str, reconcile: Callable[[str], Awaitable[Result]], workers: int = 1) -> None:
        self.queue = WorkQueue()
        self.failures: dict[str, int] = {}
        """The number of consecutive failures of each key that is failing."""
        self._kind, self._reconcile, self._workers = kind, reconcile, workers
        self._errors = log.TransitionLogger("reconcile failed, retrying", "reconcile succeeds again")

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(self._workers):
                tasks.create_task(self._work())

    async def _work(self) -> None:
        while True:
            key = await self.queue.get()
            try:
                result = await self._reconcile(key)
            except Exception as error:
                self._retry(key, error)
            else:
                if self.failures.pop(key, 0) and not self.failures:
                    self._errors.replace({})
                if result.requeue_after is not None:
                    self.queue.add_after(key, result.requeue_after)
            finally:
                self.queue.done(key)
            await asyncio.sleep(0)

    def _retry(self, key: str, error: Exception) -> None:
        failures = self.failures[key] = self.failures.get(key, 0) + 1
        delay = backoff(failures, _FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS)
        self.queue.add_after(key, max(delay, error.retry_after) if isinstance(error, ApiError) else delay)
        # An outage fails every key in the same way, so errors are logged by their status, not by their key.
        cause = error.status if isinstance(error, ApiError) else type(error).__name__
        if cause not in self._errors and not isinstance(error, ApiError):
            log.crash("internal error", error)
        self._errors.start(cause, kind=self._kind, firstKey=key, err=error)
