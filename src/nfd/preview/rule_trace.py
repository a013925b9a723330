"""Explains one rule on one node."""

from dataclasses import dataclass

from nfd.engine.revision import ActiveRule
from nfd.rules.comparison import Comparison, failed_alternatives, shared_failures
from nfd.rules.rule import RuleResult


@dataclass(frozen=True, eq=False)
class RuleExplanation:
    rule: ActiveRule
    result: RuleResult
    branches: list[list[Comparison]]
    terms: list[Comparison]

    @property
    def failed(self) -> list[Comparison]:
        """Returns the fewest expressions that explain why the rule does not match."""
        return shared_failures(failed_alternatives(self.branches, self.terms))

    @property
    def reason(self) -> str:
        if self.result.error is not None:
            return f"error: {self.result.error}"
        if not self.result.matched:
            return "; or ".join(each.with_causes for each in self.failed)
        matching = [part for part in (*self.branches, self.terms) if all(each.passed for each in part)]
        return "; ".join(each.with_causes for part in matching for each in part) or "it has no conditions"
