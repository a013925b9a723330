"""The state, limits and errors of one rendering. Limits count steps and bytes, not time, so results are repeatable.

A step takes a few tenths of a microsecond and may allocate a small object. Faster operations, such as copying a string
or a list, are charged in bytes too. An operation whose result can be far larger than its input is charged in advance.
"""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

from nfd.formats.errors import UserError
from nfd.rules.budget import MAX_STEPS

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


class TemplateError(UserError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line, self.cause = line, cause

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}"


class Failure(Exception):
    """An error without a line number. The enclosing statement converts it to a TemplateError."""


class Run:
    """The state of one rendering, including the steps and bytes that it has left."""

    __slots__ = ("bytes", "depth", "output", "patterns", "steps", "variables")

    def __init__(self, steps: int) -> None:
        self.steps, self.bytes = steps, MAX_BYTES
        self.depth = 0
        self.output = bytearray()
        self.variables: list[Any] = []
        self.patterns: dict[str, Any] = {}

    def allocate(self, size: int) -> None:
        self.bytes -= size
        if self.bytes < 0:
            raise Failure(f"the template's values take more than {MAX_BYTES >> 20} MiB")

    def write(self, text: str) -> None:
        self.output += text.encode(errors="surrogateescape")
        check_length(len(self.output))


current: ContextVar[Run] = ContextVar("run")


def spend(steps: int) -> None:
    run = current.get()
    run.steps -= steps
    if run.steps < 0:
        raise Failure(OUT_OF_STEPS)


def check_length(length: int) -> None:
    if length > MAX_TEXT:
        raise Failure(f"a string or the output is longer than {MAX_TEXT >> 20} MiB")


def descend(depth: int) -> int:
    """Returns the depth inside a list or dict. Its limit also stops a dict that contains itself."""
    if depth >= MAX_NESTING:
        raise Failure(f"a value is {TOO_NESTED}, or holds itself")
    spend(4)
    return depth + 1


def join(separator: str, parts: Iterable[str]) -> str:
    """Joins like `str.join`, but stops consuming parts as soon as a limit is exceeded."""
    run, taken, length = current.get(), [], -len(separator)
    for part in parts:
        length += len(separator) + len(part)
        run.steps -= 2 + len(part) // BYTES_PER_STEP
        if run.steps < 0 or length > MAX_TEXT:
            break
        taken.append(part)
    check_length(length)
    spend(2)
    run.allocate(max(length, 0))
    return separator.join(taken)


class Copy(list[Any]):
    """A list made of others. Its bytes are refunded when it is freed, so `append` in a loop is charged once."""

    __slots__ = ("_run", "_size")

    def __init__(self, *parts: list[Any]) -> None:
        length = sum(map(len, parts))
        self._run, self._size = current.get(), length * _POINTER
        self._run.allocate(self._size)
        spend(4 + length // COPIES_PER_STEP)
        for part in parts:
            self.extend(part)

    def __del__(self) -> None:
        self._run.bytes += self._size
