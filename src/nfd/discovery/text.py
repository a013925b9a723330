"""Bytes as text, exactly as Go has it, because the results are on existing nodes."""

import re

from nfd.formats.scalars import SPACES

_STRAY_BYTE = re.compile("[\ud800-\udfff]")
_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")
_UNFIT_FOR_LABELS = re.compile(r"[^-A-Za-z0-9_.]+")


def decode(content: bytes) -> str:
    return valid_utf8(content.decode(errors="surrogateescape"))


def valid_utf8(text: str) -> str:
    """With U+FFFD for each byte that was not UTF-8."""
    return text if text.isascii() else _STRAY_BYTE.sub("\ufffd", text)


def trim(text: str) -> str:
    return text.strip(SPACES)


def integer(text: str | None) -> int | None:
    return int(text) if text and _INTEGER.fullmatch(text) else None


def is_positive(text: str | None) -> bool:
    return (integer(text) or 0) > 0


def boolean(value: object) -> str:
    return "true" if value else "false"


def label_safe(text: str) -> str:
    return _UNFIT_FOR_LABELS.sub("_", text)
