"""Finds the Nodes that an edit of rules can concern, so that the cost of an edit follows the Nodes that it changes."""

from collections.abc import Hashable, Iterable

from nfd.api.names import NODE_FEATURE_NAMES
from nfd.engine.outputs import KeyPatterns, OutputId
from nfd.engine.revision import ActiveRule
from nfd.engine.ruleset import RuleSet
from nfd.engine.store.objects import MergedFeatures
from nfd.rules.feature import Scope

_ORDINARY_WORK = 50_000  # Beyond it, only a whole decision has the limits that stop a costly rule.


class RuleChange:
    def __init__(self, old: RuleSet, new: RuleSet) -> None:
        removed = [rule for rule in old.rules if not _is_alike(rule, old, new)]
        added = [rule for rule in new.rules if not _is_alike(rule, new, old)]
        changed = [*removed, *added]
        self._removed = frozenset(removed)
        self._to_run = _with_what_they_read(added, new)
        self._keys = KeyPatterns(output for rule in changed for output in rule.revision.possible_keys)
        self._overlaps: dict[Hashable, bool] = {}
        features = (name for rule in self._to_run for name in rule.revision.features_read)
        self.reads_from_kubernetes = NODE_FEATURE_NAMES.intersection(features)
        # Every record lists such rules and the names that are read, and an error may hold keys on any Node.
        self.concerns_all = old.names_read != new.names_read or any(
            rule.revision.errors or any(taint.effect == "NoExecute" for taint in rule.revision.source.taints)
            for rule in changed
        )

    def removes_any(self, rules: Iterable[ActiveRule]) -> bool:
        return not self._removed.isdisjoint(rules)

    def may_give_any(self, group: Hashable, keys: Iterable[OutputId]) -> bool:
        """Returns whether a changed rule can give one of a Node's keys. Nodes of one `group` have the same keys."""
        if group not in self._overlaps:
            self._overlaps[group] = any(output in self._keys for output in keys)
        return self._overlaps[group]

    def has_result_on(self, features: MergedFeatures) -> bool:
        """Returns whether a new rule, or one that it reads, matches these features or fails on them."""
        scope = Scope(features.lookup)
        scope.record({}, {})  # Other rules make rule.matched exist.
        for rule in self._to_run:
            results = rule.revision.results
            result = results.run(features, scope)
            self.concerns_all |= results.uncached_work > _ORDINARY_WORK
            if result.matched or result.error is not None or self.concerns_all:
                return True
        return False


def _is_alike(rule: ActiveRule, within: RuleSet, other: RuleSet) -> bool:
    """Returns whether the other set has this very rule, and with the same rules before it."""
    return rule in other.lineage and other.lineage[rule].source == within.lineage[rule].source


def _with_what_they_read(rules: Iterable[ActiveRule], within: RuleSet) -> list[ActiveRule]:
    needed = set(rules)
    for rule in reversed(within.rules):
        if rule in needed:
            needed.update(within.lineage[rule].reads)
    return [rule for rule in within.rules if rule in needed]
