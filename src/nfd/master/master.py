"""The stores, and what each change in them means. A standby runs all of this too, so it is ready to take over."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any

from nfd.api import names
from nfd.api.rules import NodeFeatureRule
from nfd.daemon import log
from nfd.engine.config import MasterSettings
from nfd.engine.decision import State
from nfd.features.objects import CachedNodeFeature, decode_node_feature
from nfd.kube.client import ApiError, Client
from nfd.kube.informer import Informer
from nfd.master import records
from nfd.master.leader import Leader
from nfd.master.metrics import Metrics
from nfd.master.records import GroupRecord, NodeRecord, Record, RuleRecord

_NODES_IN_A_PAGE = 250
_SOURCES_OF_MARKS = {"NodeFeatures", "NodeFeatureRules", "Namespaces"}


class Master:
    def __init__(self, client: Client, settings: MasterSettings, metrics: Metrics) -> None:
        self._client, self._metrics = client, metrics
        self.state = State(settings)
        self.leader: Leader | None = None
        self._rule_edits: asyncio.Queue[tuple[str, NodeFeatureRule | None]] = asyncio.Queue()
        self.unapplied_edits = 0
        self._failing: set[str] = set()
        self._problems = log.TransitionLogger("cannot follow changes, and will keep trying", "following changes again")
        self._unwatched = log.TransitionLogger(
            "the role may not watch Nodes, so edited marks and new Nodes wait for the resync", "watching Nodes now"
        )

        def store(kind: str, path: str, read: Any, changed: Any, **options: Any) -> Informer[Any]:
            return Informer(client, path, read, changed, self._health_of(kind), **options)

        self.nodes: Informer[NodeRecord] = store(
            "Nodes", names.NODES, records.read_node, self._node_changed, page_size=_NODES_IN_A_PAGE
        )
        self.features: Informer[CachedNodeFeature] = store(
            "NodeFeatures",
            names.NODE_FEATURES,
            decode_node_feature,
            self._feature_changed,
            page_size=settings.config.informer_page_size,
        )
        self.rules = store("NodeFeatureRules", names.NODE_FEATURE_RULES, records.read_rules, self._rules_changed)
        own_groups = names.in_namespace(names.NODE_FEATURE_GROUPS, settings.namespace)
        self.groups = store("NodeFeatureGroups", own_groups, records.read_group, self._group_changed, page_size=20)
        self._stores: list[Informer[Any]] = [self.nodes, self.features, self.rules]
        if settings.groups and settings.namespace:
            self._stores.append(self.groups)
        if settings.config.restrictions.node_feature_namespace_selector is not None:
            self._stores.append(store("Namespaces", names.NAMESPACES, records.read_namespace, self._namespace_changed))

    async def follow(self) -> None:
        """Keeps the stores current, for ever."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._apply_rule_edits())
            for store in self._stores:
                tasks.create_task(store.run())

    async def has_read_everything(self) -> None:
        for store in self._stores:
            await store.listed.wait()
        await self._rule_edits.join()

    async def lead(self) -> None:
        """Writes, until it is cancelled. Everything must have been read."""
        self.leader = Leader(self._client, self.state, self.nodes, self.groups, self._metrics)
        try:
            await self.leader.run()
        finally:
            self.leader = None

    def _health_of(self, kind: str) -> Callable[[ApiError | None], None]:
        def report(error: ApiError | None) -> None:
            if error is None:
                self._failing.discard(kind)
                self._problems.end(kind)
                self._unwatched.end(kind)
            elif kind == "Nodes" and error.status == 403 and self.nodes.listed.is_set():
                self._problems.end(kind)
                self._unwatched.start(kind)
            else:
                self._failing.add(kind)
                if error.status != 410:  # An expired watch is routine.
                    self._problems.start(kind, of=kind, err=error)
            self._judge_view()

        return report

    def _judge_view(self) -> None:
        """A stale view is current again once its watches work, and the rules that they brought are in force."""
        was_stale = self.state.is_stale
        self.state.is_stale = bool(self._failing & _SOURCES_OF_MARKS) or (was_stale and self.unapplied_edits > 0)
        if self.leader and was_stale and not self.state.is_stale:
            self.leader.view_is_current()

    def _node_changed(self, old: NodeRecord | None, new: NodeRecord | None) -> None:
        if old and new and old.content == new.content:
            return  # A heartbeat.
        record = new or old
        assert record
        is_same_node = bool(old and new and old.uid == new.uid)
        if old and not is_same_node:
            self.state.node_gone(old.key)
        if self.leader:
            self.leader.node_changed(record.key, came_or_went=not is_same_node)

    def _feature_changed(self, old: CachedNodeFeature | None, new: CachedNodeFeature | None) -> None:
        if new:
            self._features_changed(self.state.put_feature(old, new))
        elif old and old.node:
            loop = asyncio.get_running_loop()
            if until := self.state.remove_feature(old, old.node in self.nodes.items, loop.time()):
                loop.call_at(until, self._end_holds, old.node, until)
            self._features_changed({old.node})

    def _end_holds(self, node: str, now: float) -> None:
        if self.state.features.end_holds(node, now):
            self._features_changed({node})

    def _namespace_changed(self, old: Record | None, new: Record | None) -> None:
        record = new or old
        assert record
        if nodes := self.state.put_namespace(record.key, new.metadata.labels if new else None):
            self._features_changed(nodes, urgent=False)

    def _features_changed(self, nodes: set[str], *, urgent: bool = True) -> None:
        if self.leader:
            self.leader.features_changed(nodes, urgent=urgent)

    def _rules_changed(self, old: RuleRecord | None, new: RuleRecord | None) -> None:
        record = new or old
        assert record
        if not (old and new and (old.spec, old.metadata.uid) == (new.spec, new.metadata.uid)):
            self.unapplied_edits += 1
            edited = NodeFeatureRule(metadata=new.metadata, spec=new.spec) if new else None
            self._rule_edits.put_nowait((record.key, edited))

    async def _apply_rule_edits(self) -> None:
        """In order, since each may be the last sound revision, and a rule at a time, since compiling can be slow."""
        while True:
            name, edited = await self._rule_edits.get()
            if edited:
                compiled = [await asyncio.sleep(0, rule) for rule in self.state.rules.compiling(edited)]
                self.state.put_rules(edited, compiled)
            else:
                self.state.remove_rules(name)
                with contextlib.suppress(KeyError):
                    self._metrics.rule_seconds.remove(name)
            if self.leader:
                self.leader.rules_changed()
            self._rule_edits.task_done()
            self.unapplied_edits -= 1
            self._judge_view()

    def _group_changed(self, old: GroupRecord | None, new: GroupRecord | None) -> None:
        if self.leader:
            self.leader.group_changed(old, new)
