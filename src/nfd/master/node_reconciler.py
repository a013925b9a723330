"""The controller that brings each Node to its desired labels, annotations, taints and extended resources."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from nfd.engine.decision import decide
from nfd.engine.holds import Hold, startup_holds
from nfd.engine.inputs import Inputs
from nfd.kube.client import ApiError
from nfd.kube.controller import Controller, Result
from nfd.master.cache import NodeCache
from nfd.master.drift import DriftRateLimiter
from nfd.master.reporter import NodeReport, Reporter
from nfd.master.time_slicer import TimeSlicer

_CONFLICT_RETRIES = 3


@dataclass(slots=True)
class NodeState:
    """All that the leader remembers about one Node between reconciles."""

    dirty: bool = True
    """Whether its inputs may have changed since the last decision."""
    needs_live_read: bool = False
    last_synced_hash: int | None = None
    """The hash of the Node's cached content when it last matched the desired state."""
    holds: Sequence[Hold] = ()
    drift: DriftRateLimiter = field(default_factory=DriftRateLimiter)
    report: NodeReport | None = None


class NodeReconciler:
    def __init__(self, nodes: NodeCache, inputs: Inputs, time_slicer: TimeSlicer, reporter: Reporter) -> None:
        self._nodes, self._inputs, self._time_slicer, self._reporter = nodes, inputs, time_slicer, reporter
        self._config = inputs.settings.config
        self.controller = Controller("Node", self.reconcile, self._config.nfd_api_parallelism)
        self._states: defaultdict[str, NodeState] = defaultdict(NodeState)

    async def run(self) -> None:
        """Reconciles Nodes until it is cancelled. The cache of Nodes must be current at the start."""
        now = asyncio.get_running_loop().time()
        for name, node in self._nodes.items.items():
            inputs = self._inputs.of_node(name)
            if inputs.unknown_rules or not inputs.has_worker_object:
                self._states[name].holds = startup_holds(node.unpack(), inputs, now)
        self.enqueue_all()
        try:
            await self.controller.run()
        finally:
            for name in list(self._states):
                self._forget(name)

    def enqueue(self, name: str, *, priority: bool = False) -> None:
        """Queues a Node whose inputs have changed."""
        state = self._states[name]
        state.dirty = True
        state.needs_live_read |= not self._nodes.is_watching
        self.controller.queue.add(name, priority=priority)

    def enqueue_all(self) -> None:
        """Queues every Node. The cache of Nodes must be current."""
        for name in self._nodes.items:
            self._states[name].dirty = True
            self.controller.queue.add(name)

    def enqueue_dirty(self) -> None:
        """Queues the Nodes that were last decided on stale caches."""
        for name in [name for name, state in self._states.items() if state.dirty]:
            self.enqueue(name)

    def on_node_change(self, name: str, *, is_new: bool) -> None:
        if is_new:  # Holds belong to the Node that was deleted, not to another one of the same name.
            self._states[name].holds = ()
        self.controller.queue.add(name, priority=is_new or not self._states[name].dirty)

    async def reconcile(self, name: str) -> Result:
        state, retries = self._states[name], _CONFLICT_RETRIES
        while True:
            try:
                return await self._sync(name, state)
            except Exception as error:
                state.dirty = state.needs_live_read = True  # Even a write that seemed to fail may have been made.
                if not (retries and isinstance(error, ApiError) and error.status in (404, 409)):
                    self._reporter.node_failed(self.controller.failures.get(name, 0) + 1)
                    raise
                retries -= 1

    async def _sync(self, name: str, state: NodeState) -> Result:
        if state.needs_live_read:
            state.needs_live_read = False
            await self._nodes.refresh(name)
        if not (node := self._nodes.items.get(name)):
            self._forget(name)
            return Result()
        if not (state.dirty or state.holds) and state.last_synced_hash == hash(node.content):
            return Result()  # The event was caused by the master's own write.

        inputs, now = self._inputs.of_node(name), asyncio.get_running_loop().time()
        state.dirty = inputs.is_stale
        rule_seconds: dict[str, float] = {}
        decision = await self._time_slicer.run(decide(node.unpack(), inputs, state.holds, now), rule_seconds)
        state.holds = decision.holds
        state.report = self._reporter.node_decided(node, decision, rule_seconds, state.report)

        needs_write = bool(decision.patch.patches) and not self._config.no_publish
        desired_hash = hash((node.uid, *(tuple(each.items()) for each in decision.desired.outputs.values())))
        if needs_write:
            if delay := state.drift.delay(desired_hash, now):
                state.last_synced_hash = None
                return Result(requeue_after=delay)
            for subresource, patch in decision.patch.patches:
                node = await self._nodes.patch(node, subresource, patch)
            self._reporter.node_updated(node, decision)
        state.drift.record_sync(desired_hash, needs_write, now)
        state.last_synced_hash = hash(node.content)
        return Result(decision.requeue_after)

    def _forget(self, name: str) -> None:
        self._reporter.node_removed(self._states.pop(name).report)
