"""Template functions for regular expressions. RE2 finds each match; iteration and $1 follow Go's rules."""

import re
from collections.abc import Iterator
from itertools import islice

from nfd.formats.errors import FormatError
from nfd.formats.regexp import Regexp, compilation_steps, compile_regexp
from nfd.rules.budget import MAX_STEPS
from nfd.rules.template.runtime import Failure, check_length, current, join, spend
from nfd.rules.template.sprig import with_prefix
from nfd.rules.template.values import Items, Table, decode, encode, valid_text

Match = re.Match[bytes]  # RE2's have the same methods.

_REFERENCE = re.compile(r"\$(?:(\$)|(\w+)|\{(\w+)\})")
_NUMBER = re.compile("0|[1-9][0-9]{0,8}")
_META = re.compile(r"[\\.+*?()|\[\]{}^$]")


class _InvalidPattern(Failure):
    pass


class _Pattern:
    def __init__(self, source: str) -> None:
        spend(compilation_steps(source))
        try:
            self.regexp: Regexp = compile_regexp(valid_text(source))
        except FormatError as error:
            raise _InvalidPattern(str(error)) from None
        self.groups: int = self.regexp.groups
        self._weight: int = self.regexp.programsize * (1 + self.groups // 8)

    def matches(self, data: bytes) -> Iterator[Match]:
        """Yields the matches, except empty ones that directly follow a match or are inside a character."""
        self._charge_for_search(len(data))
        last_end = -1
        for found in self.regexp.finditer(data):
            start, end = found.span()
            if start < end or (start != last_end and not b"\x80" <= data[start : start + 1] <= b"\xbf"):
                yield found
            last_end = end
            self._charge_for_search(len(data) - end)

    def _charge_for_search(self, length: int) -> None:
        """Charges for the worst case, in which every instruction runs on every remaining byte."""
        spend(8 + self.groups + length * self._weight // 128)


def _compile(source: str) -> _Pattern:
    """Returns the pattern. A rendering is charged for it once, whether or not it is cached from another."""
    spend(2)
    patterns: dict[str, _Pattern] = current.get().patterns
    if source not in patterns:
        patterns[source] = _Pattern(source)
    return patterns[source]


def _first(matches: Iterator[Match], count: int) -> Iterator[Match]:
    return islice(matches, None if count < 0 else min(count, MAX_STEPS))


def must_match(pattern: str, text: str) -> bool:
    return next(_compile(pattern).matches(encode(text)), None) is not None


def match(pattern: str, text: str) -> bool:
    try:
        return must_match(pattern, text)
    except _InvalidPattern:
        return False


def find(pattern: str, text: str) -> str:
    return "".join(find_all(pattern, text, 1))


def find_all(pattern: str, text: str, count: int) -> Items:
    return [decode(found[0]) for found in _first(_compile(pattern).matches(encode(text)), count)]


def replace_literally(pattern: str, text: str, replacement: str) -> str:
    data, position, gaps = encode(text), 0, []
    for found in _compile(pattern).matches(data):
        start, end = found.span()
        gaps.append(data[position:start])
        position = end
    check_length(len(gaps) * len(replacement))
    return decode(encode(replacement).join([*gaps, data[position:]]))


def replace(pattern: str, text: str, replacement: str) -> str:
    if "$" not in replacement:
        return replace_literally(pattern, text, replacement)
    compiled = _compile(pattern)
    spend(4 * replacement.count("$") + compiled.groups)
    names = compiled.regexp.groupindex
    pieces: list[str | int] = []  # Text, or the number of a group
    position = 0
    for reference in _REFERENCE.finditer(replacement):
        dollar, name = reference[1] or "", reference[2] or reference[3] or ""
        group = int(name) if _NUMBER.fullmatch(name) else names.get(name, -1)
        pieces.append(replacement[position : reference.start()] + dollar)
        if 0 <= group <= compiled.groups:
            pieces.append(group)
        position = reference.end()
    pieces.append(replacement[position:])

    def parts(data: bytes) -> Iterator[str]:
        position = 0
        for found in compiled.matches(data):
            spend(4 * len(pieces))
            yield decode(data[position : found.start()])
            yield from (piece if isinstance(piece, str) else decode(found[piece] or b"") for piece in pieces)
            position = found.end()
        yield decode(data[position:])

    return join("", parts(encode(text)))


def split(pattern: str, text: str, count: int) -> Items:
    compiled, data = _compile(pattern), encode(text)
    if not count or (pattern and not text):
        return [""] if count else []
    parts: Items = []
    position = last_start = 0
    for found in _first(compiled.matches(data), count):
        if len(parts) == count - 1:
            break
        if found.end():
            parts.append(decode(data[position : found.start()]))
        last_start, position = found.span()
    return parts if last_start == len(data) else [*parts, decode(data[position:])]


def quote_meta(text: str) -> str:
    spend(4 + 2 * len(text))
    return _META.sub(r"\\\g<0>", text)


_WITH_MUST_ALIAS: Table = {
    "regexFind": find,
    "regexFindAll": find_all,
    "regexReplaceAll": replace,
    "regexReplaceAllLiteral": replace_literally,
    "regexSplit": split,
}
FUNCTIONS: Table = {
    "regexMatch": match,
    "mustRegexMatch": must_match,
    "regexQuoteMeta": quote_meta,
    **with_prefix("must", _WITH_MUST_ALIAS),
}
