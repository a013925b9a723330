"""Every function by name. A function's annotations are its Go signature: calls are checked against them."""

import functools
import inspect
from collections.abc import Callable
from typing import NamedTuple

from nfd.rules.template import builtins, sprig
from nfd.rules.template.errors import Failure
from nfd.rules.template.values import Items, Map, Value

FUNCTIONS: dict[str, Callable[..., Value]] = builtins.FUNCTIONS | sprig.FUNCTIONS

_KINDS = {str: "string", int: "int", float: "float64", bool: "bool", Items: "slice", Map: "map"}


class Signature(NamedTuple):
    """The kind of each parameter; None takes any."""

    fixed: tuple[str | None, ...]
    variadic: tuple[str | None, ...]  # One, or none

    def kinds(self, count: int) -> tuple[str | None, ...]:
        """Of the arguments of a call with that many."""
        extra = count - len(self.fixed)
        if extra < 0 or (extra and not self.variadic):
            wanted = "at least " * len(self.variadic) + f"{len(self.fixed)} argument" + "s" * (len(self.fixed) != 1)
            raise Failure(f"takes {wanted}, not {count}")
        return self.fixed + self.variadic * extra


@functools.cache
def signature(name: str) -> Signature:
    parameters = inspect.signature(FUNCTIONS[name]).parameters.values()
    return Signature(
        tuple(_KINDS.get(each.annotation) for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD),
        tuple(_KINDS.get(each.annotation) for each in parameters if each.kind is each.VAR_POSITIONAL),
    )
