"""The manager owns the informers and the controllers, and connects them with event handlers.

A standby replica runs the informers too, so that it is ready to take over. Only the leader runs controllers that write.
"""

import asyncio
import contextlib
from collections.abc import Callable, Collection
from typing import Any

from nfd.api import names
from nfd.daemon import log
from nfd.engine.config import MasterSettings
from nfd.engine.inputs import CacheHealth, Inputs
from nfd.engine.store.objects import decode_node_feature
from nfd.kube.client import Client
from nfd.kube.errors import ApiError
from nfd.kube.informer import Informer
from nfd.lint.objects import errors_in_rule
from nfd.master import cache
from nfd.master.baseline_reconciler import BaselineReconciler
from nfd.master.baseline_updater import BaselineUpdater
from nfd.master.cache import CachedGroup, CachedNode, CachedRule, NodeCache
from nfd.master.events import EventRecorder
from nfd.master.group_reconciler import GroupReconciler
from nfd.master.hardware_syncer import HardwareSyncer
from nfd.master.input_updater import InputUpdater
from nfd.master.metrics import Metrics
from nfd.master.node_reconciler import NodeReconciler
from nfd.master.reporter import Reporter
from nfd.master.rule_status_reconciler import RuleStatusReconciler
from nfd.master.time_slicer import TimeSlicer

_CUSTOM_INPUT_KINDS = {"NodeFeatures", "NodeFeatureRules"}
_INPUT_KINDS = {*_CUSTOM_INPUT_KINDS, "Namespaces"}
_PAUSE_PER_LIST_SECOND = 10  # Without the watch on Nodes, at most a tenth of the time goes into listing them.
_APPROVAL_POLL_SECONDS = 10


