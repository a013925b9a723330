"""Decides when to scan: at start, on the timer, when the kubelet's state changes, and after a failure."""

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
_RESCAN_SECONDS = (1, 2, 4, 8, 16, 32, 64)


class ScanResult(enum.Enum):
    DONE = enum.auto()
    FAILED = enum.auto()
    KUBELET_RESTARTED = enum.auto()  # It may have answered before it knew its pods, so rescans follow.


Scan = Callable[[bool], Awaitable[ScanResult]]  # The argument says whether the timer triggered the scan.


async def scan_once(scan: Scan) -> None:
    failures = 0
    while await scan(True) is ScanResult.FAILED:
        failures += 1
        await asyncio.sleep(_retry_seconds(failures))


async def scan_forever(scan: Scan, interval: float, state_dir: Path | None) -> None:
    changed = asyncio.Event()
    async with asyncio.TaskGroup() as tasks:
        for directory in (state_dir, state_dir / "device-plugins") if state_dir else ():
            tasks.create_task(watch_directory(directory, changed.set, _STATE_FILES))
        tasks.create_task(scan_on_triggers(changed, scan, interval))


async def scan_on_triggers(changed: asyncio.Event, scan: Scan, interval: float) -> None:
    """Scans on each event and on the timer, which events do not delay. An interval of 0 or less disables the timer."""
    now = asyncio.get_running_loop().time
    timer, failures = now(), 0
    rescans: list[float] = []
    while True:
        changed.clear()
        if is_due := now() >= timer:
            timer = now() + interval if interval > 0 else math.inf
        result = await scan(is_due)
        failures = failures + 1 if result is ScanResult.FAILED else 0
        if result is ScanResult.KUBELET_RESTARTED:
            rescans = [now() + seconds for seconds in _RESCAN_SECONDS]
        rescans = [deadline for deadline in rescans if deadline > now()]
        retry = now() + _retry_seconds(failures) if failures else math.inf
        wake = min(timer, retry, *rescans)
        await asyncio.sleep(_PAUSE_SECONDS)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(wake if wake < math.inf else None):
                await changed.wait()


def _retry_seconds(failures: int) -> float:
    return backoff(failures, _FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS)
