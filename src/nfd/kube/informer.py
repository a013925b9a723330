"""An informer keeps a cache of one collection: it lists it page by page, then watches from the list's version.

A list counts only when it is complete, and then replaces the whole cache.
"""

import asyncio
import contextlib
import random
import time
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

import msgspec

from nfd.kube.backoff import backoff
from nfd.kube.client import JSON, Client, Status, metadata_only
from nfd.kube.errors import ApiError

IDLE_SECONDS = 90.0  # Bookmarks come each minute. A watch that is silent for longer is presumed dead.
_CATCH_UP_SECONDS = 1.0  # Missed events, or the error that the version has expired, come only after the watch's 200.
_FIRST_RETRY, _LONGEST_RETRY = 0.2, 15.0
_LONGEST_RETRY_WHEN_FORBIDDEN = 120.0
_SECONDS_WITHOUT_PAUSE = 0.01


class Cached(Protocol):
    """The part of an object that an informer keeps."""

    @property
    def key(self) -> str: ...

    @property
    def resource_version(self) -> str: ...


T = TypeVar("T", bound=Cached)


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Version(msgspec.Struct, rename="camel"):
    resource_version: str = ""


class _Bookmark(msgspec.Struct):
    metadata: _Version


class RelistRequired(ApiError):
    """The watch cannot continue from its resourceVersion."""


class Informer(Generic[T]):
    """A cache of the objects under `path`, each reduced by `transform`.

    `on_change(old, new)` is called for every difference, with None for an object that did not or does not exist.
    `on_watch_error` is called for every failure, and with None when a watch has caught up.
    """

    def __init__(
        self,
        client: Client,
        path: str,
        transform: Callable[[msgspec.Raw], T],
        on_change: Callable[[T | None, T | None], None],
        on_watch_error: Callable[[ApiError | None], None],
        *,
        page_size: int = 500,
        only_metadata: bool = False,
    ) -> None:
        self.items: dict[str, T] = {}
        self.synced = asyncio.Event()
        """Is set once the first list is complete."""
        self.is_watching = False
        """Whether a watch delivers changes. It stays true while a watch that ended normally is renewed."""
        self._client, self._path, self._page_size, self._only_metadata = client, path, page_size, only_metadata
        self._transform, self._on_change, self._on_watch_error = transform, on_change, on_watch_error
        self._version = ""
        self._list_lock = asyncio.Lock()

    async def run(self) -> None:
        failures, last_status, loop = 0, None, asyncio.get_running_loop()
        while True:
            began, status, retry_after = loop.time(), None, 0.0
            try:
                if not self._version or (self.is_watching and await self._resource_version_regressed()):
                    await self.relist()
                    began = loop.time()
                await self._watch()
            except ApiError as error:
                self.is_watching, status, retry_after = False, error.status, error.retry_after
                # The server may return from an outage with a restored etcd, whose versions mean something else.
                if isinstance(error, RelistRequired) or status in (0, 404, 410) or status >= 500:
                    self._version = ""
                self._on_watch_error(error)
            # A different status resets the backoff, because a starting API server answers 403 for a moment.
            # A watch that ends at once counts as a failure, or it would be renewed in a tight loop.
            is_repeat = status == last_status and loop.time() - began < _LONGEST_RETRY
            failures, last_status = failures + 1 if is_repeat else 1, status
            longest = _LONGEST_RETRY_WHEN_FORBIDDEN if status == 403 else _LONGEST_RETRY
            await asyncio.sleep(max(retry_after, backoff(failures, _FIRST_RETRY, longest)))

    async def relist(self) -> None:
        async with self._list_lock:
            before, listed, version = dict(self.items), {}, ""
            async for page in self._client.pages(self._path, self._page_size, only_metadata=self._only_metadata):
                version = page.metadata.resource_version
                for index, item in enumerate(map(self._decode, page.items or ())):
                    listed[item.key] = item
                    if index % 10 == 9:
                        await asyncio.sleep(0)
            for key in before.keys() - self.items.keys():  # These were deleted while the list was being read.
                if listed.get(key) == before[key]:
                    del listed[key]
            await self.replace(listed | self._written_since(before, version), version)

    async def replace(self, listed: dict[str, T], version: str) -> None:
        old, self.items, self._version = self.items, listed, version
        paused_at = time.perf_counter()
        for key in [*listed, *(key for key in old if key not in listed)]:
            if old.get(key) != self.items.get(key):
                self._on_change(old.get(key), self.items.get(key))
            if time.perf_counter() - paused_at > _SECONDS_WITHOUT_PAUSE:
                await asyncio.sleep(0)
                paused_at = time.perf_counter()
        self.synced.set()

    def update(self, item: T, *, force: bool = False) -> None:
        """Stores an object, such as the reply to a write, unless the cache has a later version of it."""
        old = self.items.get(item.key)
        if old is None or _is_later(item.resource_version, old.resource_version) or (force and item != old):
            self.items[item.key] = item
            self._on_change(old, item)

    def delete(self, key: str) -> None:
        if old := self.items.pop(key, None):
            self._on_change(old, None)

    def handle_event(self, line: bytes) -> None:
        """Applies one line of a watch to the cache."""
        try:
            event = msgspec.json.decode(line, type=_Event)
            if event.type == "ERROR":
                status = msgspec.json.decode(event.object, type=Status)
                raise RelistRequired(status.code, status.message)
            if event.type == "BOOKMARK":
                self._version = msgspec.json.decode(event.object, type=_Bookmark).metadata.resource_version
                return
        except msgspec.DecodeError as error:
            raise RelistRequired(0, f"the watch on {self._path} sent an invalid event: {error}") from None
        item = self._decode(event.object)
        self._version = item.resource_version
        if event.type != "DELETED":
            self.update(item)
        elif (old := self.items.get(item.key)) and not _is_later(old.resource_version, item.resource_version):
            self.delete(item.key)

    async def _resource_version_regressed(self) -> bool:
        """Returns whether etcd was restored from a snapshot. A watch from a future version would just stay silent."""
        page = await anext(self._client.pages(self._path, 1, only_metadata=True))
        return _is_later(self._version, page.metadata.resource_version)

    async def _watch(self) -> None:
        def on_open() -> None:
            self.is_watching = True
            caught_up = asyncio.get_running_loop().call_later(_CATCH_UP_SECONDS, self._on_watch_error, None)
            cleanup.callback(caught_up.cancel)

        params: dict[str, str | int] = {"watch": "true", "allowWatchBookmarks": "true"}
        params |= {"resourceVersion": self._version, "timeoutSeconds": random.randint(300, 600)}
        accept = metadata_only("PartialObjectMetadata") if self._only_metadata else JSON
        lines = self._client.stream_lines(self._path, params, accept, IDLE_SECONDS, on_open)
        async with contextlib.AsyncExitStack() as cleanup, contextlib.aclosing(lines):
            async for line in lines:
                self.handle_event(line)

    def _decode(self, raw: msgspec.Raw) -> T:
        try:
            return self._transform(raw)
        except msgspec.DecodeError as error:
            raise RelistRequired(0, f"an object of {self._path} cannot be read: {error}") from None

    def _written_since(self, before: dict[str, T], version: str) -> dict[str, T]:
        """Returns the objects that were written while the list was being read, and are newer than the list."""
        updated = ((key, item) for key, item in self.items.items() if item is not before.get(key))
        return {key: item for key, item in updated if _is_later(item.resource_version, version)}


def _is_later(version: str, than: str) -> bool:
    # Versions of one resource are decimal numbers that grow. Kubernetes guarantees it from 1.35; etcd always did it.
    return (len(version), version) > (len(than), than)
