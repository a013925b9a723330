"""Sweeps, on metadata alone: at start, on a timer, and when a Node is deleted."""

import asyncio
from collections.abc import Iterable, Set
from dataclasses import dataclass

import msgspec
from prometheus_client import CollectorRegistry, Counter

from nfd.api import names
from nfd.api.meta import PartialObjectMetadata
from nfd.daemon import log
from nfd.kube.client import ApiError, Client
from nfd.kube.controller import Controller, Result
from nfd.kube.informer import Informer

_COLLECTIONS = {"NodeFeature": names.NODE_FEATURES, "NodeResourceTopology": names.TOPOLOGIES}
_REST_SECONDS = 1  # Between sweeps, so that the deletions of a whole node pool share a few.

_decode = msgspec.json.Decoder(PartialObjectMetadata).decode


@dataclass(frozen=True, slots=True)
class _Node:
    key: str
    resource_version: str


@dataclass(frozen=True, slots=True)
class Dependant:
    path: str
    resource_version: str
    node: str


def orphans(dependants: Iterable[Dependant], nodes: Set[str], only_of: Set[str] | None) -> list[Dependant]:
    """`nodes` must have been listed after `dependants`, or the objects of a new Node would look orphaned."""
    return [each for each in dependants if each.node not in nodes and (only_of is None or each.node in only_of)]


class Collector:
    def __init__(self, client: Client, registry: CollectorRegistry, interval: float, page_size: int) -> None:
        self._client, self._interval, self._page_size = client, interval, page_size
        self._deleted = Counter("nfd_gc_objects_deleted_total", "Objects deleted.", ["kind"], registry=registry)
        self._failed = Counter("nfd_gc_object_delete_failures_total", "Failed deletions.", ["kind"], registry=registry)
        self._problems = log.TransitionLogger("cannot collect, and will keep trying", "collecting again")
        self._controller = Controller("orphans", self._collect, len(_COLLECTIONS))
        # By kind, the deleted Nodes whose objects are to go. None stands for a sweep of all orphans.
        self._due: dict[str, set[str] | None] = {}

    async def run(self, ready: asyncio.Event) -> None:
        nodes = Informer(
            self._client,
            names.NODES,
            _read_node,
            self._node_changed,
            self._watch_health,
            page_size=self._page_size,
            only_metadata=True,
        )
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(nodes.run())
            await nodes.synced.wait()
            ready.set()
            tasks.create_task(self._controller.run())
            while True:
                for kind in _COLLECTIONS:
                    self._ask(kind, None)
                await asyncio.sleep(self._interval)

    def _node_changed(self, old: _Node | None, new: _Node | None) -> None:
        if old and not new:
            for kind in _COLLECTIONS:
                self._ask(kind, {old.key})

    def _ask(self, kind: str, nodes: set[str] | None) -> None:
        self._note(kind, nodes)
        self._controller.queue.add(kind)

    def _note(self, kind: str, nodes: set[str] | None) -> None:
        due = self._due.get(kind, set())
        self._due[kind] = None if due is None or nodes is None else due | nodes

    async def _collect(self, kind: str) -> Result:
        if kind not in self._due:
            return Result()
        only_of = self._due.pop(kind)
        try:
            await self._sweep(kind, only_of)
        except Exception:
            self._note(kind, only_of)
            raise
        await asyncio.sleep(_REST_SECONDS)
        return Result()

    async def _sweep(self, kind: str, only_of: set[str] | None) -> None:
        if not (dependants := await self._list_dependants(kind)):
            return
        pages = self._client.pages(names.NODES, self._page_size, only_metadata=True)
        nodes = {_read_node(raw).key async for page in pages for raw in page.items or ()}
        failure = None
        for orphan in orphans(dependants, nodes, only_of):
            try:
                await self._delete(kind, orphan)
            except ApiError as error:
                self._failed.labels(kind).inc()
                failure = error
        if failure:
            raise failure

    async def _list_dependants(self, kind: str) -> list[Dependant]:
        pages = self._client.pages(_COLLECTIONS[kind], self._page_size, only_metadata=True)
        try:
            return [_read_dependant(kind, raw) async for page in pages for raw in page.items or ()]
        except ApiError as error:
            if error.status != 404:  # That CRD is not installed.
                raise
            return []

    async def _delete(self, kind: str, orphan: Dependant) -> None:
        try:
            # An object that has been written since the list may belong to a Node that has come back.
            options = {"preconditions": {"resourceVersion": orphan.resource_version}}
            await self._client.request("DELETE", orphan.path, options)
        except ApiError as error:
            if error.status == 409:
                self._ask(kind, {orphan.node})
            elif error.status != 404:
                raise
            return
        self._deleted.labels(kind).inc()
        log.info("deleted an object whose Node is gone", path=orphan.path, node=orphan.node)

    def _watch_health(self, error: ApiError | None) -> None:
        if error is None:
            self._problems.end("Node")
        elif error.status != 410:
            self._problems.start("Node", kind="Node", err=error)


def _read_node(raw: msgspec.Raw) -> _Node:
    metadata = _decode(raw).metadata
    return _Node(metadata.name, metadata.resource_version)


def _read_dependant(kind: str, raw: msgspec.Raw) -> Dependant:
    metadata, collection = _decode(raw).metadata, _COLLECTIONS[kind]
    if kind == "NodeResourceTopology":
        return Dependant(f"{collection}/{metadata.name}", metadata.resource_version, metadata.name)
    path = f"{names.in_namespace(collection, metadata.namespace)}/{metadata.name}"
    return Dependant(path, metadata.resource_version, metadata.labels.get(names.NODE_NAME_LABEL, ""))
