"""Defaults, conditions and questions about types."""

from typing import NoReturn

from nfd.formats.errors import printable
from nfd.rules.template.errors import Failure
from nfd.rules.template.sprig.table import Table
from nfd.rules.template.values import Value, kind_of, type_of


def ternary(if_true: Value, if_false: Value, condition: bool) -> Value:
    return if_true if condition else if_false


def fail(message: str) -> NoReturn:
    raise Failure(printable(message[:500]))


def kind_is(kind: str, value: Value) -> bool:
    return kind_of(value) == kind


def type_is(name: str, value: Value) -> bool:
    return type_of(value) == name


def type_is_like(name: str, value: Value) -> bool:
    return type_of(value) in (name, "*" + name)


FUNCTIONS: Table = {
    "default": lambda default, *given: given[0] if given and given[0] else default,
    "empty": lambda value: not value,
    "coalesce": lambda *values: next(filter(None, values), None),
    "all": lambda *values: all(values),
    "any": lambda *values: any(values),
    "ternary": ternary,
    "fail": fail,
    "kindOf": kind_of,
    "kindIs": kind_is,
    "typeOf": type_of,
    "typeIs": type_is,
    "typeIsLike": type_is_like,
}
