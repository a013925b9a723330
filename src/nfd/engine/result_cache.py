"""A rule's results, cached by the identity of the feature sets that the rule reads."""

from collections.abc import Hashable

from nfd.api.names import RULE_MATCHED
from nfd.engine.store.objects import MergedFeatures
from nfd.formats.errors import printable
from nfd.rules.feature import Scope
from nfd.rules.rule import CompiledRule, RuleResult

_MAX_RESULTS = 128
_MAX_CHARACTERS = 256 * 1024
_RULES_WITH_A_FULL_CACHE = 32  # The rules of a larger object share that many caches' worth of memory.


class RuleResultCache:
    def __init__(self, rule: CompiledRule, rules_in_object: int = 1) -> None:
        self.rule = rule
        terms = [term for _, term in rule.all_terms()]
        self.features = tuple({term.feature for term in terms})
        backreferences = [term for term in terms if term.feature == RULE_MATCHED]
        self._reads_matched = bool(backreferences)
        self._only_feature = self.features[0] if len(self.features) == 1 else None
        self.reads_every_reference = any(term.name_test for term in backreferences)
        self.references = tuple({name for term in backreferences for name, _ in term.tests or ()})
        """The elements of `rule.matched` that the rule names."""
        self.uncached_work = 0
        """The work of the latest evaluation, which is 0 if the cache had the result."""
        self._results: dict[Hashable, RuleResult] = {}
        self._characters = 0
        self._share = min(1, _RULES_WITH_A_FULL_CACHE / rules_in_object)

    def run(self, features: MergedFeatures, scope: Scope) -> RuleResult:
        """Does what `CompiledRule.run` does, for a scope that was made of these features."""
        sets, matched = features.sets, scope.matched
        key: Hashable = sets.get(self._only_feature) if self._only_feature else tuple(map(sets.get, self.features))
        if self._reads_matched and matched is not None:
            key = key, tuple(matched.items() if self.reads_every_reference else map(matched.get, self.references))
        self.uncached_work = 0
        if (result := self._results.get(key)) is None:
            result = self._evaluate(scope)
            self.uncached_work = result.work
            self._store(key, result)
        if result.matched or (matched is None and result.error is None):
            scope.record(result.labels, result.vars)
        return result

    def _evaluate(self, scope: Scope) -> RuleResult:
        try:
            return self.rule.evaluate(scope.lookup)
        except Exception as error:  # Whatever the API server has accepted must cost only itself.
            return RuleResult(False, error=printable(f"it cannot be evaluated: {error!r}"))

    def _store(self, key: Hashable, result: RuleResult) -> None:
        # The cache fills only where most nodes differ. No eviction policy helps there, so it is simply emptied.
        if len(self._results) >= self._share * _MAX_RESULTS or self._characters > self._share * _MAX_CHARACTERS:
            self._results.clear()
            self._characters = 0
        self._results[key] = result
        if self.rule.templates:
            printed = (*result.labels.items(), *result.vars.items())
            self._characters += sum(100 + len(name) + len(value) for name, value in printed)