class Manager:
    def __init__(self, client: Client, settings: MasterSettings, metrics: Metrics) -> None:
        self.inputs = Inputs(settings, errors_in_rule)
        self.is_leading = False
        self._config = settings.config
        time_slicer, self._events = TimeSlicer(), EventRecorder(client)

        def informer(kind: str, path: str, transform: Any, on_change: Any, page_size: int = 500) -> Informer[Any]:
            return Informer(client, path, transform, on_change, self._watch_error_handler(kind), page_size=page_size)

        self.nodes = NodeCache(client, self._on_node, self._watch_error_handler("Nodes"))
        updater = self.input_updater = InputUpdater(client, self.inputs, self.nodes, time_slicer, self)
        self.groups = informer("NodeFeatureGroups", names.NODE_FEATURE_GROUPS, cache.decode_group, self._on_group, 20)
        self.rules = informer("NodeFeatureRules", names.NODE_FEATURE_RULES, cache.decode_rule, self._on_rule)
        page_size = self._config.informer_page_size
        features = informer(
            "NodeFeatures", names.NODE_FEATURES, decode_node_feature, updater.on_node_feature, page_size
        )
        self._informers: list[Informer[Any]] = [self.nodes, features, self.rules]
        if settings.groups and settings.namespace:
            self._informers.append(self.groups)
        if self._config.restrictions.node_feature_namespace_selector is not None:
            self._informers.append(
                informer("Namespaces", names.NAMESPACES, cache.decode_namespace, updater.on_namespace)
            )
        self._failing_watches: set[str] = set()
        self._watch_errors = log.TransitionLogger("watch failed, retrying", "watch succeeds again")
        self._node_watch_forbidden = log.TransitionLogger(
            "watching Nodes is forbidden, so drift and new Nodes wait for the resync", "watching Nodes is allowed now"
        )

        self._reporter = Reporter(metrics, self._events, self.inputs)
        shared = self.nodes, self.inputs, time_slicer, self._reporter
        self._baseline_updater = BaselineUpdater(client, self.inputs, self._on_baselines_change, self._on_baseline)
        # A Node has one condition for all baselines, which two instances would fight over.
        self._checks_baselines = not settings.instance
        self._baselines = BaselineReconciler(
            client, self._baseline_updater.informer, self.inputs, metrics, self._events, self._all_nodes_decided
        )
        self.node_reconciler = NodeReconciler(*shared, HardwareSyncer(self.nodes, self._baselines, self._events))
        self.group_reconciler = GroupReconciler(client, self.groups, *shared)
        outcomes = self._reporter.outcomes
        self._rule_status = RuleStatusReconciler(
            client, self.rules, self.inputs.rules, outcomes, self._all_nodes_decided
        )
        self._writes_status = not (settings.instance or self._config.no_publish)
        if self._writes_status:
            outcomes.on_change = self._rule_status.enqueue_all
        self._enqueue_all_requested, self._node_list_requested = asyncio.Event(), asyncio.Event()
        metrics.queued.set_function(lambda: len(self.node_reconciler.controller.queue) if self.is_leading else 0)

    async def run_informers(self) -> None:
        """Keeps the caches and the inputs current until it is cancelled."""
        jobs = [self.input_updater.run, *(each.run for each in self._informers)]
        if self._checks_baselines:
            jobs.append(self._baseline_updater.run)
        await _run_all(*jobs)

    async def wait_for_cache_sync(self) -> None:
        for informer in self._informers:
            await informer.synced.wait()
        if self._checks_baselines:
            await self._baseline_updater.first_attempt.wait()
        await self.input_updater.finish_sync()

    async def run_controllers(self) -> None:
        """Acts as the leader until it is cancelled. The caches must have synced."""
        await self.nodes.refresh_all()
        takeover = await self.input_updater.take_over(self.rules)
        self._enqueue_all_requested.clear()
        log.info("reconciling Nodes", nodes=len(self.nodes.items), rules=len(self.inputs.rules.active))
        jobs = [lambda: self.node_reconciler.run(takeover), self.group_reconciler.run, self._enqueue_all_on_request]
        jobs += [self._list_nodes_without_watch, self._resync_periodically, self._baselines.run]
        if not self._config.no_publish:
            jobs.append(self._events.run)
        if self._writes_status:
            jobs.append(self._rule_status.run)
        self.is_leading = True
        self.node_reconciler.mark_all_undecided()
        self._reporter.rules_changed(self.inputs.rules.active)
        try:
            await _run_all(*jobs)
        finally:
            self.is_leading = False
            self._reporter.rules_changed(())

    def on_features_change(self, nodes: Collection[str], *, priority: bool) -> None:
        if self.is_leading:
            for node in nodes:
                self.node_reconciler.enqueue(node, priority=priority)
            self.group_reconciler.enqueue_nodes(nodes)
            self._node_list_requested.set()

    def on_rules_change(self, object_name: str) -> None:
        if object_name not in self.inputs.rules:
            self._reporter.rule_object_removed(object_name)
        if self.is_leading:
            self._reporter.rules_changed(self.inputs.rules.active)
        self._resync()

    def on_health_change(self, before: CacheHealth) -> None:
        health = self.inputs.health
        if health.is_crd_deleted != before.is_crd_deleted:
            self._enqueue_all()
        elif self.is_leading and not health.is_stale:
            self.node_reconciler.enqueue_decided_while_stale()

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
            self.group_reconciler.enqueue_nodes([node.key], only_labels_changed=is_same_node)

    def _on_rule(self, old: CachedRule | None, new: CachedRule | None) -> None:
        self.input_updater.on_rule(old, new)
        if self.is_leading and self._writes_status and (rule := new or old):
            self._rule_status.controller.queue.add(rule.key)

    def _on_baseline(self, name: str) -> None:
        if self.is_leading:
            self._baselines.controller.queue.add(name)

    def _on_baselines_change(self) -> None:
        self._enqueue_all()
        if self.is_leading:
            self._baselines.enqueue_all()

    def _on_group(self, old: CachedGroup | None, new: CachedGroup | None) -> None:
        if self.is_leading and (group := new or old):
            self.group_reconciler.controller.queue.add(group.key)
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
            self.input_updater.on_watch_health(
                error if kind in _INPUT_KINDS else None,
                is_failing=bool(self._failing_watches & _INPUT_KINDS),
                is_crd_missing=error is not None and error.status == 404 and kind in _CUSTOM_INPUT_KINDS,
            )

        return handle

    def _all_nodes_decided(self) -> bool:
        return not (self.input_updater.pending_rule_edits or self.node_reconciler.has_undecided_nodes)

    def _resync(self) -> None:
        self.inputs.resynced_at = asyncio.get_running_loop().time()
        self._enqueue_all()

    def _enqueue_all(self) -> None:
        if self.is_leading:
            self.node_reconciler.mark_all_undecided()
        self._enqueue_all_requested.set()

    async def _resync_periodically(self) -> None:
        while self._config.resync_period > 0:
            await asyncio.sleep(self._config.resync_period)
            self.input_updater.recheck_typos(self.rules.items.values())
            self._resync()

    async def _enqueue_all_on_request(self) -> None:
        while await self._enqueue_all_requested.wait():
            self._enqueue_all_requested.clear()
            await self.nodes.refresh_all()
            await self.node_reconciler.enqueue_all()

    async def _list_nodes_without_watch(self) -> None:
        """Lists Nodes when needed. Without the watch only a list shows a group's deleted member, or an approval."""
        loop = asyncio.get_running_loop()
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_APPROVAL_POLL_SECONDS):
                    await self._node_list_requested.wait()
            is_needed = self.node_reconciler.budget.is_tripped or (
                self._node_list_requested.is_set() and self.groups.items
            )
            self._node_list_requested.clear()
            if is_needed and not self.nodes.is_watching:
                began = loop.time()
                await self.nodes.refresh_all()
                await asyncio.sleep(1 + _PAUSE_PER_LIST_SECOND * (loop.time() - began))


async def _run_all(*jobs: Callable[[], Any]) -> None:
    async with asyncio.TaskGroup() as tasks:
        for job in jobs:
            tasks.create_task(job())
