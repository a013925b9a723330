"""Long computations are generators, so that the master can let its event loop run between their steps."""

from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")

Steps = Generator[str | None, None, T]
"""A computation that returns a T. A step that evaluated a rule yields the name of its object, for a metric."""


def run_to_end(steps: Steps[T]) -> T:
    """Runs a computation without pauses and returns its result."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: T = end.value
            return result
