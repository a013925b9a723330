"""The audit trail: each output that the master removes, and each taint that it adds, is an Event with its cause."""

import time

from nfd.daemon import log
from nfd.engine.decide import Decision
from nfd.engine.fitness import UnmetBaseline
from nfd.engine.holds.sources import describe_origin
from nfd.engine.outputs import NOUNS, Change
from nfd.kube.events import EventRecorder, node_subject
from nfd.master.cache import CachedNode

_QUIET_SECONDS = 600  # A cause is logged again only after it has not occurred for that long.
_MAX_CAUSES = 1000
_KEYS_IN_A_MESSAGE = 10
_EVENT_REASONS = {"Removed": "MarksRemoved", "Added": "TaintAdded"}
_LOG_LINES = {
    "Removed": "removing labels, annotations, resources or taints from Nodes",
    "Added": "adding a taint to Nodes",
}


class AuditTrail:
    def __init__(self, events: EventRecorder) -> None:
        self._events = events
        self._last_seen: dict[tuple[str, str], float] = {}

    def node_updated(self, node: CachedNode, decision: Decision) -> None:
        by_cause: dict[tuple[str, str], list[str]] = {}
        for change in decision.patch.changes:
            if action := _action(change, decision):
                by_cause.setdefault(action, []).append(f"{NOUNS[change.kind]} {change.key}")
        for (verb, cause), outputs in by_cause.items():
            for first in range(0, len(outputs), _KEYS_IN_A_MESSAGE):
                message = f"{verb} because {cause}: {', '.join(outputs[first : first + _KEYS_IN_A_MESSAGE])}"
                self._events.record(node_subject(node.key, node.uid), _EVENT_REASONS[verb], message, is_warning=False)
            if self._is_new(verb, cause):
                log.info(_LOG_LINES[verb], cause=cause, firstNode=node.key, keys=outputs[:_KEYS_IN_A_MESSAGE])

    def _is_new(self, verb: str, cause: str) -> bool:
        now = time.monotonic()
        last = self._last_seen.pop((verb, cause), None)
        self._last_seen[verb, cause] = now
        if len(self._last_seen) > _MAX_CAUSES:
            del self._last_seen[next(iter(self._last_seen))]
        return last is None or now - last > _QUIET_SECONDS


def _action(change: Change, decision: Decision) -> tuple[str, str] | None:
    """Returns the verb and the cause of a change that belongs in the trail."""
    if change.after is None:
        return "Removed", decision.causes[change].why
    if change.kind == "taint" and change.before is None and (origin := decision.desired.origin_of(*change.output)):
        return "Added", f"{describe_origin(origin)} {'is not met' if isinstance(origin, UnmetBaseline) else 'matches'}"
    return None
