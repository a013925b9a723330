"""The reporter turns decisions into logs, Events and metrics. It only receives; nothing is decided on what it knows."""

import contextlib
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from nfd.daemon import log
from nfd.engine.decision import Decision
from nfd.engine.desired import Rejection
from nfd.engine.holds import HoldReason
from nfd.engine.ruleset import ActiveRule, RuleId, RuleSet
from nfd.formats.errors import quote
from nfd.master.cache import CachedNode
from nfd.master.events import EventRecorder
from nfd.master.metrics import Metrics

K = TypeVar("K", bound=Hashable)
Fields = Mapping[str, object]

_MAX_REJECTIONS = 20  # That many are logged for one Node. The counters include all.
_FAILURES_BEFORE_COUNTING = 15
_WHY_HELD: dict[HoldReason, str] = {
    "feature_lost": "a NodeFeature was deleted with its owner, and its last content is used for the grace period",
    "start": "the master has just started, and the worker's NodeFeature is missing",
    "broken_rule": "a rule is invalid",
    "stale_view": "the watch on NodeFeatures, rules or namespaces is failing",
}


class ProblemCounter(Generic[K]):
    """Counts the objects that have each problem, and logs when the first gets it and when the last loses it."""

    def __init__(self, started: str, ended: str) -> None:
        self._logger = log.TransitionLogger(started, ended)
        self.counts: Counter[K] = Counter()

    def update(self, before: Sequence[K], now: Mapping[K, Fields]) -> list[K]:
        """Replaces one object's problems, and returns those that no other object has."""
        started = [key for key in now if key not in self.counts]
        for key in started:
            self._logger.start(key, **now[key])
        self.counts.update(now.keys())
        self.counts.subtract(before)
        for key in before:
            if not self.counts[key]:
                del self.counts[key]
                self._logger.end(key)
        return started


@dataclass(frozen=True, slots=True)
class NodeReport:
    """What was last reported about a Node, so that only differences are reported next time."""

    held: Mapping[HoldReason, int] = field(default_factory=dict)
    failures: Sequence[RuleId] = ()
    rejections: Sequence[Hashable] = ()


_NOTHING_REPORTED = NodeReport()


