"""The orders in which SQL compares text. Only equal texts are equal in them, so GROUP BY never merges two values."""

import re
from collections.abc import Callable
from typing import Any

_NUMBER_OR_VERSION = re.compile(r"(?:0|[1-9][0-9]*)\Z|v?[0-9]+\.[0-9]")
_NEGATIVE = re.compile(r"-[1-9][0-9]{0,17}")
_HEX = re.compile(r"0x[0-9a-f]{1,16}")
_RUN = re.compile(r"([0-9]+)|([^0-9]+)")
_MAX_RUNS = 64

_Key = tuple[Any, ...]


def _version_key(text: str) -> _Key:
    """Compares runs of digits by their value, and what lies between them as text. A leading "v" does not count."""
    if _HEX.fullmatch(text):  # A microcode's revision.
        text = str(int(text, 16))
    key: list[_Key] = []
    for run in _RUN.finditer(re.sub(r"^[vV](?=[0-9])", "", text)):
        if len(key) == _MAX_RUNS:
            break
        digits = run[1] and run[1].lstrip("0")
        key.append((1, run[2]) if digits is None else (0, len(digits), digits))
    return tuple(key)


def _value_key(text: str) -> _Key:
    """Puts integers and dotted versions in their order and before other text, so that `value > 5` works too."""
    if _NEGATIVE.fullmatch(text):
        return 0, int(text)
    if _NUMBER_OR_VERSION.match(text):
        return 1, _version_key(text)
    return (2,)


def _collation(key: Callable[[str], _Key]) -> Callable[[str, str], int]:
    def compare(left: str, right: str) -> int:
        if left == right:
            return 0
        return -1 if (key(left), left) < (key(right), right) else 1

    return compare


COLLATIONS = {"version": _collation(_version_key), "numeric": _collation(_value_key)}
