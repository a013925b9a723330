"""What one rendering may cost. It counts steps and bytes, never time, so a template fails everywhere or nowhere.

A step is a few tenths of a microsecond and may leave a small object behind. Whatever works faster than that, such as
copying text or a list, pays in bytes too. Whatever can grow beyond a small multiple of its input pays beforehand.
"""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

from nfd.rules.budget import MAX_STEPS
from nfd.rules.template.errors import Failure

MAX_SOURCE = 65_536
MAX_BYTES = 32 * 2**20
MAX_TEXT = 2 * 2**20
# These two keep the deepest rendering within Python's own limit of 1,000 frames.
MAX_NESTING = 50
MAX_DEPTH = 210

BYTES_PER_STEP = 32
COPIES_PER_STEP = 64
_POINTER = 8

OUT_OF_STEPS = f"the template takes more than {MAX_STEPS:,} steps"
TOO_NESTED = f"nested more than {MAX_NESTING} levels deep"


class Budget:
    __slots__ = ("__weakref__", "bytes", "steps")

    def __init__(self) -> None:
        self.steps, self.bytes = MAX_STEPS, MAX_BYTES

    def allocate(self, size: int) -> None:
        self.bytes -= size
        if self.bytes < 0:
            raise Failure(f"the template's values take more than {MAX_BYTES >> 20} MiB")


current: ContextVar[Budget] = ContextVar("budget")


def spend(steps: int) -> None:
    budget = current.get()
    budget.steps -= steps
    if budget.steps < 0:
        raise Failure(OUT_OF_STEPS)


def check_length(length: int) -> None:
    if length > MAX_TEXT:
        raise Failure(f"a string or the output is longer than {MAX_TEXT >> 20} MiB")


def descend(depth: int) -> int:
    """The depth inside a list or dict. The limit is also what stops a dict that holds itself."""
    if depth >= MAX_NESTING:
        raise Failure(f"a value is {TOO_NESTED}, or holds itself")
    spend(4)
    return depth + 1


def join(separator: str, parts: Iterable[str]) -> str:
    """`str.join` that stops taking parts as soon as they are too much."""
    budget, taken, length = current.get(), [], -len(separator)
    for part in parts:
        length += len(separator) + len(part)
        budget.steps -= 2 + len(part) // BYTES_PER_STEP
        if budget.steps < 0 or length > MAX_TEXT:
            break
        taken.append(part)
    check_length(length)
    spend(2)
    budget.allocate(max(length, 0))
    return separator.join(taken)


class Copy(list[Any]):
    """A list made of others. It hands its bytes back when dropped, so that `append` in a loop pays for one list."""

    __slots__ = ("_budget", "_size")

    def __init__(self, *parts: list[Any]) -> None:
        length = sum(map(len, parts))
        self._budget, self._size = current.get(), length * _POINTER
        self._budget.allocate(self._size)
        spend(4 + length // COPIES_PER_STEP)
        for part in parts:
            self.extend(part)

    def __del__(self) -> None:
        self._budget.bytes += self._size
