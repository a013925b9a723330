"""An informer keeps a cache of one collection, and says whether that cache can be trusted.

It lists the collection page by page, and then watches from the list's version. A list counts only when it is complete,
and then replaces the whole cache. After any doubt the cache is stale until a watch has caught up.
"""

import asyncio
import contextlib
import dataclasses
import math
import random
import time
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

import msgspec

from nfd.daemon.cache_health import STALE, CacheHealth
from nfd.kube.backoff import backoff
from nfd.kube.client import JSON, Client, Status, metadata_only
from nfd.kube.crd_check import CrdCheck
from nfd.kube.errors import ApiError, Expired, Forbidden, NotFound, api_error

_WATCH_SECONDS = 40, 50  # Each renewal checks for a restored etcd, which must be noticed within a minute.
_CATCH_UP_SECONDS = 1
_LATE_SECONDS = 3  # A watch that takes this much longer to open or to end than it should is presumed dead.
_BRIEF_OUTAGE_SECONDS = 5
_FIRST_RETRY_SECONDS = 0.2
_LONGEST_RETRY_SECONDS = 15.0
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


class _Interrupted(ApiError):
    """A watch did not end when it was due to. That is common, and it is resumed."""


class Informer(Generic[T]):
    """A cache of the objects under `path`, each reduced by `transform`.

    `on_change(old, new)` is called for every difference, with None for an object that did not or does not exist.
    `on_health()` is called when `health` or `error` may have changed.
    """

    def __init__(
        self,
        client: Client,
        path: str,
        transform: Callable[[bytes | msgspec.Raw], T],
        on_change: Callable[[T | None, T | None], None],
        on_health: Callable[[], None],
        *,
        page_size: int = 500,
        only_metadata: bool = False,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.items: dict[str, T] = {}
        self.synced = asyncio.Event()
        """Is set once the first list is complete."""
        self.health: CacheHealth = STALE
        self.error: ApiError | None = None
        """The last failure, until the cache is current again. An expired watch is routine, and does not count."""
        self.is_watching = False
        """Whether a watch delivers changes. It stays true while a watch that ended normally is renewed."""
        self.crd = CrdCheck(client, path, self._on_crd_missing)
        """Its `run` must be started for a deleted CRD to be noticed while it still has objects."""
        self.path = path
        self._client = client
        self._transform = transform
        self._on_change = on_change
        self._on_health = on_health
        self._page_size = page_size
        self._only_metadata = only_metadata
        self._clock = clock
        self._version = ""
        self._list_lock = asyncio.Lock()
        self._doubts = 0
        self._stale_since = -math.inf
        self._was_current_since = 0.0
        self._watch_deadline: asyncio.Timeout | None = None

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        failures = 0
        last_status = None
        while True:
            began = loop.time()
            failure = None
            try:
                await self._list_and_watch()
            except ApiError as error:
                failure = error
                self._on_failure(error)
            # A different status resets the backoff, because a starting API server answers 403 for a moment.
            # A watch that ends at once counts as a failure, or it would be renewed in a tight loop.
            status = failure.status if failure else None
            is_repeat = status == last_status and loop.time() - began < _LONGEST_RETRY_SECONDS
            failures = failures + 1 if is_repeat else 1
            last_status = status
            longest = _LONGEST_RETRY_WHEN_FORBIDDEN if isinstance(failure, Forbidden) else _LONGEST_RETRY_SECONDS
            delay = backoff(failures, _FIRST_RETRY_SECONDS, longest)
            await asyncio.sleep(max(delay, failure.retry_after if failure else 0))

    def doubt(self, since: float | None = None) -> None:
        """Makes the cache stale until a new watch has caught up. `since` is when it was last known to be current."""
        self._doubts += 1
        if self._watch_deadline and not self._watch_deadline.expired():
            self._watch_deadline.reschedule(0)
        if self.health.current_since is not None:
            self._was_current_since = self.health.current_since
            self._stale_since = self._clock() if since is None else since
        self._set_health(dataclasses.replace(self.health, current_since=None))

    async def relist(self) -> None:
        async with self._list_lock:
            before = dict(self.items)
            listed = {}
            version = ""
            async for page in self._client.pages(self.path, self._page_size, only_metadata=self._only_metadata):
                version = page.metadata.resource_version
                for index, item in enumerate(map(self.decode, page.items or ())):
                    listed[item.key] = item
                    if index % 10 == 9:
                        await asyncio.sleep(0)
            for key in before.keys() - self.items.keys():  # These were deleted while the list was being read.
                if listed.get(key) == before[key]:
                    del listed[key]
            await self.replace(listed | self._written_since(before, version), version)

    async def replace(self, listed: dict[str, T], version: str) -> None:
        old = self.items
        self.items = listed
        self._version = version
        deleted = [key for key in old if key not in listed]
        if deleted:
            self.crd.object_deleted()
        paused_at = time.perf_counter()
        for key in [*listed, *deleted]:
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

    def handle_event(self, line: bytes) -> bool:
        """Applies one line of a watch to the cache, and returns whether it was a change and not a bookmark."""
        try:
            event = msgspec.json.decode(line, type=_Event)
            if event.type == "ERROR":
                status = msgspec.json.decode(event.object, type=Status)
                self._version = ""
                raise api_error(status.code, status.message)
            if event.type == "BOOKMARK":
                self._version = msgspec.json.decode(event.object, type=_Bookmark).metadata.resource_version
                return False
        except msgspec.DecodeError as error:
            raise ApiError(0, f"the watch on {self.path} sent an invalid event: {error}") from None
        item = self.decode(event.object)
        self._version = item.resource_version
        if event.type != "DELETED":
            self.update(item)
        elif (old := self.items.get(item.key)) and not _is_later(old.resource_version, item.resource_version):
            self.crd.object_deleted()
            self.delete(item.key)
        return True

    async def _list_and_watch(self) -> None:
        is_late = asyncio.get_running_loop().call_later(_LATE_SECONDS, self._doubt_if_current)
        try:
            while not await self._bring_up_to_date():
                pass
            await self._watch(random.randint(*_WATCH_SECONDS), on_open=is_late.cancel)
        finally:
            is_late.cancel()

    async def _bring_up_to_date(self) -> bool:
        """Makes the cache current, unless a new doubt arises meanwhile. It lists only if the watch cannot resume."""
        doubts = self._doubts
        was_crd_missing = self.health.is_crd_missing
        if self._version and not was_crd_missing:
            page = await anext(self._client.pages(self.path, 1, only_metadata=True))
            latest = page.metadata.resource_version
            # After a restore of etcd, versions have gone back, and a watch from ours would just stay silent.
            can_resume = not _is_later(self._version, latest)
            if can_resume and not self.health.is_current:
                await self._catch_up(latest)
        else:
            can_resume = False
        if not can_resume:
            if self.health.is_current:
                self.doubt()
                doubts = self._doubts
            await self.relist()
        if was_crd_missing and await self.crd.is_served():
            self._set_health(dataclasses.replace(self.health, is_crd_missing=False, crd_returned_at=self._clock()))
        if doubts == self._doubts:
            self._mark_current()
        return doubts == self._doubts

    async def _catch_up(self, version: str) -> None:
        """Applies the events up to that version. A short watch that the server ends in time has delivered all."""
        while await self._watch(_CATCH_UP_SECONDS) and _is_later(version, self._version):
            pass

    async def _watch(self, seconds: int, on_open: Callable[[], None] = lambda: None) -> bool:
        """Watches for that long, and returns whether anything changed. It raises if the watch did not end in time."""

        def opened() -> None:
            self.is_watching = True
            on_open()

        params = {"watch": "true", "allowWatchBookmarks": "true", "resourceVersion": self._version}
        accept = metadata_only("PartialObjectMetadata") if self._only_metadata else JSON
        limit = seconds + _LATE_SECONDS
        lines = self._client.stream_lines(self.path, {**params, "timeoutSeconds": seconds}, accept, 2 * limit, opened)
        loop = asyncio.get_running_loop()
        began = loop.time()
        began_by_clock = self._clock()
        has_changes = False
        try:
            async with asyncio.timeout(limit) as self._watch_deadline, contextlib.aclosing(lines):
                async for line in lines:
                    has_changes |= self.handle_event(line)
        except TimeoutError:
            self._watch_deadline = None
            self.doubt(began_by_clock)
            raise _Interrupted(0, "the watch was given up") from None
        finally:
            self._watch_deadline = None
        if loop.time() - began < 0.9 * seconds:
            raise _Interrupted(0, "the watch ended early")
        return has_changes

    def _doubt_if_current(self) -> None:
        if self.health.is_current:
            self.doubt()

    def _mark_current(self) -> None:
        if not self.health.is_current:
            was_brief = self._clock() - self._stale_since < _BRIEF_OUTAGE_SECONDS
            since = self._was_current_since if was_brief else self._clock()
            self.error = None
            self._set_health(dataclasses.replace(self.health, current_since=since, is_forbidden=False))

    def _on_failure(self, error: ApiError) -> None:
        if isinstance(error, Expired | NotFound):
            self._version = ""
        if not isinstance(error, Expired | _Interrupted):
            self.error = error
            self.is_watching = False
            self.health = dataclasses.replace(self.health, is_forbidden=isinstance(error, Forbidden))
        if isinstance(error, NotFound):
            self.health = dataclasses.replace(self.health, is_crd_missing=True)
        self.doubt()

    def _on_crd_missing(self) -> None:
        self._set_health(dataclasses.replace(self.health, is_crd_missing=True))

    def _set_health(self, health: CacheHealth) -> None:
        self.health = health
        self._on_health()

    def decode(self, raw: bytes | msgspec.Raw) -> T:
        try:
            return self._transform(raw)
        except msgspec.DecodeError as error:
            self._version = ""
            raise ApiError(0, f"an object of {self.path} cannot be read: {error}") from None

    def _written_since(self, before: dict[str, T], version: str) -> dict[str, T]:
        """Returns the objects that were written while the list was being read, and are newer than the list."""
        updated = ((key, item) for key, item in self.items.items() if item is not before.get(key))
        return {key: item for key, item in updated if _is_later(item.resource_version, version)}


def _is_later(version: str, than: str) -> bool:
    # Versions of one resource are decimal numbers that grow. Kubernetes guarantees it from 1.35; etcd always did it.
    return (len(version), version) > (len(than), than)
