"""Parses Go's number and string literals, for the parser and for the conversion functions."""

import math
import re

from nfd.formats.errors import quote
from nfd.rules.template.runtime import Failure
from nfd.rules.template.values import MAX_INT, MIN_INT, encode

_DIGITS, _HEX_DIGITS = "[0-9]++(?:_[0-9]++)*+", "[0-9a-f]++(?:_[0-9a-f]++)*+"
_FLAGS = re.IGNORECASE | re.ASCII
_INTEGER = re.compile(
    rf"[+-]?(?:0x_?{_HEX_DIGITS}|0b(?:_?[01])++|0o(?:_?[0-7])++|(0(?:_?[0-7])*+)|(?!0){_DIGITS})", _FLAGS
)
_DECIMAL = re.compile(rf"[+-]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:e[+-]?{_DIGITS})?", _FLAGS)
_HEXADECIMAL = re.compile(
    rf"[+-]?0x(?:_?{_HEX_DIGITS}(?:\.(?:{_HEX_DIGITS})?)?|\.{_HEX_DIGITS})p[+-]?{_DIGITS}", _FLAGS
)
_LONGEST_NUMBER = 1000

ESCAPES = dict(zip("abfnrtv\\", "\a\b\f\n\r\t\v\\", strict=True))
_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{2})|x([0-9a-fA-F]{2})|(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.))")


def parse_integer(text: str) -> int | None:
    found = _INTEGER.fullmatch(text) if len(text) <= _LONGEST_NUMBER else None
    number = int(text, 8 if found[1] else 0) if found else None
    return number if number is not None and MIN_INT <= number <= MAX_INT else None


def parse_float(text: str) -> float | None:
    if len(text) > _LONGEST_NUMBER:
        return None
    if _DECIMAL.fullmatch(text):
        return number if math.isfinite(number := float(text)) else None
    try:
        return float.fromhex(text.replace("_", "")) if _HEXADECIMAL.fullmatch(text) else None
    except OverflowError:
        return None


def parse_number(text: str) -> int | float:
    number = parse_integer(text)
    if number is not None:
        return number
    if set(text) & set(".eEpP") and (fraction := parse_float(text)) is not None:
        return fraction
    raise Failure(f"{quote(text)} is not a number, or does not fit in 64 bits")


def parse_string(quoted: str) -> str:
    if quoted[0] == "`":
        return quoted[1:-1].replace("\r", "")
    return encode(_unescape(quoted)).decode(errors="surrogateescape")


def parse_character(quoted: str) -> int:
    character = _unescape(quoted)
    if len(character) != 1:
        raise Failure(f"{quote(quoted)} is not one character; strings take double quotes")
    return encode(character)[0] if "\udc80" <= character <= "\udcff" else ord(character)


def _unescape(quoted: str) -> str:
    def replacement(escape: re.Match[str]) -> str:
        octal, hexadecimal, universal, letter = escape.groups()
        if octal or hexadecimal:
            return bytes([int(octal, 8) if octal else int(hexadecimal, 16)]).decode(errors="surrogateescape")
        if universal and (code := int(universal[1:], 16)) <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF:
            return chr(code)
        if letter in ESCAPES or letter == quoted[0]:
            return ESCAPES.get(letter, quoted[0])
        raise Failure(f"invalid escape {quote(escape[0])}; in `backquotes` a backslash stands for itself")

    return _ESCAPE.sub(replacement, quoted[1:-1])
