"""Writes the status of cluster-scoped objects: seldom, only if it differs, and not at all where that is impossible."""

import asyncio
from collections.abc import Callable
from typing import Any

from nfd.daemon import log
from nfd.kube.client import Client
from nfd.kube.controller import Result
from nfd.kube.errors import ApiError
from nfd.kube.informer import Informer

_SECONDS_APART = 10
_RETRY_WHEN_IMPOSSIBLE = 600


class StatusWriter:
    def __init__(
        self, client: Client, collection: str, informer: Informer[Any], decode: Callable[[bytes], Any]
    ) -> None:
        self._client, self._collection, self._informer, self._decode = client, collection, informer, decode
        self._next_write: dict[str, float] = {}
        self._paused_until = 0.0
        self._impossible = log.TransitionLogger(
            "status is not written, because the CRD has no status subresource or the role lacks the permission",
            "status is written again",
        )

    async def write(self, name: str, status: object) -> Result:
        """Patches the status, or returns when to try again."""
        now, path = asyncio.get_running_loop().time(), f"{self._collection}/{name}"
        if (delay := max(self._paused_until, self._next_write.get(name, 0)) - now) > 0:
            return Result(requeue_after=delay)
        try:
            written = self._decode(await self._client.patch(f"{path}/status", {"status": status}))
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            # A missing subresource and a deleted object both give 404.
            if error.status == 404 and not await self._client.get(path):
                return Result()
            self._impossible.start("status", resource=self._collection.rpartition("/")[2], err=error)
            self._paused_until = now + _RETRY_WHEN_IMPOSSIBLE
            return Result(requeue_after=_RETRY_WHEN_IMPOSSIBLE)
        self._impossible.end("status")
        if name in self._informer.items:
            self._next_write[name] = asyncio.get_running_loop().time() + _SECONDS_APART
            self._informer.update(written)
        return Result()

    def forget(self, name: str) -> None:
        self._next_write.pop(name, None)
