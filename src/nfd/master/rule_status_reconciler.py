"""The controller that shows each NodeFeatureRule's health, and how many Nodes it matches, in its status."""

from collections.abc import Callable, Sequence

from nfd.api.meta import Condition, timestamp
from nfd.api.names import NODE_FEATURE_RULES
from nfd.api.rules import NodeFeatureRuleStatus, RuleStatus
from nfd.engine.revision import ActiveRule
from nfd.engine.ruleset import RuleSet
from nfd.formats.errors import quote
from nfd.kube.client import Client
from nfd.kube.controller import Controller, Result
from nfd.kube.informer import Informer
from nfd.master.cache import CachedRule, decode_rule
from nfd.master.rule_outcomes import RuleCounts, RuleOutcomes
from nfd.master.status_writer import StatusWriter

_BATCH_SECONDS = 1.0
_MAX_MESSAGE = 500
_MAX_LISTED_RULES = 500  # The status must fit into etcd beside the spec.


class RuleStatusReconciler:
    def __init__(
        self,
        client: Client,
        objects: Informer[CachedRule],
        rules: RuleSet,
        outcomes: RuleOutcomes,
        all_nodes_decided: Callable[[], bool],
    ) -> None:
        """`all_nodes_decided` returns whether every Node has been decided with the current rules."""
        self._objects, self._rules, self._outcomes, self._all_nodes_decided = (
            objects,
            rules,
            outcomes,
            all_nodes_decided,
        )
        self._writer = StatusWriter(client, NODE_FEATURE_RULES, objects, decode_rule)
        self.controller = Controller("NodeFeatureRule", self.reconcile)
        self._is_queued = False

    async def run(self) -> None:
        self._is_queued = False
        self.enqueue_all()
        await self.controller.run()

    def enqueue_all(self) -> None:
        """Queues every object after a moment, so that the changes of many Nodes are counted together."""
        if not self._is_queued:
            for name in self._objects.items:
                self._is_queued = True
                self.controller.queue.add_after(name, _BATCH_SECONDS)

    async def reconcile(self, name: str) -> Result:
        self._is_queued = False
        if not (stored := self._objects.items.get(name)):
            self._writer.forget(name)
            return Result()
        if not self._all_nodes_decided():
            return Result(requeue_after=_BATCH_SECONDS)
        status = desired_status(stored, self._rules.of_object(name), self._outcomes.counts(), timestamp())
        return Result() if status == stored.status else await self._writer.write(name, status)


def desired_status(
    stored: CachedRule, rules: Sequence[ActiveRule], counts: RuleCounts, now: str
) -> NodeFeatureRuleStatus:
    generation, problems = stored.metadata.generation, {rule: _problem(rule, counts) for rule in rules}
    ready = Condition("Ready", "True", "Valid", "", generation, now)
    for rule, (reason, message) in problems.items():
        if reason:
            ready = Condition("Ready", "False", reason, f"Rule {quote(rule.name)}: {message}", generation, now)
            break
    for old in stored.status.conditions if stored.status else ():
        if (old.type, old.status) == (ready.type, ready.status):
            ready.last_transition_time = old.last_transition_time
    listed = [
        RuleStatus(rule.name, counts.matched[rule], counts.failed[rule], problems[rule][1])
        for rule in rules[:_MAX_LISTED_RULES]
    ]
    return NodeFeatureRuleStatus(generation, counts.matched_by_object[stored.key], [ready], listed)


def _problem(rule: ActiveRule, counts: RuleCounts) -> tuple[str, str]:
    """Returns the reason and the message for a rule that is not healthy, and two empty strings otherwise."""
    if rule.uses_last_valid:
        reason, message = "Held", f"its last valid revision stays active, because {rule.problem}"
    elif rule.problem:
        reason, message = "Invalid", rule.problem
    elif rule.spec.lint_errors:
        reason, message = "LintError", "; ".join(rule.spec.lint_errors)
    elif counts.failed[rule]:
        reason, message = "Failing", counts.errors[rule]
    else:
        return "", ""
    return reason, message[:_MAX_MESSAGE]
