"""Shows on each Node what its hardware is: the condition HardwareBaseline, and an Event for each change."""

import hashlib
import itertools
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from nfd.api.meta import timestamp
from nfd.api.node import Node
from nfd.engine.condition import condition_patch, desired_condition
from nfd.engine.decision import Decision
from nfd.engine.inputs import NodeInputs
from nfd.hardware import history
from nfd.hardware.history import Entry
from nfd.kube.client import STRATEGIC_MERGE_PATCH
from nfd.master.baseline_reconciler import BaselineReconciler
from nfd.master.cache import CachedNode, NodeCache
from nfd.master.events import EventRecorder, node_subject

# A new leader records the changes that it may have missed. The API server keeps an Event for an hour by default, and
# until then refuses a second one of the same name.
_CATCH_UP = timedelta(minutes=30)


class HardwareSyncer:
    def __init__(self, nodes: NodeCache, baselines: BaselineReconciler, events: EventRecorder) -> None:
        self._nodes, self._baselines, self._events = nodes, baselines, events
        self._reported_history: dict[str, bytes] = {}

    def node_evaluated(self, name: str, decision: Decision) -> None:
        self._baselines.record(name, decision.desired.baselines.results)

    def node_removed(self, name: str) -> None:
        self._baselines.record(name, {})
        self._reported_history.pop(name, None)

    async def sync(self, cached: CachedNode, node: Node, decision: Decision, inputs: NodeInputs) -> CachedNode:
        """Writes the condition if it has changed, and returns the Node. The decision's patches must have been sent."""
        settings = inputs.settings
        if settings.config.no_publish:
            return cached
        self._report_history(cached, decision, inputs)
        if settings.instance or inputs.health.is_stale:
            return cached
        stored = next(iter(node.status.conditions), None)
        condition = desired_condition(stored, decision.desired.baselines.results, inputs.baselines, timestamp())
        if condition == stored:
            return cached
        cached = await self._nodes.patch(cached, "/status", condition_patch(condition), STRATEGIC_MERGE_PATCH)
        if condition and (stored or condition.status == "False"):
            subject = node_subject(cached.key, cached.uid)
            self._events.record(subject, condition.reason, condition.message, is_warning=condition.status == "False")
        return cached

    def _report_history(self, node: CachedNode, decision: Decision, inputs: NodeInputs) -> None:
        worker = next(
            (each for each in inputs.features.objects if each.is_from_worker(inputs.settings.namespace)), None
        )
        reported = self._reported_history.get(node.key)
        if not worker or worker.packed_history == reported:
            return
        self._reported_history[node.key] = worker.packed_history
        entries = history.unpack(worker.packed_history)
        if reported is None:
            new = [each for each in entries if datetime.now(UTC) - each.time < _CATCH_UP]
        else:
            known = history.unpack(reported)
            new = [each for each in entries if each not in known]
        added = {change.key for change in decision.patch.changes if change.kind == "taint" and change.before is None}
        is_tainted = any(key in added for taints in decision.desired.baselines.taints.values() for key in taints)
        for _, group in itertools.groupby(
            new, key=lambda each: (each.time, each.feature, each.id, each.device.get("port"))
        ):
            self._record_change(node, list(group), is_tainted)

    def _record_change(self, node: CachedNode, entries: Sequence[Entry], is_tainted: bool) -> None:
        """Records one Event for the entries, which are about one device or feature at one time."""
        message = f"{node.key} {history.describe_entry(*entries)}" + (", and is tainted" if is_tainted else "")
        is_alarming = any(map(history.is_alarming, entries))
        digest = hashlib.sha256((node.uid + history.encode(entries)).encode()).hexdigest()[:24]
        subject = node_subject(node.key, node.uid)
        self._events.record(
            subject, "HardwareChanged", message, is_warning=is_alarming or is_tainted, name=f"nfd-master-{digest}"
        )
