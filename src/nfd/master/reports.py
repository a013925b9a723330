"""What is held, dropped or failing, made visible: a log line when it starts and when it ends, an Event, a gauge."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Generic, TypeVar

from nfd.daemon import log
from nfd.engine.decision import Decision
from nfd.engine.desired import Rejection
from nfd.engine.holds import Reason
from nfd.engine.ruleset import ActiveRule, RuleId
from nfd.formats.errors import quote
from nfd.kube.client import ApiError
from nfd.master.events import Events
from nfd.master.metrics import Metrics
from nfd.master.records import NodeRecord

K = TypeVar("K", bound=Hashable)
Fields = Mapping[str, object]

_MOST_REJECTIONS = 20  # For one node. The counters have them all.
_WHY_HELD: dict[Reason, str] = {
    "feature_lost": "a NodeFeature went with its pod, and its content stays in force for the grace period",
    "start": "the master has just started, and the worker's NodeFeature is missing",
    "broken_rule": "a rule is broken",
    "stale_view": "changes to features or rules cannot be followed at the moment",
}


class Tally(Generic[K]):
    """Problems that many objects can share. Each lasts from the first object that has it to the last."""

    def __init__(self, started: str, ended: str) -> None:
        self._problems = log.TransitionLogger(started, ended)
        self._of: dict[str, tuple[K, ...]] = {}
        self.counts: Counter[K] = Counter()

    def set(self, owner: str, problems: Mapping[K, Fields]) -> list[K]:
        """All the problems that this object has now. Returns those that start with it."""
        before = self._of.pop(owner, ())
        if not before and not problems:
            return []
        started = [key for key in problems if key not in self.counts]
        for key in started:
            self._problems.start(key, **problems[key])
        if problems:
            self._of[owner] = tuple(problems)
        self.counts.update(problems.keys())
        self.counts.subtract(before)
        for key in before:
            if not self.counts[key]:
                del self.counts[key]
                self._problems.end(key)
        return started


class Reports:
    """Those of one term as leader."""

    def __init__(self, metrics: Metrics, events: Events) -> None:
        self._metrics, self._events = metrics, events
        self._held_on: dict[str, Mapping[Reason, int]] = {}
        self._holds = Tally[Reason]("holding marks", "no longer holding marks")
        self._drops = Tally[Hashable]("dropping a mark", "no longer dropping a mark")
        self._failures = Tally[RuleId]("a rule fails, and gives nothing there", "a rule no longer fails")
        self._group_failures = Tally[Hashable]("a group's rule fails, and is skipped", "a group's rule no longer fails")
        self._writes = Tally[Hashable]("cannot update, and will keep trying", "updating again")
        self._broken_log = log.TransitionLogger("a rule is broken", "a rule is no longer broken")
        self._broken: dict[RuleId, str] = {}
        metrics.rules_failing.set_function(lambda: len(self._broken.keys() | self._failures.counts.keys()))

    def close(self) -> None:
        for node in list(self._held_on):
            self.node_gone(node)
        self._metrics.rules_failing.set_function(lambda: 0)

    def rules(self, rules: Sequence[ActiveRule]) -> None:
        before, self._broken, lines = self._broken, {}, {}
        for rule in rules:
            if problem := rule.problem:
                self._broken[rule.identity] = problem
                effect = "its last sound revision stays in force" if rule.is_held else "no sound revision is in force"
                lines[rule.identity, problem] = {**_naming(rule), "err": problem, "effect": effect}
                if before.get(rule.identity) != problem:
                    self._warn_of_rule(rule, "RuleBroken", f"{problem}; {effect}")
        self._broken_log.replace(lines)

    def decision(self, node: NodeRecord, decision: Decision) -> None:
        self._metrics.evaluations.inc()
        self._report_holds(node, decision.held)
        self._report_failures(node.key, decision.wanted.failures)
        self._report_rejections(node, [*decision.wanted.rejections, *decision.update.rejections])

    def node_gone(self, node: str) -> None:
        self._set_held(node, {})
        for tally in (self._failures, self._drops):
            tally.set(node, {})
        self.write(f"Node {node}", None)

    def held_for(self, reason: Reason) -> list[str]:
        return [node for node, held in self._held_on.items() if reason in held]

    def group_failures(self, group: str, node: str, errors: Mapping[str, str]) -> None:
        fields = {"group": group, "firstNode": node}
        problems: dict[Hashable, Fields] = {(group, r): {**fields, "rule": r, "err": e} for r, e in errors.items()}
        self._group_failures.set(f"{group}/{node}", problems)

    def write(self, what: str, error: Exception | None) -> None:
        """How the latest attempt to update that object went."""
        if error is None:
            self._writes.set(what, {})
            return
        sort = error.status if isinstance(error, ApiError) else type(error).__name__
        if self._writes.set(what, {sort: {"first": what, "err": error}}) and not isinstance(error, ApiError):
            log.crash("this is a fault in pynfd", error)

    def _report_holds(self, node: NodeRecord, held: Mapping[Reason, int]) -> None:
        for reason in held.keys() & {"feature_lost", "start"} - self._held_on.get(node.key, {}).keys():
            self._events.warn(
                "Node", node.key, node.uid, "MarksHeld", f"Holding {held[reason]} marks: {_WHY_HELD[reason]}"
            )
        self._set_held(node.key, held)

    def _set_held(self, node: str, held: Mapping[Reason, int]) -> None:
        for reason, count in self._held_on.pop(node, {}).items():
            self._metrics.held.labels(reason).dec(count)
        for reason, count in held.items():
            self._metrics.held.labels(reason).inc(count)
            self._held_on[node] = held
        self._holds.set(node, {each: {"reason": each, "why": _WHY_HELD[each], "firstNode": node} for each in held})

    def _report_failures(self, node: str, failures: Sequence[tuple[ActiveRule, str]]) -> None:
        self._metrics.rule_errors.inc(len(failures))
        # A broken rule has had its line already.
        failing = {rule.identity: (rule, cause) for rule, cause in failures if not rule.effective.compiled.problems}
        lines = {key: {**_naming(rule), "firstNode": node, "err": cause} for key, (rule, cause) in failing.items()}
        for rule, cause in map(failing.__getitem__, self._failures.set(node, lines)):
            self._warn_of_rule(rule, "RuleFailed", f"on Node {node}, and maybe others: {cause}")

    def _report_rejections(self, node: NodeRecord, rejections: Sequence[Rejection]) -> None:
        distinct: dict[Hashable, Rejection] = {}
        for each in rejections:
            self._metrics.rejected[each.kind].inc()
            # One setting, or a lack of room, drops many keys at once, and that is one problem.
            in_bulk = each.reason.part in ("policy", "room")
            if len(distinct) < _MOST_REJECTIONS:
                distinct.setdefault((each.kind, each.reason.cause if in_bulk else each.key), each)
        lines = {key: _describe(each, node.key) for key, each in distinct.items()}
        for each in map(distinct.__getitem__, self._drops.set(node.key, lines)):
            message = f"{each.kind} {quote(each.key)} is dropped: {each.reason.cause}"
            if isinstance(each.origin, ActiveRule):
                self._warn_of_rule(each.origin, "MarkDropped", f"on Node {node.key}, and maybe others, the {message}")
            else:
                self._events.warn("Node", node.key, node.uid, "MarkDropped", f"The {message}")

    def _warn_of_rule(self, rule: ActiveRule, reason: str, message: str) -> None:
        text = f"Rule {quote(rule.name)}: {message}"
        self._events.warn("NodeFeatureRule", rule.object_name, rule.object_uid, reason, text)


def _naming(rule: ActiveRule) -> Fields:
    return {"object": rule.object_name, "rule": rule.name}


def _describe(rejection: Rejection, node: str) -> Fields:
    origin = rejection.origin
    source = _naming(origin) if isinstance(origin, ActiveRule) else {"nodeFeature": origin.key if origin else ""}
    mark = {"kind": rejection.kind, "key": rejection.key[:400], "value": rejection.value[:100]}
    return {**mark, **source, "firstNode": node, "err": rejection.reason.cause}
