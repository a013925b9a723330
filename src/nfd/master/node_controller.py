"""The controller that brings each Node to its desired labels, annotations, taints and extended resources."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace

from nfd.api.meta import timestamp
from nfd.api.names import BASELINE_CONDITION
from nfd.api.node import Node
from nfd.daemon.cache_health import CacheHealth
from nfd.daemon.readiness import Readiness
from nfd.engine.condition import condition_patch
from nfd.engine.decide import Decision, decide
from nfd.engine.holds.budget import NO_CLAIMS, FleetLimits
from nfd.engine.holds.situation import Context
from nfd.engine.inputs import InputKind, Inputs, NodeInputs
from nfd.engine.rule_change import RuleChange
from nfd.engine.steps import Steps
from nfd.kube.client import STRATEGIC_MERGE_PATCH
from nfd.kube.controller import Controller, Result
from nfd.kube.errors import ApiError, Conflict, NotFound
from nfd.master.cache import CachedNode, NodeCache
from nfd.master.drift import Drift
from nfd.master.reporter import NodeReport, Reporter
from nfd.master.time_slicer import TimeSlicer
from nfd.master.watches import Watches
from nfd.master.workloads import WorkloadLister

_CONFLICT_RETRIES = 3
_WRITING = "writing Nodes"


@dataclass(slots=True)
class NodeState:
    """All that the leader remembers about one Node between reconciles."""

    inputs_changed: bool = True
    """Whether its inputs may have changed since the last decision."""
    changed_at: float = 0.0
    has_priority: bool = False
    needs_live_read: bool = False
    synced_hash: int | None = None
    """The hash of the Node's cached content when it last matched the desired state."""
    is_synced: bool = False
    """Whether the last reconcile ran to its end, and nothing depends on what it wrote."""
    is_spared: bool = False
    health: Mapping[InputKind, CacheHealth] | None = None
    """The health of the caches at the last decision."""
    noticed: Mapping[Hashable, float] | None = None
    recheck_at: float = math.inf
    drift: Drift = field(default_factory=Drift)
    report: NodeReport = field(default_factory=NodeReport)


@dataclass(frozen=True)
class Services:
    """What the controllers share."""

    inputs: Inputs
    nodes: NodeCache
    watches: Watches
    time_slicer: TimeSlicer
    reporter: Reporter
    clock: Callable[[], float]


