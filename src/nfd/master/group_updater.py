"""Keeps the status of NodeFeatureGroups. A node's change evaluates that node alone."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field

from nfd.api.names import NODE_FEATURE_GROUPS, in_namespace
from nfd.engine.decision import State
from nfd.engine.groups import Group
from nfd.kube.client import Client
from nfd.kube.informer import Informer
from nfd.kube.workqueue import WorkQueue
from nfd.master.metrics import Metrics
from nfd.master.pacing import RepairLimit, Turn
from nfd.master.records import GroupRecord, NodeRecord, read_group
from nfd.master.reports import Reports

_WORKERS = 2
_STALE_RETRY_SECONDS = 1


@dataclass
class _Progress:
    group: Group
    members: set[str] = field(default_factory=set)
    undecided: set[str] = field(default_factory=set)
    in_step: bool = False
    """Whether the stored status is known to list `members`."""


class GroupUpdater:
    def __init__(
        self,
        client: Client,
        groups: Informer[GroupRecord],
        nodes: Informer[NodeRecord],
        state: State,
        turn: Turn,
        metrics: Metrics,
        reports: Reports,
    ) -> None:
        self._client, self._groups, self._nodes, self._state, self._turn = client, groups, nodes, state, turn
        self._metrics, self._reports = metrics, reports
        self.queue = WorkQueue[str]()
        self._limit = RepairLimit()
        self._progress: dict[str, _Progress] = {}

    async def run(self) -> None:
        await self.queue.run(self._update, _WORKERS, lambda name, error, _: self._reports.write(f"group {name}", error))

    def nodes_changed(self, nodes: Iterable[str]) -> None:
        for name, progress in self._progress.items():
            progress.undecided.update(nodes)
            self.queue.add(name)

    def group_changed(self, old: GroupRecord | None, new: GroupRecord | None) -> None:
        if new is None:
            assert old
            self._progress.pop(old.key, None)
            self._limit.forget(old.key)
            self._reports.write(f"group {old.key}", None)
            for node in self._nodes.items:
                self._reports.group_failures(old.key, node, {})
            return
        if old is None or old.spec != new.spec or new.key not in self._progress:
            self._progress[new.key] = _Progress(Group(new.spec.feature_group_rules), undecided=set(self._nodes.items))
        self._progress[new.key].in_step = False
        self.queue.add(new.key)

    async def _update(self, name: str) -> None:
        if not (progress := self._progress.get(name)):
            return
        self._metrics.group_evaluations.inc()
        while progress.undecided and self._progress.get(name) is progress:
            async with self._turn:
                while progress.undecided and not self._turn.is_over():
                    await self._decide(name, progress, progress.undecided.pop())
            await asyncio.sleep(0)
        if self._state.is_stale:
            self.queue.add_after(name, _STALE_RETRY_SECONDS)
        elif not progress.in_step and self._progress.get(name) is progress:
            await self._write(self._groups.items[name], progress)
        self._reports.write(f"group {name}", None)

    async def _decide(self, name: str, progress: _Progress, node: str) -> None:
        is_member, errors = False, {}
        outcomes = progress.group.outcomes(self._state.features.in_force(node)) if node in self._nodes.items else ()
        for position, (rule, outcome) in enumerate(outcomes):
            if is_member := outcome.matched:
                break
            if outcome.error:
                errors[rule] = outcome.error
            if position and self._turn.is_over():
                await self._turn.pause()
        self._reports.group_failures(name, node, errors)
        if is_member != (node in progress.members):
            progress.members ^= {node}
            progress.in_step = False

    async def _write(self, record: GroupRecord, progress: _Progress) -> None:
        members = sorted(progress.members)
        wanted, now = hash(tuple(members)), asyncio.get_running_loop().time()
        writes = members != [each.name for each in record.status.nodes]
        if writes and (delay := self._limit.delay(record.key, wanted, now)):
            self.queue.add_after(record.key, delay)
            return
        if writes:
            path = f"{in_namespace(NODE_FEATURE_GROUPS, record.metadata.namespace)}/{record.key}/status"
            reply = await self._client.patch(path, {"status": {"nodes": [{"name": each} for each in members] or None}})
            if record.key in self._groups.items:
                self._groups.learn(read_group(reply))
        else:
            progress.in_step = True
        self._limit.settled(record.key, wanted, writes, now)
