"""The controller that brings each Node to its desired labels, annotations, taints and extended resources."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from nfd.api.node import Node
from nfd.engine.budget import RemovalBudget
from nfd.engine.decision import Decision, decide
from nfd.engine.holds import Hold
from nfd.engine.inputs import Inputs, NodeInputs
from nfd.engine.outputs import KeyPatterns
from nfd.engine.takeover import Takeover
from nfd.kube.controller import Controller, Result
from nfd.kube.errors import ApiError
from nfd.master.cache import NodeCache
from nfd.master.drift import ConflictDetector, DriftRateLimiter
from nfd.master.hardware_syncer import HardwareSyncer
from nfd.master.reporter import NodeReport, Reporter
from nfd.master.time_slicer import TimeSlicer

_CONFLICT_RETRIES = 3


@dataclass(slots=True)
class NodeState:
    """All that the leader remembers about one Node between reconciles."""

    inputs_changed: bool = True
    """Whether its inputs may have changed since the last decision."""
    has_priority: bool = False
    needs_live_read: bool = False
    is_synced: bool = False
    """Whether the last reconcile ran to its end."""
    last_synced_hash: int | None = None
    """The hash of the Node's cached content when it last matched the desired state."""
    holds: Sequence[Hold] = ()
    drift: DriftRateLimiter = field(default_factory=DriftRateLimiter)
    conflicts: ConflictDetector | None = None
    """It exists once the Node has drifted."""
    report: NodeReport = field(default_factory=NodeReport)


