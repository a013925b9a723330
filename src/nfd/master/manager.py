"""The manager owns the informers and the controllers, and connects them with event handlers.

A standby replica runs the informers too, so that it is ready to take over. Only the leader runs controllers that write.
"""

import asyncio
from collections.abc import Callable, Collection
from typing import Any

from nfd.api import names
from nfd.api.rules import NodeFeatureRule
from nfd.daemon import log
from nfd.engine.config import MasterSettings
from nfd.engine.inputs import Inputs
from nfd.features.objects import CachedNodeFeature, decode_node_feature
from nfd.kube.client import ApiError, Client
from nfd.kube.controller import Controller, Result
from nfd.kube.informer import Informer
from nfd.master import cache
from nfd.master.cache import CachedGroup, CachedNode, CachedObject, CachedRule, NodeCache
from nfd.master.events import EventRecorder
from nfd.master.group_reconciler import GroupReconciler
from nfd.master.metrics import Metrics
from nfd.master.node_reconciler import NodeReconciler
from nfd.master.reporter import Reporter
from nfd.master.time_slicer import TimeSlicer

_INPUT_KINDS = {"NodeFeatures", "NodeFeatureRules", "Namespaces"}
_PAUSE_PER_LIST_SECOND = 10  # Without the watch on Nodes, at most a tenth of the time goes into listing for groups.


