"""Splits the source into tokens, and drops comments and trimmed white space."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from nfd.formats.errors import quote
from nfd.rules.template.runtime import TemplateError


class Token(NamedTuple):
    kind: str  # "text", END, the name of a group of _TOKEN, or the punctuation itself.
    text: str
    line: int
    spaced: bool = False  # White space comes before it.


END = "end of input"

_WHITESPACE = " \t\r\n"
_OPEN = re.compile(r"\{\{(-[ \t\r\n])?")
_COMMENT_END = re.compile(r"\*/([ \t\r\n]-)?\}\}")
_TOKEN = re.compile(
    r"""(?P<space>[ \t\r\n]*+)(?:
      (?P<close>\}\}|(?<=[ \t\r\n])-\}\})
    | (?P<string>"(?:[^"\\\n]|\\.)*+"|`[^`]*+`)
    | (?P<character>'(?:[^'\\\n]|\\.)*+')
    | (?P<number>(?:[-+0-9]|\.[0-9])(?:[eEpP][-+]|[\w.])*+)
    | (?:(?P<field>\.\w*+)|(?P<variable>\$\w*+)|(?P<word>\w++))(?=[ \t\r\n.,|:()]|\}\}|\Z)
    | (?P<punctuation>:=|[=|(),])
    | (?P<other>[.$]?\w*+.?)
    )""",
    re.VERBOSE,
)


def tokenize(source: str) -> Iterator[Token]:
    position, line, trim = 0, 1, False
    while True:
        opening = _OPEN.search(source, position)
        raw = source[position : opening.start() if opening else None]
        text = raw.lstrip(_WHITESPACE) if trim else raw
        if opening and opening[1]:
            text = text.rstrip(_WHITESPACE)
        if text:
            yield Token("text", text, line)
        if not opening:
            yield Token(END, "", line + raw.count("\n"))
            return
        line += source.count("\n", position, opening.end())
        if source.startswith("/*", opening.end()):
            position, trim = _skip_comment(source, opening.end(), line)
        else:
            tokens, position = _action(source, opening.end(), line)
            trim = tokens[-1].text == "-}}"
            yield from tokens
        line += source.count("\n", opening.end(), position)


def _skip_comment(source: str, start: int, line: int) -> tuple[int, bool]:
    end = source.find("*/", start + 2)
    closing = _COMMENT_END.match(source, end) if end >= 0 else None
    if not closing:
        raise TemplateError(line, "a comment must end with */}} or */ -}}")
    return closing.end(), bool(closing[1])


def _action(source: str, start: int, line: int) -> tuple[list[Token], int]:
    tokens = [Token("{{", "{{", line)]
    for found in _TOKEN.finditer(source, start):
        kind = str(found.lastgroup)
        text, space = found[kind], found["space"]
        line += space.count("\n")
        if kind == "other":
            raise TemplateError(line if text else tokens[0].line, _error_message(text))
        tokens.append(Token(text if kind == "punctuation" else kind, text, line, bool(space)))
        line += text.count("\n")
        if kind == "close":
            break
    return tokens, found.end()


def _error_message(text: str) -> str:
    if not text:
        return "{{ is never closed"
    if text in "\"'`":
        return f"the quote {text} is never closed"
    hint = '; write such a key as in: index . "a-b"' if text[0] == "." and text[-1] in "-[/" else ""
    return f"unexpected {quote(text[-1])}" + (f" after {quote(text[:-1])}" if text[:-1] else "") + hint
