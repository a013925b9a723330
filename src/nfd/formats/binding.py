"""Converts a YAML tree to a msgspec Struct as Go's decoder does, with errors that name the line.

Field names match in any case, the last of a repeated key wins, and a number or boolean in a string field becomes a
string. What Go silently accepts is reported as a `Note`, for a warning or for `nfd lint`.
"""

import functools
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import msgspec

from nfd.formats.advice import intended, lookalike_in
from nfd.formats.duration import parse_duration
from nfd.formats.errors import FormatError, printable, quote
from nfd.formats.yaml import Mapping, Scalar, Sequence, Tree, plain

T = TypeVar("T")


@dataclass(frozen=True)
class Note:
    kind: Literal["unknown", "repeated", "retyped", "null", "ignored"]
    tree: Tree
    path: str
    message: str
    suggestion: str | None = None
    """The text to write instead."""
    advice: str | None = None
    """What to do, where it takes more than another spelling."""

    @property
    def full_message(self) -> str:
        if self.advice:
            return f"{self.message}; {self.advice}"
        return f"{self.message}; did you mean {self.suggestion}?" if self.suggestion else self.message


@dataclass(frozen=True)
class Read:
    """An `Annotated` marker whose function decodes the type, null included, or raises FormatError or InputError."""

    function: Callable[[Tree], Any]


def bind(tree: Tree, kind: type[T], *, base: T | None = None, notes: list[Note] | None = None, path: str = "") -> T:
    """Returns the tree as a `kind`, merged into `base`: structs and maps key by key, and other values as a whole.

    Null leaves a struct or a scalar unchanged, empties a list or map, and drops an entry of a map.
    """
    return _Binder([] if notes is None else notes, kind).bind(tree, kind, base, path)  # type: ignore[no-any-return]


def describe(tree: Tree) -> str:
    if not isinstance(tree, Scalar):
        return "a list" if isinstance(tree, Sequence) else "a map"
    return f"the text {quote(tree.written)}" if isinstance(tree.value, str) else tree.written[:100] or "nothing"


def _read_duration(tree: Tree) -> float:
    value = tree.value if isinstance(tree, Scalar) else None
    if isinstance(value, str):
        return parse_duration(value)
    if value is None or isinstance(value, bool) or not abs(value) < 2**63:
        raise FormatError(f"expected a duration, such as 90s, found {describe(tree)}")
    return value / 1e9


def _read_count(tree: Tree) -> int:
    value = tree.value if isinstance(tree, Scalar) else None
    if type(value) is not int or not 0 <= value < 2**63:
        raise FormatError(f"expected a whole number from 0 up, found {describe(tree)}")
    return value


def _read_verbatim(tree: Tree) -> str:
    return _expect(tree, Scalar, "text").written


Duration = Annotated[float, Read(_read_duration)]
"""A number of seconds, written as a Go duration or as a bare number of nanoseconds."""

Count = Annotated[int, Read(_read_count)]

Verbatim = Annotated[str, Read(_read_verbatim)]
"""A string exactly as it is written: an unquoted 0300 stays 0300."""


@functools.cache
def fields_of(kind: type) -> dict[str, tuple[str, Any]]:
    """Returns the attribute name and type of each field, by its JSON name."""
    hints = get_type_hints(kind, include_extras=True)
    return {field.encode_name: (field.name, hints[field.name]) for field in msgspec.structs.fields(kind)}


def advise(key: str, kind: type, root: Any) -> tuple[str | None, str | None]:
    """Returns the field that an unknown key stands for, or else advice. `root` is the type of the whole document.

    A struct's `key_advice` has the keys that people guess or that NFD once had, in lower case and separated by spaces.
    Each comes with the right field or a sentence.
    """
    fields, name = fields_of(kind), key.lower()
    for keys, advice in getattr(kind, "key_advice", {}).items():
        if name in keys.split():
            return (advice, None) if advice in fields else (None, advice)
    if found := lookalike_in(key):
        return None, f"it has {found}"
    if all(name != each.lower() for each in fields) and (places := _places_of(root).get(name)):
        return None, f"check its indentation, since it belongs {' or '.join(places)}"
    return intended(key, fields), None


