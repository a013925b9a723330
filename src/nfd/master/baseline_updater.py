"""Keeps the NodeBaselines among the inputs current. Their CRD and the permission to read them are optional."""

import asyncio
import dataclasses
from collections.abc import Callable

from nfd.api.baseline import NodeBaseline
from nfd.api.names import NODE_BASELINES
from nfd.daemon import log
from nfd.engine.baseline_check import baseline_problem
from nfd.engine.baselines import ActiveBaselines
from nfd.engine.inputs import Inputs
from nfd.kube.client import Client
from nfd.kube.controller import Controller, Result
from nfd.kube.errors import ApiError
from nfd.kube.informer import Informer
from nfd.master.cache import CachedBaseline, decode_baseline
from nfd.master.crd_monitor import CrdMonitor


class BaselineUpdater:
    def __init__(
        self, client: Client, inputs: Inputs, on_change: Callable[[], None], on_object: Callable[[str], None]
    ) -> None:
        """`on_change` is called when Nodes must be decided again, and `on_object` for any change of an object."""
        self._inputs, self._on_change, self._on_object = inputs, on_change, on_object
        self._grace_period = inputs.settings.config.safety.grace_period
        self.informer = Informer(client, NODE_BASELINES, decode_baseline, self._on_baseline, self._on_watch_error)
        self._crd = CrdMonitor(client, self._grace_left, self._set_crd_deleted, [NODE_BASELINES])
        self._deletions = Controller("NodeBaseline", self._remove)
        self._deleted_at: dict[str, float] = {}
        self._was_crd_missing = False
        self.first_attempt = asyncio.Event()
        """Is set when the first list has succeeded or failed."""
        self._unreadable = log.TransitionLogger(
            "NodeBaselines cannot be read, so none is checked", "reading NodeBaselines"
        )

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for job in (self.informer.run, self._deletions.run, self._crd.run, self._await_first_list):
                tasks.create_task(job())

    async def _await_first_list(self) -> None:
        await self.informer.synced.wait()
        self._on_watch_error(None)

    def _on_baseline(self, old: CachedBaseline | None, new: CachedBaseline | None) -> None:
        baseline = new or old
        assert baseline
        if not new:
            self._deleted_at[baseline.key] = asyncio.get_running_loop().time()
            self._deletions.queue.add(baseline.key)
        elif not old or old.spec != new.spec:
            changed = NodeBaseline(metadata=new.metadata, spec=new.spec)
            self._activate(self._inputs.baselines.with_baseline(changed, baseline_problem(new.spec)))
        self._on_object(baseline.key)

    async def _remove(self, name: str) -> Result:
        """Removes a deleted baseline, once it is known whether it went with its CRD."""
        deleted_at = self._deleted_at.pop(name, None)
        if deleted_at is not None and self._grace_period > 0:
            await self._crd.check(deleted_at)
        if name not in self.informer.items:
            self._activate(self._inputs.baselines.without(name))
        return Result()

    def _on_watch_error(self, error: ApiError | None) -> None:
        if error and error.status == 410:  # An expired watch is routine.
            return
        self.first_attempt.set()
        if error:
            self._unreadable.start("baselines", err=error)
            self._was_crd_missing |= error.status == 404
            # No Node needs a decision for this, since nothing changes while the baselines are unknown.
            self._inputs.baselines = dataclasses.replace(self._inputs.baselines, is_current=False)
            return
        self._unreadable.end("baselines")
        if self._was_crd_missing and self._grace_period > 0:
            self._crd.report_missing()  # It is served again, and the grace period begins.
        self._was_crd_missing = False
        if not self._inputs.baselines.is_current:
            self._activate(dataclasses.replace(self._inputs.baselines, is_current=True))

    def _set_crd_deleted(self, is_deleted: bool) -> None:
        if is_deleted != self._inputs.baselines.is_crd_deleted:
            self._activate(dataclasses.replace(self._inputs.baselines, is_crd_deleted=is_deleted))

    def _grace_left(self, since: float, now: float) -> float:
        return self._inputs.health.grace_left(self._grace_period, since, now)

    def _activate(self, baselines: ActiveBaselines) -> None:
        self._inputs.baselines = baselines
        self._on_change()
