"""The values of a template, and what Go thinks of them.

They are None, bool, int, float, str, lists, maps and versions. A Go string is bytes: ours is a str in which a byte that
is not UTF-8 is a lone surrogate. Python's truth is Go's for all of them.
"""

import math
import re
from decimal import Decimal
from typing import Any

from nfd.rules.template.budget import BYTES_PER_STEP, Copy, descend, join, spend
from nfd.rules.template.version import Version

Value = Any
Items = list[Value]
Map = dict[str, Value]

MIN_INT, MAX_INT = -(2**63), 2**63 - 1

_SURROGATE = re.compile("[\ud800-\udfff]")


class Dict(Map):
    """A map that the template made, and the only kind that it may change. A plain dict is a map of strings."""

    __slots__ = ()


class Domain(Map):
    __slots__ = ()


class Root(Map):
    __slots__ = ()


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
    """With U+FFFD for each byte that is not UTF-8, as Go sends it to the API server."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def entries(mapping: Map) -> list[tuple[str, Value]]:
    """In the order of the keys."""
    spend(2 + 2 * len(mapping) + sum(map(len, mapping)) // BYTES_PER_STEP)
    return [(key, mapping[key]) for key in sorted(mapping)]


def identity(value: Value, depth: int = 0) -> tuple[object, ...]:
    """Equal for values that are deeply equal, types included: Python takes 1, 1.0 and True for the same."""
    if isinstance(value, list):
        depth = descend(depth)
        return list, *[identity(item, depth) for item in value]
    if isinstance(value, dict):
        depth = descend(depth)
        return dict, *[(key, identity(item, depth)) for key, item in entries(value)]
    if isinstance(value, str | Version):
        text = value if isinstance(value, str) else value.original
        spend(2 + len(text) // BYTES_PER_STEP)
        return type(value), text
    spend(3)
    # Numbers go by their digits: their own hashes are predictable, so a template could make them collide.
    return type(value), repr(value + 0.0 if type(value) is float else value)


def to_text(value: Value, depth: int = 0) -> str:
    """As Go's %v prints it."""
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
    """In the fewest digits, and with an exponent unless that is in `plain`."""
    spend(8)
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"
    digits = Decimal(repr(number)).normalize()
    if digits.adjusted() in plain:
        return f"{digits:f}"
    return f"{digits.scaleb(-digits.adjusted()):f}e{digits.adjusted():+03}"
