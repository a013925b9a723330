"""Writes the status of cluster-scoped objects: seldom, only if it differs, and not at all where that is impossible."""

import asyncio
from typing import Any

from nfd.daemon import log
from nfd.kube.client import Client
from nfd.kube.controller import Result
from nfd.kube.errors import Forbidden, NotFound
from nfd.kube.informer import Informer

_SECONDS_APART = 10
_RETRY_WHEN_IMPOSSIBLE = 600


class StatusWriter:
    def __init__(self, client: Client, informer: Informer[Any]) -> None:
        self._client = client
        self._informer = informer
        self._next_write: dict[str, float] = {}
        self._paused_until = 0.0
        self._impossible = log.TransitionLogger(
            "status is not written, because the CRD has no status subresource or the role lacks the permission",
            "status is written again",
        )

    async def write(self, name: str, status: object) -> Result:
        """Patches the status, or returns when to try again."""
        now = asyncio.get_running_loop().time()
        path = f"{self._informer.path}/{name}"
        if (delay := max(self._paused_until, self._next_write.get(name, 0)) - now) > 0:
            return Result(requeue_after=delay)
        try:
            written = self._informer.decode(await self._client.patch(f"{path}/status", {"status": status}))
        except (Forbidden, NotFound) as error:
            # A missing subresource and a deleted object both give 404.
            if isinstance(error, NotFound) and not await self._client.get(path):
                return Result()
            self._impossible.start("status", resource=self._informer.path.rpartition("/")[2], err=error)
            self._paused_until = now + _RETRY_WHEN_IMPOSSIBLE
            return Result(requeue_after=_RETRY_WHEN_IMPOSSIBLE)
        self._impossible.end("status")
        if name in self._informer.items:
            self._next_write[name] = asyncio.get_running_loop().time() + _SECONDS_APART
            self._informer.update(written)
        return Result()

    def forget(self, name: str) -> None:
        self._next_write.pop(name, None)
