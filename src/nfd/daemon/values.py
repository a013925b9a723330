"""Parses the values of flags as Go does. Each function raises FormatError."""

from collections.abc import Callable, Mapping, Set

from nfd.formats.errors import FormatError, quote
from nfd.formats.scalars import parse_go_integer


def boolean(text: str) -> bool:
    if text in ("1", "t", "T", "true", "True", "TRUE"):
        return True
    if text in ("0", "f", "F", "false", "False", "FALSE"):
        return False
    raise FormatError(f"{quote(text)} is neither true nor false")


def integer(text: str) -> int:
    if (number := parse_go_integer(text)) is None:
        raise FormatError(f"{quote(text)} is not a whole number")
    return number


def port(text: str) -> int:
    if not 0 <= (number := integer(text)) <= 65535:
        raise FormatError(f"{number} is not a port number")
    return number


def comma_list(text: str) -> list[str]:
    """Returns the trimmed items, without the blank ones."""
    return [item.strip() for item in text.split(",") if item.strip()]


def feature_gates(text: str, defaults: Mapping[str, bool], locked: Set[str]) -> dict[str, bool]:
    gates = {}
    for item in comma_list(text):
        name, equals, value = map(str.strip, item.partition("="))
        if name not in defaults:
            raise FormatError(f"unknown feature gate {quote(name)}; there are {', '.join(sorted(defaults))}")
        if not equals:
            raise FormatError(f"the feature gate {name} needs =true or =false")
        gates[name] = boolean(value)
        if name in locked and gates[name] != defaults[name]:
            raise FormatError(f"the feature gate {name} is locked to {str(defaults[name]).lower()}")
    return gates


def one_of(*choices: str) -> Callable[[str], str]:
    """Returns a parser that accepts only the choices."""

    def parse(text: str) -> str:
        if text not in choices:
            raise FormatError(f"{quote(text)} is not {' or '.join(choices)}")
        return text

    return parse
