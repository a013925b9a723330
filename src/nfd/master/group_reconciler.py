"""The controller that lists the members of each NodeFeatureGroup in its status."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from nfd.api.names import NODE_FEATURE_GROUPS, NODE_LABEL_FEATURE, in_namespace
from nfd.api.rules import GroupRule, NodeFeatureGroupSpec
from nfd.engine.desired import evaluate_group
from nfd.engine.inputs import Inputs
from nfd.engine.limits import TOO_LARGE, WorkMeter, is_too_large
from nfd.engine.result_cache import RuleResultCache
from nfd.engine.steps import Steps
from nfd.kube.client import Client
from nfd.kube.controller import Controller, Result
from nfd.kube.errors import ApiError
from nfd.kube.informer import Informer
from nfd.master.cache import CachedGroup, NodeCache, decode_group
from nfd.master.drift import DriftRateLimiter
from nfd.master.reporter import Reporter
from nfd.master.time_slicer import TimeSlicer
from nfd.rules.rule import CompiledRule

_WORKERS = 2
_NODES_IN_A_BATCH = 50
_STALE_RETRY_SECONDS = 1
_TOO_LARGE_RETRY_SECONDS = 600


@dataclass
class GroupState:
    """All that the leader remembers about one group, so that a node's change evaluates that node alone."""

    spec: NodeFeatureGroupSpec
    rules: Sequence[RuleResultCache]
    dirty_nodes: set[str]
    members: set[str]
    meter: WorkMeter = field(default_factory=WorkMeter)
    errors: dict[str, Mapping[str, str]] = field(default_factory=dict)
    """The errors of failing rules, by node and rule name."""
    synced_version: str | None = None
    """The resourceVersion at which the group's status is known to list `members`."""
    drift: DriftRateLimiter = field(default_factory=DriftRateLimiter)
    is_too_large: bool = False

    @property
    def reads_node_labels(self) -> bool:
        return any(NODE_LABEL_FEATURE in rule.features for rule in self.rules)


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

    def enqueue_nodes(self, nodes: Collection[str], *, only_labels_changed: bool = False) -> None:
        """Queues the groups that a change of those nodes, or of their features, can affect."""
        for name, state in self._states.items():
            if not only_labels_changed or state.reads_node_labels:
                state.dirty_nodes.update(nodes)
                self.controller.queue.add(name)

    async def reconcile(self, name: str) -> Result:
        if not (group := self._groups.items.get(name)):
            self._states.pop(name, None)
            self._reporter.group_removed(name)
            return Result()
        if group.metadata.namespace != self._inputs.settings.namespace:
            message = (
                f"The group is ignored, because nfd-master serves only the namespace {self._inputs.settings.namespace}"
            )
            self._reporter.group_problem(group, "GroupIgnored", message)
            return Result()
        state = self._states.get(name)
        if state is None or state.spec != group.spec:
            rules = await self._time_slicer.run(_compile(group.spec.feature_group_rules))
            listed = {each.name for each in group.status.nodes}
            state = self._states[name] = GroupState(group.spec, rules, listed.union(self._nodes.items), listed)
        while state.dirty_nodes and self._groups.items.get(name) is group:
            await self._time_slicer.run(self._evaluate_batch(state))
            await asyncio.sleep(0)
        if self._groups.items.get(name) is not group:
            return Result()  # The change has queued the group again.
        self._reporter.group_evaluated(name, state.errors)
        if self._inputs.health.is_stale or self._inputs.health.is_crd_deleted:
            return Result(requeue_after=_STALE_RETRY_SECONDS)
        return Result() if state.synced_version == group.resource_version else await self._sync_status(group, state)

    def _evaluate_batch(self, state: GroupState) -> Steps[None]:
        for _ in range(min(_NODES_IN_A_BATCH, len(state.dirty_nodes))):
            node, is_member = state.dirty_nodes.pop(), False
            state.errors.pop(node, None)
            if cached := self._nodes.items.get(node):
                features = self._inputs.features.merged_with_lost(node)
                if state.reads_node_labels:
                    features = self._inputs.with_labels_of(cached.unpack(), features)
                matches, errors = yield from evaluate_group(features, state.rules, state.meter)
                is_member = node in state.members if matches is None else matches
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
            path = f"{in_namespace(NODE_FEATURE_GROUPS, group.metadata.namespace)}/{group.metadata.name}/status"
            status = {"nodes": [{"name": each} for each in members] or None}
            try:
                group = decode_group(await self._client.patch(path, {"status": status}))
            except ApiError as error:
                if not (error.status == 413 or "too large" in str(error) or "larger than max" in str(error)):
                    raise
                if not state.is_too_large:
                    message = (
                        f"The group is too large for etcd with its {len(members):,} members, so its status is outdated"
                    )
                    self._reporter.group_problem(group, "GroupTooLarge", message)
                state.is_too_large = True
                return Result(requeue_after=_TOO_LARGE_RETRY_SECONDS)
            state.is_too_large = False
            if group.key in self._groups.items:
                self._groups.update(group)
        state.drift.record_sync(desired_hash, needs_write, now)
        state.synced_version = group.resource_version
        return Result()


def _compile(sources: Sequence[GroupRule]) -> Steps[list[RuleResultCache]]:
    rules, too_large = [], is_too_large(sources)
    for source in sources:
        rules.append(
            RuleResultCache(
                CompiledRule.refused(source, TOO_LARGE) if too_large else CompiledRule(source), len(sources)
            )
        )
        yield None
    return rules
