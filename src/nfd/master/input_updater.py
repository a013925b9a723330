"""Applies the informers' events to the inputs. Edits of rules and deletions take time, so they go through queues."""

import asyncio
import dataclasses
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple, Protocol

from nfd.api.rules import NodeFeatureRule
from nfd.daemon import log
from nfd.engine.inputs import CacheHealth, Inputs
from nfd.engine.revision import RuleId
from nfd.engine.store.objects import CachedNodeFeature, MergedFeatures
from nfd.engine.takeover import Takeover
from nfd.engine.typos import UNCHECKED, Fleet
from nfd.kube.client import Client
from nfd.kube.controller import Controller, Result
from nfd.kube.errors import ApiError
from nfd.kube.informer import Informer
from nfd.master.cache import CachedObject, CachedRule, NodeCache
from nfd.master.crd_monitor import CrdMonitor
from nfd.master.time_slicer import TimeSlicer

_RECHECK_SECONDS = 2
_LIST_RETRY_SECONDS = 15  # A CRD may come back that long after the last list that found it missing.


class Listener(Protocol):
    """Is told what a change of the inputs affects."""

    def on_features_change(self, nodes: Collection[str], *, priority: bool) -> None: ...

    def on_rules_change(self, object_name: str) -> None: ...

    def on_health_change(self, before: CacheHealth) -> None: ...


class _RuleEdit(NamedTuple):
    name: str
    new: NodeFeatureRule | None
    time: float
    is_created: bool = False
    gave_output: Collection[RuleId] = ()


