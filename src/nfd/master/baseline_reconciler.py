"""The controller that shows in each NodeBaseline's status, and in a metric, which Nodes deviate from it."""

import contextlib
from collections.abc import Callable, Mapping

from nfd.api.baseline import NodeBaselineStatus
from nfd.api.meta import Condition, timestamp
from nfd.api.names import BASELINE_API_VERSION, NODE_BASELINES
from nfd.daemon import log
from nfd.engine.inputs import Inputs
from nfd.hardware.baseline import BaselineResult
from nfd.kube.client import Client
from nfd.kube.controller import Controller, Result
from nfd.kube.informer import Informer
from nfd.master.cache import CachedBaseline, decode_baseline
from nfd.master.events import EventRecorder, Subject
from nfd.master.metrics import Metrics
from nfd.master.status_writer import StatusWriter

_BATCH_SECONDS = 1.0
_MAX_NAMES = 20
_MAX_MESSAGE = 500


class BaselineReconciler:
    def __init__(
        self,
        client: Client,
        objects: Informer[CachedBaseline],
        inputs: Inputs,
        metrics: Metrics,
        events: EventRecorder,
        all_nodes_decided: Callable[[], bool],
    ) -> None:
        """`all_nodes_decided` returns whether every Node has been decided with the current baselines."""
        self._objects, self._inputs, self._events, self._all_nodes_decided = objects, inputs, events, all_nodes_decided
        self._gauge = metrics.deviating_nodes
        self._writer = StatusWriter(client, NODE_BASELINES, objects, decode_baseline)
        self.controller = Controller("NodeBaseline", self.reconcile)
        self._statuses: dict[str, dict[str, str]] = {}
        """Whether each selected Node meets a baseline, by baseline and Node."""
        self._invalid = log.TransitionLogger(
            "NodeBaseline is invalid, and changes no Node", "NodeBaseline is no longer invalid"
        )

    async def run(self) -> None:
        self.enqueue_all()
        try:
            await self.controller.run()
        finally:
            self._gauge.clear()

    def enqueue_all(self) -> None:
        for name in self._objects.items:
            self.controller.queue.add(name)

    def record(self, node: str, results: Mapping[str, BaselineResult]) -> None:
        """Records a Node's results, and queues the baselines for which they differ from its last ones."""
        for name in self._statuses.keys() | results.keys():
            statuses = self._statuses.setdefault(name, {})
            old = statuses.pop(node, None)
            if name in results:
                statuses[node] = results[name].status
            if statuses.get(node) != old:
                self.controller.queue.add_after(name, _BATCH_SECONDS)
            if not statuses:
                del self._statuses[name]

    async def reconcile(self, name: str) -> Result:
        stored, baselines = self._objects.items.get(name), self._inputs.baselines
        if not stored:
            self._writer.forget(name)
            self._invalid.end(name)
            with contextlib.suppress(KeyError):
                self._gauge.remove(name)
            return Result()
        if not baselines.is_current:
            return Result()  # It is queued again when the watch works.
        if not self._all_nodes_decided():
            return Result(requeue_after=_BATCH_SECONDS)
        problem = baselines.by_name[name].problem
        self._report_problem(stored, problem)
        status = desired_status(stored, problem, self._statuses.get(name, {}), timestamp())
        self._gauge.labels(name).set(status.deviating_nodes)
        if status == stored.status or self._inputs.settings.config.no_publish:
            return Result()
        return await self._writer.write(name, status)

    def _report_problem(self, stored: CachedBaseline, problem: str | None) -> None:
        if not problem:
            self._invalid.end(stored.key)
        elif stored.key not in self._invalid:
            self._invalid.start(stored.key, baseline=stored.key, err=problem)
            subject = Subject("NodeBaseline", stored.key, stored.metadata.uid, api_version=BASELINE_API_VERSION)
            self._events.record(subject, "BaselineInvalid", problem)


def desired_status(
    stored: CachedBaseline, problem: str | None, statuses: Mapping[str, str], now: str
) -> NodeBaselineStatus:
    generation = stored.metadata.generation
    ready = Condition("Ready", "True", "Valid", "", generation, now)
    if problem:
        ready = Condition("Ready", "False", "Invalid", problem[:_MAX_MESSAGE], generation, now)
    for old in stored.status.conditions if stored.status else ():
        if (old.type, old.status) == (ready.type, ready.status):
            ready.last_transition_time = old.last_transition_time
    deviating = sorted(node for node, status in statuses.items() if status == "False")
    unknown = sum(status == "Unknown" for status in statuses.values())
    return NodeBaselineStatus(generation, [ready], len(statuses), len(deviating), unknown, deviating[:_MAX_NAMES])
