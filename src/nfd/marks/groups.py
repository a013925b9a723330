"""Membership of a NodeFeatureGroup."""

from collections.abc import Iterable, Iterator

from nfd.api.rules import GroupRule
from nfd.marks.memo import Memo
from nfd.marks.objects import NodeFeatures
from nfd.rules.feature import Scope
from nfd.rules.rule import CompiledRule, Outcome


class Group:
    def __init__(self, rules: Iterable[GroupRule]) -> None:
        self._memos = [Memo(CompiledRule(rule)) for rule in rules]

    def outcomes(self, features: NodeFeatures) -> Iterator[tuple[str, Outcome]]:
        """By rule name. The node is a member as soon as one has matched; a node without any object never is."""
        if features.objects:
            scope = Scope(features.lookup)
            yield from ((memo.rule.source.name, memo.run(features, scope)) for memo in self._memos)
