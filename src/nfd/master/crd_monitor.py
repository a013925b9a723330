"""Tells an object that is deleted on purpose from one that is deleted because its CRD is.

The master may not read CRDs. But while one is being deleted, the discovery document lists no verb `create` for it.
"""

import asyncio
import itertools
from collections.abc import Callable, Sequence

import msgspec

from nfd.api.names import NODE_FEATURE_RULES, NODE_FEATURES
from nfd.daemon import log
from nfd.kube.backoff import backoff
from nfd.kube.client import Client
from nfd.kube.errors import ApiError

_DISCOVERY_LAG_SECONDS = 0.2  # The document and the deletions are the work of two controllers of the API server.
_POLL_SECONDS = 1


class _Resource(msgspec.Struct):
    name: str = ""
    verbs: list[str] = []


class _ResourceList(msgspec.Struct):
    resources: list[_Resource] = []


class CrdMonitor:
    """Calls `on_change(True)` when a CRD is deleted, and `on_change(False)` a grace period after it is back."""

    def __init__(
        self,
        client: Client,
        grace_left: Callable[[float, float], float],
        on_change: Callable[[bool], None],
        collections: Sequence[str] = (NODE_FEATURES, NODE_FEATURE_RULES),
    ) -> None:
        """`collections` are the paths of resources of one API group."""
        self._document = collections[0].rpartition("/")[0]
        self._resources = {each.rpartition("/")[2] for each in collections}
        self._client, self._grace_left, self._on_change = client, grace_left, on_change
        self._checked_at = float("-inf")
        self._missing = asyncio.Event()

    async def check(self, deleted_at: float) -> None:
        """Returns once it is known whether an object went with its CRD. One request serves many deletions."""
        loop = asyncio.get_running_loop()
        # The first check catches a CRD that is deleted and created again at once.
        for due in (deleted_at, deleted_at + _DISCOVERY_LAG_SECONDS):
            if self._checked_at < due and not self._missing.is_set():
                await asyncio.sleep(due - loop.time())
                began = max(due, loop.time())
                if not await self.is_served():
                    self.report_missing()
                self._checked_at = max(self._checked_at, began)

    def report_missing(self) -> None:
        self._missing.set()
        self._on_change(True)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        while await self._missing.wait():
            while not await self.is_served():
                await asyncio.sleep(_POLL_SECONDS)
            self._missing.clear()
            served_at = loop.time()
            while not self._missing.is_set() and (seconds := self._grace_left(served_at, loop.time())) > 0:
                await asyncio.sleep(max(0.01, min(seconds, _POLL_SECONDS)))
            if not self._missing.is_set():
                self._on_change(False)

    async def is_served(self) -> bool:
        """Returns whether objects of all the kinds can be created. It retries until the API server answers."""
        errors = log.TransitionLogger(
            "cannot read the API's discovery document, retrying", "API discovery succeeds again"
        )
        for failures in itertools.count(1):
            try:
                body = await self._client.get(self._document)
                resources = msgspec.json.decode(body or b"{}", type=_ResourceList).resources
                break
            except (ApiError, msgspec.DecodeError) as error:
                if isinstance(error, ApiError) and error.status == 403:
                    return True  # An administrator has closed discovery, and deletions must still take effect.
                errors.start("discovery", err=error)
                await asyncio.sleep(backoff(failures, 0.2, 5))
        errors.end("discovery")
        return {each.name for each in resources if "create" in each.verbs} >= self._resources
