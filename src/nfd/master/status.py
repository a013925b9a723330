"""Computes the status of a NodeFeatureRule and of a NodeBaseline.

`Ready` is false only while the spec is not in effect, because `helm --wait` and Flux wait on it in other people's
charts. Errors that leave it in effect show in `Degraded`.
"""

import weakref
from collections.abc import Sequence

from nfd.api.baseline import NodeBaselineStatus
from nfd.api.meta import Condition, timestamp
from nfd.api.rules import NodeFeatureRuleStatus, RuleStatus
from nfd.engine.config import without_restrictions
from nfd.engine.inputs import Inputs
from nfd.engine.revision import ActiveRule, Revision
from nfd.engine.steps import Steps
from nfd.formats.errors import quote
from nfd.lint.objects import errors_in_rule
from nfd.master.cache import CachedBaseline, CachedRule
from nfd.master.outcomes import BaselineOutcomes, RuleCounts, RuleOutcomes
from nfd.master.time_slicer import TimeSlicer

_MAX_MESSAGE = 500
_MAX_LISTED_RULES = 500  # The status must fit into etcd beside the spec.
_MAX_NAMES = 20


class RuleStatuses:
    def __init__(self, inputs: Inputs, outcomes: RuleOutcomes, time_slicer: TimeSlicer) -> None:
        self._inputs = inputs
        self._outcomes = outcomes
        self._time_slicer = time_slicer
        self._lint_settings = without_restrictions(inputs.settings)
        self._lint_errors: weakref.WeakKeyDictionary[Revision, Sequence[str]] = weakref.WeakKeyDictionary()

    async def desired(self, stored: CachedRule) -> NodeFeatureRuleStatus:
        rules = self._inputs.rules.by_object.get(stored.key, [])
        await self._time_slicer.run(self._lint(rules))
        counts = self._outcomes.counts()
        problems = {rule: self._problem(rule, counts) for rule in rules}
        first = {}
        for rule, (reason, message) in reversed(problems.items()):
            if reason:
                kind = "Ready" if reason in ("Held", "Invalid") else "Degraded"
                first[kind] = reason, f"Rule {quote(rule.name)}: {message}"
        ready = ("False", *first["Ready"]) if "Ready" in first else ("True", "Valid", "")
        degraded = ("True", *first["Degraded"]) if "Degraded" in first else ("False", "NoErrors", "")
        conditions = [_condition(stored, "Ready", *ready), _condition(stored, "Degraded", *degraded)]
        listed = [
            RuleStatus(rule.name, counts.matched[rule], counts.failed[rule], problems[rule][1])
            for rule in rules[:_MAX_LISTED_RULES]
        ]
        return NodeFeatureRuleStatus(stored.metadata.generation, counts.by_object[stored.key], conditions, listed)

    def _lint(self, rules: Sequence[ActiveRule]) -> Steps[None]:
        for revision in (rule.revision for rule in rules):
            if revision not in self._lint_errors:
                self._lint_errors[revision] = revision.errors or errors_in_rule(revision.source, self._lint_settings)
                yield None

    def _problem(self, rule: ActiveRule, counts: RuleCounts) -> tuple[str, str]:
        """Returns the reason and the message for a rule that is not healthy, and two empty strings otherwise."""
        errors = "; ".join(self._lint_errors[rule.revision])
        if counts.held[rule]:
            reason = "Held"
            message = (
                f"the keys that it gave are held: {errors or counts.errors.get(rule, 'its object costs too much')}"
            )
        elif rule.revision.problem:
            reason = "Invalid"
            message = rule.revision.problem
        elif errors:
            reason = "LintError"
            message = errors
        elif counts.failed[rule]:
            reason = "Failing"
            message = counts.errors[rule]
        else:
            return "", ""
        return reason, message[:_MAX_MESSAGE]


class BaselineStatuses:
    def __init__(self, inputs: Inputs, outcomes: BaselineOutcomes) -> None:
        self._inputs = inputs
        self._outcomes = outcomes

    async def desired(self, stored: CachedBaseline) -> NodeBaselineStatus:
        problem = self._inputs.baselines[stored.key].problem
        ready = ("False", "Invalid", problem[:_MAX_MESSAGE]) if problem else ("True", "Valid", "")
        statuses = self._outcomes.of_baseline(stored.key)
        deviating = sorted(node for node, status in statuses.items() if status == "False")
        unknown = sum(status == "Unknown" for status in statuses.values())
        conditions = [_condition(stored, "Ready", *ready)]
        generation = stored.metadata.generation
        return NodeBaselineStatus(
            generation, conditions, len(statuses), len(deviating), unknown, deviating[:_MAX_NAMES]
        )


def _condition(stored: CachedRule | CachedBaseline, kind: str, status: str, reason: str, message: str) -> Condition:
    """Returns a condition that keeps the time of its last transition."""
    conditions = stored.status.conditions if stored.status else []
    times = (old.last_transition_time for old in conditions if (old.type, old.status) == (kind, status))
    return Condition(kind, status, reason, message, stored.metadata.generation, next(times, timestamp()))