class InputUpdater:
    def __init__(
        self, client: Client, inputs: Inputs, nodes: NodeCache, time_slicer: TimeSlicer, listener: Listener
    ) -> None:
        self._inputs, self._nodes, self._time_slicer, self._listener = inputs, nodes, time_slicer, listener
        self._grace_period = inputs.settings.config.safety.grace_period
        self._crds = CrdMonitor(client, self._grace_left, self._set_crd_deleted)
        self._lost_features = Controller("NodeFeature", self._expire_lost_features)
        self._deleted_features: asyncio.Queue[tuple[CachedNodeFeature, float]] = asyncio.Queue()
        self._rule_edits: asyncio.Queue[_RuleEdit] = asyncio.Queue()
        self.pending_rule_edits = 0
        self._postponed: dict[str, _RuleEdit] = {}  # The edits that could not yet be checked for typos.
        self._missing_at_start: set[str] = set()
        self._feature_namespaces: set[str] = set()
        self._unserved = log.TransitionLogger(
            "ignoring NodeFeatures, since nodeFeatureNamespaceSelector does not select their namespace",
            "the namespace is now selected or gone",
        )
        self._taken_over_at = 0.0
        self._has_failing_watch = self._has_synced = False
        self._crd_missing_at: float | None = None  # When a list last found a CRD missing, before the caches synced.
        self._since_before_relist: float | None = None

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            jobs = self._apply_rule_edits, self._check_postponed_edits, self._apply_deletions
            for job in (*jobs, self._lost_features.run, self._crds.run):
                tasks.create_task(job())

    async def finish_sync(self) -> None:
        """Waits until the listed rules are active. It is called when every informer has synced."""
        await self._rule_edits.join()
        self._has_synced = True
        self._warn_of_unselected_namespaces()

    async def take_over(self, rules: Informer[CachedRule]) -> Takeover:
        """Restores what the previous leader knew about rules and CRDs, from what it left on the Nodes."""
        edited = {name for name, rule in rules.items.items() if rule.metadata.generation > 1}
        takeover = Takeover(self._inputs.rules.active, edited, self._inputs.settings)
        for count, node in enumerate(list(self._nodes.items.values())):
            takeover.add(node.unpack())
            if count % 100 == 99:
                await asyncio.sleep(0)
        # On a first installation the CRD may come after the master, and then there is nothing to hold.
        if self._grace_period > 0 and (
            takeover.is_crd_deleted or (takeover.has_outputs and await self._lacked_a_crd())
        ):
            self._crds.report_missing()
        self._missing_at_start = {key for key in takeover.expected_features if key not in self._inputs.features}
        self._taken_over_at, takeover.expected_features = _now(), set()
        gave_output = takeover.rules_that_gave_output()
        names = {object_name for object_name, _, _ in gave_output}
        for rule in rules.items.values():
            if rule.key in names:
                self._queue_rule_edit(_RuleEdit(rule.key, _as_object(rule), _now(), gave_output=gave_output))
        await self._rule_edits.join()
        return takeover

    def on_node_feature(self, old: CachedNodeFeature | None, new: CachedNodeFeature | None) -> None:
        if new:
            self._listener.on_features_change(self._inputs.features.put(new), priority=True)
            if new.namespace not in self._feature_namespaces:
                self._feature_namespaces.add(new.namespace)
                self._warn_of_unselected_namespaces()
        elif old and not old.node:
            self._inputs.features.forget(old.key)
        elif old:
            self._deleted_features.put_nowait((old, _now()))
            if old.node in self._nodes.items and self._inputs.is_kept_when_lost(old):
                self._inputs.features.keep_lost(old, _now())
                self._lost_features.queue.add(old.node)
                self._listener.on_features_change([old.node], priority=True)

    def on_rule(self, old: CachedRule | None, new: CachedRule | None) -> None:
        rule = new or old
        assert rule
        if not (old and new and (old.spec, old.metadata.uid) == (new.spec, new.metadata.uid)):
            # A rule that a list brings may have had earlier revisions.
            is_created = self._has_synced and rule.metadata.generation <= 1
            self._queue_rule_edit(_RuleEdit(rule.key, _as_object(new) if new else None, _now(), is_created))

    def recheck_typos(self, rules: Iterable[CachedRule]) -> None:
        """Checks the suspected typos again, because the features may now make them work."""
        for rule in rules:
            if any(each.problem and not each.spec.compiled.problems for each in self._inputs.rules.of_object(rule.key)):
                self._queue_rule_edit(_RuleEdit(rule.key, _as_object(rule), _now()))

    def on_namespace(self, old: CachedObject | None, new: CachedObject | None) -> None:
        namespace = new or old
        assert namespace
        if nodes := self._inputs.put_namespace(namespace.key, new.metadata.labels if new else None):
            self._listener.on_features_change(nodes, priority=False)
        if not new:
            self._feature_namespaces.discard(namespace.key)
        self._warn_of_unselected_namespaces()

    def _warn_of_unselected_namespaces(self) -> None:
        if self._has_synced:
            unserved = (name for name in self._feature_namespaces if not self._inputs.is_selected(name))
            self._unserved.replace({name: {"namespace": name} for name in unserved})

    def on_watch_health(self, error: ApiError | None, *, is_failing: bool, is_crd_missing: bool) -> None:
        if error and error.status != 410:
            self._since_before_relist = None
        elif error and not self._inputs.health.is_stale:  # An expired watch is routine, and restarts no grace period.
            self._since_before_relist = self._inputs.health.current_since
        self._has_failing_watch = is_failing
        self._update_staleness()
        if is_crd_missing and self._has_synced:
            self._report_missing_crd()
        elif is_crd_missing:
            self._crd_missing_at = _now()

    async def _lacked_a_crd(self) -> bool:
        """Returns whether a CRD is missing, or was within the last grace period."""
        was_missing = (
            self._crd_missing_at is not None
            and _now() < self._crd_missing_at + self._grace_period + _LIST_RETRY_SECONDS
        )
        return was_missing or not await self._crds.is_served()

    def _update_staleness(self) -> None:
        """Ends staleness once the watches work again and the rule edits that they delivered are active."""
        health = self._inputs.health
        is_stale = self._has_failing_watch or (health.is_stale and self.pending_rule_edits > 0)
        if is_stale != health.is_stale:
            since = _now() if self._since_before_relist is None else self._since_before_relist
            self._inputs.health = dataclasses.replace(health, current_since=None if is_stale else since)
            self._listener.on_health_change(health)

    def _report_missing_crd(self) -> None:
        if self._grace_period > 0:
            self._crds.report_missing()

    def _set_crd_deleted(self, is_deleted: bool) -> None:
        if is_deleted != (health := self._inputs.health).is_crd_deleted:
            self._inputs.health = dataclasses.replace(health, is_crd_deleted=is_deleted)
            self._listener.on_health_change(health)

    def _grace_left(self, since: float, now: float) -> float:
        return self._inputs.health.grace_left(self._grace_period, since, now)

    def _queue_rule_edit(self, edit: _RuleEdit) -> None:
        self.pending_rule_edits += 1
        self._rule_edits.put_nowait(edit)

    async def _apply_rule_edits(self) -> None:
        """Applies every edit in order. A work queue would skip revisions, and any may be the last valid one."""
        rules = self._inputs.rules
        while True:
            edit = await self._rule_edits.get()
            if edit.new:
                steps = rules.put(
                    edit.new,
                    Fleet(self._all_features, self._knows_all_features()),
                    is_created=edit.is_created,
                    gave_output=edit.gave_output,
                )
                await self._time_slicer.run(steps)
            else:
                await self._check_crds(edit.time)
                rules.remove(edit.name)
            self._postponed.pop(edit.name, None)
            if any(rule.problem == UNCHECKED for rule in rules.of_object(edit.name)):
                self._postponed[edit.name] = edit
            self._listener.on_rules_change(edit.name)
            self._rule_edits.task_done()
            self.pending_rule_edits -= 1
            self._update_staleness()

    async def _apply_deletions(self) -> None:
        while True:
            old, deleted_at = await self._deleted_features.get()
            if old.node in self._nodes.items:
                await self._check_crds(deleted_at)
            if self._inputs.features.is_live(old):  # Otherwise it is kept as lost, or has been created again.
                self._inputs.features.forget(old.key)
                self._listener.on_features_change([old.node], priority=True)

    async def _check_crds(self, deleted_at: float) -> None:
        if self._grace_period > 0:
            await self._crds.check(deleted_at)

    async def _expire_lost_features(self, node: str) -> Result:
        has_expired, remaining = self._inputs.expire_lost_features(node, _now())
        if has_expired:
            self._listener.on_features_change([node], priority=True)
        return Result(requeue_after=remaining)

    def _knows_all_features(self) -> bool:
        """Returns false while the caches are stale, or NodeFeatures that were missing at the start may still return."""
        is_waiting = self._grace_left(self._taken_over_at, _now()) > 0
        self._missing_at_start = {
            key for key in self._missing_at_start if is_waiting and key not in self._inputs.features
        }
        health = self._inputs.health
        has_all_objects = self._has_synced and self._inputs.features.shared.is_complete
        return has_all_objects and not (self._missing_at_start or health.is_stale or health.is_crd_deleted)

    async def _check_postponed_edits(self) -> None:
        while True:
            await asyncio.sleep(_RECHECK_SECONDS)
            if self._postponed and not self.pending_rule_edits and self._knows_all_features():
                for edit in self._postponed.values():
                    self._queue_rule_edit(edit)

    def _all_features(self, with_labels: bool) -> Iterator[MergedFeatures]:
        for node in list(self._nodes.items.values()):
            features = self._inputs.features.merged_with_lost(node.key)
            yield self._inputs.with_labels_of(node.unpack(), features) if with_labels else features


def _as_object(rule: CachedRule) -> NodeFeatureRule:
    return NodeFeatureRule(metadata=rule.metadata, spec=rule.spec)


def _now() -> float:
    return asyncio.get_running_loop().time()
