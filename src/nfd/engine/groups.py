"""Membership of a NodeFeatureGroup."""

from collections.abc import Iterable, Iterator

from nfd.api.rules import GroupRule
from nfd.engine.result_cache import RuleResultCache
from nfd.features.objects import MergedFeatures
from nfd.rules.feature import Scope
from nfd.rules.rule import CompiledRule, RuleResult


class Group:
    def __init__(self, rules: Iterable[GroupRule]) -> None:
        self._memos = [RuleResultCache(CompiledRule(rule)) for rule in rules]

    def outcomes(self, features: MergedFeatures) -> Iterator[tuple[str, RuleResult]]:
        """By rule name. The node is a member as soon as one has matched; a node without any object never is."""
        if features.objects:
            scope = Scope(features.lookup)
            yield from ((memo.rule.source.name, memo.run(features, scope)) for memo in self._memos)
