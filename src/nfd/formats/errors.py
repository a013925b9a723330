"""Failures that a person can act on. They are shown as one message, never as a traceback."""

import difflib
import json
from collections.abc import Iterable


class UserError(Exception):
    pass


class FormatError(UserError, ValueError):
    """A text is not in the format that it should have."""


class InputError(UserError):
    """Something is wrong in a file, or in the flag that stands in for one."""

    def __init__(self, source: str, cause: str, line: int = 0, column: int = 0) -> None:
        place = ":".join(str(part) for part in (source, line, column) if part)
        super().__init__(f"{place}: {cause}")
        self.source, self.cause, self.line, self.column = source, cause, line, column


def quote(text: str, limit: int = 100) -> str:
    """Someone else's text, made fit for one line of a message."""
    quoted = json.dumps(text if len(text) <= limit else text[:limit] + "...", ensure_ascii=False)
    return printable(quoted)


def printable(text: str) -> str:
    """The text with line breaks and terminal controls spelt out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that was most likely meant."""
    by_lower_case = {each.lower(): each for each in known}
    found = difflib.get_close_matches(word[:100].lower(), by_lower_case, n=1)
    return by_lower_case[found[0]] if found else None