class NodeController:
    """It lives for one term as the leader."""

    def __init__(self, services: Services, workloads: WorkloadLister, readiness: Readiness) -> None:
        self._inputs = services.inputs
        self._nodes = services.nodes
        self._watches = services.watches
        self._time_slicer = services.time_slicer
        self._reporter = services.reporter
        self._clock = services.clock
        self._workloads = workloads
        self._readiness = readiness
        self._config = self._inputs.settings.config
        self.controller = Controller("Node", self.reconcile, self._config.nfd_api_parallelism)
        self._limits = FleetLimits(self._config.safety, self._nodes.count_with)
        self._states: defaultdict[str, NodeState] = defaultdict(NodeState)
        self._undecided: set[str] = set()
        self._is_pass_pending = True
        self._must_settle = False

    @property
    def all_nodes_decided(self) -> bool:
        """Returns whether every Node has been decided since the last change that concerns all Nodes."""
        return not (self._is_pass_pending or self._undecided)

    async def run(self) -> None:
        """Reconciles Nodes until it is cancelled. The cache of Nodes must be current at the start."""
        if self._config.safety.grace_period <= 0:
            for name in self._nodes.items:
                self._states[name].is_spared = not self._inputs.features.objects_of(name)
        try:
            await self.controller.run()
        finally:
            self._readiness.working(_WRITING)
            for name in list(self._states):
                self._forget(name)

    def enqueue(self, name: str, *, priority: bool = False) -> None:
        """Queues a Node whose inputs have changed."""
        state = self._states[name]
        state.inputs_changed = True
        state.changed_at = self._clock()
        state.has_priority |= priority
        state.needs_live_read |= not self._nodes.is_watching
        state.is_spared = state.is_spared and not self._inputs.features.objects_of(name)
        self.controller.queue.add(name, priority=priority)

    def announce_pass(self) -> None:
        """Makes the limits wait for a pass that is about to start, so that they see a change as a whole."""
        self._is_pass_pending = True

    def stop_sparing(self) -> None:
        for name in [name for name, state in self._states.items() if state.is_spared]:
            self._states[name].is_spared = False
            self.enqueue(name)

    async def start_pass(self, change: RuleChange | None, is_last: Callable[[], bool]) -> None:
        """Queues the Nodes that a change of rules concerns, or else all. The cache of Nodes must be current."""
        await self._time_slicer.run(self._enqueue_concerned(change, self._clock()))
        self._is_pass_pending = not is_last()
        self._must_settle = True
        self._settle_limits()

    def on_cache_current(self, kind: InputKind) -> None:
        """Queues the Nodes that were last decided while that cache was stale."""
        for name, state in list(self._states.items()):
            if state.health and not state.health[kind].is_current:
                self._undecided.add(name)
                self.enqueue(name)

    def on_node_change(self, name: str, *, is_new: bool) -> None:
        state = self._states[name]
        if is_new:  # What is remembered belongs to the Node that was deleted, not to another one of the same name.
            state.noticed = None
            state.is_spared = False
            state.drift = Drift()
            state.has_priority = True
            self._inputs.forget_records()
        state.changed_at = self._clock() if not state.inputs_changed else state.changed_at
        self.controller.queue.add(name, priority=is_new or not state.inputs_changed)

    async def reconcile(self, name: str) -> Result:
        state = self._states[name]
        retries = _CONFLICT_RETRIES
        while True:
            try:
                return await self._sync(name, state)
            except Exception as error:
                # Even a write that seemed to fail may have been made.
                state.inputs_changed = True
                state.needs_live_read = True
                if not (retries and isinstance(error, NotFound | Conflict)):
                    self._reporter.node_failed(self.controller.failures.get(name, 0) + 1)
                    self._mark_decided(name)  # A Node that cannot be read must not hold up the others.
                    raise
                retries -= 1

    def _enqueue_concerned(self, change: RuleChange | None, now: float) -> Steps[None]:
        for name, cached in list(self._nodes.items.items()):
            if name not in self._nodes.items:
                continue
            state = self._states[name]
            if change is None or self._is_concerned(cached, state, change):
                self._undecided.add(name)
                state.inputs_changed = True
                state.changed_at = now
                self.controller.queue.add(name)
            yield None

    def _is_concerned(self, cached: CachedNode, state: NodeState, change: RuleChange) -> bool:
        outcome = state.report.outcome
        if change.concerns_all or not (state.is_synced and outcome) or state.report.held or outcome.held:
            return True
        if change.removes_any(outcome.matched) or change.removes_any(outcome.failed):
            return True
        instance = self._inputs.settings.instance
        if change.may_give_any(cached.content if instance else cached.content[1], cached.owned_keys(instance)):
            return True
        if change.reads_from_kubernetes:
            features = self._inputs.features_of(cached.unpack(), change.reads_from_kubernetes)
        else:
            features = self._inputs.features.merged(cached.key)
        return bool(features.unresolved) or change.has_result_on(features)

    async def _sync(self, name: str, state: NodeState) -> Result:
        if state.needs_live_read:
            state.needs_live_read = False
            await self._nodes.refresh(name)
        if not (cached := self._nodes.items.get(name)):
            self._forget(name)
            self._mark_decided(name)
            return Result()
        self._watches.notice_pause()
        now = self._clock()
        was_edited = state.synced_hash != hash(cached.content)
        if state.is_synced and not (state.inputs_changed or was_edited or now >= state.recheck_at):
            return self._requeue(state)  # The event was caused by the master's own write.

        node = cached.unpack()
        has_priority = state.has_priority
        state.inputs_changed = False
        state.is_synced = False
        state.has_priority = False
        inputs = self._inputs.of_node(node)
        state.health = inputs.health
        decision, listing_error = await self._decide(node, inputs, state, now, has_priority)
        latest = self._nodes.items.get(name)
        if latest is None or latest.uid != cached.uid or inputs.health is not self._inputs.health:
            self.enqueue(name, priority=has_priority)  # The Node was replaced meanwhile, or the decision is in doubt.
            return Result()
        desired_hash = hash((cached.uid, *(tuple(outputs.items()) for outputs in decision.desired.outputs.values())))
        if was_edited and state.drift.finds_conflict(decision.patch, inputs.settings.instance, desired_hash, now):
            decision, listing_error = await self._decide(node, inputs, state, now, has_priority)
        state.drift.narrow_conflict(decision.holds.values())
        state.noticed = decision.noticed or None
        state.recheck_at = min(decision.recheck_at, state.drift.conflict_ends_at)
        self._reporter.node_evaluated(name, decision, state.report)

        self._limits.put(name, decision.claims)
        if not state.inputs_changed:
            self._mark_decided(name)
        has_observed_changes = has_priority and not state.inputs_changed
        if decision.is_open and not (listing_error or has_observed_changes):
            return Result()  # One write will do, when the limits have answered. That queues the Node again.
        self._reporter.node_decided(cached, decision, state.report)
        result = await self._write(cached, node, decision, inputs, state, desired_hash, was_edited)
        if listing_error:
            raise listing_error
        return result

    async def _decide(
        self, node: Node, inputs: NodeInputs, state: NodeState, now: float, has_priority: bool
    ) -> tuple[Decision, ApiError | None]:
        """Decides, and lists the workloads that the decision asks for. If that fails, their keys stay held."""
        name = node.metadata.name
        workloads = self._workloads.known(state.changed_at)
        answers = self._limits.answers_for(name)
        context = Context(state.noticed or {}, workloads, answers, state.drift.contested(now), state.is_spared)
        while True:
            rule_seconds: dict[str, float] = {}
            steps = decide(node, inputs, context, now)
            decision = await self._time_slicer.run(steps, rule_seconds, priority=has_priority)
            self._reporter.rules_timed(rule_seconds)
            if decision.follows_a_deletion:
                await self._watches.check_deletions()
            if not decision.missing_workloads or inputs.health is not self._inputs.health:
                return decision, None
            try:
                workloads = await self._workloads.add(workloads, decision.missing_workloads, name, state.changed_at)
            except ApiError as error:
                return decision, error
            context = replace(context, workloads=workloads)

    async def _write(
        self,
        cached: CachedNode,
        node: Node,
        decision: Decision,
        inputs: NodeInputs,
        state: NodeState,
        desired_hash: int,
        was_edited: bool,
    ) -> Result:
        patch = decision.patch
        may_write = not self._config.no_publish
        is_only_the_record = not (patch.changes or patch.corrects_ownership)
        must_wait = bool(patch.patches) and is_only_the_record and self.controller.queue.has_waiting_keys
        if must_wait and may_write:
            self.controller.queue.add_last(cached.key)
        elif patch.patches and may_write:
            now = self._clock()
            if was_edited and (delay := state.drift.delay(desired_hash, now)):
                return Result(requeue_after=delay)
            for subresource, body in patch.patches:
                cached = await self._patch(cached, subresource, body)
            if was_edited:
                state.drift.record_write(desired_hash, now)
            self._reporter.node_written(cached, decision)
        state.drift.record_sync(desired_hash)
        stored_condition = node.status.condition(BASELINE_CONDITION)
        if may_write and decision.condition != stored_condition:
            body = condition_patch(decision.condition, timestamp(self._clock()))
            cached = await self._patch(cached, "/status", body, content_type=STRATEGIC_MERGE_PATCH)
            self._reporter.condition_written(cached, stored_condition, decision.condition)
        if may_write:
            self._reporter.history_seen(node, decision, inputs, state.report)
        if self.controller.failures.keys() <= {cached.key}:
            self._readiness.working(_WRITING)
        if not must_wait:
            state.synced_hash = hash(cached.content)
        # A write can change which baselines select the Node, what it claims of the limits, and what is held.
        depends_on_keys = inputs.baselines or decision.claims != NO_CLAIMS or decision.desired.remembered
        is_affected_by_write = bool(patch.changes and depends_on_keys)
        state.is_synced = not may_write or not (must_wait or is_affected_by_write)
        return self._requeue(state)

    async def _patch(self, cached: CachedNode, subresource: str, body: dict[str, object], **more: str) -> CachedNode:
        try:
            patched = await self._nodes.patch(cached, subresource, body, **more)
        except ApiError as error:
            if not isinstance(error, NotFound | Conflict):
                self._readiness.failing(_WRITING)
            raise
        self._readiness.working(_WRITING)
        return patched

    def _requeue(self, state: NodeState) -> Result:
        return Result(state.recheck_at - self._clock() if math.isfinite(state.recheck_at) else None)

    def _mark_decided(self, name: str) -> None:
        self._undecided.discard(name)
        self._settle_limits()

    def _settle_limits(self) -> None:
        if self.all_nodes_decided:
            informed = self._limits.settle(self._inputs.baselines, self._clock(), force=self._must_settle)
            self._must_settle = False
            self._undecided |= informed  # The answer of one limit can bring a question to the other.
            for name in informed:
                self._states[name].inputs_changed = True
                self.controller.queue.add(name, priority=len(informed) == 1)

    def _forget(self, name: str) -> None:
        self._reporter.node_removed(name, self._states.pop(name).report)
        self._limits.put(name, NO_CLAIMS)
        if self.controller.failures.keys() == {name}:
            self._readiness.working(_WRITING)