class Reporter:
    def __init__(self, metrics: Metrics, events: EventRecorder, rules: RuleSet) -> None:
        self._metrics, self._events, self._rules = metrics, events, rules
        self._holds = ProblemCounter[HoldReason]("holding changes to Nodes", "no longer holding changes to Nodes")
        self._rejections = ProblemCounter[Hashable]("dropping an invalid or denied key", "no longer dropping a key")
        self._failures = ProblemCounter[RuleId]("rule evaluation failed", "rule evaluation succeeds again")
        self._group_failures: dict[str, log.TransitionLogger] = {}
        self._invalid_logger = log.TransitionLogger("rule is invalid", "rule is no longer invalid")
        self._invalid: dict[RuleId, str] = {}
        metrics.rules_failing.set_function(lambda: len(self._invalid.keys() | self._failures.counts.keys()))

    def rules_changed(self, rules: Sequence[ActiveRule]) -> None:
        before, self._invalid, lines = self._invalid, {}, {}
        for rule in rules:
            if problem := rule.problem:
                self._invalid[rule.identity] = problem
                effect = "its last valid revision stays active" if rule.is_held else "no valid revision is known"
                lines[rule.identity, problem] = {**_rule_fields(rule), "err": problem, "effect": effect}
                if before.get(rule.identity) != problem:
                    self._warn_of_rule(rule, "RuleBroken", f"{problem}; {effect}")
        self._invalid_logger.replace(lines)

    def rule_object_removed(self, name: str) -> None:
        with contextlib.suppress(KeyError):
            self._metrics.rule_seconds.remove(name)

    def node_decided(
        self, node: CachedNode, decision: Decision, rule_seconds: Mapping[str, float], last: NodeReport | None
    ) -> NodeReport | None:
        self._metrics.evaluations.inc()
        for name, seconds in rule_seconds.items():
            if name in self._rules:  # Otherwise the series of a deleted object would come back.
                self._metrics.rule_seconds.labels(name).observe(seconds)
        rejections = [*decision.desired.rejections, *decision.patch.rejections]
        if not (last or decision.held or decision.desired.failures or rejections):
            return None
        last = last or _NOTHING_REPORTED
        for reason in decision.held.keys() & {"feature_lost", "start"} - last.held.keys():
            message = f"Holding {decision.held[reason]} keys: {_WHY_HELD[reason]}"
            self._events.warn("Node", node.key, node.uid, "MarksHeld", message)
        self._report_held(node.key, last.held, decision.held)
        failures = self._report_failures(node.key, last.failures, decision.desired.failures)
        report = NodeReport(decision.held, failures, self._report_rejections(node, last.rejections, rejections))
        return None if report == _NOTHING_REPORTED else report

    def node_updated(self, node: CachedNode, decision: Decision) -> None:
        self._metrics.updates.inc()
        if log.enabled(1):
            changes = {f"{each.kind} {each.key}": each.after for each in decision.patch.changes}
            log.info("updated a Node", node=node.key, changes=changes)

    def node_failed(self, consecutive_failures: int) -> None:
        if consecutive_failures > _FAILURES_BEFORE_COUNTING:
            self._metrics.update_failures.inc()

    def node_removed(self, last: NodeReport | None) -> None:
        if last:
            self._report_held("", last.held, {})
            self._failures.update(last.failures, {})
            self._rejections.update(last.rejections, {})

    def group_evaluated(self, group: str, errors: Mapping[str, Mapping[str, str]]) -> None:
        self._metrics.group_evaluations.inc()
        logger = log.TransitionLogger("group rule evaluation failed", "group rule evaluation succeeds again")
        failing = ((node, rule, error) for node in errors for rule, error in errors[node].items())
        self._group_failures.setdefault(group, logger).replace(
            {rule: {"group": group, "rule": rule, "firstNode": node, "err": error} for node, rule, error in failing}
        )

    def group_removed(self, group: str) -> None:
        if group in self._group_failures:
            self._group_failures.pop(group).replace({})

    def _report_held(self, node: str, before: Mapping[HoldReason, int], held: Mapping[HoldReason, int]) -> None:
        for reason in before.keys() | held.keys():
            self._metrics.held.labels(reason).inc(held.get(reason, 0) - before.get(reason, 0))
        lines = {reason: {"reason": reason, "why": _WHY_HELD[reason], "firstNode": node} for reason in held}
        self._holds.update(list(before), lines)

    def _report_failures(
        self, node: str, before: Sequence[RuleId], failures: Sequence[tuple[ActiveRule, str]]
    ) -> Sequence[RuleId]:
        self._metrics.rule_errors.inc(len(failures))
        # An invalid rule has been reported already.
        failing = {rule.identity: (rule, cause) for rule, cause in failures if not rule.effective.compiled.problems}
        lines = {key: {**_rule_fields(rule), "firstNode": node, "err": cause} for key, (rule, cause) in failing.items()}
        for key in self._failures.update(before, lines):
            rule, cause = failing[key]
            self._warn_of_rule(rule, "RuleFailed", f"on Node {node}, and maybe others: {cause}")
        return tuple(failing)

    def _report_rejections(
        self, node: CachedNode, before: Sequence[Hashable], rejections: Sequence[Rejection]
    ) -> Sequence[Hashable]:
        distinct: dict[Hashable, Rejection] = {}
        for each in rejections:
            self._metrics.rejected[each.kind].inc()
            # A setting or a size limit drops many keys at once, and that is reported as one problem.
            drops_many = each.reason.part in ("policy", "size")
            if len(distinct) < _MAX_REJECTIONS:
                distinct.setdefault((each.kind, each.reason.cause if drops_many else each.key), each)
        lines = {key: _rejection_fields(each, node.key) for key, each in distinct.items()}
        for key in self._rejections.update(before, lines):
            each = distinct[key]
            message = f"{each.kind} {quote(each.key)} is dropped: {each.reason.cause}"
            if isinstance(each.origin, ActiveRule):
                self._warn_of_rule(each.origin, "MarkDropped", f"on Node {node.key}, and maybe others, the {message}")
            else:
                self._events.warn("Node", node.key, node.uid, "MarkDropped", f"The {message}")
        return tuple(distinct)

    def _warn_of_rule(self, rule: ActiveRule, reason: str, message: str) -> None:
        text = f"Rule {quote(rule.name)}: {message}"
        self._events.warn("NodeFeatureRule", rule.object_name, rule.object_uid, reason, text)


def _rule_fields(rule: ActiveRule) -> Fields:
    return {"object": rule.object_name, "rule": rule.name}


def _rejection_fields(rejection: Rejection, node: str) -> Fields:
    origin = rejection.origin
    source = _rule_fields(origin) if isinstance(origin, ActiveRule) else {"nodeFeature": origin.key if origin else ""}
    output = {"kind": rejection.kind, "key": rejection.key[:400], "value": rejection.value[:100]}
    return {**output, **source, "firstNode": node, "err": rejection.reason.cause}
