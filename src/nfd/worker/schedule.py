"""Schedules passes and publications. Retries run separately, so an outage of the API server stops no pass."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Generic, TypeVar

from nfd.kube.errors import ApiError
from nfd.kube.retry import retry_forever

T = TypeVar("T")

EVERYTHING = ""
"""The prefix that the name of every feature has."""

QUIET_SECONDS = 0.1
LONGEST_BURST_SECONDS = 0.5


def now() -> float:
    return asyncio.get_running_loop().time()


class PassRequests:
    """The features to read before the next timed pass, by the prefixes of their names."""

    def __init__(self) -> None:
        self.prefixes: set[str] = set()
        self.added = asyncio.Event()

    def add(self, prefix: str) -> None:
        self.prefixes.add(prefix)
        self.added.set()

    def take(self) -> set[str]:
        taken = self.prefixes
        self.prefixes = set()
        self.added.clear()
        return taken


async def passes(
    interval: float | None, requests: PassRequests, extra_pass: Callable[[], float]
) -> AsyncIterator[set[str]]:
    """Yields the prefixes of the features to read: all of them at once and at a fixed rate, and others on request."""
    tick = now()
    requests.take()
    while True:
        yield {EVERYTHING}
        if tick <= now():  # Ticks that a slow pass has missed are not made up for.
            tick = tick + interval * (1 + (now() - tick) // interval) if interval else math.inf
        while now() < (due := min(tick, extra_pass())) and await _wait(requests.added, due):
            if EVERYTHING not in requests.prefixes:  # Whoever asks for that has waited already.
                await wait_for_quiet(requests.added)
            yield requests.take()


async def wait_for_quiet(changed: asyncio.Event) -> None:
    """Waits for the end of a burst of changes, such as a file that is removed and created again."""
    latest = now() + LONGEST_BURST_SECONDS
    while changed.is_set() and now() < latest:
        changed.clear()
        await asyncio.sleep(QUIET_SECONDS)
    changed.clear()


async def _wait(event: asyncio.Event, until: float | None) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout_at(None if until == math.inf else until):
            return await event.wait()
    return False


class LatestValueQueue(Generic[T]):
    """A queue that keeps only the latest value, so those that are replaced during an outage are never sent."""

    _value: T

    def __init__(self) -> None:
        self._has_new_value, self._attempted = asyncio.Event(), asyncio.Event()
        self._is_failing = False

    async def put(self, value: T) -> None:
        """Waits for one attempt to send it, except during an outage."""
        self._value = value
        self._has_new_value.set()
        self._attempted.clear()
        if not self._is_failing:
            await self._attempted.wait()

    async def deliver(self, send: Callable[[T, float], Awaitable[float | None]]) -> None:
        """Sends values forever. `send` gets the time too, and may return a time at which to call it again."""

        async def attempt() -> float | None:
            self._has_new_value.clear()
            try:
                due = await send(self._value, now())
                self._is_failing = False
                return due
            except ApiError:
                self._is_failing = True
                raise
            finally:
                self._attempted.set()

        due = None
        while True:
            await _wait(self._has_new_value, due)
            due = await retry_forever("publish the NodeFeature", attempt)
