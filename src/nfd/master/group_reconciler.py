"""The controller that lists the members of each NodeFeatureGroup in its status."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from nfd.api.names import NODE_FEATURE_GROUPS, in_namespace
from nfd.api.rules import NodeFeatureGroupSpec
from nfd.engine.desired import evaluate_group
from nfd.engine.inputs import Inputs
from nfd.engine.result_cache import RuleResultCache
from nfd.engine.steps import Steps
from nfd.kube.client import Client
from nfd.kube.controller import Controller, Result
from nfd.kube.informer import Informer
from nfd.master.cache import CachedGroup, NodeCache, decode_group
from nfd.master.drift import DriftRateLimiter
from nfd.master.reporter import Reporter
from nfd.master.time_slicer import TimeSlicer
from nfd.rules.rule import CompiledRule

_WORKERS = 2
_NODES_IN_A_BATCH = 50
_STALE_RETRY_SECONDS = 1


@dataclass
class GroupState:
    """All that the leader remembers about one group, so that a node's change evaluates that node alone."""

    spec: NodeFeatureGroupSpec
    rules: Sequence[RuleResultCache]
    dirty_nodes: set[str]
    members: set[str] = field(default_factory=set)
    errors: dict[str, Mapping[str, str]] = field(default_factory=dict)
    """The errors of failing rules, by node and rule name."""
    synced_version: str | None = None
    """The resourceVersion at which the group's status is known to list `members`."""
    drift: DriftRateLimiter = field(default_factory=DriftRateLimiter)


class GroupReconciler:
    def __init__(
        self,
        client: Client,
        groups: Informer[CachedGroup],
        nodes: NodeCache,
        inputs: Inputs,
        time_slicer: TimeSlicer,
        reporter: Reporter,
    ) -> None:
        self._client, self._groups, self._nodes, self._inputs = client, groups, nodes, inputs
        self._time_slicer, self._reporter = time_slicer, reporter
        self.controller = Controller("NodeFeatureGroup", self.reconcile, _WORKERS)
        self._states: dict[str, GroupState] = {}

    async def run(self) -> None:
        for name in self._groups.items:
            self.controller.queue.add(name)
        try:
            await self.controller.run()
        finally:
            self._states.clear()

    def enqueue_nodes(self, nodes: Collection[str]) -> None:
        """Queues every group, because those nodes or their features have changed."""
        for name, state in self._states.items():
            state.dirty_nodes.update(nodes)
            self.controller.queue.add(name)

    async def reconcile(self, name: str) -> Result:
        if not (group := self._groups.items.get(name)):
            self._states.pop(name, None)
            self._reporter.group_removed(name)
            return Result()
        state = self._states.get(name)
        if state is None or state.spec != group.spec:
            rules = [RuleResultCache(CompiledRule(rule)) for rule in group.spec.feature_group_rules]
            state = self._states[name] = GroupState(group.spec, rules, set(self._nodes.items))
        while state.dirty_nodes and self._groups.items.get(name) is group:
            await self._time_slicer.run(self._evaluate_batch(state))
            await asyncio.sleep(0)
        if self._groups.items.get(name) is not group:
            return Result()  # The change has queued the group again.
        self._reporter.group_evaluated(name, state.errors)
        if self._inputs.is_stale:
            return Result(requeue_after=_STALE_RETRY_SECONDS)
        return Result() if state.synced_version == group.resource_version else await self._sync_status(group, state)

    def _evaluate_batch(self, state: GroupState) -> Steps[None]:
        for _ in range(min(_NODES_IN_A_BATCH, len(state.dirty_nodes))):
            node, is_member = state.dirty_nodes.pop(), False
            state.errors.pop(node, None)
            if node in self._nodes.items:
                is_member, errors = yield from evaluate_group(self._inputs.features.merged_with_lost(node), state.rules)
                if errors:
                    state.errors[node] = errors
            if is_member != (node in state.members):
                state.synced_version = None
            if is_member:
                state.members.add(node)
            else:
                state.members.discard(node)

    async def _sync_status(self, group: CachedGroup, state: GroupState) -> Result:
        members = sorted(state.members)
        desired_hash, now = hash(tuple(members)), asyncio.get_running_loop().time()
        needs_write = members != [each.name for each in group.status.nodes]
        if needs_write:
            if delay := state.drift.delay(desired_hash, now):
                return Result(requeue_after=delay)
            path = f"{in_namespace(NODE_FEATURE_GROUPS, group.metadata.namespace)}/{group.key}/status"
            status = {"nodes": [{"name": each} for each in members] or None}
            group = decode_group(await self._client.patch(path, {"status": status}))
            if group.key in self._groups.items:
                self._groups.update(group)
        state.drift.record_sync(desired_hash, needs_write, now)
        state.synced_version = group.resource_version
        return Result()
