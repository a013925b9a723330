"""The match operators. An invalid expression still compiles, and raises its error only when it is evaluated."""

import functools
import operator
import re
from collections.abc import Callable
from typing import Any, NoReturn

from nfd.api.rules import OPERATORS, MatchExpression
from nfd.formats.errors import FormatError, quote
from nfd.formats.regexp import compilation_steps, compile_regexp
from nfd.rules.budget import RuleBudget

# The results of the operators that ignore values, for a name that is present and for one that is absent.
_PRESENCE = {"": (True, True), "Exists": (True, False), "DoesNotExist": (False, True)}
_LITERALS = {"IsTrue": "true", "IsFalse": "false"}
# The comparison of the value with each bound.
COMPARISONS = {
    "Gt": [operator.gt],
    "Ge": [operator.ge],
    "Lt": [operator.lt],
    "Le": [operator.le],
    "GtLt": [operator.gt, operator.lt],
    "GeLe": [operator.ge, operator.le],
}
_PATTERN_COST = 4
_INTEGER = re.compile(r"([+-]?)([0-9]+)")
# A distribution's suffix is ignored: 5.14.0-427.13.1.el9_4.x86_64, 6.1.75+.
# The atomic group prevents backtracking, which would read 6.1.75rc1 as 6.1.0.
_VERSION = re.compile(r"v?([0-9]+)(?>(?:\.([0-9]+))?(?:\.([0-9]+))?)(?:[-+._].*)?", re.DOTALL)


def parse_integer(text: str) -> int:
    if found := _INTEGER.fullmatch(text):
        number = _natural(found[2]) * (-1 if found[1] == "-" else 1)
        if -(2**63) <= number < 2**63:
            return number
    raise FormatError(f"{quote(text)} is not an integer")


def parse_version(text: str) -> tuple[int, int, int]:
    if found := _VERSION.fullmatch(text):
        major, minor, patch = map(_natural, found.groups(""))
        if max(major, minor, patch) < 2**64:
            return major, minor, patch
    raise FormatError(f"{quote(text)} is not a version")


def _natural(digits: str) -> int:
    """Converts digits exactly within 64 bits. Longer numbers are truncated, since they are refused anyway."""
    return int(digits.lstrip("0")[:21] or "0")


_TYPES: dict[str, Callable[[str], Any]] = {"": parse_integer, "version": parse_version}


class CompiledExpression:
    """A compiled expression. Its methods raise FormatError."""

    __slots__ = ("_presence", "cost", "expression", "on_value", "problem")

    def __init__(self, expression: MatchExpression, budget: RuleBudget | None = None) -> None:
        self.expression = expression
        self.problem: str | None = None
        """Why the expression is invalid on every node, if it is."""
        self.cost = max(1, _PATTERN_COST * len(expression.value)) if expression.op == "InRegexp" else 1
        self._presence: tuple[bool, bool] | None = _PRESENCE.get(expression.op, (False, False))
        self.on_value: Callable[[str], bool]
        try:
            self.on_value = _predicate(expression, budget or RuleBudget())
        except FormatError as error:
            self.problem = str(error)
            self.on_value = functools.partial(_fail, self.problem)  # A bound method would make a reference cycle.
            if expression.op in _PRESENCE or expression.op not in OPERATORS:
                self._presence = None

    def on_flag(self, present: bool) -> bool:
        if_present, if_absent = self._presence or _fail(self.problem)
        return if_present if present else if_absent

    def on_attribute(self, value: str | None) -> bool:
        return self.on_flag(False) if value is None else self.on_value(value)


def _fail(problem: str | None, _value: str = "") -> NoReturn:
    raise FormatError(problem)


def _predicate(expression: MatchExpression, budget: RuleBudget) -> Callable[[str], bool]:
    op, values = expression.op, expression.value
    if op in COMPARISONS:
        return _comparison(expression)
    if op in _PRESENCE or op in _LITERALS:
        if values:
            raise FormatError(f"{op or 'an expression without op'} takes no values, but has {len(values)}")
        return _LITERALS[op].__eq__ if op in _LITERALS else (lambda _: op != "DoesNotExist")
    if op not in OPERATORS:
        raise FormatError(f"unknown operator {quote(op)}")
    if not values:
        raise FormatError(f"{op} needs at least one value")
    if op == "InRegexp":
        budget.pattern_steps -= sum(map(compilation_steps, values))
        if budget.pattern_steps < 0:
            raise FormatError("the rule's patterns are too many or too large; spread them over several rules")
        searches = [compile_regexp(pattern).search for pattern in values]
        return lambda text: any(search(text) for search in searches)
    listed = frozenset(values)
    return listed.__contains__ if op == "In" else lambda text: text not in listed


def _comparison(expression: MatchExpression) -> Callable[[str], bool]:
    op, relations = expression.op, COMPARISONS[expression.op]
    if len(expression.value) != len(relations):
        expected = "one value" if len(relations) == 1 else "two values"
        raise FormatError(f"{op} takes {expected}, but has {len(expression.value)}")
    if expression.type not in _TYPES:
        raise FormatError(f'unknown type {quote(expression.type)}; it is "version" or left out')
    parse = _TYPES[expression.type]
    bounds = [parse(value) for value in expression.value]
    if len(bounds) == 2 and parse is parse_integer and bounds[0] >= bounds[1]:
        raise FormatError(f"the first bound of {op} must be below the second, but they are {bounds[0]} and {bounds[1]}")

    def compare(text: str) -> bool:
        found = parse(text)
        return all(relation(found, bound) for relation, bound in zip(relations, bounds, strict=True))

    return compare
