"""The reporter turns decisions into logs, Events, metrics and the counts for the status of rules.

No decision about a Node depends on it.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from prometheus_client import Histogram

from nfd.daemon import log
from nfd.engine.decision import Decision
from nfd.engine.desired import Rejection
from nfd.engine.holds import WHY_HELD, HoldReason
from nfd.engine.inputs import Inputs, NodeInputs
from nfd.engine.outputs import OutputId
from nfd.engine.revision import ActiveRule, RuleId
from nfd.formats.errors import quote
from nfd.master.audit import AuditTrail, Sources
from nfd.master.cache import CachedGroup, CachedNode
from nfd.master.events import EventRecorder, Subject, node_subject
from nfd.master.metrics import Metrics
from nfd.master.rule_outcomes import Outcome, RuleOutcomes

K = TypeVar("K", bound=Hashable)
Fields = Mapping[str, object]

_MAX_REJECTIONS = 20  # That many are logged for one Node. The counters include all.
_MAX_KEYS_SHOWN = 5
_FAILURES_BEFORE_COUNTING = 15
# The other holds concern all Nodes, or have an Event on the rule.
_EVENT_OF_HOLD: dict[HoldReason, str] = {
    "feature_lost": "MarksHeld",
    "start": "MarksHeld",
    "budget": "RemovalBudgetExceeded",
    "conflict": "MasterConflict",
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


@dataclass(slots=True)
class NodeReport:
    """What was last reported about a Node, so that only differences are reported next time."""

    held: Mapping[HoldReason, int] | None = None
    failures: Sequence[RuleId] = ()
    rejections: Sequence[Hashable] = ()
    outcome: Outcome | None = None
    sources: Sources = Sources()  # noqa: RUF009 (it is immutable)


class Reporter:
    def __init__(self, metrics: Metrics, events: EventRecorder, inputs: Inputs) -> None:
        self._metrics, self._events, self._rules = metrics, events, inputs.rules
        self._audit, self.outcomes = AuditTrail(inputs, events), RuleOutcomes()
        self._timers: dict[str, Histogram] = {}  # Looking a series up by its labels takes longer than observing.
        self._reported_rules: Sequence[ActiveRule] = ()
        metrics.matched_nodes = self._matched_nodes
        self._holds = ProblemCounter[HoldReason]("holding changes to Nodes", "no longer holding changes to Nodes")
        self._rejections = ProblemCounter[Hashable]("dropping an invalid or denied key", "no longer dropping a key")
        self._failures = ProblemCounter[RuleId]("rule evaluation failed", "rule evaluation succeeds again")
        self._group_failures: dict[str, log.TransitionLogger] = {}
        self._invalid_logger = log.TransitionLogger("rule is invalid or looks like a typo", "rule is valid again")
        self._invalid: dict[RuleId, str] = {}
        metrics.rules_failing.set_function(lambda: len(self._invalid.keys() | self._failures.counts.keys()))

    def rules_changed(self, rules: Sequence[ActiveRule]) -> None:
        self._reported_rules = rules
        before, self._invalid, lines = self._invalid, {}, {}
        for rule in rules:
            if problem := rule.problem:
                self._invalid[rule.identity] = problem
                effect = (
                    "its last valid revision stays active" if rule.uses_last_valid else "no valid revision is known"
                )
                lines[rule.identity, problem] = {**_rule_fields(rule), "err": problem, "effect": effect}
                if before.get(rule.identity) != problem:
                    self._warn_of_rule(rule, "RuleBroken", f"{problem}; {effect}")
        self._invalid_logger.replace(lines)

    def rule_object_removed(self, name: str) -> None:
        if self._timers.pop(name, None):
            self._metrics.rule_seconds.remove(name)

    def rules_timed(self, rule_seconds: Mapping[str, float]) -> None:
        for name, seconds in rule_seconds.items():
            if name in self._rules:  # Otherwise the series of a deleted object would come back.
                if name not in self._timers:
                    self._timers[name] = self._metrics.rule_seconds.labels(name)
                self._timers[name].observe(seconds)

    def node_evaluated(self, decision: Decision, report: NodeReport) -> None:
        self._metrics.evaluations.inc()
        report.outcome = self.outcomes.replace(report.outcome, decision.desired)

    def node_decided(self, node: CachedNode, decision: Decision, report: NodeReport) -> None:
        if report.held or decision.held:
            report.held = self._report_held(node, report.held or {}, decision.held)
        if report.failures or decision.desired.failures:
            report.failures = self._report_failures(node.key, report.failures, decision.desired.failures)
        rejections = [*decision.desired.rejections, *decision.patch.rejections]
        if report.rejections or rejections:
            report.rejections = self._report_rejections(node, report.rejections, rejections)

    def node_synced(
        self, node: CachedNode, decision: Decision, inputs: NodeInputs, report: NodeReport, *, was_written: bool
    ) -> None:
        if was_written:
            self._metrics.updates.inc()
            self._audit.node_updated(node, decision, report.sources)
            if log.enabled(1):
                changes = {f"{each.kind} {each.key}": each.after for each in decision.patch.changes}
                log.info("updated a Node", node=node.key, changes=changes)
        matched = report.outcome.matched if report.outcome else ()
        report.sources = Sources(tuple(inputs.objects), matched, self._audit.held_causes(decision, report.sources))

    def node_failed(self, consecutive_failures: int) -> None:
        if consecutive_failures > _FAILURES_BEFORE_COUNTING:
            self._metrics.update_failures.inc()

    def node_removed(self, name: str, last: NodeReport) -> None:
        self._events.forget_node(name)
        self._count_held(last.held or {}, {})
        self._holds.update(list(last.held or ()), {})
        self._failures.update(last.failures, {})
        self._rejections.update(last.rejections, {})
        self.outcomes.remove(last.outcome)

    def group_problem(self, group: CachedGroup, reason: str, message: str) -> None:
        metadata = group.metadata
        log.warning(message, group=f"{metadata.namespace}/{metadata.name}")
        self._events.record(
            Subject("NodeFeatureGroup", metadata.name, metadata.uid, metadata.namespace), reason, message
        )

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

    def _matched_nodes(self) -> Mapping[tuple[str, str], int]:
        """Returns the Nodes that each rule matches. Rules of one object that share a name are added up."""
        matched, series = self.outcomes.counts().matched, Counter[tuple[str, str]]()
        for rule in self._reported_rules:
            series[rule.object_name, rule.name] += matched[rule]
        return series

    def _report_held(
        self, node: CachedNode, before: Mapping[HoldReason, int], held: Mapping[OutputId, HoldReason]
    ) -> Mapping[HoldReason, int]:
        counts, lines = Counter(held.values()), {}
        self._count_held(before, counts)
        for reason, count in counts.items():
            keys = [key for (_, key), each in held.items() if each == reason][:_MAX_KEYS_SHOWN]
            lines[reason] = {"reason": reason, "why": WHY_HELD[reason], "firstNode": node.key, "keys": keys}
            if reason in _EVENT_OF_HOLD and count > before.get(reason, 0):
                shown = ", ".join(keys) + (f" and {count - len(keys)} more" if count > len(keys) else "")
                message = f"Holding {shown}, because {WHY_HELD[reason]}"
                self._events.record(node_subject(node.key, node.uid), _EVENT_OF_HOLD[reason], message)
        self._holds.update(list(before), lines)
        return counts

    def _count_held(self, before: Mapping[HoldReason, int], now: Mapping[HoldReason, int]) -> None:
        for reason in before.keys() | now.keys():
            self._metrics.held.labels(reason).inc(now.get(reason, 0) - before.get(reason, 0))

    def _report_failures(
        self, node: str, before: Sequence[RuleId], failures: Sequence[tuple[ActiveRule, str]]
    ) -> Sequence[RuleId]:
        self._metrics.rule_errors.inc(len(failures))
        # An invalid rule has been reported already.
        failing = {rule.identity: (rule, cause) for rule, cause in failures if rule.uses_last_valid or not rule.problem}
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
                self._events.record(node_subject(node.key, node.uid), "MarkDropped", f"The {message}")
        return tuple(distinct)

    def _warn_of_rule(self, rule: ActiveRule, reason: str, message: str) -> None:
        text = f"Rule {quote(rule.name)}: {message}"
        self._events.record(Subject("NodeFeatureRule", rule.object_name, rule.object_uid), reason, text)


def _rule_fields(rule: ActiveRule) -> Fields:
    return {"object": rule.object_name, "rule": rule.name}


def _rejection_fields(rejection: Rejection, node: str) -> Fields:
    origin = rejection.origin
    source = _rule_fields(origin) if isinstance(origin, ActiveRule) else {"nodeFeature": origin.key if origin else ""}
    output = {"kind": rejection.kind, "key": rejection.key[:400], "value": rejection.value[:100]}
    return {**output, **source, "firstNode": node, "err": rejection.reason.cause}
