"""When to scan: at once, on the timer, when the kubelet's state changes, and soon after trouble."""

import asyncio
import contextlib
import enum
import math
from collections.abc import Awaitable, Callable
from pathlib import Path

from nfd.daemon.inotify import watch_directory
from nfd.kube.backoff import backoff

_STATE_FILES = {"cpu_manager_state", "memory_manager_state", "kubelet_internal_checkpoint"}
_PAUSE_SECONDS = 0.05  # The kubelet refuses more than 100 calls a second, which all its clients share.
_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 15
_SETTLING_SECONDS = (1, 2, 4, 8, 16, 32, 64)


class Outcome(enum.Enum):
    DONE = enum.auto()
    FAILED = enum.auto()
    KUBELET_IS_NEW = enum.auto()
    """Done, but a kubelet answers before it has learnt of its pods, and no file need change when it does."""


Scan = Callable[[bool], Awaitable[Outcome]]
"""Is told whether the timer is due."""


async def scan_once(scan: Scan) -> None:
    failures = 0
    while await scan(True) is Outcome.FAILED:
        failures += 1
        await asyncio.sleep(_retry_seconds(failures))


async def scan_for_ever(scan: Scan, interval: float, state_folder: Path | None) -> None:
    changed = asyncio.Event()
    async with asyncio.TaskGroup() as tasks:
        for folder in (state_folder, state_folder / "device-plugins") if state_folder else ():
            tasks.create_task(watch_directory(folder, changed.set, _STATE_FILES))
        tasks.create_task(scan_on(changed, scan, interval))


async def scan_on(changed: asyncio.Event, scan: Scan, interval: float) -> None:
    """Events never put the timer off. An interval of zero or less means no timer."""
    now = asyncio.get_running_loop().time
    timer, failures = now(), 0
    settling: list[float] = []
    while True:
        changed.clear()
        if is_due := now() >= timer:
            timer = now() + interval if interval > 0 else math.inf
        outcome = await scan(is_due)
        failures = failures + 1 if outcome is Outcome.FAILED else 0
        if outcome is Outcome.KUBELET_IS_NEW:
            settling = [now() + seconds for seconds in _SETTLING_SECONDS]
        settling = [moment for moment in settling if moment > now()]
        wake = min(timer, now() + _retry_seconds(failures) if failures else math.inf, *settling)
        await asyncio.sleep(_PAUSE_SECONDS)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(wake if wake < math.inf else None):
                await changed.wait()


def _retry_seconds(failures: int) -> float:
    return backoff(failures, _FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS)
