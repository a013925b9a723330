"""Lists the workloads that may use a Node's keys. That happens only when a declared change would take a key away."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import TypeVar

import msgspec

from nfd.api import names
from nfd.api.workloads import PodObject, TemplateObject, Workload
from nfd.daemon import log
from nfd.engine.holds.usage import USAGE_CHECK_SECONDS, WorkloadKind, Workloads
from nfd.kube.client import Client, Params
from nfd.kube.errors import ApiError, Forbidden

T = TypeVar("T")

_PAGE_SIZE = 250
_SECONDS_VALID = USAGE_CHECK_SECONDS / 2  # Two checks in a row must never share a list.


class WorkloadLister:
    def __init__(self, client: Client, clock: Callable[[], float] = time.time) -> None:
        self._client = client
        self._clock = clock
        self._lock = asyncio.Lock()
        self._daemon_sets: Sequence[Workload] = ()
        self._listed_at = -math.inf
        self._forbidden_at: dict[WorkloadKind, float] = {}
        self._forbidden = log.TransitionLogger(
            "workloads may not be listed, so a key that only they use is not protected", "workloads may be listed now"
        )

    def known(self, changed_at: float) -> Workloads:
        """Returns what has been listed since a change, so that all Nodes share one list of DaemonSets for it."""
        is_fresh = self._listed_at >= max(changed_at, self._clock() - _SECONDS_VALID)
        return {"DaemonSet": self._daemon_sets} if is_fresh else {}

    async def add(self, known: Workloads, kind: WorkloadKind, node: str, changed_at: float) -> Workloads:
        """Returns the workloads with those of one more kind. Raises ApiError."""
        if kind == "Pod":
            return {**known, kind: await self._unless_forbidden(kind, self._pods_on(node), changed_at)}
        async with self._lock:
            if not self.known(changed_at):
                began = self._clock()
                self._daemon_sets = await self._unless_forbidden(kind, self._selecting_daemon_sets(), changed_at)
                self._listed_at = began
        return {**known, kind: self._daemon_sets}

    async def _unless_forbidden(
        self, kind: WorkloadKind, listed: AsyncIterator[Workload], changed_at: float
    ) -> list[Workload]:
        began = self._clock()
        if self._forbidden_at.get(kind, -math.inf) >= max(changed_at, began - _SECONDS_VALID):
            return []
        try:
            workloads = [workload async for workload in listed]
        except Forbidden as error:
            # An API server that is starting forbids everything, and that must not pass for "nothing uses it".
            await anext(self._client.pages(names.NODES, 1, only_metadata=True))
            self._forbidden_at[kind] = began
            self._forbidden.start("workloads", err=error)
            return []
        if self._forbidden_at.pop(kind, None) and not self._forbidden_at:
            self._forbidden.end("workloads")
        return workloads

    async def _selecting_daemon_sets(self) -> AsyncIterator[Workload]:
        async for daemon_set in self._list(names.DAEMON_SETS, TemplateObject, {}):
            workload = daemon_set.workload("DaemonSet")
            if workload.placement.node_selector or workload.placement.required_terms:
                yield workload

    async def _pods_on(self, node: str) -> AsyncIterator[Workload]:
        # Only the API server's cache has an index by node. From etcd it would read every pod of the cluster.
        query = {"fieldSelector": f"spec.nodeName={node}", "resourceVersion": "0"}
        async for pod in self._list(names.PODS, PodObject, query, page_size=0):
            if not pod.has_finished:
                yield pod.workload()

    async def _list(self, path: str, shape: type[T], query: Params, page_size: int = _PAGE_SIZE) -> AsyncIterator[T]:
        async for page in self._client.pages(path, page_size, params=query):
            for raw in page.items or ():
                try:
                    yield msgspec.json.decode(raw, type=shape)
                except msgspec.DecodeError as error:
                    raise ApiError(0, f"an object of {path} cannot be read: {error}") from None
