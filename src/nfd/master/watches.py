"""Runs the master's informers, and passes on whether their caches can be trusted."""

import asyncio
import contextlib
import dataclasses
import time
from collections.abc import Callable
from typing import Any, cast

from nfd.daemon import log
from nfd.daemon.cache_health import STALE, CacheHealth
from nfd.daemon.readiness import Readiness
from nfd.engine.inputs import REQUIRED_KINDS, InputKind, Inputs
from nfd.kube.errors import Forbidden, NotFound
from nfd.kube.informer import Informer

_TICK_SECONDS = 1
_PAUSE_SECONDS = 3  # A process that has not run for that long may have missed the end of its watches.

_WITHOUT = {
    "Node": "watching Nodes is forbidden, so drift and new Nodes wait for the resync",
    "NodeBaseline": "NodeBaselines cannot be read, so none is checked",
    "ResourceSlice": "ResourceSlices cannot be read, so node.device is unknown",
}
"""The kinds whose right, or whose API, may be missing for good, and what that means."""
_CUSTOM_KINDS = "NodeFeature", "NodeFeatureRule", "NodeBaseline"


class Watches:
    def __init__(
        self,
        inputs: Inputs,
        readiness: Readiness,
        on_health: Callable[[InputKind, CacheHealth], None],
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`on_health` is given a kind whose health has changed in the inputs, and its health before."""
        self.is_behind: Callable[[str], bool] = lambda kind: False
        """Returns whether the inputs still lack some of what an informer has delivered."""
        self._inputs = inputs
        self._readiness = readiness
        self._on_health = on_health
        self._clock = clock
        self._informers: dict[str, Informer[Any]] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._group: asyncio.TaskGroup | None = None
        self._changed = asyncio.Event()
        self._last_tick = clock()
        self._errors = log.TransitionLogger("watch failed, retrying", "watch succeeds again")
        self._missing = {kind: log.TransitionLogger(text, f"watching {kind}s") for kind, text in _WITHOUT.items()}
        inputs.health = {**inputs.health, "ResourceSlice": STALE}

    def __contains__(self, kind: str) -> bool:
        return kind in self._informers

    def add(self, kind: str, informer: Informer[Any]) -> None:
        """Starts an informer, or lets `run` start it. It must report its health to `publish`."""
        self._informers[kind] = informer
        if self._group:
            self._tasks[kind] = self._group.create_task(self._follow(kind, informer))
        self.publish()

    def remove(self, kind: InputKind) -> None:
        informer = self._informers.pop(kind)
        self._tasks.pop(kind).cancel()
        for key in list(informer.items):
            informer.delete(key)
        self._errors.end(kind)
        self._readiness.working(f"watching {kind}s")
        self._inputs.health = {**self._inputs.health, kind: STALE}

    async def run(self) -> None:
        self._last_tick = self._clock()
        async with asyncio.TaskGroup() as self._group:
            for kind, informer in list(self._informers.items()):
                self.add(kind, informer)
            while True:
                await asyncio.sleep(_TICK_SECONDS)
                self.notice_pause()

    def notice_pause(self) -> None:
        """Doubts all caches if the process has been stopped. Timers that expired meanwhile must call it first."""
        last_tick = self._last_tick
        self._last_tick = self._clock()
        if self._last_tick - last_tick > _PAUSE_SECONDS:
            self.doubt_all(last_tick)

    def doubt_all(self, since: float | None = None) -> None:
        for informer in list(self._informers.values()):
            informer.doubt(since)

    async def wait_until_current(self) -> None:
        """Returns when every cache is current, but for those that the master can do without, and that are failing."""
        while not all(map(self._is_settled, self._informers)):
            await self._next_change()

    async def wait_for(self, kind: str) -> None:
        """Returns when that cache is current or failing."""
        while kind in self._informers and not self._is_settled(kind):
            await self._next_change()

    async def check_deletions(self) -> None:
        """Returns once it is known whether the objects deleted so far went with their CRD."""
        for kind in _CUSTOM_KINDS:
            if kind in self._informers and self._checks_crds:
                await self._informers[kind].crd.check_deletions()

    def publish(self) -> None:
        """Copies the health of the informers to the inputs, and reports their failures."""
        self._changed.set()
        for kind, informer in list(self._informers.items()):
            self._report(kind, informer)
            if kind in self._inputs.health:
                self._publish(cast(InputKind, kind), informer.health)

    @property
    def _checks_crds(self) -> bool:
        return self._inputs.settings.config.safety.grace_period > 0

    async def _follow(self, kind: str, informer: Informer[Any]) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(informer.run())
            if kind in _CUSTOM_KINDS and self._checks_crds:
                tasks.create_task(informer.crd.run())

    async def _next_change(self) -> None:
        self._changed.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_TICK_SECONDS):  # Another waiter may clear the event first.
                await self._changed.wait()

    def _is_settled(self, kind: str) -> bool:
        informer = self._informers[kind]
        if informer.health.is_current:
            return not self.is_behind(kind)
        if kind in REQUIRED_KINDS or not informer.error:
            return False
        return informer.synced.is_set() or kind in ("NodeBaseline", "ResourceSlice")

    def _publish(self, kind: InputKind, health: CacheHealth) -> None:
        before = self._inputs.health[kind]
        if not before.is_current and self.is_behind(kind):
            health = dataclasses.replace(health, current_since=None)
        if health != before:
            self._inputs.health = {**self._inputs.health, kind: health}
            self._on_health(kind, before)

    def _report(self, kind: str, informer: Informer[Any]) -> None:
        error = informer.error
        may_lack_it = kind in _WITHOUT and (kind != "Node" or informer.synced.is_set())
        is_missing = may_lack_it and isinstance(error, Forbidden | NotFound)
        if kind in _WITHOUT:
            self._missing[kind].replace({kind: {"err": error}} if is_missing else {})
        if error and not is_missing:
            self._errors.start(kind, kind=kind, err=error)
        else:
            self._errors.end(kind)
        if informer.health.is_current or is_missing:
            self._readiness.working(f"watching {kind}s")
        elif error:
            self._readiness.failing(f"watching {kind}s")
