"""The controller that lists the members of each NodeFeatureGroup in its status."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus

import msgspec

from nfd.api.names import NODE_FEATURE_GROUPS, NODE_FEATURE_NAMES, in_namespace
from nfd.api.rules import GroupRule, NodeFeatureGroupSpec
from nfd.engine.desired import evaluate_group
from nfd.engine.holds.annotations import record_of
from nfd.engine.holds.grace import find_waiting
from nfd.engine.limits import TOO_LARGE, WorkMeter, is_too_large
from nfd.engine.result_cache import RuleResultCache
from nfd.engine.steps import Steps
from nfd.kube.client import Client
from nfd.kube.controller import Controller, Result
from nfd.kube.errors import ApiError, TooLarge
from nfd.kube.informer import Informer
from nfd.master.cache import CachedGroup, CachedNode, decode_group
from nfd.master.drift import Drift
from nfd.master.node_controller import Services
from nfd.rules.rule import CompiledRule

_WORKERS = 2
_NODES_IN_A_BATCH = 50
_RECHECK_SECONDS = 10
_TOO_LARGE_RETRY_SECONDS = 600
_SUSPECT_BYTES = 512 * 1024  # etcd stores 1.5 MiB by default, and managedFields repeats every name.


@dataclass
class GroupState:
    """All that the leader remembers about one group, so that a node's change evaluates that node alone."""

    spec: NodeFeatureGroupSpec
    rules: Sequence[RuleResultCache]
    dirty_nodes: set[str]
    members: set[str]
    undecided: set[str] = field(default_factory=set)
    """The Nodes that stay as they are, in or out, because their features are unknown."""
    meter: WorkMeter = field(default_factory=WorkMeter)
    errors: dict[str, Mapping[str, str]] = field(default_factory=dict)
    """The errors of failing rules, by node and rule name."""
    synced_version: str | None = None
    """The resourceVersion at which the group's status is known to list `members`."""
    drift: Drift = field(default_factory=Drift)
    is_too_large: bool = False

    def __post_init__(self) -> None:
        self.from_kubernetes = NODE_FEATURE_NAMES.intersection(name for rule in self.rules for name in rule.features)