@functools.cache
def _places_of(root: Any) -> dict[str, list[str]]:
    """Returns where each field of a type and of its parts belongs, by its name in lower case."""
    places: dict[str, list[str]] = {}
    pending: list[tuple[Any, str, tuple[type, ...]]] = [(root, "", ())]
    for kind, path, outer in pending:
        if not isinstance(kind, msgspec.StructMeta):
            pending += ((each, path, outer) for each in get_args(kind))
        elif kind not in outer:
            for name, (_, field_kind) in fields_of(kind).items():
                places.setdefault(name.lower(), []).append(f"under {path}" if path else "further out")
                pending.append((field_kind, _join(path, name), (*outer, kind)))
    return places


class _Binder:
    def __init__(self, notes: list[Note], root: Any) -> None:
        self._notes, self._root = notes, root

    def bind(self, tree: Tree, kind: Any, base: Any, path: str) -> Any:
        try:
            return self._dispatch(tree, kind, base, path)
        except FormatError as error:
            raise tree.error(f"{printable(path)}: {error}" if path else str(error)) from None

    def _dispatch(self, tree: Tree, kind: Any, base: Any, path: str) -> Any:
        if kind in (str, bool, int):
            return self._scalar(tree, kind, base, path)
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is Annotated:
            reader = next((each for each in arguments if isinstance(each, Read)), None)
            return reader.function(tree) if reader else self._dispatch(tree, arguments[0], base, path)
        if origin in (Union, types.UnionType):
            return None if tree.is_null else self._dispatch(tree, arguments[0], base, path)
        if origin is list:
            items = [] if tree.is_null else _expect(tree, Sequence, "a list").items
            return [self.bind(item, arguments[0], None, f"{path}[{index}]") for index, item in enumerate(items)]
        if origin is dict:
            return {} if tree.is_null else (base or {}) | self._map(_expect(tree, Mapping, "a map"), arguments[1], path)
        if kind is Tree:
            return tree
        if kind is Any:
            return plain(tree)
        base = kind() if base is None else base
        return base if tree.is_null else self._struct(_expect(tree, Mapping, "a map"), kind, base, path)

    def _scalar(self, tree: Tree, kind: type, base: Any, path: str) -> Any:
        expected = {str: "text", bool: "true or false", int: "a whole number"}[kind]
        scalar = _expect(tree, Scalar, expected)
        if type(scalar.value) is kind:
            return scalar.value
        if scalar.value is None:
            return kind() if base is None else base
        if kind is str:
            return self._text(scalar, path)
        if kind is int and isinstance(scalar.value, float) and scalar.value.is_integer():
            return int(scalar.value)
        raise FormatError(f"expected {expected}, found {describe(tree)}")

    def _text(self, scalar: Scalar, path: str) -> str:
        if not isinstance(scalar.value, str):
            message = f"unquoted {scalar.written} is not text, and is read as {quote(scalar.text)}"
            self._notes.append(Note("retyped", scalar, path, message, quote(scalar.written)))
        return scalar.text

    def _map(self, tree: Mapping, kind: Any, path: str) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for key, value in tree.pairs:
            name = key.text if key.text == key.written else self._text(key, path)
            inner = _join(path, name)
            if name in entries:
                self._note_repeat(key, inner)
            if value.is_null and kind is not Tree:
                self._notes.append(Note("null", key, inner, f"{quote(name)} has no value, so it is left out"))
                entries.pop(name, None)
            else:
                entries[name] = self.bind(value, kind, None, inner)
        return entries

    def _struct(self, tree: Mapping, kind: Any, base: Any, path: str) -> Any:
        fields = fields_of(kind)
        values: dict[str, Any] = {}
        for key, value in tree.pairs:
            inner = _join(path, key.text)
            name = next((name for name in fields if name.lower() == key.text.lower()), None)
            if name is None:
                advice = advise(key.text, kind, self._root)
                self._notes.append(Note("unknown", key, inner, f"unknown key {quote(inner)}", *advice))
                continue
            attribute, field_kind = fields[name]
            if attribute in values:
                self._note_repeat(key, inner)
            values[attribute] = self.bind(value, field_kind, getattr(base, attribute), inner)
        return msgspec.structs.replace(base, **values)

    def _note_repeat(self, key: Scalar, path: str) -> None:
        self._notes.append(Note("repeated", key, path, f"the key {quote(path)} is repeated, and only the last counts"))


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _expect(tree: Tree, tree_type: type[T], expected: str) -> T:
    if not isinstance(tree, tree_type):
        raise FormatError(f"expected {expected}, found {describe(tree)}")
    return tree
