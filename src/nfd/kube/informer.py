"""A store that mirrors one collection: list it page by page, then watch from the list's version.

A list counts only when it is complete, and then replaces the store whole.
"""

import asyncio
import contextlib
import random
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

import msgspec

from nfd.kube.backoff import backoff
from nfd.kube.client import JSON, ApiError, Client, Status, metadata_only

IDLE_SECONDS = 90.0  # Bookmarks come each minute. A watch that is silent for longer is presumed dead.
_CATCH_UP_SECONDS = 1.0  # What a watch has missed, or the news that it has expired, comes only after its 200.
_FIRST_RETRY, _LONGEST_RETRY = 0.2, 15.0
_LONGEST_RETRY_WHEN_REFUSED = 120.0


class Record(Protocol):
    """What is kept of an object."""

    @property
    def key(self) -> str: ...

    @property
    def resource_version(self) -> str: ...


R = TypeVar("R", bound=Record)


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Version(msgspec.Struct, rename="camel"):
    resource_version: str = ""


class _Bookmark(msgspec.Struct):
    metadata: _Version


class _Expired(ApiError):
    """The watch cannot go on from its version."""


class Informer(Generic[R]):
    """`changed(old, new)` hears of every difference, and `health(error)` of every failure and, with None, of a watch
    that has caught up.
    """

    def __init__(
        self,
        client: Client,
        path: str,
        parse: Callable[[msgspec.Raw], R],
        changed: Callable[[R | None, R | None], None],
        health: Callable[[ApiError | None], None],
        *,
        page_size: int = 500,
        only_metadata: bool = False,
    ) -> None:
        self.items: dict[str, R] = {}
        self.listed = asyncio.Event()
        self.watching = False
        """Whether changes arrive by themselves. It stays true while a watch that ended in good order is renewed."""
        self._client, self._path, self._page_size, self._only_metadata = client, path, page_size, only_metadata
        self._parse, self._changed, self._health = parse, changed, health
        self._version = ""
        self._listing = asyncio.Lock()

    async def run(self) -> None:
        failures, last_status, loop = 0, None, asyncio.get_running_loop()
        while True:
            began, status, asked = loop.time(), None, 0.0
            try:
                if not self._version:
                    await self.relist()
                    began = loop.time()
                await self._watch()
            except ApiError as error:
                self.watching, status, asked = False, error.status, error.retry_after
                if isinstance(error, _Expired) or status == 410:
                    self._version = ""
                self._health(error)
            # Another answer is progress: a starting API server says 403 for a moment, and that must not count as
            # the end of a long series. A watch that ends at once counts, or it would be renewed in a tight loop.
            is_repeat = status == last_status and loop.time() - began < _LONGEST_RETRY
            failures, last_status = failures + 1 if is_repeat else 1, status
            longest = _LONGEST_RETRY_WHEN_REFUSED if status == 403 else _LONGEST_RETRY
            await asyncio.sleep(max(asked, backoff(failures, _FIRST_RETRY, longest)))

    async def relist(self) -> None:
        async with self._listing:
            before, fresh, version = dict(self.items), {}, ""
            async for page in self._client.pages(self._path, self._page_size, only_metadata=self._only_metadata):
                version = page.metadata.resource_version
                for index, record in enumerate(map(self._read, page.items or ())):
                    fresh[record.key] = record
                    if index % 10 == 9:
                        await asyncio.sleep(0)
            self.replace(fresh | self._learnt_since(before, version), version)

    def replace(self, fresh: dict[str, R], version: str) -> None:
        old, self.items, self._version = self.items, fresh, version
        for key, record in fresh.items():
            if key not in old or old[key].resource_version != record.resource_version:
                self._changed(old.get(key), record)
        for key in old.keys() - fresh.keys():
            self._changed(old[key], None)
        self.listed.set()

    def learn(self, record: R) -> None:
        """Takes in an object, such as the reply to a write, unless the store has seen a later state of it."""
        old = self.items.get(record.key)
        if old is None or _is_later(record.resource_version, old.resource_version):
            self.items[record.key] = record
            self._changed(old, record)

    def forget(self, key: str) -> None:
        if old := self.items.pop(key, None):
            self._changed(old, None)

    def apply(self, line: bytes) -> None:
        """Takes in one line of a watch."""
        try:
            event = msgspec.json.decode(line, type=_Event)
            if event.type == "ERROR":
                status = msgspec.json.decode(event.object, type=Status)
                raise _Expired(status.code, status.message)
            if event.type == "BOOKMARK":
                self._version = msgspec.json.decode(event.object, type=_Bookmark).metadata.resource_version
                return
        except msgspec.DecodeError as error:
            raise _Expired(0, f"the watch on {self._path} sent something that is no event: {error}") from None
        record = self._read(event.object)
        self._version = record.resource_version
        if event.type != "DELETED":
            self.learn(record)
        elif (old := self.items.get(record.key)) and not _is_later(old.resource_version, record.resource_version):
            self.forget(record.key)

    async def _watch(self) -> None:
        def opened() -> None:
            self.watching = True
            at_end.callback(asyncio.get_running_loop().call_later(_CATCH_UP_SECONDS, self._health, None).cancel)

        params: dict[str, str | int] = {"watch": "true", "allowWatchBookmarks": "true"}
        params |= {"resourceVersion": self._version, "timeoutSeconds": random.randint(300, 600)}
        accept = metadata_only("PartialObjectMetadata") if self._only_metadata else JSON
        lines = self._client.stream_lines(self._path, params, accept, IDLE_SECONDS, opened)
        async with contextlib.AsyncExitStack() as at_end, contextlib.aclosing(lines):
            async for line in lines:
                self.apply(line)

    def _read(self, raw: msgspec.Raw) -> R:
        try:
            return self._parse(raw)
        except msgspec.DecodeError as error:
            raise _Expired(0, f"an object of {self._path} cannot be read: {error}") from None

    def _learnt_since(self, before: dict[str, R], version: str) -> dict[str, R]:
        """What was written while the list was on its way, and is newer than the list."""
        learnt = ((key, record) for key, record in self.items.items() if record is not before.get(key))
        return {key: record for key, record in learnt if _is_later(record.resource_version, version)}


def _is_later(version: str, than: str) -> bool:
    """Versions of one resource are decimal numbers that grow (Kubernetes states this from 1.35; etcd always did it)."""
    return (len(version), version) > (len(than), than)
