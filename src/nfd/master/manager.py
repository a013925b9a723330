"""The manager owns the informers and the controllers, and connects them.

A standby replica runs the informers too, so that it is ready to take over. Only the leader runs controllers.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection, Coroutine
from dataclasses import dataclass
from typing import Any

from nfd.api import names
from nfd.daemon import log
from nfd.daemon.cache_health import CacheHealth
from nfd.daemon.readiness import Readiness
from nfd.engine.config import MasterSettings
from nfd.engine.inputs import InputKind, Inputs
from nfd.engine.rule_change import RuleChange
from nfd.engine.ruleset import RuleSet
from nfd.engine.store.devices import decode_slice
from nfd.kube.client import Client
from nfd.kube.events import EventRecorder
from nfd.kube.informer import Informer
from nfd.master import cache
from nfd.master.cache import CachedBaseline, CachedGroup, CachedNode, CachedRule, NodeCache
from nfd.master.group_controller import GroupController
from nfd.master.handlers import Handlers
from nfd.master.metrics import Metrics
from nfd.master.node_controller import NodeController, Services
from nfd.master.reporter import Reporter
from nfd.master.status import BaselineStatuses, RuleStatuses
from nfd.master.status_controller import StatusController
from nfd.master.time_slicer import TimeSlicer
from nfd.master.watches import Watches
from nfd.master.workloads import WorkloadLister

_PAUSE_PER_LIST_SECOND = 10  # Without the watch on Nodes, at most a tenth of the time goes into listing them.
_APPROVAL_POLL_SECONDS = 10


@dataclass
class Controllers:
    """What runs during one term as the leader."""

    nodes: NodeController
    groups: GroupController
    rule_status: StatusController[CachedRule]
    baseline_status: StatusController[CachedBaseline]


class Manager:
    def __init__(
        self,
        client: Client,
        settings: MasterSettings,
        metrics: Metrics,
        readiness: Readiness,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.controllers: Controllers | None = None
        self._client = client
        self._config = settings.config
        self._readiness = readiness
        self._clock = clock
        self.inputs = Inputs(settings, lambda: self.nodes.records(settings))
        self.watches = Watches(self.inputs, readiness, self._on_health, clock)
        self._events = EventRecorder(client, "nfd-master")
        self._reporter = Reporter(metrics, self._events, self.inputs)
        time_slicer = TimeSlicer()
        self.handlers = Handlers(self.inputs, time_slicer, self, lambda name: self.rules.items.get(name))
        self.watches.is_behind = lambda kind: kind == "NodeFeatureRule" and bool(self.handlers.uncompiled)
        self.nodes = NodeCache(client, self._on_node, self.watches.publish, clock)
        self.rules = self._informer(names.NODE_FEATURE_RULES, cache.decode_rule, self._on_rule)
        self.baselines = self._informer(names.NODE_BASELINES, cache.decode_baseline, self._on_baseline)
        self.groups = self._informer(names.NODE_FEATURE_GROUPS, cache.decode_group, self._on_group, page_size=20)
        self._services = Services(self.inputs, self.nodes, self.watches, time_slicer, self._reporter, clock)
        self._pass_requested = asyncio.Event()
        self._node_list_requested = asyncio.Event()
        self._rules_of_last_pass: RuleSet | None = None
        """It is None if the next pass concerns all Nodes."""
        self._add_watches(settings)
        metrics.queued.set_function(lambda: len(self.controllers.nodes.controller.queue) if self.controllers else 0)

    async def run_informers(self) -> None:
        """Keeps the caches and the inputs current until it is cancelled."""
        await _run_all(self.watches.run(), self.handlers.rule_compiler.run())

    async def wait_for_cache_sync(self) -> None:
        await self.watches.wait_until_current()
        self.handlers.warn_of_unselected_namespaces()

    async def confirm_caches(self) -> None:
        """Returns when the caches have all that the last leader may have acted on. A watch can be dead unnoticed."""
        self.watches.doubt_all()
        await self.watches.wait_until_current()

    async def run_controllers(self) -> None:
        """Acts as the leader until it is cancelled. The caches must be current."""
        await self.nodes.refresh_all()
        log.info("reconciling Nodes", nodes=len(self.nodes.items), rules=len(self.inputs.rules.rules))
        controllers = self.controllers = self._new_controllers()
        jobs = [controllers.nodes.run(), controllers.groups.run(), self._pass_over_nodes(controllers.nodes)]
        jobs += [self._list_nodes_without_watch(), self._resync_periodically(controllers.nodes)]
        if not self._config.no_publish:
            jobs.append(self._events.run())
        if not (self._config.no_publish or self.inputs.settings.instance):
            jobs += [controllers.rule_status.run(), controllers.baseline_status.run()]
        self._reporter.start(controllers.rule_status.enqueue_soon, controllers.baseline_status.enqueue_soon)
        self.inputs.forget_records()
        self._request_pass()
        try:
            await _run_all(*jobs)
        finally:
            self.controllers = None
            self._reporter.stop()

    def on_features_change(self, nodes: Collection[str], *, priority: bool) -> None:
        if self.controllers:
            for node in nodes:
                self.controllers.nodes.enqueue(node, priority=priority)
            self.controllers.groups.enqueue_nodes(nodes)
            self._node_list_requested.set()

    def on_rules_change(self, object_name: str) -> None:
        self._reporter.rules_changed(object_name)
        self._watch_slices_if_read()
        self.watches.publish()
        if self.controllers:
            self.controllers.nodes.stop_sparing()
            self._request_pass(concerns_all=False)

    def on_baselines_change(self) -> None:
        self._reporter.baselines_changed({name: stored.metadata.uid for name, stored in self.baselines.items.items()})
        self._watch_slices_if_read()
        self._request_pass()

    def _informer(self, path: str, decode: Any, on_change: Any, page_size: int = 500) -> Informer[Any]:
        publish = self.watches.publish
        return Informer(self._client, path, decode, on_change, publish, page_size=page_size, clock=self._clock)

    def _add_watches(self, settings: MasterSettings) -> None:
        handlers = self.handlers
        page_size = self._config.informer_page_size
        features = self._informer(names.NODE_FEATURES, cache.decode_feature, handlers.on_node_feature, page_size)
        self.watches.add("Node", self.nodes)
        self.watches.add("NodeFeature", features)
        self.watches.add("NodeFeatureRule", self.rules)
        if not settings.instance:  # A Node has one condition for all baselines, which two instances would fight over.
            self.watches.add("NodeBaseline", self.baselines)
        if settings.groups and settings.namespace:
            self.watches.add("NodeFeatureGroup", self.groups)
        if self._config.restrictions.node_feature_namespace_selector is not None:
            namespaces = self._informer(names.NAMESPACES, cache.decode_namespace, handlers.on_namespace)
            self.watches.add("Namespace", namespaces)

    def _watch_slices_if_read(self) -> None:
        is_read_by_a_group = any(group.reads(names.NODE_DEVICE_FEATURE) for group in self.groups.items.values())
        is_read = is_read_by_a_group or names.NODE_DEVICE_FEATURE in self.inputs.features_read()
        if is_read and "ResourceSlice" not in self.watches:
            slices = self._informer(names.RESOURCE_SLICES, decode_slice, self.handlers.on_slice, page_size=100)
            self.watches.add("ResourceSlice", slices)
        elif not is_read and "ResourceSlice" in self.watches:
            self.watches.remove("ResourceSlice")

    def _new_controllers(self) -> Controllers:
        client = self._client
        nodes = NodeController(self._services, WorkloadLister(client, self._clock), self._readiness)

        def is_settled() -> bool:
            return nodes.all_nodes_decided and not self.handlers.uncompiled

        rules = RuleStatuses(self.inputs, self._reporter.rule_outcomes, self._services.time_slicer)
        baselines = BaselineStatuses(self.inputs, self._reporter.baseline_outcomes)
        return Controllers(
            nodes,
            GroupController(client, self.groups, self._services),
            StatusController("NodeFeatureRule", client, self.rules, rules.desired, is_settled),
            StatusController("NodeBaseline", client, self.baselines, baselines.desired, is_settled),
        )

    def _on_health(self, kind: InputKind, before: CacheHealth) -> None:
        health = self.inputs.health[kind]
        if self.controllers and health.is_crd_missing != before.is_crd_missing:
            self._request_pass()
        if self.controllers and health.is_current and not before.is_current:
            self.controllers.nodes.on_cache_current(kind)
            self.controllers.groups.enqueue_undecided()

    def _on_node(self, old: CachedNode | None, new: CachedNode | None) -> None:
        if not self.controllers or (old and new and old.content == new.content):
            return  # A heartbeat changes nothing that is cached.
        node = new or old
        assert node
        is_same_node = old is not None and new is not None and old.uid == new.uid
        self.controllers.nodes.on_node_change(node.key, is_new=not is_same_node)
        self.controllers.groups.enqueue_nodes([node.key], only_node_changed=is_same_node)

    def _on_rule(self, old: CachedRule | None, new: CachedRule | None) -> None:
        self.handlers.on_rule(old, new)
        if self.controllers and (rule := new or old):
            self.controllers.rule_status.enqueue(rule.key)

    def _on_baseline(self, old: CachedBaseline | None, new: CachedBaseline | None) -> None:
        self.handlers.on_baseline(old, new)
        if self.controllers and (baseline := new or old):
            self.controllers.baseline_status.enqueue(baseline.key)

    def _on_group(self, old: CachedGroup | None, new: CachedGroup | None) -> None:
        if not (old and new and old.spec == new.spec):
            self._watch_slices_if_read()
        if self.controllers and (group := new or old):
            self.controllers.groups.controller.queue.add(group.key)
            self._node_list_requested.set()

    def _request_pass(self, *, concerns_all: bool = True) -> None:
        if concerns_all:
            self._rules_of_last_pass = None
        if self.controllers:
            self.controllers.nodes.announce_pass()
            self._pass_requested.set()

    async def _pass_over_nodes(self, controller: NodeController) -> None:
        while await self._pass_requested.wait():
            await self.watches.wait_for("ResourceSlice")
            self._pass_requested.clear()
            await self.nodes.refresh_all()
            before = self._rules_of_last_pass
            self._rules_of_last_pass = self.inputs.rules
            change = RuleChange(before, self.inputs.rules) if before else None
            await controller.start_pass(change, lambda: not self._pass_requested.is_set())

    async def _resync_periodically(self, controller: NodeController) -> None:
        while self._config.resync_period > 0:
            await asyncio.sleep(self._config.resync_period)
            self.inputs.forget_records()
            controller.stop_sparing()
            self._request_pass()

    async def _list_nodes_without_watch(self) -> None:
        """Lists Nodes when needed. Without the watch only a list shows a group's deleted member, or an approval."""
        loop = asyncio.get_running_loop()
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_APPROVAL_POLL_SECONDS):
                    await self._node_list_requested.wait()
            groups_need_it = self._node_list_requested.is_set() and self.groups.items
            self._node_list_requested.clear()
            if (groups_need_it or self._reporter.awaits_approval) and not self.nodes.is_watching:
                began = loop.time()
                await self.nodes.refresh_all()
                await asyncio.sleep(1 + _PAUSE_PER_LIST_SECOND * (loop.time() - began))


async def _run_all(*jobs: Coroutine[Any, Any, None]) -> None:
    async with asyncio.TaskGroup() as tasks:
        for job in jobs:
            tasks.create_task(job)
