"""Parses and formats Kubernetes' resource quantities, as exact numbers."""

import functools
import re
from fractions import Fraction

from nfd.formats.errors import FormatError, quote

MAX_LENGTH = 100
MAX_EXPONENT = 300

_QUANTITY = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([+-]?[0-9]+)|([KMGTPE])i|([numkMGTPE]))?")
_DECIMAL = {suffix: Fraction(1000) ** power for power, suffix in enumerate("num kMGTPE", -3)}
_BINARY = {suffix: 1024**power for power, suffix in enumerate("KMGTPE", 1)}
_INT64_MAX = 2**63 - 1


@functools.lru_cache(maxsize=1024)
def parse_quantity(text: str) -> Fraction:
    found = _QUANTITY.fullmatch(text) if len(text) <= MAX_LENGTH else None
    if not found:
        raise FormatError(f"{quote(text)} is not a quantity, such as 2, 1500m or 4Gi")
    digits, exponent, binary, decimal = found.groups()
    number = Fraction(digits)
    if binary:
        # Kubernetes caps binary quantities, and only those.
        return max(Fraction(-_INT64_MAX), min(number * _BINARY[binary], Fraction(_INT64_MAX)))
    if decimal:
        return number * _DECIMAL[decimal]
    power = int(exponent or 0)
    if abs(power) > MAX_EXPONENT:
        raise FormatError(f"the exponent of the quantity {quote(text)} is beyond {MAX_EXPONENT}")
    return number * Fraction(10) ** power


def format_decimal(number: int) -> str:
    """Returns the canonical decimal form: 1024 stays 1024, and 1000 is 1k."""
    for suffix in ("", "k", "M", "G", "T", "P"):
        if not number or number % 1000:
            return f"{number}{suffix}"
        number //= 1000
    return f"{number}E"
