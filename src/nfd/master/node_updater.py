"""Brings one Node at a time to what `State` decides. It lives for one term as leader."""

import asyncio
import time
from collections.abc import Generator

from nfd.api.names import NODES
from nfd.daemon import log
from nfd.engine.decision import Decision, State
from nfd.engine.patch import NodePatch, with_version
from nfd.engine.ruleset import ActiveRule
from nfd.kube.client import ApiError, Client
from nfd.kube.informer import Informer
from nfd.kube.workqueue import WorkQueue
from nfd.master.metrics import Metrics
from nfd.master.pacing import RepairLimit, Turn
from nfd.master.records import NodeRecord, read_node
from nfd.master.reports import Reports

_CONFLICT_RETRIES = 3
_QUIET_FAILURES = 15


class NodeUpdater:
    def __init__(
        self, client: Client, nodes: Informer[NodeRecord], state: State, turn: Turn, metrics: Metrics, reports: Reports
    ) -> None:
        self._client, self._nodes, self._state, self._turn = client, nodes, state, turn
        self._metrics, self._reports = metrics, reports
        self.queue = WorkQueue[str]()
        self._limit = RepairLimit()
        self._undecided: set[str] = set()  # Their inputs have changed.
        self._unread: set[str] = set()  # The store's copy cannot be trusted.
        self._settled: dict[str, int] = {}  # A hash of the content that each had when it was last right.

    async def run(self) -> None:
        await self.queue.run(self._handle, self._state.settings.config.nfd_api_parallelism, self._failed)

    def inputs_changed(self, name: str, *, urgent: bool = False, just_listed: bool = False) -> None:
        self._undecided.add(name)
        if not self._nodes.watching and not just_listed:
            self._unread.add(name)
        self.queue.add(name, urgent=urgent)

    def node_changed(self, name: str) -> None:
        self.queue.add(name, urgent=name not in self._undecided)

    async def _handle(self, name: str) -> None:
        for retries in reversed(range(_CONFLICT_RETRIES + 1)):
            try:
                await self._update(name)
                break
            except Exception as error:
                # Even a write that seemed to fail may have been made.
                self._undecided.add(name)
                self._unread.add(name)
                if not (retries and isinstance(error, ApiError) and error.status in (404, 409)):
                    raise
        self._reports.write(f"Node {name}", None)

    def _failed(self, name: str, error: Exception, failures: int) -> None:
        self._reports.write(f"Node {name}", error)
        if failures > _QUIET_FAILURES:
            self._metrics.update_failures.inc()

    async def _update(self, name: str) -> None:
        if name in self._unread:
            self._unread.remove(name)
            await self._read(name)
        if not (node := self._nodes.items.get(name)):
            self._forget(name)
            return
        if name not in self._undecided and self._settled.get(name) == hash(node.content):
            return  # The echo of our own write.
        self._undecided.discard(name)
        async with self._turn:
            decision = await self._decide(self._state.deciding(node.unpack()))
        self._reports.decision(node, decision)
        if "stale_view" in decision.held and not self._state.is_stale:
            self.inputs_changed(name)  # The view became current during a pause, before this hold was known.

        writes = bool(decision.update.patches) and not self._state.settings.config.no_publish
        wanted = hash((node.uid, *(tuple(marks.items()) for marks in decision.wanted.outputs.values())))
        now = asyncio.get_running_loop().time()
        if writes and (delay := self._limit.delay(name, wanted, now)):
            self._settled.pop(name, None)
            self.queue.add_after(name, delay)
            return
        if writes:
            node = await self._write(node, decision.update)
        self._limit.settled(name, wanted, writes, now)
        self._settled[name] = hash(node.content)

    async def _decide(self, steps: Generator[ActiveRule, None, Decision]) -> Decision:
        seconds: dict[str, float] = {}
        try:
            while True:
                began = time.perf_counter()
                name = next(steps).object_name
                seconds[name] = seconds.get(name, 0) + time.perf_counter() - began
                if self._turn.is_over():
                    await self._turn.pause()
        except StopIteration as end:
            decision: Decision = end.value
        for name, spent in seconds.items():
            if name in self._state.rules:  # Or a deleted object's series would come back.
                self._metrics.rule_seconds.labels(name).observe(spent)
        return decision

    async def _read(self, name: str) -> None:
        known = self._nodes.items.get(name)
        if body := await self._client.get(f"{NODES}/{name}"):
            self._nodes.learn(read_node(body))
        elif self._nodes.items.get(name) is known:
            self._nodes.forget(name)

    async def _write(self, node: NodeRecord, update: NodePatch) -> NodeRecord:
        for subresource, patch in update.patches:
            body = await self._client.patch(
                f"{NODES}/{node.key}{subresource}", with_version(patch, node.resource_version)
            )
            node = read_node(body)
            if node.key in self._nodes.items:  # Its deletion may have been quicker than the reply.
                self._nodes.learn(node)
        self._metrics.updates.inc()
        if log.enabled(1):
            changes = {f"{each.kind} {each.key}": each.after for each in update.changes}
            log.info("updated a Node", node=node.key, changes=changes)
        return node

    def _forget(self, name: str) -> None:
        self._undecided.discard(name)
        self._settled.pop(name, None)
        self._limit.forget(name)
        self._reports.node_gone(name)
