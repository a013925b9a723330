"""Evaluates a spec against a machine's features, and converts the rules' traces to the JSON report."""

from collections.abc import Collection
from typing import Literal

import msgspec

from nfd.api.compat import Spec
from nfd.api.features import Features
from nfd.api.rules import GroupRule, MatchExpression
from nfd.formats.errors import UserError, quote
from nfd.rules.feature import Scope, lookup_in
from nfd.rules.rule import CompiledRule
from nfd.rules.trace import TermTrace, trace_rule


class ExpressionResult(msgspec.Struct, rename="camel"):
    feature: str
    name: str
    expression: dict[str, str | list[str]]
    matcher_type: Literal["matchExpression", "matchName"]
    is_match: bool

    @property
    def expression_text(self) -> str:
        values = " ".join(quote(value, len(value)) for value in self.expression.get("value", ()))
        return f"{{op: {quote(str(self.expression['op']))}{values and f', value: [{values}]'}}}"


class BranchResult(msgspec.Struct, rename="camel"):
    matched_expressions: list[ExpressionResult] | None


class CompatRuleResult(msgspec.Struct, rename="camel", omit_defaults=True):
    name: str
    is_match: bool
    matched_expressions: list[ExpressionResult] = []
    matched_any: list[BranchResult] = []


class SetResult(msgspec.Struct, omit_defaults=True):
    rules: list[CompatRuleResult] | None
    description: str = ""
    weight: int = 0
    tag: str = ""


def validate(spec: Spec, features: Features, tags: Collection[str] = ()) -> list[SetResult]:
    """Evaluates the sets that have one of the tags, or all without tags. An error in any rule raises UserError."""
    scope = Scope(lookup_in(features))
    return [
        SetResult([_evaluate(rule, scope) for rule in each.rules] or None, each.description, each.weight, each.tag)
        for each in spec.compatibilities
        if not tags or each.tag in tags
    ]


def _evaluate(rule: GroupRule, scope: Scope) -> CompatRuleResult:
    trace = trace_rule(CompiledRule(rule), scope.lookup)
    if trace.error:
        raise UserError(f"rule {quote(rule.name)}: {trace.error}")
    scope.record(trace.result.labels, trace.result.vars)
    branches = [BranchResult(_expression_results(branch) or None) for branch in trace.branches]
    return CompatRuleResult(rule.name, trace.result.matched, _expression_results(trace.terms), branches)


def _expression_results(terms: list[TermTrace]) -> list[ExpressionResult]:
    entries = [
        ExpressionResult(
            term.feature,
            check.element or "",
            _expression_json(check.expression),
            "matchName" if check.element is None else "matchExpression",
            check.passed,
        )
        for term in terms
        for check in term.checks
    ]
    return sorted(entries, key=lambda entry: (entry.feature, entry.name, entry.expression_text))


def _expression_json(expression: MatchExpression) -> dict[str, str | list[str]]:
    """Returns the expression as JSON, with `op` even if it is empty."""
    return {"op": expression.op, **msgspec.to_builtins(expression)}