class Manager:
    def __init__(self, client: Client, settings: MasterSettings, metrics: Metrics) -> None:
        self.inputs = Inputs(settings)
        self.is_leading = False
        self._config = settings.config

        def informer(kind: str, path: str, transform: Any, on_change: Any, page_size: int = 500) -> Informer[Any]:
            return Informer(client, path, transform, on_change, self._watch_error_handler(kind), page_size=page_size)

        self.nodes = NodeCache(client, self._on_node, self._watch_error_handler("Nodes"))
        own_groups = names.in_namespace(names.NODE_FEATURE_GROUPS, settings.namespace)
        self.groups = informer("NodeFeatureGroups", own_groups, cache.decode_group, self._on_group, 20)
        page_size = self._config.informer_page_size
        self._informers: list[Informer[Any]] = [
            self.nodes,
            informer("NodeFeatures", names.NODE_FEATURES, decode_node_feature, self._on_node_feature, page_size),
            informer("NodeFeatureRules", names.NODE_FEATURE_RULES, cache.decode_rule, self._on_rule),
        ]
        if settings.groups and settings.namespace:
            self._informers.append(self.groups)
        if self._config.restrictions.node_feature_namespace_selector is not None:
            self._informers.append(informer("Namespaces", names.NAMESPACES, cache.decode_namespace, self._on_namespace))
        self._failing_watches: set[str] = set()
        self._watch_errors = log.TransitionLogger("watch failed, retrying", "watch succeeds again")
        self._node_watch_forbidden = log.TransitionLogger(
            "watching Nodes is forbidden, so drift and new Nodes wait for the resync", "watching Nodes is allowed now"
        )

        self._time_slicer, self._events = TimeSlicer(), EventRecorder(client)
        self._reporter = Reporter(metrics, self._events, self.inputs.rules)
        shared = self.nodes, self.inputs, self._time_slicer, self._reporter
        self.node_reconciler = NodeReconciler(*shared)
        self.group_reconciler = GroupReconciler(client, self.groups, *shared)
        self._lost_features = Controller("NodeFeature", self._expire_lost_features)
        self._rule_edits: asyncio.Queue[tuple[str, NodeFeatureRule | None]] = asyncio.Queue()
        self.pending_rule_edits = 0
        self._enqueue_all_requested, self._node_list_requested = asyncio.Event(), asyncio.Event()
        metrics.queued.set_function(lambda: len(self.node_reconciler.controller.queue) if self.is_leading else 0)

    async def run_informers(self) -> None:
        """Keeps the caches and the inputs current until it is cancelled."""
        await _run_all(self._apply_rule_edits, self._lost_features.run, *(each.run for each in self._informers))

    async def wait_for_cache_sync(self) -> None:
        for informer in self._informers:
            await informer.synced.wait()
        await self._rule_edits.join()

    async def run_controllers(self) -> None:
        """Acts as the leader until it is cancelled. The caches must have synced."""
        await self.nodes.refresh_all()
        self._enqueue_all_requested.clear()
        log.info("reconciling Nodes", nodes=len(self.nodes.items), rules=len(self.inputs.rules.active))
        jobs = [self.node_reconciler.run, self.group_reconciler.run, self._enqueue_all_on_request]
        jobs += [self._list_nodes_for_groups, self._resync_periodically]
        if not self._config.no_publish:
            jobs.append(self._events.run)
        self.is_leading = True
        self._reporter.rules_changed(self.inputs.rules.active)
        try:
            await _run_all(*jobs)
        finally:
            self.is_leading = False
            self._reporter.rules_changed(())

    def _on_node(self, old: CachedNode | None, new: CachedNode | None) -> None:
        if old and new and old.content == new.content:
            return  # A heartbeat changes nothing that is cached.
        node = new or old
        assert node
        is_same_node = old is not None and new is not None and old.uid == new.uid
        if old and not is_same_node:
            self.inputs.remove_node(node.key)
        if self.is_leading:
            self.node_reconciler.on_node_change(node.key, is_new=not is_same_node)
            if not is_same_node:
                self.group_reconciler.enqueue_nodes([node.key])

    def _on_node_feature(self, old: CachedNodeFeature | None, new: CachedNodeFeature | None) -> None:
        if new:
            self._enqueue_nodes(self.inputs.put_feature(old, new), priority=True)
        elif old and old.node:
            self.inputs.remove_feature(old, old.node in self.nodes.items, asyncio.get_running_loop().time())
            self._lost_features.queue.add(old.node)
            self._enqueue_nodes([old.node], priority=True)

    def _on_namespace(self, old: CachedObject | None, new: CachedObject | None) -> None:
        namespace = new or old
        assert namespace
        if nodes := self.inputs.put_namespace(namespace.key, new.metadata.labels if new else None):
            self._enqueue_nodes(nodes)

    def _on_rule(self, old: CachedRule | None, new: CachedRule | None) -> None:
        rule = new or old
        assert rule
        if not (old and new and (old.spec, old.metadata.uid) == (new.spec, new.metadata.uid)):
            self.pending_rule_edits += 1
            edited = NodeFeatureRule(metadata=new.metadata, spec=new.spec) if new else None
            self._rule_edits.put_nowait((rule.key, edited))

    def _on_group(self, old: CachedGroup | None, new: CachedGroup | None) -> None:
        if self.is_leading and (group := new or old):
            self.group_reconciler.controller.queue.add(group.key)
            self._node_list_requested.set()

    def _enqueue_nodes(self, nodes: Collection[str], *, priority: bool = False) -> None:
        if self.is_leading:
            for node in nodes:
                self.node_reconciler.enqueue(node, priority=priority)
            self.group_reconciler.enqueue_nodes(nodes)
            self._node_list_requested.set()

    def _watch_error_handler(self, kind: str) -> Callable[[ApiError | None], None]:
        def handle(error: ApiError | None) -> None:
            if error is None:
                self._failing_watches.discard(kind)
                self._watch_errors.end(kind)
                self._node_watch_forbidden.end(kind)
            elif kind == "Nodes" and error.status == 403 and self.nodes.synced.is_set():
                self._watch_errors.end(kind)
                self._node_watch_forbidden.start(kind)
            else:
                self._failing_watches.add(kind)
                if error.status != 410:  # An expired watch is routine.
                    self._watch_errors.start(kind, of=kind, err=error)
            self._update_staleness()

        return handle

    def _update_staleness(self) -> None:
        """Ends staleness once the watches work again and the rule edits that they delivered are active."""
        was_stale = self.inputs.is_stale
        self.inputs.is_stale = bool(self._failing_watches & _INPUT_KINDS) or (was_stale and self.pending_rule_edits > 0)
        if self.is_leading and was_stale and not self.inputs.is_stale:
            self.node_reconciler.enqueue_dirty()

    async def _apply_rule_edits(self) -> None:
        """Applies every edit in order. A work queue would skip revisions, and any may be the last valid one."""
        while True:
            name, edited = await self._rule_edits.get()
            if edited:
                await self._time_slicer.run(self.inputs.rules.put(edited))
            else:
                self.inputs.rules.remove(name)
                self._reporter.rule_object_removed(name)
            if self.is_leading:
                self._reporter.rules_changed(self.inputs.rules.active)
            self._resync()
            self._rule_edits.task_done()
            self.pending_rule_edits -= 1
            self._update_staleness()

    async def _expire_lost_features(self, node: str) -> Result:
        has_expired, remaining = self.inputs.expire_lost_features(node, asyncio.get_running_loop().time())
        if has_expired:
            self._enqueue_nodes([node], priority=True)
        return Result(requeue_after=remaining)

    def _resync(self) -> None:
        self.inputs.resynced_at = asyncio.get_running_loop().time()
        self._enqueue_all_requested.set()

    async def _resync_periodically(self) -> None:
        while self._config.resync_period > 0:
            await asyncio.sleep(self._config.resync_period)
            self._resync()

    async def _enqueue_all_on_request(self) -> None:
        while await self._enqueue_all_requested.wait():
            self._enqueue_all_requested.clear()
            await self.nodes.refresh_all()
            self.node_reconciler.enqueue_all()

    async def _list_nodes_for_groups(self) -> None:
        """Lists Nodes when groups need it, because without the watch only a list shows that a member was deleted."""
        loop = asyncio.get_running_loop()
        while await self._node_list_requested.wait():
            self._node_list_requested.clear()
            if self.groups.items and not self.nodes.is_watching:
                began = loop.time()
                await self.nodes.refresh_all()
                await asyncio.sleep(1 + _PAUSE_PER_LIST_SECOND * (loop.time() - began))


async def _run_all(*jobs: Callable[[], Any]) -> None:
    async with asyncio.TaskGroup() as tasks:
        for job in jobs:
            tasks.create_task(job())
