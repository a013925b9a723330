"""Tells an object that is deleted on purpose from one that is deleted because its CRD is.

That needs no right to read CRDs: while one is being deleted, the discovery document lists no verb `create` for it.
"""

import asyncio
import math
from collections.abc import Callable

import msgspec

from nfd.kube.client import Client
from nfd.kube.errors import ApiError, Forbidden
from nfd.kube.retry import retry_forever

_DISCOVERY_LAG_SECONDS = 0.2  # The document and the deletions are the work of two controllers of the API server.


class _Resource(msgspec.Struct):
    name: str = ""
    verbs: list[str] = []


class _ResourceList(msgspec.Struct):
    resources: list[_Resource] = []


class CrdCheck:
    def __init__(self, client: Client, collection: str, on_missing: Callable[[], None]) -> None:
        self._client = client
        self._document, _, self._resource = collection.rpartition("/")
        self._on_missing = on_missing
        self._deleted_at = -math.inf
        self._checked_at = -math.inf
        self._has_deletions = asyncio.Event()
        self._lock = asyncio.Lock()

    def object_deleted(self) -> None:
        self._deleted_at = asyncio.get_running_loop().time()
        self._has_deletions.set()

    async def run(self) -> None:
        while await self._has_deletions.wait():
            self._has_deletions.clear()
            await self.check_deletions()

    async def check_deletions(self) -> None:
        """Returns once it is known whether the objects deleted so far went with their CRD."""
        loop = asyncio.get_running_loop()
        # The first check catches a CRD that is deleted and created again at once.
        for due in (self._deleted_at, self._deleted_at + _DISCOVERY_LAG_SECONDS):
            if self._checked_at >= due:
                continue
            await asyncio.sleep(due - loop.time())
            async with self._lock:
                if self._checked_at >= due:  # One request serves many deletions.
                    continue
                began = max(due, loop.time())
                if not await retry_forever("read API discovery", self.is_served, first_wait=0.2, longest_wait=5):
                    self._on_missing()
                self._checked_at = began

    async def is_served(self) -> bool:
        """Returns whether objects of the kind can be created."""
        try:
            document = msgspec.json.decode(await self._client.get(self._document) or b"{}", type=_ResourceList)
        except Forbidden:
            return True  # An administrator has closed discovery, and deletions must still take effect.
        except msgspec.DecodeError as error:
            raise ApiError(0, f"{self._document} is not a discovery document: {error}") from None
        return any(resource.name == self._resource and "create" in resource.verbs for resource in document.resources)
