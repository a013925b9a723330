"""The values of a template, with their Go types and their printed form.

They are None, bool, int, float, str, lists, maps and versions. A Go string is bytes; here it is a str in which each
byte that is not UTF-8 is a lone surrogate. Python and Go agree on which of these values are true.
"""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from nfd.formats.errors import quote
from nfd.rules.template.runtime import BYTES_PER_STEP, Copy, Failure, descend, join, spend

Value = Any
Items = list[Value]
Map = dict[str, Value]
Table = dict[str, Callable[..., Value]]  # Template functions by name.

MIN_INT, MAX_INT = -(2**63), 2**63 - 1

_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_VERSION_LENGTH = 256
IDENTIFIERS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_VERSION = re.compile(rf"v?([0-9]+)(?:\.([0-9]+))?(?:\.([0-9]+))?(?:-({IDENTIFIERS}))?(?:\+({IDENTIFIERS}))?")


class Dict(Map):
    """A map that the template made, and the only kind that it may change. A plain dict is a map of strings."""

    __slots__ = ()


class Domain(Map):
    __slots__ = ()


class Root(Map):
    __slots__ = ()


class Version:
    """A semantic version, which is the only value that has methods."""

    __slots__ = ("metadata", "numbers", "order", "original", "prerelease", "text")

    def __init__(self, original: str) -> None:
        spend(16 + len(original))
        found = _VERSION.fullmatch(original) if len(original) <= _MAX_VERSION_LENGTH else None
        if not found:
            raise Failure(f"{quote(original)} is not a semantic version")
        self.original = original
        self.numbers = tuple(int(part or 0) for part in found.group(1, 2, 3))
        self.prerelease, self.metadata = found[4] or "", found[5] or ""
        identifiers = self.prerelease.split(".")
        if max(self.numbers) >= 2**64 or any(each.isdigit() and each != str(int(each)) for each in identifiers):
            raise Failure(f"{quote(original)} has a number that is too large, or a leading zero in its pre-release")
        ranks = [(0, int(each), "") if each.isdigit() else (1, 0, each) for each in identifiers]
        self.order = (self.numbers, not self.prerelease, ranks)
        self.text = ".".join(map(str, self.numbers)) + (f"-{self.prerelease}" if self.prerelease else "")
        self.text += f"+{self.metadata}" if self.metadata else ""

    def compare(self, other: "Version") -> int:
        spend(1 + len(self.prerelease) // 8)
        return (self.order > other.order) - (self.order < other.order)

    PROPERTIES: dict[str, Callable[["Version"], object]] = {
        "Major": lambda version: version.numbers[0],
        "Minor": lambda version: version.numbers[1],
        "Patch": lambda version: version.numbers[2],
        "Prerelease": lambda version: version.prerelease,
        "Metadata": lambda version: version.metadata,
        "Original": lambda version: version.original,
        "String": lambda version: version.text,
    }
    # The result of each method, from the -1, 0 or 1 of a comparison.
    COMPARISONS: dict[str, Callable[[int], object]] = {
        "Compare": lambda order: order,
        "Equal": lambda order: order == 0,
        "LessThan": lambda order: order < 0,
        "LessThanEqual": lambda order: order <= 0,
        "GreaterThan": lambda order: order > 0,
        "GreaterThanEqual": lambda order: order >= 0,
    }


KINDS: dict[type, str] = {
    type(None): "invalid",
    bool: "bool",
    int: "int",
    float: "float64",
    str: "string",
    Version: "ptr",
    **dict.fromkeys((list, Copy), "slice"),
    **dict.fromkeys((dict, Dict, Domain, Root), "map"),
}
_TYPE_NAMES: dict[type, str] = {
    **KINDS,
    type(None): "<nil>",
    Version: "*semver.Version",
    **dict.fromkeys((list, Copy), "[]interface {}"),
    dict: "map[string]string",
    **dict.fromkeys((Dict, Domain, Root), "map[string]interface {}"),
}
NOUNS = {
    "invalid": "nil",
    "bool": "a boolean",
    "int": "an integer",
    "float64": "a float",
    "string": "a string",
    "ptr": "a version",
    "slice": "a list",
    "map": "a map",
}


def kind_of(value: Value) -> str:
    return KINDS[type(value)]


def type_of(value: Value) -> str:
    return _TYPE_NAMES[type(value)]


def noun(value: Value) -> str:
    return NOUNS[kind_of(value)]


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def decode(data: bytes) -> str:
    if not data.isascii():
        spend(len(data) // 8)
    return data.decode(errors="surrogateescape")


def valid_text(text: str) -> str:
    """Returns the text with U+FFFD for each byte that is not UTF-8, as Go sends it to the API server."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def entries(mapping: Map) -> list[tuple[str, Value]]:
    """Returns the entries, sorted by key."""
    spend(2 + 2 * len(mapping) + sum(map(len, mapping)) // BYTES_PER_STEP)
    return [(key, mapping[key]) for key in sorted(mapping)]


def equality_key(value: Value, depth: int = 0) -> tuple[object, ...]:
    """Returns a key that is equal for deeply equal values of equal types. In Python, 1, 1.0 and True are equal."""
    if isinstance(value, list):
        depth = descend(depth)
        return list, *[equality_key(item, depth) for item in value]
    if isinstance(value, dict):
        depth = descend(depth)
        return dict, *[(key, equality_key(item, depth)) for key, item in entries(value)]
    if isinstance(value, str | Version):
        text = value if isinstance(value, str) else value.original
        spend(2 + len(text) // BYTES_PER_STEP)
        return type(value), text
    spend(3)
    # Numbers are keyed by their digits: their own hashes are predictable, so a template could make them collide.
    return type(value), repr(value + 0.0 if type(value) is float else value)


def to_text(value: Value, depth: int = 0) -> str:
    """Returns the value as Go's %v prints it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        return float_text(value)
    if value is None:
        return "<nil>"
    if isinstance(value, Version):
        return value.text
    depth = descend(depth)
    if isinstance(value, list):
        return "[" + join(" ", (to_text(item, depth) for item in value)) + "]"
    return "map[" + join(" ", (f"{key}:{to_text(item, depth)}" for key, item in entries(value))) + "]"


def float_text(number: float, plain: range = range(-4, 6)) -> str:
    """Returns the shortest form of the number, with an exponent unless the exponent is in `plain`."""
    spend(8)
    if not math.isfinite(number):
        return {math.inf: "+Inf", -math.inf: "-Inf"}.get(number, "NaN")
    digits = Decimal(repr(number)).normalize()
    if digits.adjusted() in plain:
        return f"{digits:f}"
    return f"{digits.scaleb(-digits.adjusted()):f}e{digits.adjusted():+03}"
