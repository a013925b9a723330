"""The audit trail: each output that the master removes, and each taint that it adds, is an Event with its cause."""

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nfd.daemon import log
from nfd.engine.baselines import UnmetBaseline
from nfd.engine.decision import Decision
from nfd.engine.desired import requested_labels
from nfd.engine.inputs import Inputs
from nfd.engine.outputs import NOUNS, Change, OutputId
from nfd.engine.revision import ActiveRule
from nfd.engine.store.objects import CachedNodeFeature
from nfd.engine.validation import disabled_by
from nfd.formats.errors import quote
from nfd.master.cache import CachedNode
from nfd.master.events import EventRecorder, node_subject

_QUIET_SECONDS = 600  # A cause is logged again only after it has not occurred for that long.
_MAX_CAUSES = 1000
_KEYS_IN_A_MESSAGE = 10


class Sources(NamedTuple):
    """What gave a Node its outputs at its last write."""

    objects: Sequence[CachedNodeFeature] = ()
    rules: Sequence[ActiveRule] = ()
    held_causes: Mapping[OutputId, str] | None = None
    """The causes of the changes that were held then, since their sources may be gone."""


class AuditTrail:
    def __init__(self, inputs: Inputs, events: EventRecorder) -> None:
        self._inputs, self._events = inputs, events
        self._last_seen: dict[tuple[str, str], float] = {}

    def held_causes(self, decision: Decision, before: Sources) -> Mapping[OutputId, str] | None:
        held = (change for _, change in decision.patch.held if change.after is None)
        return {change.output: self._cause(change, decision, before) for change in held} or None

    def node_updated(self, node: CachedNode, decision: Decision, before: Sources) -> None:
        by_cause: dict[tuple[str, str], list[str]] = {}
        for change in decision.patch.changes:
            if change.after is None or (change.kind == "taint" and change.before is None):
                verb = "Removed" if change.after is None else "Added"
                cause = self._cause(change, decision, before)
                by_cause.setdefault((verb, cause), []).append(f"{NOUNS[change.kind]} {change.key}")
        for (verb, cause), outputs in by_cause.items():
            reason = "MarksRemoved" if verb == "Removed" else "TaintAdded"
            for first in range(0, len(outputs), _KEYS_IN_A_MESSAGE):
                message = f"{verb} because {cause}: {', '.join(outputs[first : first + _KEYS_IN_A_MESSAGE])}"
                self._events.record(node_subject(node.key, node.uid), reason, message, is_warning=False)
            if self._is_new(verb, cause):
                what = (
                    "removing labels, annotations, resources or taints from Nodes"
                    if verb == "Removed"
                    else "adding a taint to Nodes"
                )
                log.info(what, cause=cause, firstNode=node.key, keys=outputs[:_KEYS_IN_A_MESSAGE])

    def _is_new(self, verb: str, cause: str) -> bool:
        now, last = time.monotonic(), self._last_seen.pop((verb, cause), None)
        self._last_seen[verb, cause] = now
        if len(self._last_seen) > _MAX_CAUSES:
            del self._last_seen[next(iter(self._last_seen))]
        return last is None or now - last > _QUIET_SECONDS

    def _cause(self, change: Change, decision: Decision, before: Sources) -> str:
        desired, settings = decision.desired, self._inputs.settings
        if change.after is not None:
            origin = desired.origin_of("taint", change.key)
            if isinstance(origin, UnmetBaseline):
                return f"the {origin.key} is not met"
            return f"{_describe(origin)} matches" if isinstance(origin, ActiveRule) else "it is desired"
        for each in (*desired.rejections, *decision.patch.rejections):
            if (each.kind, each.key) == change.output:
                return each.reason.cause
        if setting := disabled_by(change.kind, settings):
            return setting
        if before.held_causes and change.output in before.held_causes:
            return before.held_causes[change.output]
        for name, key in desired.baselines.recorded.items():
            if change.output == ("taint", key):
                return self._cause_in_baseline(name, decision)
        for source in reversed(before.objects) if change.kind == "label" else ():
            if change.key in requested_labels(source, settings):
                return self._cause_in_object(source)
        rules = [rule for rule in before.rules if change.output in rule.effective.possible_keys]
        if rules:
            named = (rule for rule in reversed(rules) if change.key in rule.effective.named.get(change.kind, ()))
            return self._cause_in_rule(next(named, rules[-1]), decision)
        if change.kind == "taint" and change.key.rpartition(":")[0] in settings.config.startup_taints:
            return "it is a startup taint, and the worker has published"
        return "no NodeFeature or rule asks for it any more"

    def _cause_in_baseline(self, name: str, decision: Decision) -> str:
        if result := decision.desired.baselines.results.get(name):
            return f"the NodeBaseline {name} {'was changed' if result.deviations else 'is met'}"
        exists = name in self._inputs.baselines.by_name
        return f"the NodeBaseline {name} {'no longer selects the Node' if exists else 'was deleted'}"

    def _cause_in_object(self, old: CachedNodeFeature) -> str:
        is_worker = old.is_from_worker(self._inputs.settings.namespace)
        source = "the worker's NodeFeature" if is_worker else f"a NodeFeature in the namespace {old.namespace}"
        exists = any(each.key == old.key for each in self._inputs.features.objects_of(old.node))
        return f"{source} no longer has the label" if exists else f"{source} was deleted"

    def _cause_in_rule(self, old: ActiveRule, decision: Decision) -> str:
        if old.object_name not in self._inputs.rules:
            return f"the NodeFeatureRule {old.object_name} was deleted"
        new = next(
            (rule for rule in self._inputs.rules.of_object(old.object_name) if rule.identity == old.identity), None
        )
        if new is None or new.effective is not old.effective:
            return f"{_describe(old)} was {'changed' if new else 'removed'}"
        fails = any(rule is new for rule, _ in decision.desired.failures)
        return f"{_describe(old)} {'fails on' if fails else 'no longer gives it for'} the Node's features"


def _describe(rule: ActiveRule) -> str:
    return f"the rule {quote(rule.name)} of the NodeFeatureRule {rule.object_name}"
