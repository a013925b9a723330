"""A rule's outcomes, remembered by the identity of what the rule read."""

from collections.abc import Hashable

from nfd.api.names import RULE_MATCHED
from nfd.features.objects import MergedFeatures
from nfd.rules.feature import Scope
from nfd.rules.rule import CompiledRule, RuleResult

_MOST_OUTCOMES = 128
_MOST_CHARACTERS = 256 * 1024


class RuleResultCache:
    def __init__(self, rule: CompiledRule) -> None:
        self.rule = rule
        terms = [term for _, term in rule.all_terms()]
        self._features = tuple({term.feature for term in terms})
        looking_back = [term for term in terms if term.feature == RULE_MATCHED]
        self._looks_back = bool(looking_back)
        self.reads_every_reference = any(term.name_test for term in looking_back)
        self.references = tuple({name for term in looking_back for name, _ in term.tests or ()})
        """The elements of `rule.matched` that it names."""
        self._outcomes: dict[Hashable, RuleResult] = {}
        self._characters = 0

    def run(self, features: MergedFeatures, scope: Scope) -> RuleResult:
        """As `CompiledRule.run`, for a scope that was made of those features."""
        key: Hashable = tuple(map(features.parts.get, self._features))
        if self._looks_back and (matched := scope.matched) is not None:
            key = key, tuple(matched.items() if self.reads_every_reference else map(matched.get, self.references))
        outcome = self._outcomes.get(key)
        if outcome is None:
            outcome = self.rule.evaluate(scope.lookup)
            self._remember(key, outcome)
        if outcome.error is None and (outcome.matched or scope.matched is None):
            scope.record(outcome.labels, outcome.vars)
        return outcome

    def _remember(self, key: Hashable, outcome: RuleResult) -> None:
        # Where all nodes differ nothing is gained by being choosy, so a full memo simply starts again.
        if len(self._outcomes) >= _MOST_OUTCOMES or self._characters > _MOST_CHARACTERS:
            self._outcomes.clear()
            self._characters = 0
        self._outcomes[key] = outcome
        if self.rule.templates:
            self._characters += sum(
                100 + len(k) + len(v) for each in (outcome.labels, outcome.vars) for k, v in each.items()
            )
