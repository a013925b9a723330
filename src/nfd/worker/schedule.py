"""Schedules passes and publications. Retries run separately, so an outage of the API server stops no pass."""

import asyncio
import contextlib
import itertools
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Generic, TypeVar

from nfd.daemon import log
from nfd.kube.backoff import backoff
from nfd.kube.errors import ApiError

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
            await _debounce(changed)
            yield True


async def _debounce(changed: asyncio.Event) -> None:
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


async def retry_forever(
    what: str, attempt: Callable[[], Awaitable[T]], is_final: Callable[[ApiError], bool] = lambda _: False
) -> T:
    """Retries until it succeeds. An outage is logged when it starts, when its cause changes, and when it ends."""
    logged_status = None
    for failures in itertools.count(1):
        try:
            result = await attempt()
            break
        except ApiError as error:
            if is_final(error):
                raise
            if error.status != logged_status:
                log.error(f"cannot {what}, retrying", err=error)
            logged_status = error.status
            await asyncio.sleep(max(error.retry_after, backoff(failures, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)))
    if logged_status is not None:
        log.info(f"able to {what} again", attempts=failures)
    return result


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
