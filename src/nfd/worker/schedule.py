"""When to look, and when to publish. Retries have their own pace, so an outage of the API server stops no pass."""

import asyncio
import contextlib
import itertools
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Generic, TypeVar

from nfd.daemon import log
from nfd.kube.backoff import backoff
from nfd.kube.client import ApiError

T = TypeVar("T")

QUIET_SECONDS = 0.1
LONGEST_BURST_SECONDS = 0.5
FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 30.0


def now() -> float:
    return asyncio.get_running_loop().time()


async def passes(
    interval: float | None, changed: asyncio.Event, extra_pass: Callable[[], float | None]
) -> AsyncIterator[bool]:
    """Yields whether features.d alone is to be read: False at once and at a fixed rate, True after each change."""
    tick = now()
    changed.clear()
    while True:
        yield False
        if tick <= now():  # Ticks that a slow pass has missed are not made up for.
            tick = tick + interval * (1 + (now() - tick) // interval) if interval else math.inf
        while now() < (due := min(tick, extra_pass() or math.inf)) and await _wait(changed, due):
            await _settle(changed)
            yield True


async def _settle(changed: asyncio.Event) -> None:
    """Lets a burst end, such as a file that is removed and made again."""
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


async def persist(
    what: str, attempt: Callable[[], Awaitable[T]], is_final: Callable[[ApiError], bool] = lambda _: False
) -> T:
    """Tries until it works. An outage is logged when it starts, when its cause changes, and when it ends."""
    told = None
    for failures in itertools.count(1):
        try:
            result = await attempt()
            break
        except ApiError as error:
            if is_final(error):
                raise
            if error.status != told:
                log.error(f"cannot {what}; trying again, less and less often", err=error)
            told = error.status
            await asyncio.sleep(max(error.retry_after, backoff(failures, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)))
    if told is not None:
        log.info(f"able to {what} again", attempts=failures)
    return result


class Outbox(Generic[T]):
    """The latest value, on its way out. Those that were overtaken during an outage are never sent."""

    _value: T

    def __init__(self) -> None:
        self._fresh, self._tried = asyncio.Event(), asyncio.Event()
        self._is_failing = False

    async def put(self, value: T) -> None:
        """Waits for one attempt to send it, except during an outage."""
        self._value = value
        self._fresh.set()
        self._tried.clear()
        if not self._is_failing:
            await self._tried.wait()

    async def deliver(self, send: Callable[[T, float], Awaitable[float | None]]) -> None:
        """For ever. `send` gets the time too, and may return a time at which it wants to be called again."""

        async def attempt() -> float | None:
            self._fresh.clear()
            try:
                due = await send(self._value, now())
                self._is_failing = False
                return due
            except ApiError:
                self._is_failing = True
                raise
            finally:
                self._tried.set()

        due = None
        while True:
            await _wait(self._fresh, due)
            due = await persist("publish the NodeFeature", attempt)
