"""Template functions for constraints on semantic versions, such as ">=5.15-0, <7 || ~4.19"."""

import re
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from nfd.formats.errors import quote
from nfd.rules.template.runtime import Failure, spend
from nfd.rules.template.values import IDENTIFIERS, Table, Version

MAX_LENGTH = 512


class _Bound(NamedTuple):
    version: Version  # A part that is missing or a wildcard is 0.
    given: int  # The number of parts that are given as numbers.

    def shares(self, other: Version, parts: int) -> bool:
        return other.numbers[:parts] == self.version.numbers[:parts]


def _tilde(version: Version, bound: _Bound) -> bool:
    unbounded = bound.given in (0, 3) and not any(bound.version.numbers)
    return version.compare(bound.version) >= 0 and (unbounded or bound.shares(version, min(bound.given, 2)))


def _caret(version: Version, bound: _Bound) -> bool:
    first_not_zero = next((at for at, number in enumerate(bound.version.numbers, 1) if number), 3)
    return version.compare(bound.version) >= 0 and bound.shares(version, min(first_not_zero, bound.given or 3))


def _equal(version: Version, bound: _Bound) -> bool:
    return version.compare(bound.version) == 0 if bound.given == 3 else _tilde(version, bound)


def _unequal(version: Version, bound: _Bound) -> bool:
    if bound.given in (0, 3):
        return version.compare(bound.version) != 0
    other_prerelease = bound.given == 2 and version.prerelease != bound.version.prerelease
    return other_prerelease or not bound.shares(version, bound.given)


def _above(version: Version, bound: _Bound) -> bool:
    if bound.given in (0, 3):
        return version.compare(bound.version) > 0
    return version.numbers[: bound.given] > bound.version.numbers[: bound.given]


def _at_most(version: Version, bound: _Bound) -> bool:
    return not _above(version, bound if bound.given else bound._replace(given=2))


_OPERATORS: dict[str, Callable[[Version, _Bound], bool]] = {
    "!=": _unequal,
    **dict.fromkeys((">=", "=>"), lambda version, bound: version.compare(bound.version) >= 0),
    **dict.fromkeys(("<=", "=<"), _at_most),
    **dict.fromkeys(("~>", "~"), _tilde),
    ">": _above,
    "<": lambda version, bound: version.compare(bound.version) < 0,
    "^": _caret,
    **dict.fromkeys(("=", ""), _equal),
}
_PART = "(?:[0-9]++|[xX*])"
_BOUND = rf"v?({_PART}(?:\.{_PART}){{0,2}})(-{IDENTIFIERS})?(?:\+{IDENTIFIERS})?"
_RANGE = re.compile(rf"(?<![\w.+-])(?P<low>{_BOUND})\s+-\s+(?P<high>{_BOUND})", re.ASCII)
_COMPARISON = re.compile(
    rf"\s*+({'|'.join(map(re.escape, _OPERATORS))})\s*+{_BOUND}(?:\s*\Z|\s*,(?=\s*\S)|\s)", re.ASCII
)


def _comparisons(group: str) -> list[tuple[str, _Bound]]:
    text, position = _RANGE.sub(r">=\g<low>, <=\g<high>", group), 0
    comparisons: list[tuple[str, _Bound]] = []
    while position < len(text) or not comparisons:
        if not (found := _COMPARISON.match(text, position)):
            raise Failure(f"{quote(group)} is not a constraint, such as >=1.2, <2")
        numbers = list(takewhile(str.isdigit, found[2].split(".")))
        comparisons.append((found[1], _Bound(Version((".".join(numbers) or "0") + (found[3] or "")), len(numbers))))
        position = found.end()
    return comparisons


def satisfies(constraint: str, text: str) -> bool:
    if len(constraint) > MAX_LENGTH:
        raise Failure(f"the constraint is longer than {MAX_LENGTH} bytes")
    spend(20 + 4 * len(constraint))
    groups, version = [_comparisons(group) for group in constraint.split("||")], Version(text)
    return any(
        all(_OPERATORS[operator](version, bound) for operator, bound in group)
        for group in groups
        if not version.prerelease or any(bound.version.prerelease for _, bound in group)
    )


def semver(text: str) -> Version:
    return Version(text)


FUNCTIONS: Table = {"semver": semver, "semverCompare": satisfies}
