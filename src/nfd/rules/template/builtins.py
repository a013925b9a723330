"""The built-in functions of Go's text/template."""

import operator
from collections.abc import Callable, Iterator
from typing import NoReturn
from urllib.parse import quote_plus

from nfd.rules.template.printf import sprintf
from nfd.rules.template.runtime import Failure, join, spend
from nfd.rules.template.values import Dict, Domain, Root, Table, Value, encode, noun, to_text

_HTML = str.maketrans({"<": "&lt;", ">": "&gt;", "&": "&amp;", "'": "&#39;", '"': "&#34;", "\0": "\ufffd"})
_ZERO_VALUES: dict[type, Callable[[], Value]] = {dict: str, Dict: lambda: None, Domain: list, Root: Domain}


def equal(left: Value, first: Value, *others: Value) -> bool:
    for right in (first, *others):
        if left is None or right is None:
            same = left is right
        elif type(left) is type(right) and not isinstance(left, list | dict):
            same = left == right
        else:
            raise _incomparable(left, right)
        if same:
            return True
    return False


def _ordering(relation: Callable[[Value, Value], bool]) -> Callable[[Value, Value], bool]:
    def compare(left: Value, right: Value) -> bool:
        if type(left) is not type(right) or type(left) not in (str, int, float):
            raise _incomparable(left, right)
        return relation(left, right)

    return compare


def _incomparable(left: Value, right: Value) -> Failure:
    hint = "; atoi makes an integer of a string" if {type(left), type(right)} == {str, int} else ""
    return Failure(f"cannot compare {noun(left)} with {noun(right)}{hint}")


def length(value: Value) -> int:
    if not isinstance(value, str | list | dict):
        raise Failure(f"{noun(value)} has no length")
    return len(encode(value) if isinstance(value, str) else value)


def index(value: Value, *keys: Value) -> Value:
    if value is None:
        raise Failure("cannot index nil")
    for key in keys:
        spend(2)
        if isinstance(value, dict) and isinstance(key, str):
            value = value[key] if key in value else _ZERO_VALUES[type(value)]()
        elif isinstance(value, str | list) and type(key) is int:
            if isinstance(value, str):
                spend(len(value) // 256)
                value = encode(value)
            if not 0 <= key < len(value):
                raise Failure(f"{key} is out of range; the length is {len(value)}")
            value = value[key]
        else:
            raise Failure(f"cannot index {noun(value)} with {noun(key)}")
    return value


def sprint(*values: Value) -> str:
    def parts() -> Iterator[str]:
        for before, value in zip(("", *values), values, strict=False):
            yield to_text(value) if isinstance(before, str) or isinstance(value, str) else " " + to_text(value)

    return join("", parts())


def _escaping(escape: Callable[[str], str]) -> Callable[..., str]:
    def escaped(*values: Value) -> str:
        text = sprint(*("<no value>" if value is None else value for value in values))
        spend(8 + 2 * len(text))
        return escape(text)

    return escaped


def _js_character(character: str) -> str:
    if character in "\\'\"":
        return "\\" + character
    plain = character.isprintable() or character == "\x7f" or "\udc80" <= character <= "\udcff"
    return character if plain and character not in "<>&=" else f"\\u{ord(character):04X}"


def call(function: Value, *arguments: Value) -> NoReturn:
    raise Failure(f"{noun(function)} is not a function")


FUNCTIONS: Table = {
    # These two entries only give the signature. `and` and `or` evaluate their arguments lazily, so they are compiled.
    **dict.fromkeys(("and", "or"), lambda first, *others: None),
    "not": lambda value: not value,
    "eq": equal,
    "ne": lambda left, right: not equal(left, right),
    "lt": _ordering(operator.lt),
    "le": _ordering(operator.le),
    # Go derives these two by negation, which matters for NaN.
    "gt": _ordering(lambda left, right: not left <= right),
    "ge": _ordering(lambda left, right: not left < right),
    "len": length,
    "index": index,
    "print": sprint,
    "println": lambda *values: join(" ", map(to_text, values)) + "\n",
    "printf": sprintf,
    "html": _escaping(lambda text: text.translate(_HTML)),
    "js": _escaping(lambda text: "".join(map(_js_character, text))),
    "urlquery": _escaping(lambda text: quote_plus(encode(text))),
    "call": call,
}
