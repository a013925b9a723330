"""Semantic versions, the only values with methods."""

import re
from collections.abc import Callable

from nfd.formats.errors import quote
from nfd.rules.template.budget import spend
from nfd.rules.template.errors import Failure

MAX_LENGTH = 256
IDENTIFIERS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"

_VERSION = re.compile(rf"v?([0-9]+)(?:\.([0-9]+))?(?:\.([0-9]+))?(?:-({IDENTIFIERS}))?(?:\+({IDENTIFIERS}))?")


class Version:
    __slots__ = ("metadata", "numbers", "order", "original", "prerelease", "text")

    def __init__(self, original: str) -> None:
        spend(16 + len(original))
        found = _VERSION.fullmatch(original) if len(original) <= MAX_LENGTH else None
        if not found:
            raise Failure(f"{quote(original)} is not a semantic version")
        self.original = original
        self.numbers = tuple(int(part or 0) for part in found.group(1, 2, 3))
        self.prerelease, self.metadata = found[4] or "", found[5] or ""
        stages = self.prerelease.split(".")
        if max(self.numbers) >= 2**64 or any(stage.isdigit() and stage != str(int(stage)) for stage in stages):
            raise Failure(f"{quote(original)} has a number that is too large, or a leading zero in its pre-release")
        ranks = [(0, int(stage), "") if stage.isdigit() else (1, 0, stage) for stage in stages]
        self.order = (self.numbers, not self.prerelease, ranks)
        self.text = ".".join(map(str, self.numbers)) + (f"-{found[4]}" if found[4] else "")
        self.text += f"+{found[5]}" if found[5] else ""

    def compare(self, other: "Version") -> int:
        spend(1 + len(self.prerelease) // 8)
        return (self.order > other.order) - (self.order < other.order)


PROPERTIES: dict[str, Callable[[Version], object]] = {
    "Major": lambda version: version.numbers[0],
    "Minor": lambda version: version.numbers[1],
    "Patch": lambda version: version.numbers[2],
    "Prerelease": lambda version: version.prerelease,
    "Metadata": lambda version: version.metadata,
    "Original": lambda version: version.original,
    "String": lambda version: version.text,
}
# What each method makes of the -1, 0 or 1 of a comparison.
COMPARISONS: dict[str, Callable[[int], object]] = {
    "Compare": lambda order: order,
    "Equal": lambda order: order == 0,
    "LessThan": lambda order: order < 0,
    "LessThanEqual": lambda order: order <= 0,
    "GreaterThan": lambda order: order > 0,
    "GreaterThanEqual": lambda order: order >= 0,
}
