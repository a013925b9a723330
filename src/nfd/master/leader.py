"""One term as the master that writes: its workers, its fleet-wide passes and its timers."""

import asyncio
from collections.abc import Collection

from nfd.daemon import log
from nfd.engine.decision import State
from nfd.kube.backoff import backoff
from nfd.kube.client import ApiError, Client
from nfd.kube.informer import Informer
from nfd.master.events import Events
from nfd.master.group_updater import GroupUpdater
from nfd.master.metrics import Metrics
from nfd.master.node_updater import NodeUpdater
from nfd.master.pacing import Turn
from nfd.master.records import GroupRecord, NodeRecord
from nfd.master.reports import Reports

_REST_PER_LIST_SECOND = 10  # Without the watch on Nodes, groups get at most a tenth of the time for listing them.


class Leader:
    def __init__(
        self, client: Client, state: State, nodes: Informer[NodeRecord], groups: Informer[GroupRecord], metrics: Metrics
    ) -> None:
        self._state, self._nodes, self._groups, self._metrics = state, nodes, groups, metrics
        self._events = Events(client)
        self._reports = Reports(metrics, self._events)
        turn = Turn()
        self.node_updater = NodeUpdater(client, nodes, state, turn, metrics, self._reports)
        self.group_updater = GroupUpdater(client, groups, nodes, state, turn, metrics, self._reports)
        self._pass_due, self._list_due = asyncio.Event(), asyncio.Event()

    async def run(self) -> None:
        await self._freshen_nodes()
        self._state.start(self._nodes.items, lambda name: self._nodes.items[name].unpack())
        self._reports.rules(self._state.rules.active)
        self._pass_due.clear()
        self._queue_all_nodes()
        for group in self._groups.items.values():
            self.group_updater.group_changed(None, group)
        log.info("updating Nodes", nodes=len(self._nodes.items), rules=len(self._state.rules.active))
        self._metrics.queued.set_function(lambda: len(self.node_updater.queue))
        jobs = [self.node_updater.run, self.group_updater.run, self._make_passes, self._list_for_groups]
        jobs += [self._resync, self._end_grace, *([] if self._state.settings.config.no_publish else [self._events.run])]
        try:
            async with asyncio.TaskGroup() as tasks:
                for job in jobs:
                    tasks.create_task(job())
        finally:
            self._metrics.queued.set_function(lambda: 0)
            self._reports.close()

    def features_changed(self, nodes: Collection[str], *, urgent: bool) -> None:
        for node in nodes:
            self.node_updater.inputs_changed(node, urgent=urgent)
        self.group_updater.nodes_changed(nodes)
        self._list_due.set()

    def node_changed(self, name: str, *, came_or_went: bool) -> None:
        self.node_updater.node_changed(name)
        if came_or_went:
            self.group_updater.nodes_changed([name])

    def group_changed(self, old: GroupRecord | None, new: GroupRecord | None) -> None:
        self.group_updater.group_changed(old, new)
        self._list_due.set()

    def rules_changed(self) -> None:
        self._reports.rules(self._state.rules.active)
        self._pass_due.set()

    def view_is_current(self) -> None:
        for node in self._reports.held_for("stale_view"):
            self.node_updater.inputs_changed(node)

    def _queue_all_nodes(self) -> None:
        for name in self._nodes.items:
            self.node_updater.inputs_changed(name, just_listed=True)

    async def _make_passes(self) -> None:
        while await self._pass_due.wait():
            self._pass_due.clear()
            await self._freshen_nodes()
            self._queue_all_nodes()

    async def _list_for_groups(self) -> None:
        """Only a list shows an unwatched Node's deletion."""
        loop = asyncio.get_running_loop()
        while await self._list_due.wait():
            self._list_due.clear()
            if self._groups.items and not self._nodes.watching:
                began = loop.time()
                await self._freshen_nodes()
                await asyncio.sleep(1 + _REST_PER_LIST_SECOND * (loop.time() - began))

    async def _freshen_nodes(self) -> None:
        problems, failures = log.TransitionLogger("cannot list Nodes, and will keep trying", "listing Nodes again"), 0
        while not self._nodes.watching:
            try:
                await self._nodes.relist()
                break
            except ApiError as error:
                problems.start("list", err=error)
                failures += 1
                await asyncio.sleep(backoff(failures, 0.2, 15))
        problems.end("list")

    async def _resync(self) -> None:
        while (period := self._state.settings.config.resync_period) > 0:
            await asyncio.sleep(period)
            self._state.resync()
            self._pass_due.set()

    async def _end_grace(self) -> None:
        await asyncio.sleep(self._state.settings.config.safety.grace_period)
        for node in self._state.end_grace():
            self.node_updater.inputs_changed(node)
