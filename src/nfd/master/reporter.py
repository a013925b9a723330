"""The reporter turns decisions into logs, Events, metrics and the counts for the status of rules.

No decision about a Node depends on it.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from prometheus_client import Histogram

from nfd.api.names import API_VERSION, BASELINE_API_VERSION
from nfd.api.node import Node, NodeCondition
from nfd.daemon import log
from nfd.engine.decide import Decision
from nfd.engine.desired import Rejection
from nfd.engine.holds.policy import Hold
from nfd.engine.holds.reasons import APPROVABLE, WHY_HELD, HoldReason
from nfd.engine.holds.record import WORKER
from nfd.engine.inputs import Inputs, NodeInputs
from nfd.engine.revision import ActiveRule
from nfd.formats.errors import quote
from nfd.formats.words import abridged
from nfd.kube.events import EventRecorder, Subject, node_subject
from nfd.master.audit import AuditTrail
from nfd.master.cache import CachedGroup, CachedNode
from nfd.master.hardware_events import record_hardware_changes
from nfd.master.metrics import Metrics
from nfd.master.outcomes import BaselineOutcomes, Outcome, RuleOutcomes

K = TypeVar("K", bound=Hashable)
Fields = Mapping[str, object]
RuleName = tuple[str, str]
"""The names of an object and of its rule."""

_MAX_REJECTIONS = 20  # That many are logged for one Node. The counters include all.
_MAX_KEYS_SHOWN = 5
_FAILURES_BEFORE_COUNTING = 15
# The other holds concern all Nodes, or have an Event on the rule.
_EVENT_OF_HOLD: dict[HoldReason, str] = {
    "feature_lost": "MarksHeld",
    "start": "MarksHeld",
    "in_use": "MarksHeld",
    "max_tainted": "MarksHeld",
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
    failures: Sequence[RuleName] = ()
    rejections: Sequence[Hashable] = ()
    outcome: Outcome | None = None
    history: bytes | None = None


class Reporter:
    def __init__(self, metrics: Metrics, events: EventRecorder, inputs: Inputs) -> None:
        self.rule_outcomes = RuleOutcomes()
        self.baseline_outcomes = BaselineOutcomes()
        self._metrics = metrics
        self._events = events
        self._inputs = inputs
        self._audit = AuditTrail(events)
        self._is_leading = False
        self._timers: dict[str, Histogram] = {}  # Looking a series up by its labels takes longer than observing.
        self._holds = ProblemCounter[HoldReason]("holding changes to Nodes", "no longer holding changes to Nodes")
        self._rejections = ProblemCounter[Hashable]("dropping an invalid or denied key", "no longer dropping a key")
        self._failures = ProblemCounter[RuleName]("rule evaluation failed", "rule evaluation succeeds again")
        self._group_failures: dict[str, log.TransitionLogger] = {}
        self._broken_rules = log.TransitionLogger("rule is invalid or has an error", "rule is valid again")
        self._invalid_baselines = log.TransitionLogger(
            "NodeBaseline is invalid, and changes no Node", "NodeBaseline is no longer invalid"
        )
        self._baseline_uids: Mapping[str, str] = {}
        metrics.matched_nodes = self._matched_nodes
        metrics.deviating_nodes = self._deviating_nodes
        metrics.rules_failing.set_function(self._count_failing_rules)

    @property
    def awaits_approval(self) -> bool:
        return any(reason in self._holds.counts for reason in APPROVABLE)

    def start(self, on_rule_counts: Callable[[], None], on_baseline_counts: Callable[[], None]) -> None:
        """Begins a term as the leader. The two functions are called when those counts have changed."""
        self._is_leading = True
        self.rule_outcomes.on_change = on_rule_counts
        self.baseline_outcomes.on_change = on_baseline_counts
        self._report_broken_rules()
        self.baselines_changed(self._baseline_uids)

    def stop(self) -> None:
        self._is_leading = False

    def rules_changed(self, object_name: str) -> None:
        if object_name not in self._inputs.rules.by_object and object_name in self._timers:
            del self._timers[object_name]
            self._metrics.rule_seconds.remove(object_name)
        if self._is_leading:
            self._report_broken_rules()

    def baselines_changed(self, uids: Mapping[str, str]) -> None:
        self._baseline_uids = uids
        if not self._is_leading:
            return
        lines: dict[Hashable, Fields] = {}
        for name, baseline in self._inputs.baselines.items():
            if problem := baseline.problem:
                lines[name, problem] = {"baseline": name, "err": problem}
                if (name, problem) not in self._invalid_baselines:
                    subject = Subject(BASELINE_API_VERSION, "NodeBaseline", name, uids.get(name, ""))
                    self._events.record(subject, "BaselineInvalid", problem)
        self._invalid_baselines.replace(lines)

    def rules_timed(self, rule_seconds: Mapping[str, float]) -> None:
        for name, seconds in rule_seconds.items():
            if name in self._inputs.rules.by_object:  # Otherwise the series of a deleted object would come back.
                if name not in self._timers:
                    self._timers[name] = self._metrics.rule_seconds.labels(name)
                self._timers[name].observe(seconds)

    def node_evaluated(self, name: str, decision: Decision, report: NodeReport) -> None:
        self._metrics.evaluations.inc()
        report.outcome = self.rule_outcomes.replace(report.outcome, decision)
        fitness = decision.desired.baselines
        if fitness.is_current:
            self.baseline_outcomes.replace(name, {key: verdict.status for key, verdict in fitness.verdicts.items()})

    def node_decided(self, node: CachedNode, decision: Decision, report: NodeReport) -> None:
        # A limit that has not answered yet may well allow the change.
        holds = [hold for hold in decision.holds.values() if not hold.is_open or hold.reason == "in_use"]
        if report.held or holds:
            report.held = self._report_held(node, report.held or {}, holds) or None
        if report.failures or decision.desired.failures:
            report.failures = self._report_failures(node.key, report.failures, decision.desired.failures)
        rejections = [*decision.desired.rejections, *decision.patch.rejections]
        if report.rejections or rejections:
            report.rejections = self._report_rejections(node, report.rejections, rejections)

    def node_written(self, node: CachedNode, decision: Decision) -> None:
        self._metrics.updates.inc()
        self._audit.node_updated(node, decision)
        if log.enabled(1):
            changes = {f"{change.kind} {change.key}": change.after for change in decision.patch.changes}
            log.info("updated a Node", node=node.key, changes=changes)

    def condition_written(self, node: CachedNode, old: NodeCondition | None, new: NodeCondition | None) -> None:
        if new and (old or new.status == "False"):
            subject = node_subject(node.key, node.uid)
            self._events.record(subject, new.reason, new.message, is_warning=new.status == "False")

    def history_seen(self, node: Node, decision: Decision, inputs: NodeInputs, report: NodeReport) -> None:
        worker = inputs.publishers.get(WORKER)
        if worker and worker.packed_history != report.history:
            reported = report.history
            report.history = worker.packed_history
            record_hardware_changes(self._events, node, worker.packed_history, reported, decision, inputs)

    def node_failed(self, consecutive_failures: int) -> None:
        if consecutive_failures > _FAILURES_BEFORE_COUNTING:
            self._metrics.update_failures.inc()

    def node_removed(self, name: str, last: NodeReport) -> None:
        self._events.forget_node(name)
        self._count_held(last.held or {}, {})
        self._holds.update(list(last.held or ()), {})
        self._failures.update(last.failures, {})
        self._rejections.update(last.rejections, {})
        self.rule_outcomes.remove(last.outcome)
        self.baseline_outcomes.replace(name, {})

    def group_problem(self, group: CachedGroup, reason: str, message: str) -> None:
        metadata = group.metadata
        log.warning(message, group=f"{metadata.namespace}/{metadata.name}")
        self._events.record(
            Subject(API_VERSION, "NodeFeatureGroup", metadata.name, metadata.uid, metadata.namespace), reason, message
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

    def _matched_nodes(self) -> Mapping[RuleName, int]:
        """Returns the Nodes that each rule matches. Rules of one object that share a name are added up."""
        series = Counter[RuleName]()
        if self._is_leading:
            matched = self.rule_outcomes.counts().matched
            for rule in self._inputs.rules.rules:
                series[_name_of(rule)] += matched[rule]
        return series

    def _deviating_nodes(self) -> Mapping[str, int]:
        names = self._inputs.baselines if self._is_leading else ()
        return {name: list(self.baseline_outcomes.of_baseline(name).values()).count("False") for name in names}

    def _count_failing_rules(self) -> int:
        if not self._is_leading:
            return 0
        invalid = (rule for rule in self._inputs.rules.with_errors if rule.revision.problem)
        broken = {*invalid, *self.rule_outcomes.counts().held}
        return len(set(map(_name_of, broken)) | self._failures.counts.keys())

    def _report_broken_rules(self) -> None:
        lines: dict[Hashable, Fields] = {}
        for rule in self._inputs.rules.with_errors:
            error = rule.revision.errors[0]
            lines[_name_of(rule), error] = {**_rule_fields(rule), "err": error}
            if (_name_of(rule), error) not in self._broken_rules:
                self._warn_of_rule(rule, "RuleBroken", error)
        self._broken_rules.replace(lines)

    def _report_held(
        self, node: CachedNode, before: Mapping[HoldReason, int], holds: Sequence[Hold]
    ) -> Mapping[HoldReason, int]:
        counts = Counter(hold.reason for hold in holds)
        self._count_held(before, counts)
        lines = {}
        for reason, count in counts.items():
            alike = [hold for hold in holds if hold.reason == reason]
            keys = abridged([hold.change.key for hold in alike], _MAX_KEYS_SHOWN)
            users = abridged(sorted({user for hold in alike for user in hold.users}), _MAX_KEYS_SHOWN)
            details = {name: text for name, text in (("cause", alike[0].cause), ("usedBy", users)) if text}
            lines[reason] = {"reason": reason, "why": WHY_HELD[reason], "firstNode": node.key, "keys": keys, **details}
            if reason in _EVENT_OF_HOLD and count > before.get(reason, 0):
                message = f"Holding {keys}, because {WHY_HELD[reason]}"
                message += f". Used by {users}" if users else ""
                message += f". Cause: {alike[0].cause}" if alike[0].cause else ""
                self._events.record(node_subject(node.key, node.uid), _EVENT_OF_HOLD[reason], message)
        self._holds.update(list(before), lines)
        return counts

    def _count_held(self, before: Mapping[HoldReason, int], now: Mapping[HoldReason, int]) -> None:
        for reason in before.keys() | now.keys():
            self._metrics.held.labels(reason).inc(now.get(reason, 0) - before.get(reason, 0))

    def _report_failures(
        self, node: str, before: Sequence[RuleName], failures: Sequence[tuple[ActiveRule, str]]
    ) -> Sequence[RuleName]:
        self._metrics.rule_errors.inc(len(failures))
        # An invalid rule has been reported already.
        failing = {_name_of(rule): (rule, cause) for rule, cause in failures if not rule.revision.problem}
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
        self._events.record(Subject(API_VERSION, "NodeFeatureRule", rule.object_name, rule.object_uid), reason, text)


def _name_of(rule: ActiveRule) -> RuleName:
    return rule.object_name, rule.name


def _rule_fields(rule: ActiveRule) -> Fields:
    return {"object": rule.object_name, "rule": rule.name}


def _rejection_fields(rejection: Rejection, node: str) -> Fields:
    origin = rejection.origin
    source = _rule_fields(origin) if isinstance(origin, ActiveRule) else {"nodeFeature": origin.key if origin else ""}
    output = {"kind": rejection.kind, "key": rejection.key[:400], "value": rejection.value[:100]}
    return {**output, **source, "firstNode": node, "err": rejection.reason.cause}
