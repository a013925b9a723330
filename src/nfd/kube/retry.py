"""Retries a request for as long as it takes, for a daemon that cannot go on without its result."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from nfd.daemon import log
from nfd.kube.backoff import backoff
from nfd.kube.errors import ApiError

T = TypeVar("T")


async def retry_forever(
    what: str,
    attempt: Callable[[], Awaitable[T]],
    *,
    fatal: tuple[type[ApiError], ...] = (),
    first_wait: float = 1.0,
    longest_wait: float = 30.0,
) -> T:
    """Returns the first result, or raises an error of a `fatal` class. `what` is a verb phrase, such as "list Nodes".

    An outage is logged when it starts, when its cause changes, and when it ends.
    """
    failures = 0
    logged_status = None
    while True:
        try:
            result = await attempt()
        except fatal:
            raise
        except ApiError as error:
            failures += 1
            if error.status != logged_status:
                log.error(f"cannot {what}, retrying", err=error)
            logged_status = error.status
            await asyncio.sleep(max(error.retry_after, backoff(failures, first_wait, longest_wait)))
        else:
            if failures:
                log.info(f"able to {what} again", attempts=failures + 1)
            return result
