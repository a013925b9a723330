"""Checks YAML against its schema as the API server does, which is stricter than pynfd's reading of files."""

import types
from collections.abc import Iterator
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

from nfd.api.meta import Schema
from nfd.api.rules import MatchExpression, Rule
from nfd.checks.finding import Finding, suggest
from nfd.formats.binding import advise, describe, fields_of
from nfd.formats.errors import quote
from nfd.formats.yaml import Mapping, Scalar, Sequence, Tree

_SHORT_FORM = "only the worker's own config has short forms"


def check_shape(tree: Tree, kind: Any, name: str) -> Iterator[Finding]:
    """Checks a tree against a type. `name` is that of the field or entry which holds the tree."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Annotated, Union, types.UnionType):
        yield from check_shape(tree, arguments[0], name)
    elif tree.is_null or kind is Tree:
        return
    elif kind is str and isinstance(tree, Scalar):
        yield from _unquoted(tree, "which the API server refuses here")
    elif kind is int:
        if not isinstance(tree, Scalar) or type(tree.value) is not int:
            yield Finding(tree, f"{name} must be a whole number, but is {describe(tree)}", "write it without quotes")
    elif origin is list and isinstance(tree, Sequence):
        for item in tree.items:
            if item.is_null:
                yield Finding(item, f"{name} has an empty item", "remove it")
            yield from check_shape(item, arguments[0], f"an item of {name}")
    elif origin is dict and isinstance(tree, Mapping):
        yield from _repeats(tree)
        for key, value in tree.pairs:
            if key.text != key.written:
                yield from _unquoted(key, "which becomes the key")
            if value.is_null:
                filled = "{op: Exists}" if arguments[1] is MatchExpression else '"true"'
                filled = "a quantity" if name == "extendedResources" else filled
                yield Finding(key, f"{quote(key.text)} has no value, so it is dropped", f"write {key.text}: {filled}")
            yield from check_shape(value, arguments[1], quote(key.text))
    elif isinstance(kind, msgspec.StructMeta) and isinstance(tree, Mapping):
        yield from _repeats(tree)
        yield from _fields(tree, kind, name)
    else:
        expected = "text" if kind is str else "a list" if origin is list else "a map"
        yield Finding(tree, f"{name} must be {expected}, but is {describe(tree)}", _suggest_shape(tree, kind))


def _unquoted(scalar: Scalar, consequence: str) -> Iterator[Finding]:
    if not isinstance(scalar.value, str):
        read_as = f"the {'boolean' if isinstance(scalar.value, bool) else 'number'} {scalar.text}"
        message = f"unquoted {scalar.written} is {read_as}, {consequence}"
        yield Finding(scalar, message, suggest(scalar.written), only_if_stored=scalar.text == scalar.written)


def _repeats(tree: Mapping) -> Iterator[Finding]:
    seen: dict[str, Scalar] = {}
    for key, _ in tree.pairs:
        if (first := seen.setdefault(key.text, key)) is not key:
            yield Finding(
                key, f"{quote(key.text)} is repeated, so the one in line {first.line} is lost", "keep only one"
            )


def _fields(tree: Mapping, kind: type, name: str) -> Iterator[Finding]:
    fields = fields_of(kind)
    accounted_for: set[str | None] = set()
    for key, value in tree.pairs:
        if key.text in fields:
            yield from check_shape(value, fields[key.text][1], key.text)
            if not value.is_null:
                accounted_for.add(key.text)
        else:
            guess, advice = advise(key.text, kind, Rule)
            accounted_for |= set(fields) if advice else {guess}
            fix = advice or suggest(guess) or f"the fields here are {', '.join(fields)}"
            yield Finding(key, f"unknown field {quote(key.text)}", fix, omits_field=True)
    for field, (_, annotated) in fields.items():
        is_required = any(isinstance(each, Schema) and each.required for each in get_args(annotated))
        if is_required and field not in accounted_for:
            yield Finding(tree, f"{name} lacks the required field {field}", f"add {field}", omits_field=True)


def _suggest_shape(tree: Tree, kind: Any) -> str | None:
    items = tree.items if isinstance(tree, Sequence) else [tree]
    as_list = f"[{', '.join(quote(each.written) for each in items if isinstance(each, Scalar))}]"
    if kind is MatchExpression:
        return f"write {{op: In, value: {as_list}}}; {_SHORT_FORM}"
    if get_origin(kind) is list:
        return f"write {as_list}" if kind == list[str] else 'start each item with "- "'
    if kind == dict[str, MatchExpression]:
        return "write each as NAME: {op: In, value: [...]}, without a dash"
    return "put it in quotes" if kind is str else None
