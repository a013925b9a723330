"""Explains one rule on one node."""

from dataclasses import dataclass

from nfd.engine.revision import ActiveRule
from nfd.rules.comparison import Comparison
from nfd.rules.rule import RuleResult


@dataclass(frozen=True, eq=False)
class RuleExplanation:
    rule: ActiveRule
    result: RuleResult
    branches: list[list[Comparison]]
    terms: list[Comparison]

    @property
    def failed(self) -> list[Comparison]:
        """Returns the first failed expression of each branch if none matches, or else that of matchFeatures."""
        failures = [[each for each in branch if not each.passed] for branch in self.branches]
        if failures and all(failures):
            return [branch[0] for branch in failures]
        return [each for each in self.terms if not each.passed][:1]

    @property
    def reason(self) -> str:
        if self.result.error is not None:
            return f"error: {self.result.error}"
        if not self.result.matched:
            return "; or ".join(map(str, self.failed))
        matching = [part for part in (*self.branches, self.terms) if all(each.passed for each in part)]
        return "; ".join(str(each) for part in matching for each in part) or "it has no conditions"