class NodeReconciler:
    def __init__(
        self, nodes: NodeCache, inputs: Inputs, time_slicer: TimeSlicer, reporter: Reporter, hardware: HardwareSyncer
    ) -> None:
        self._nodes, self._inputs, self._time_slicer, self._reporter = nodes, inputs, time_slicer, reporter
        self._hardware = hardware
        self._config = inputs.settings.config
        self.controller = Controller("Node", self.reconcile, self._config.nfd_api_parallelism)
        self.budget = RemovalBudget(self._config.safety, nodes.count_with)
        self._states: defaultdict[str, NodeState] = defaultdict(NodeState)
        self._undecided: set[str] = set()

    @property
    def has_undecided_nodes(self) -> bool:
        """Returns whether some Node has not been decided since the last change that concerns all Nodes."""
        return bool(self._undecided)

    async def run(self, takeover: Takeover) -> None:
        """Reconciles Nodes until it is cancelled. The cache of Nodes must be current at the start."""
        now = asyncio.get_running_loop().time()
        for count, cached in enumerate(list(self._nodes.items.values())):
            node = cached.unpack()
            self._set_holds(cached.key, takeover.holds_for(node, self._inputs.of_node(node), now))
            if count % 100 == 99:
                await asyncio.sleep(0)
        self.mark_all_undecided()
        await self.enqueue_all()
        try:
            await self.controller.run()
        finally:
            for name in list(self._states):
                self._forget(name)

    def enqueue(self, name: str, *, priority: bool = False) -> None:
        """Queues a Node whose inputs have changed."""
        state = self._states[name]
        state.inputs_changed = True
        state.has_priority |= priority
        state.needs_live_read |= not self._nodes.is_watching
        self.controller.queue.add(name, priority=priority)

    def mark_all_undecided(self) -> None:
        """Makes the removal budget wait until every Node has been decided, so that it sees a change as a whole."""
        self._undecided = set(self._nodes.items)
        self.budget.forget_old(asyncio.get_running_loop().time())

    async def enqueue_all(self) -> None:
        """Queues every Node. The cache of Nodes must be current."""
        for count, name in enumerate(list(self._nodes.items), 1):
            self._states[name].inputs_changed = True
            self.controller.queue.add(name)
            if count % 1000 == 0:
                await asyncio.sleep(0)

    def enqueue_decided_while_stale(self) -> None:
        """Queues the Nodes that were last decided on stale caches."""
        for name in [name for name, state in self._states.items() if state.inputs_changed]:
            self._undecided.add(name)
            self.enqueue(name)

    def on_node_change(self, name: str, *, is_new: bool) -> None:
        if is_new:  # What is remembered belongs to the Node that was deleted, not to another one of the same name.
            self._set_holds(name, ())
            self._states[name].conflicts = None
        state = self._states[name]
        state.has_priority |= is_new
        self.controller.queue.add(name, priority=is_new or not state.inputs_changed)

    async def reconcile(self, name: str) -> Result:
        state, retries = self._states[name], _CONFLICT_RETRIES
        while True:
            try:
                return await self._sync(name, state)
            except Exception as error:
                state.inputs_changed = state.needs_live_read = (
                    True  # Even a write that seemed to fail may have been made.
                )
                if not (retries and isinstance(error, ApiError) and error.status in (404, 409)):
                    self._reporter.node_failed(self.controller.failures.get(name, 0) + 1)
                    self._mark_decided(name)  # A Node that cannot be read must not hold up the others.
                    raise
                retries -= 1

    async def _sync(self, name: str, state: NodeState) -> Result:
        if state.needs_live_read:
            state.needs_live_read = False
            await self._nodes.refresh(name)
        if not (cached := self._nodes.items.get(name)):
            self._forget(name)
            self._mark_decided(name)
            return Result()
        was_edited = state.last_synced_hash != hash(cached.content)
        if state.is_synced and not (state.inputs_changed or state.holds or was_edited):
            return Result()  # The event was caused by the master's own write.

        node, now = cached.unpack(), asyncio.get_running_loop().time()
        inputs = self._inputs.of_node(node)
        state.inputs_changed, state.is_synced = inputs.health.is_stale, False
        decision = await self._decide(node, inputs, state, now)
        if (latest := self._nodes.items.get(name)) is None or latest.uid != cached.uid:
            state.inputs_changed = True
            return Result()  # The Node was deleted or replaced meanwhile, and that has queued it again.
        self._reporter.node_evaluated(decision, state.report)
        self._hardware.node_evaluated(name, decision)
        desired_hash = hash((cached.uid, *(tuple(each.items()) for each in decision.desired.outputs.values())))

        refused = self.budget.request(name, decision.needs_budget)
        if inputs.active is self._inputs.rules.snapshot and inputs.baselines.by_name is self._inputs.baselines.by_name:
            self._mark_decided(name)
        if refused is None:
            return Result()  # The Node is queued again when the budget has answered.
        new_holds = [Hold("budget", KeyPatterns(refused))] if refused else []
        is_drift = was_edited and bool(decision.patch.patches) and state.drift.is_drift(desired_hash) and not refused
        if is_drift and state.conflicts and state.conflicts.is_conflict(decision.patch, now):
            new_holds.append(Hold("conflict", KeyPatterns(each.output for each in decision.patch.changes), since=now))
            state.drift = DriftRateLimiter()
        if new_holds:
            decision = await self._decide(node, inputs, state, now, new_holds)
        self._set_holds(name, decision.holds)
        self._reporter.node_decided(cached, decision, state.report)

        needs_write = bool(decision.patch.patches) and not self._config.no_publish
        if needs_write:
            if delay := state.drift.delay(desired_hash, now):
                return Result(requeue_after=delay)
            for subresource, patch in decision.patch.patches:
                cached = await self._nodes.patch(cached, subresource, patch)
            if is_drift:
                state.conflicts = state.conflicts or ConflictDetector()
                state.conflicts.record_write(now)
        self._reporter.node_synced(cached, decision, inputs, state.report, was_written=needs_write)
        self.budget.end_grants(name)
        state.drift.record_sync(desired_hash, needs_write, now)
        cached = await self._hardware.sync(cached, node, decision, inputs)
        state.last_synced_hash = hash(cached.content)
        # A baseline may have selected the Node by a label that is now gone.
        changed_labels = any(each.kind == "label" for each in decision.patch.changes)
        state.is_synced = not (decision.desired.baselines.results and changed_labels)
        return Result(decision.requeue_after)

    async def _decide(
        self, node: Node, inputs: NodeInputs, state: NodeState, now: float, more: Sequence[Hold] = ()
    ) -> Decision:
        priority, state.has_priority = state.has_priority, False
        rule_seconds: dict[str, float] = {}
        steps = decide(node, inputs, [*state.holds, *more], now)
        decision = await self._time_slicer.run(steps, rule_seconds, priority=priority)
        self._reporter.rules_timed(rule_seconds)
        return decision

    def _set_holds(self, name: str, holds: Sequence[Hold]) -> None:
        self._states[name].holds = holds or ()
        self.budget.set_held(name, {output for hold in holds if hold.reason == "budget" for output in hold.keys})

    def _mark_decided(self, name: str) -> None:
        self._undecided.discard(name)
        if not self._undecided:
            for waiting in self.budget.decide_pending(asyncio.get_running_loop().time()):
                self._states[waiting].inputs_changed = True
                self.controller.queue.add(waiting, priority=waiting == name)

    def _forget(self, name: str) -> None:
        self._reporter.node_removed(name, self._states.pop(name).report)
        self._hardware.node_removed(name)
        self.budget.forget(name)
