"""Errors that the user can fix. They are shown as one message, never as a traceback."""

import difflib
import json
from collections.abc import Iterable


class UserError(Exception):
    pass


class FormatError(UserError, ValueError):
    """A string does not have the expected format."""


class NoCluster(UserError):
    """There is no kubeconfig, and the program does not run in a pod."""


class InputError(UserError):
    """An input file, or a flag that holds the content of one, is invalid."""

    def __init__(self, source: str, cause: str, line: int = 0, column: int = 0) -> None:
        place = ":".join(str(part) for part in (source, line, column) if part)
        super().__init__(f"{place}: {cause}")
        self.source, self.cause, self.line, self.column = source, cause, line, column


def quote(text: str, limit: int = 100) -> str:
    """Returns user-supplied text quoted, shortened and escaped for a one-line message."""
    shortened = text if len(text) <= limit else text[:limit] + "..."
    return printable(json.dumps(shortened, ensure_ascii=False))


def printable(text: str) -> str:
    """Returns the text with line breaks and control characters escaped."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def nearest(word: str, known: Iterable[str]) -> str | None:
    """Returns the known word that is most similar, if any is."""
    by_lower_case = {each.lower(): each for each in known}
    found = difflib.get_close_matches(word[:100].lower(), by_lower_case, n=1)
    return by_lower_case[found[0]] if found else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Returns the end of an error message that offers the most similar known word, or "" if none is similar."""
    guess = nearest(word, known)
    return f"; did you mean {quote(guess)}?" if guess else ""