class GroupController:
    def __init__(self, client: Client, groups: Informer[CachedGroup], services: Services) -> None:
        self.controller = Controller("NodeFeatureGroup", self.reconcile, _WORKERS)
        self._client = client
        self._groups = groups
        self._nodes = services.nodes
        self._inputs = services.inputs
        self._watches = services.watches
        self._time_slicer = services.time_slicer
        self._reporter = services.reporter
        self._clock = services.clock
        self._states: dict[str, GroupState] = {}

    async def run(self) -> None:
        for name in self._groups.items:
            self.controller.queue.add(name)
        await self.controller.run()

    def enqueue_nodes(self, nodes: Collection[str], *, only_node_changed: bool = False) -> None:
        """Queues the groups that a change of those Nodes, or of their features, can affect."""
        for name, state in self._states.items():
            if not only_node_changed or state.from_kubernetes or not state.undecided.isdisjoint(nodes):
                state.dirty_nodes.update(nodes)
                self.controller.queue.add(name)

    def enqueue_undecided(self) -> None:
        for name, state in self._states.items():
            state.dirty_nodes |= state.undecided
            self.controller.queue.add(name)

    async def reconcile(self, name: str) -> Result:
        if not (group := self._groups.items.get(name)):
            self._states.pop(name, None)
            self._reporter.group_removed(name)
            return Result()
        own_namespace = self._inputs.settings.namespace
        if group.problem or group.metadata.namespace != own_namespace:
            cause = group.problem or f"nfd-master serves only the namespace {own_namespace}"
            self._reporter.group_problem(group, "GroupIgnored", f"The group is ignored, because {cause}")
            return Result()
        state = self._states.get(name)
        if state is None or state.spec != group.spec:
            rules = await self._time_slicer.run(_compile(group.spec.feature_group_rules))
            listed = {member.name for member in group.status.nodes}
            state = self._states[name] = GroupState(group.spec, rules, listed.union(self._nodes.items), listed)
        if not state.dirty_nodes:
            state.dirty_nodes |= state.undecided & state.members
        while state.dirty_nodes and self._groups.items.get(name) is group:
            await self._watches.check_deletions()
            await self._time_slicer.run(self._evaluate_batch(state))
            await asyncio.sleep(0)
        if self._groups.items.get(name) is not group:
            return Result()  # The change has queued the group again.
        self._reporter.group_evaluated(name, state.errors)
        if not (self._inputs.health["NodeFeature"].is_current and self._inputs.health["Namespace"].is_current):
            return Result()  # It is queued again when the caches are current.
        result = Result() if state.synced_version == group.resource_version else await self._sync_status(group, state)
        if result.requeue_after is None and state.undecided & state.members:
            return Result(requeue_after=_RECHECK_SECONDS)
        return result

    def _evaluate_batch(self, state: GroupState) -> Steps[None]:
        for _ in range(min(_NODES_IN_A_BATCH, len(state.dirty_nodes))):
            node = state.dirty_nodes.pop()
            state.errors.pop(node, None)
            state.undecided.discard(node)
            is_member: bool | None = False
            if cached := self._nodes.items.get(node):
                is_member = yield from self._evaluate(cached, state)
            if is_member is None:
                state.undecided.add(node)
            elif is_member != (node in state.members):
                state.members ^= {node}
                state.synced_version = None

    def _evaluate(self, cached: CachedNode, state: GroupState) -> Steps[bool | None]:
        """Returns whether the Node is a member, or None if that is unknown."""
        if state.from_kubernetes:
            features = self._inputs.features_of(cached.unpack(), state.from_kubernetes)
        else:
            features = self._inputs.features.merged(cached.key)
        is_member, errors = yield from evaluate_group(features, state.rules, state.meter)
        if errors:
            state.errors[cached.key] = errors
        would_leave = is_member is False and cached.key in state.members
        return None if would_leave and self._awaits_features(cached) else is_member

    def _awaits_features(self, cached: CachedNode) -> bool:
        """Returns whether the Node's record still awaits something. The Node's controller ends that in time."""
        node = cached.unpack()
        settings = self._inputs.settings
        record = record_of(node.metadata, settings.instance, settings.namespace)
        waiting = find_waiting(record, self._inputs.of_node(node), {}, self._clock())
        return bool(waiting.features) or "NodeFeature" in waiting.crds

    async def _sync_status(self, group: CachedGroup, state: GroupState) -> Result:
        members = sorted(state.members)
        desired_hash = hash(tuple(members))
        now = self._clock()
        needs_write = members != [each.name for each in group.status.nodes]
        if needs_write:
            if delay := state.drift.delay(desired_hash, now):
                return Result(requeue_after=delay)
            path = f"{in_namespace(NODE_FEATURE_GROUPS, group.metadata.namespace)}/{group.metadata.name}/status"
            status = {"nodes": [{"name": each} for each in members] or None}
            try:
                group = decode_group(await self._client.patch(path, {"status": status}))
            except ApiError as error:
                if not _is_refused_for_size(error, group, status):
                    raise
                if not state.is_too_large:
                    message = (
                        f"The group is too large for etcd with its {len(members):,} members, so its status is outdated"
                    )
                    self._reporter.group_problem(group, "GroupTooLarge", message)
                state.is_too_large = True
                return Result(requeue_after=_TOO_LARGE_RETRY_SECONDS)
            state.is_too_large = False
            state.drift.record_write(desired_hash, now)
            if group.key in self._groups.items:
                self._groups.update(group)
        state.drift.record_sync(desired_hash)
        state.synced_version = group.resource_version
        return Result()


def _is_refused_for_size(error: ApiError, group: CachedGroup, status: object) -> bool:
    """etcd's refusal reaches a client as a plain server error, so the size of the object has to tell."""
    size = len(msgspec.json.encode((group.spec, status)))
    return isinstance(error, TooLarge) or (error.status == HTTPStatus.INTERNAL_SERVER_ERROR and size > _SUSPECT_BYTES)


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
