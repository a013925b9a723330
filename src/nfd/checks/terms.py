"""Finds expressions that are invalid, or that can never match what a built-in feature reports."""

import re
from collections.abc import Iterator

from nfd.api.rules import OPERATORS, MatchExpression
from nfd.checks.finding import Finding, at, entries, suggest
from nfd.checks.names import check_element_name, check_feature_name
from nfd.checks.values import COMPARISONS, check_literal, check_values
from nfd.discovery.catalog import FEATURES, FeatureDefinition
from nfd.formats.advice import intended
from nfd.formats.errors import quote
from nfd.formats.yaml import Tree
from nfd.rules.expression import CompiledExpression
from nfd.rules.term import CompiledTerm

_OPERATOR_SYNONYMS = {
    "In": "equal equals eq is = == oneof",
    "NotIn": "notequal notequals ne neq isnot !=",
    "InRegexp": "regexp regex inregex match matches like contains =~",
    "Exists": "exist doesexist present",
    "DoesNotExist": "notexist notexists doesnotexists absent missing",
    "Gt": "greater greaterthan >",
    "Ge": "gte greaterorequal greaterthanorequal >=",
    "Lt": "less lessthan <",
    "Le": "lte lessorequal lessthanorequal <=",
    "GeLe": "between range",
    "IsTrue": "true",
    "IsFalse": "false",
}
_WHOLE_VERSIONS: dict[tuple[str, str | None], str] = {
    ("kernel.version", "major"): "full",
    ("kernel.version", "minor"): "full",
    ("system.osrelease", "VERSION_ID.major"): "VERSION_ID",
}
_VERSION_SUFFIX = re.compile(r"(v?[0-9]+(?:\.[0-9]+){0,2})([-+._].*)", re.DOTALL)


def check_term(term: CompiledTerm, tree: Tree) -> Iterator[Finding]:
    if finding := check_feature_name(term.feature, at(tree, "feature"), [name for name, _ in term.tests or ()]):
        yield finding
    entry, expressions = FEATURES.get(term.feature), entries(at(tree, "matchExpressions"))
    for name, test in term.all_tests():
        key, place = (tree, at(tree, "matchName")) if name is None else expressions[name]
        if entry and name is not None and (finding := check_element_name(entry, name, key)):
            yield finding
        if test.problem:
            yield _invalid_expression(test, place, (term.feature, name))
        elif test.expression.type and test.expression.op not in COMPARISONS:
            yield Finding(at(place, "type"), f"{test.expression.op} ignores type", "remove it, or use GeLe", "warning")
        elif entry and name is None and test.expression.op in ("In", "NotIn"):
            yield from _check_names(entry, test.expression, place)
        elif entry and name is not None and (element := entry.element(name)):
            yield from check_values(entry, name, element, test.expression, place)
        if not test.problem and test.expression.type == "version":
            yield from _check_version_suffixes(test.expression, place)


def _check_names(entry: FeatureDefinition, expression: MatchExpression, place: Tree) -> Iterator[Finding]:
    for index, name in enumerate(expression.value):
        tree = at(place, "value", index)
        if expression.op == "In" and (finding := check_element_name(entry, name, tree)):
            yield finding
        else:
            yield from check_literal(expression.op, name, tree)


def _check_version_suffixes(expression: MatchExpression, place: Tree) -> Iterator[Finding]:
    for index, value in enumerate(expression.value if expression.op in COMPARISONS else ()):
        if (found := _VERSION_SUFFIX.fullmatch(value)) and not re.fullmatch(r"v?[0-9]+(\.[0-9]+){0,2}", value):
            message = f"only {found[1]} is compared, and the suffix {quote(found[2])} is not"
            yield Finding(at(place, "value", index), message, "to tell builds apart, use In or InRegexp", "warning")


def _invalid_expression(test: CompiledExpression, place: Tree, subject: tuple[str, str | None]) -> Finding:
    expression, problem = test.expression, str(test.problem)
    op, values = expression.op, expression.value
    if op and op not in OPERATORS:
        synonyms = (right for right, words in _OPERATOR_SYNONYMS.items() if op.lower() in words.split())
        guess = next(synonyms, None) or intended(op, OPERATORS)
        return Finding(at(place, "op"), problem, suggest(guess) or f"there are {', '.join(OPERATORS)}")
    if op in COMPARISONS:
        if expression.type not in ("", "version"):
            is_version = expression.type.lower().startswith(("ver", "sem"))
            return Finding(at(place, "type"), problem, suggest("version") if is_version else "for integers, remove it")
        if any("." in each for each in values) and _is_valid(MatchExpression(op, values, "version")):
            whole = _WHOLE_VERSIONS.get(subject)
            fix = f"compare {whole}, with type: version" if whole else "add type: version"
            return Finding(at(place, "value", 0), problem, fix)
        if _is_valid(MatchExpression(op, values[::-1], expression.type)):
            return Finding(at(place, "value"), problem, suggest(*values[::-1]))
    if _is_valid(MatchExpression(op)):
        negative = op in ("DoesNotExist", "IsFalse")
        return Finding(at(place, "value"), problem, f"remove value, or write op: {'NotIn' if negative else 'In'}")
    for index, pattern in enumerate(values) if op == "InRegexp" else ():
        if quote(pattern) in problem:
            is_glob = re.fullmatch(r"\*[-\w.*]*", pattern)
            as_glob = pattern.replace(".", r"\.").replace("*", ".*") if is_glob else None
            return Finding(at(place, "value", index), problem, suggest(as_glob) or "patterns have the syntax of RE2")
    return Finding(at(place, "value"), problem)


def _is_valid(expression: MatchExpression) -> bool:
    return not CompiledExpression(expression).problem
