"""Parses and formats Go's durations, as seconds."""

import re
from decimal import Decimal

from nfd.formats.errors import FormatError, quote

MAX_LENGTH = 100

_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9}
_NANOSECONDS["h"] = 3600 * 10**9
_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_NANOSECONDS)})")
DURATION_PATTERN = rf"[+-]?(?:0|(?:{_PART.pattern})+)"
_DURATION = re.compile(DURATION_PATTERN)


def parse_duration(text: str) -> float:
    if len(text) > MAX_LENGTH or not _DURATION.fullmatch(text):
        raise FormatError(f"{quote(text)} is not a duration, such as 500ms, 90s or 1h30m")
    nanoseconds = sum(int(Decimal(number) * _NANOSECONDS[unit]) for number, unit in _PART.findall(text))
    if nanoseconds >= 2**63:
        raise FormatError(f"the duration {quote(text)} is longer than 292 years")
    return (-nanoseconds if text.startswith("-") else nanoseconds) / 1e9


def format_duration(seconds: float) -> str:
    """Returns the duration as Go prints it: 90 is 1m30s, and 3600 is 1h0m0s."""
    sign = "-" if seconds < 0 else ""
    nanoseconds = round(abs(seconds) * 1e9)
    if not nanoseconds:
        return "0s"
    if nanoseconds < 10**9:
        unit = next(unit for unit in ("ms", "µs", "ns") if nanoseconds >= _NANOSECONDS[unit])
        return sign + _in_unit(nanoseconds, unit)
    hours, rest = divmod(nanoseconds, _NANOSECONDS["h"])
    minutes, rest = divmod(rest, _NANOSECONDS["m"])
    if hours:
        return f"{sign}{hours}h{minutes}m{_in_unit(rest, 's')}"
    return sign + (f"{minutes}m" if minutes else "") + _in_unit(rest, "s")


def _in_unit(nanoseconds: int, unit: str) -> str:
    return f"{Decimal(nanoseconds) / _NANOSECONDS[unit]:f}{unit}"
