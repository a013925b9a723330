"""The controller that keeps the status of rule objects, or of baselines, up to date."""

from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from nfd.kube.client import Client
from nfd.kube.controller import Controller, Result
from nfd.kube.informer import Informer
from nfd.kube.status_writer import StatusWriter
from nfd.master.cache import CachedBaseline, CachedRule

T = TypeVar("T", CachedRule, CachedBaseline)

_BATCH_SECONDS = 1.0


class StatusController(Generic[T]):
    def __init__(
        self,
        kind: str,
        client: Client,
        objects: Informer[T],
        desired_status: Callable[[T], Awaitable[object]],
        is_settled: Callable[[], bool],
    ) -> None:
        """`is_settled` returns whether every Node has been decided with the current objects."""
        self._objects: Informer[T] = objects
        self._desired_status: Callable[[T], Awaitable[object]] = desired_status
        self._is_settled = is_settled
        self._writer = StatusWriter(client, objects)
        self._controller = Controller(kind, self.reconcile)
        self._is_running = False
        self._is_queued = False

    async def run(self) -> None:
        self._is_running = True
        self.enqueue_soon()
        await self._controller.run()

    def enqueue(self, name: str) -> None:
        if self._is_running:
            self._controller.queue.add(name)

    def enqueue_soon(self) -> None:
        """Queues every object after a moment, so that the changes of many Nodes are counted together."""
        if self._is_running and not self._is_queued:
            for name in self._objects.items:
                self._is_queued = True
                self._controller.queue.add_after(name, _BATCH_SECONDS)

    async def reconcile(self, name: str) -> Result:
        self._is_queued = False
        if not (stored := self._objects.items.get(name)):
            self._writer.forget(name)
            return Result()
        if not (self._is_settled() and self._objects.health.is_current):
            return Result(requeue_after=_BATCH_SECONDS)
        status = await self._desired_status(stored)
        return Result() if status == stored.status else await self._writer.write(name, status)
