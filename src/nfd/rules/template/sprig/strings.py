"""Template functions that cut, pad, join and split strings. Positions and widths are in bytes."""

import re
from collections.abc import Callable, Iterator

from nfd.formats.scalars import SPACES
from nfd.rules.template.printf import go_quote
from nfd.rules.template.runtime import BYTES_PER_STEP, Failure, check_length, join, spend
from nfd.rules.template.values import Items, Map, Table, Value, decode, encode, to_text

_SPACES = re.compile(f"[{SPACES}]+")
_ELLIPSIS = b"..."


def _charge_for_search(part: str, text: str) -> None:
    """Charges for Python's search, which is quadratic at worst until the strings are long enough for a linear one."""
    spend(len(text) * min(len(part), 1000) // 1024)


def trim(text: str) -> str:
    return text.strip(SPACES)


def trim_all(characters: str, text: str) -> str:
    spend(len(characters) * len(text) // 512)
    return text.strip(characters)


def trim_prefix(prefix: str, text: str) -> str:
    return text.removeprefix(prefix)


def trim_suffix(suffix: str, text: str) -> str:
    return text.removesuffix(suffix)


def no_space(text: str) -> str:
    spend(2 + len(text) // 4)
    return _SPACES.sub("", text)


def truncate(length: int, text: str) -> str:
    return decode(encode(text)[length:] if length < 0 else encode(text)[:length])


def substring(start: int, end: int, text: str) -> str:
    data = encode(text)
    start, end = max(start, 0), end if 0 <= end <= len(data) else len(data)
    if start > end:
        raise Failure(f"the start, {start}, is after the end, {end}")
    return decode(data[start:end])


def abbreviate(width: int, text: str) -> str:
    return abbreviate_both(0, width, text)


def abbreviate_both(offset: int, width: int, text: str) -> str:
    spend(3)
    data, kept = encode(text), width - len(_ELLIPSIS)
    if width < (7 if offset > 0 else 4) or len(data) <= width:
        return text
    if min(offset, len(data) - kept) <= 4:
        return decode(data[:kept] + _ELLIPSIS)
    if offset + kept < len(data):
        return decode(_ELLIPSIS + data[offset : offset + kept - len(_ELLIPSIS)] + _ELLIPSIS)
    return decode(_ELLIPSIS + data[-kept:])


def repeat(count: int, text: str) -> str:
    if count < 0:
        raise Failure(f"the count, {count}, is negative")
    check_length(count * len(text))
    return text * count


def replace(old: str, new: str, text: str) -> str:
    _charge_for_search(old, text)
    count = text.count(old)
    check_length(len(text) + count * (len(new) - len(old)))
    spend(count // 8)
    return text.replace(old, new)


def contains(part: str, text: str) -> bool:
    _charge_for_search(part, text)
    return part in text


def has_prefix(prefix: str, text: str) -> bool:
    return text.startswith(prefix)


def has_suffix(suffix: str, text: str) -> bool:
    return text.endswith(suffix)


def indent(width: int, text: str) -> str:
    padding = repeat(width, " ")
    return padding + replace("\n", "\n" + padding, text)


def indent_on_new_line(width: int, text: str) -> str:
    return "\n" + indent(width, text)


def wrap(width: int, text: str) -> str:
    return join("\n", _lines(encode(text), max(width, 1), break_words=False))


def wrap_with(width: int, separator: str, text: str) -> str:
    return join(separator or "\n", _lines(encode(text), max(width, 1), break_words=True))


def _lines(data: bytes, width: int, break_words: bool) -> Iterator[str]:
    start = 0
    while len(data) - start > width:
        spend(3)
        if data.startswith(b" ", start):
            start += 1
            continue
        space = data.rfind(b" ", start, start + width + 1)
        if space < 0 and not break_words and (space := data.find(b" ", start + width)) < 0:
            break
        yield decode(data[start : start + width if space < 0 else space])
        start = start + width if space < 0 else space + 1
    yield decode(data[start:])


def plural(one: str, many: str, count: int) -> str:
    return one if count == 1 else many


def _spaced(convert: Callable[[str], str]) -> Callable[..., str]:
    return lambda *values: join(" ", (convert(to_text(value)) for value in values if value is not None))


def to_strings(value: Value) -> list[str]:
    items = value if isinstance(value, list) else [value]
    spend(2 + 2 * len(items))
    return [to_text(item) for item in items if item is not None]


def join_items(separator: str, value: Value) -> str:
    return join(separator, to_strings(value))


def sort_alphabetically(value: Value) -> Items:
    texts = to_strings(value) if isinstance(value, list) else [to_text(value)]
    spend(len(texts) + sum(map(len, texts)) // BYTES_PER_STEP)
    return sorted(texts)


def _split(separator: str, limit: int, text: str) -> Items:
    """Splits into at most `limit` parts. A negative limit means no limit."""
    _charge_for_search(separator, text)
    possible = text.count(separator) + 1 if separator else len(text)
    count = possible if limit < 0 else min(limit, possible)
    spend(2 + 2 * count)
    if not count:
        return []
    return text.split(separator, count - 1) if separator else [*text[: count - 1], text[count - 1 :]]


def split_list(separator: str, text: str) -> Items:
    return _split(separator, -1, text)


def split(separator: str, text: str) -> Map:
    return split_at_most(separator, -1, text)


def split_at_most(separator: str, limit: int, text: str) -> Map:
    parts = _split(separator, limit, text)
    spend(2 * len(parts))
    return {f"_{position}": part for position, part in enumerate(parts)}


FUNCTIONS: Table = {
    "trim": trim,
    "trimAll": trim_all,
    "trimall": trim_all,
    "trimPrefix": trim_prefix,
    "trimSuffix": trim_suffix,
    "nospace": no_space,
    "trunc": truncate,
    "substr": substring,
    "abbrev": abbreviate,
    "abbrevboth": abbreviate_both,
    "repeat": repeat,
    "replace": replace,
    "contains": contains,
    "hasPrefix": has_prefix,
    "hasSuffix": has_suffix,
    "quote": _spaced(go_quote),
    "squote": _spaced("'{}'".format),
    "cat": _spaced(str),
    "indent": indent,
    "nindent": indent_on_new_line,
    "wrap": wrap,
    "wrapWith": wrap_with,
    "plural": plural,
    "toString": lambda value: to_text(value),
    "toStrings": to_strings,
    "join": join_items,
    "sortAlpha": sort_alphabetically,
    "splitList": split_list,
    "split": split,
    "splitn": split_at_most,
    "hello": lambda: "Hello!",
}
