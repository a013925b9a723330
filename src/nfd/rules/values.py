"""Integers and versions, as the comparison operators read them."""

import re

from nfd.formats.errors import FormatError, quote

Version = tuple[int, int, int]

_INTEGER = re.compile(r"([+-]?)([0-9]+)")
# Whatever follows the numbers is a distribution's own business: 5.14.0-427.13.1.el9_4.x86_64, 6.1.75+.
# A number is never given back to that rest, or 6.1.75rc1 would pass for 6.1.0.
_VERSION = re.compile(r"v?([0-9]+)(?>(?:\.([0-9]+))?(?:\.([0-9]+))?)(?:[-+._].*)?", re.DOTALL)


def parse_integer(text: str) -> int:
    if found := _INTEGER.fullmatch(text):
        number = _natural(found[2]) * (-1 if found[1] == "-" else 1)
        if -(2**63) <= number < 2**63:
            return number
    raise FormatError(f"{quote(text)} is not an integer")


def parse_version(text: str) -> Version:
    if found := _VERSION.fullmatch(text):
        major, minor, patch = map(_natural, found.groups(""))
        if max(major, minor, patch) < 2**64:
            return major, minor, patch
    raise FormatError(f"{quote(text)} is not a version")


def _natural(digits: str) -> int:
    """Exact within 64 bits. Longer numbers, which are refused anyway, are not converted whole."""
    return int(digits.lstrip("0")[:21] or "0")
