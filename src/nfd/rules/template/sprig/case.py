"""Template functions for upper and lower case. Go maps one code point to one, without context; Python does not."""

import re
import unicodedata
from collections.abc import Callable

from nfd.formats.scalars import SPACES
from nfd.rules.template.runtime import spend
from nfd.rules.template.values import Table, valid_text

_WORD = re.compile(f"[^{SPACES}]+")
_CONNECTORS = "-_" + SPACES
_CONNECTED_WORD = re.compile(f"(?:(?<=[^{_CONNECTORS}])([{_CONNECTORS}]*)[{_CONNECTORS}])?([^{_CONNECTORS}]+)")
# Matches the output of `_class_of`. Digits join the previous word unless lower case follows: bld4_floor, http_2xx.
_CLASS_RUN = re.compile(r"(?P<word>9[a9]*|(?:A?a+|A+(?!a)|o+)(?:9++(?!a))?)|[_-]+|\.[.-]*")


def _to_upper(character: str) -> str:
    return next((each for each in (character.upper(), character.title()) if len(each) == 1), character)


def _to_lower(character: str) -> str:
    return character.lower()[0]


def _to_title(character: str) -> str:
    return titled if len(titled := character.title()) == 1 else character


def _map_text(change: Callable[[str], str], text: str) -> str:
    spend(3 * len(text))
    return "".join(map(change, valid_text(text)))


def upper(text: str) -> str:
    return text.upper() if text.isascii() else _map_text(_to_upper, text)


def lower(text: str) -> str:
    return text.lower() if text.isascii() else _map_text(_to_lower, text)


def swap_case(text: str) -> str:
    if text.isascii():
        return text.swapcase()
    return _map_text(lambda character: _to_upper(character) if character.islower() else _to_lower(character), text)


def title(text: str) -> str:
    def separates(character: str) -> bool:
        return not (character.isalnum() or character == "_") if character.isascii() else character in SPACES

    spend(4 + len(text))
    pairs = zip(" " + text, valid_text(text), strict=False)
    return "".join(_to_title(character) if separates(before) else character for before, character in pairs)


def untitle(text: str) -> str:
    spend(4 + len(text))
    return _WORD.sub(lambda word: _to_lower(word[0][0]) + word[0][1:], valid_text(text))


def initials(text: str) -> str:
    spend(4 + len(text) // 2)
    return "".join(word[0] for word in _WORD.findall(text))


def _class_of(character: str) -> str:
    if character in _CONNECTORS:
        return "_" if character.isspace() else "-"
    category = unicodedata.category(character)
    if category[0] == "L" and not ("\u3400" <= character <= "\u9fcc" or "\U00020000" <= character <= "\U0002b81d"):
        return "A" if category == "Lu" else "a"
    return {"N": "9", "P": "."}.get(category[0], "o")


def _joined_by(connector: str) -> Callable[[str], str]:
    def connect(text: str) -> str:
        spend(4 + 2 * len(text))
        classes, lowered = "".join(map(_class_of, text)), lower(text)
        parts, after_word = [], False
        for run in _CLASS_RUN.finditer(classes):
            part = connector * len(run[0]) if run[0][0] in "_-" else lowered[run.start() : run.end()]
            parts.append(connector + part if after_word and run["word"] else part)
            after_word = bool(run["word"])
        return "".join(parts)

    return connect


def camel_case(text: str) -> str:
    def capitalised(found: re.Match[str]) -> str:
        word = found[2]
        capitals = max(1, next((at for at, character in enumerate(word) if not character.isupper()), len(word)))
        return (found[1] or "") + upper(word[0]) + lower(word[1:capitals]) + word[capitals:]

    spend(4 + 4 * len(text))
    return _CONNECTED_WORD.sub(capitalised, text)


FUNCTIONS: Table = {
    "upper": upper,
    "lower": lower,
    "swapcase": swap_case,
    "title": title,
    "untitle": untitle,
    "initials": initials,
    "snakecase": _joined_by("_"),
    "kebabcase": _joined_by("-"),
    "camelcase": camel_case,
}
