"""The table of all template functions. Calls are checked against a function's annotations, as its Go signature."""

import functools
import inspect
from typing import NamedTuple

from nfd.rules.template import builtins
from nfd.rules.template.runtime import Failure
from nfd.rules.template.sprig import case, dicts, encoding, lists, logic, numbers, regexps, semver, strings, urls
from nfd.rules.template.values import Items, Map, Table

MODULES = (builtins, case, dicts, encoding, lists, logic, numbers, regexps, semver, strings, urls)
FUNCTIONS: Table = {name: function for module in MODULES for name, function in module.FUNCTIONS.items()}

_KINDS = {str: "string", int: "int", float: "float64", bool: "bool", Items: "slice", Map: "map"}


class Signature(NamedTuple):
    """The Go kind of each parameter. None accepts any kind."""

    fixed: tuple[str | None, ...]
    variadic: tuple[str | None, ...]  # Empty unless the function is variadic.

    def kinds(self, count: int) -> tuple[str | None, ...]:
        """Returns the kinds of the arguments of a call with `count` arguments."""
        extra = count - len(self.fixed)
        if extra < 0 or (extra and not self.variadic):
            expected = "1 argument" if len(self.fixed) == 1 else f"{len(self.fixed)} arguments"
            raise Failure(f"takes {'at least ' if self.variadic else ''}{expected}, not {count}")
        return self.fixed + self.variadic * extra


@functools.cache
def signature(name: str) -> Signature:
    parameters = inspect.signature(FUNCTIONS[name]).parameters.values()
    return Signature(
        tuple(_KINDS.get(each.annotation) for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD),
        tuple(_KINDS.get(each.annotation) for each in parameters if each.kind is each.VAR_POSITIONAL),
    )
