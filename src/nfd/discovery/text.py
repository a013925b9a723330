"""Text conversions that match Go's exactly, because their results are in the labels of existing Nodes."""

import re

from nfd.formats.scalars import SPACES

_INVALID_BYTE = re.compile("[\ud800-\udfff]")
_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_INVALID_IN_LABELS = re.compile(r"[^-A-Za-z0-9_.]+")


def decode(content: bytes) -> str:
    return valid_utf8(content.decode(errors="surrogateescape"))


def valid_utf8(text: str) -> str:
    """Replaces each byte that was not valid UTF-8 with U+FFFD."""
    return text if text.isascii() else _INVALID_BYTE.sub("\ufffd", text)


def trim(text: str) -> str:
    return text.strip(SPACES)


def parse_integer(text: str | None) -> int | None:
    return int(text) if text and _INTEGER.fullmatch(text) else None


def is_positive(text: str | None) -> bool:
    return (parse_integer(text) or 0) > 0


def format_boolean(value: object) -> str:
    return "true" if value else "false"


def label_safe(text: str) -> str:
    return _INVALID_IN_LABELS.sub("_", text)
