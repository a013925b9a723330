"""JSON as Go writes and reads it."""

import json
import math
import re
from collections.abc import Callable

from nfd.rules.template.budget import descend, join, spend
from nfd.rules.template.errors import Failure
from nfd.rules.template.sprig.table import Table
from nfd.rules.template.values import Dict, Value, entries, float_text, to_text, valid_text
from nfd.rules.template.version import Version

_ALWAYS_ESCAPED = "\u2028\u2029\udc80-\udcff"
_RAW, _HTML_SAFE = re.compile(f"[{_ALWAYS_ESCAPED}]"), re.compile(f"[<>&{_ALWAYS_ESCAPED}]")
_quoted = json.JSONEncoder(ensure_ascii=False).encode


class _NotJson(Failure):
    pass


def _write(value: Value, escaped: re.Pattern[str], indent: str, depth: int = 0) -> str:
    if isinstance(value, str | Version):
        text = to_text(value)
        spend(4 + len(text) // 8)
        text = _quoted(text)
        spend(4 * len(escaped.findall(text)))
        return escaped.sub(lambda found: f"\\u{ord(valid_text(found[0])):04x}", text)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise _NotJson(f"JSON has no {float_text(value)}")
        return float_text(value, plain=range(-6, 21)).replace("e-0", "e-")
    if not isinstance(value, list | dict):
        spend(2)
        return "null" if value is None else to_text(value)
    inner = descend(depth)
    if isinstance(value, list):
        (opening, closing), parts = ("[", "]"), (_write(item, escaped, indent, inner) for item in value)
    else:
        (opening, closing), colon = ("{", "}"), ": " if indent else ":"
        parts = (
            _write(key, escaped, "") + colon + _write(item, escaped, indent, inner) for key, item in entries(value)
        )
    margin = "\n" + indent * depth if indent and value else ""
    inner_margin = margin and margin + indent
    return opening + inner_margin + join("," + inner_margin, parts) + margin + closing


def _writer(escaped: re.Pattern[str], indent: str = "", *, lenient: bool = False) -> Callable[[Value], str]:
    def write(value: Value) -> str:
        try:
            return _write(value, escaped, indent)
        except _NotJson:
            if lenient:
                return ""
            raise

    return write


def _adopt(value: Value, depth: int = 0) -> Value:
    if isinstance(value, list | dict):
        depth = descend(depth)
    if isinstance(value, list):
        return [_adopt(item, depth) for item in value]
    if isinstance(value, dict):
        return Dict({valid_text(key): _adopt(item, depth) for key, item in value.items()})
    if isinstance(value, float) and not math.isfinite(value):
        raise _NotJson("a number is not finite")
    return valid_text(value) if isinstance(value, str) else value


def must_read(text: str) -> Value:
    spend(20 + 2 * len(text))
    try:
        return _adopt(json.loads(text, parse_int=float))
    except json.JSONDecodeError as error:
        raise _NotJson(str(error)) from None


def read(text: str) -> Value:
    try:
        return must_read(text)
    except _NotJson:
        return None


FUNCTIONS: Table = {
    "toJson": _writer(_HTML_SAFE, lenient=True),
    "toPrettyJson": _writer(_HTML_SAFE, "  ", lenient=True),
    "toRawJson": _writer(_RAW),
    "mustToJson": _writer(_HTML_SAFE),
    "mustToPrettyJson": _writer(_HTML_SAFE, "  "),
    "mustToRawJson": _writer(_RAW),
    "fromJson": read,
    "mustFromJson": must_read,
}
