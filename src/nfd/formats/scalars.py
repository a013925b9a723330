"""Resolves unquoted YAML scalars as Kubernetes does, which reads YAML 1.1 through go-yaml v2."""

import math
import re
import struct
from decimal import Decimal

Value = None | bool | int | float | str

# Go's white space. Python's also has U+001C to U+001F.
SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def _spellings(words: str, value: Value) -> dict[str, Value]:
    return {form: value for word in words.split() for form in (word, word.title(), word.upper())}


_WORDS: dict[str, Value] = {
    "": None,
    **_spellings("~ null", None),
    **_spellings("y yes on true", True),
    **_spellings("n no off false", False),
    **_spellings(".inf +.inf", math.inf),
    **_spellings("-.inf", -math.inf),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")


def resolve(text: str) -> Value:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if (integer := parse_go_integer(digits)) is not None and -(2**63) <= integer < 2**64:
        return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


def parse_go_integer(text: str) -> int | None:
    """Parses a decimal integer, or one with the prefix 0x, 0o, 0b or, for octal, 0."""
    if len(text) > 100 or not _INTEGER.fullmatch(text):
        return None
    return int(re.sub(r"^([-+]?0)(?=[0-9])", r"\1o", text), 0)


def as_text(value: Value) -> str:
    """Returns the value as a string field receives it: 0300 becomes 192, and 1.10 becomes 1.1."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    return _float32_text(value) if isinstance(value, float) else str(value)


def _float32(number: float) -> float:
    if abs(number) < 3.4028235e38:
        return float(struct.unpack("f", struct.pack("f", number))[0])
    return number * math.inf


def _float32_text(number: float) -> str:
    number = _float32(number)
    if not math.isfinite(number):
        return {math.inf: ".inf", -math.inf: "-.inf"}.get(number, ".nan")
    candidates = (f"{number:.{places}e}" for places in range(9))
    shortest = next(text for text in candidates if _float32(float(text)) == number)
    return f"{Decimal(shortest):f}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest
