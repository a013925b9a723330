"""Deletes orphaned objects at start, on a timer, and when a Node is deleted. It reads only metadata."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

import msgspec
from prometheus_client import CollectorRegistry, Counter

from nfd.api import names
from nfd.api.meta import ObjectMeta, PartialObjectMetadata
from nfd.api.shared import is_shared
from nfd.daemon import log
from nfd.daemon.readiness import Readiness
from nfd.gc.shared import SharedUsage, UnusedTimers
from nfd.kube.client import Client
from nfd.kube.controller import Controller, Result
from nfd.kube.errors import ApiError, Conflict, NotFound
from nfd.kube.informer import Informer

COLLECTIONS = {"NodeFeature": names.NODE_FEATURES, "NodeResourceTopology": names.TOPOLOGIES}
_SWEEP_PAUSE_SECONDS = 1  # The pause lets one sweep cover many Nodes when a whole node pool is deleted.
RECHECK_SECONDS = 300.0  # The role has no watch on NodeFeatures, so references to an unused shared object are polled.

_decode = msgspec.json.Decoder(PartialObjectMetadata).decode


@dataclass(frozen=True, slots=True)
class _CachedNode:
    key: str
    resource_version: str


@dataclass(frozen=True, slots=True)
class Dependent:
    path: str
    resource_version: str
    node: str


class Collector:
    def __init__(
        self,
        client: Client,
        registry: CollectorRegistry,
        interval: float,
        page_size: int,
        kinds: Sequence[str],
        readiness: Readiness,
    ) -> None:
        self._kinds = kinds
        self._client = client
        self._interval = interval
        self._page_size = page_size
        self._readiness = readiness
        self._deleted = Counter("nfd_gc_objects_deleted_total", "Objects deleted.", ["kind"], registry=registry)
        self._failed = Counter("nfd_gc_object_delete_failures_total", "Failed deletions.", ["kind"], registry=registry)
        self._watch_errors = log.TransitionLogger("watch failed, retrying", "watch succeeds again")
        self._controller = Controller("orphans", self._reconcile, len(kinds))
        # For each kind, this has the deleted Nodes whose objects are to be deleted, or None for all orphans.
        self._pending: dict[str, set[str] | None] = {}
        self._unused = UnusedTimers()
        self._nodes = Informer(
            client,
            names.NODES,
            _read_node,
            self._on_node_change,
            self._on_health,
            page_size=page_size,
            only_metadata=True,
        )

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._nodes.run())
            await self._nodes.synced.wait()
            self._readiness.started()
            tasks.create_task(self._controller.run())
            while True:
                for kind in self._kinds:
                    self._enqueue(kind, None)
                await asyncio.sleep(self._interval)

    def _on_node_change(self, old: _CachedNode | None, new: _CachedNode | None) -> None:
        if old and not new:
            for kind in self._kinds:
                self._enqueue(kind, {old.key})

    def _enqueue(self, kind: str, nodes: set[str] | None) -> None:
        self._add_pending(kind, nodes)
        self._controller.queue.add(kind)

    def _add_pending(self, kind: str, nodes: set[str] | None) -> None:
        pending = self._pending.get(kind, set())
        self._pending[kind] = None if pending is None or nodes is None else pending | nodes

    async def _reconcile(self, kind: str) -> Result:
        if kind not in self._pending:
            return Result()
        deleted_nodes = self._pending.pop(kind)
        activity = f"deleting orphans of the kind {kind}"
        try:
            await self._sweep(kind, deleted_nodes)
        except Exception:
            self._add_pending(kind, deleted_nodes)
            self._readiness.failing(activity)
            raise
        self._readiness.working(activity)
        await asyncio.sleep(_SWEEP_PAUSE_SECONDS)
        if kind == "NodeFeature" and self._unused.is_running:
            self._add_pending(kind, set())
            return Result(requeue_after=RECHECK_SECONDS)
        return Result()

    async def _sweep(self, kind: str, deleted_nodes: set[str] | None) -> None:
        dependents = []
        usage = SharedUsage()
        async for metadata in self._list(kind):
            usage.add(metadata)
            if kind != "NodeFeature" or not is_shared(metadata.labels):
                dependents.append(_dependent(kind, metadata))
        garbage = []
        if kind == "NodeFeature":
            expired = self._unused.expired(usage.unused(), asyncio.get_running_loop().time())
            garbage = [_dependent(kind, shared) for shared in expired]
        garbage += await self._orphans(dependents, deleted_nodes)
        failure = None
        for orphan in garbage:
            try:
                await self._delete(kind, orphan)
            except ApiError as error:
                self._failed.labels(kind).inc()
                failure = error
        if failure:
            raise failure

    async def _orphans(self, dependents: list[Dependent], deleted_nodes: set[str] | None) -> list[Dependent]:
        candidates = [dependent for dependent in dependents if deleted_nodes is None or dependent.node in deleted_nodes]
        if not candidates:
            return []
        # Nodes are listed second, or the objects of a new Node would look orphaned.
        pages = self._client.pages(names.NODES, self._page_size, only_metadata=True)
        nodes = {_read_node(raw).key async for page in pages for raw in page.items or ()}
        return [candidate for candidate in candidates if candidate.node not in nodes]

    async def _list(self, kind: str) -> AsyncIterator[ObjectMeta]:
        with contextlib.suppress(NotFound):  # That CRD is not installed.
            async for page in self._client.pages(COLLECTIONS[kind], self._page_size, only_metadata=True):
                for raw in page.items or ():
                    yield _decode(raw).metadata

    async def _delete(self, kind: str, orphan: Dependent) -> None:
        try:
            # An object that has been written since the list may belong to a Node that has come back.
            options = {"preconditions": {"resourceVersion": orphan.resource_version}}
            await self._client.request("DELETE", orphan.path, options)
        except Conflict:
            self._enqueue(kind, {orphan.node})
            return
        except NotFound:
            return
        self._deleted.labels(kind).inc()
        log.info("deleted an orphaned object", path=orphan.path, node=orphan.node)

    def _on_health(self) -> None:
        if self._nodes.health.is_current:
            self._watch_errors.end("Node")
            self._readiness.working("watching Nodes")
        elif error := self._nodes.error:
            self._watch_errors.start("Node", kind="Node", err=error)
            self._readiness.failing("watching Nodes")


def _read_node(raw: bytes | msgspec.Raw) -> _CachedNode:
    metadata = _decode(raw).metadata
    return _CachedNode(metadata.name, metadata.resource_version)


def _dependent(kind: str, metadata: ObjectMeta) -> Dependent:
    collection = COLLECTIONS[kind]
    if kind == "NodeResourceTopology":
        return Dependent(f"{collection}/{metadata.name}", metadata.resource_version, metadata.name)
    path = f"{names.in_namespace(collection, metadata.namespace)}/{metadata.name}"
    return Dependent(path, metadata.resource_version, metadata.labels.get(names.NODE_NAME_LABEL, ""))
