"""Counts and lists in English, for messages."""

from collections.abc import Sequence


def count(number: int, noun: str) -> str:
    """Returns "1 node" or "1,200 nodes"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def abridged(names: Sequence[str], limit: int, separator: str = ", ") -> str:
    """Returns the first names and the number of the others, as in "a, b and 7 more"."""
    shown = separator.join(names[:limit])
    return f"{shown} and {len(names) - limit:,} more" if len(names) > limit else shown
