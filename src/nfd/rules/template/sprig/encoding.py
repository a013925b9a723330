"""Template functions for JSON, base 64, base 32 and checksums, with the same results as in Go."""

import base64
import hashlib
import json
import math
import re
import zlib
from collections.abc import Callable

from nfd.rules.template.runtime import Failure, descend, join, spend
from nfd.rules.template.values import (
    Dict,
    Table,
    Value,
    Version,
    decode,
    encode,
    entries,
    float_text,
    to_text,
    valid_text,
)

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


def _from_json(value: Value, depth: int = 0) -> Value:
    if isinstance(value, list | dict):
        depth = descend(depth)
    if isinstance(value, list):
        return [_from_json(item, depth) for item in value]
    if isinstance(value, dict):
        return Dict({valid_text(key): _from_json(item, depth) for key, item in value.items()})
    if isinstance(value, float) and not math.isfinite(value):
        raise _NotJson("a number is not finite")
    return valid_text(value) if isinstance(value, str) else value


def must_from_json(text: str) -> Value:
    spend(20 + 2 * len(text))
    try:
        return _from_json(json.loads(text, parse_int=float))
    except json.JSONDecodeError as error:
        raise _NotJson(str(error)) from None


def from_json(text: str) -> Value:
    try:
        return must_from_json(text)
    except _NotJson:
        return None


def _encoder(convert: Callable[[bytes], bytes]) -> Callable[[str], str]:
    def encoded(text: str) -> str:
        spend(8 + len(text))
        return convert(encode(text)).decode()

    return encoded


def _decoder(name: str, convert: Callable[[bytes], bytes], alphabet: bytes, group: int) -> Callable[[str], str]:
    """Returns a decoding function. As in Sprig, its result for invalid input is the text of the error."""
    digits = re.compile(b"[%s]*" % alphabet)
    bits = 6 if group == 4 else 5

    def decoded(text: str) -> str:
        spend(8 + len(text))
        data = encode(text).translate(None, b"\r\n")
        rest = digits.sub(b"", data, count=1)
        end = len(data) - len(rest)
        partial, missing = end % group, -end % group
        whole_bytes = partial * bits % 8 < bits
        if whole_bytes and rest == b"=" * missing:
            return decode(convert(data))
        if not rest:
            end -= partial
        elif whole_bytes and partial and rest.startswith(b"=" * missing):
            end += missing
        elif partial >= 2 and rest == b"=" * len(rest) and len(rest) < missing:
            end = len(data)
        return f"illegal {name} data at input byte {end}"

    return decoded


def _digest(algorithm: str) -> Callable[[str], str]:
    def digest(text: str) -> str:
        spend(4)
        return hashlib.new(algorithm, encode(text), usedforsecurity=False).hexdigest()

    return digest


def adler32(text: str) -> str:
    return str(zlib.adler32(encode(text)))


FUNCTIONS: Table = {
    "toJson": _writer(_HTML_SAFE, lenient=True),
    "toPrettyJson": _writer(_HTML_SAFE, "  ", lenient=True),
    "toRawJson": _writer(_RAW),
    "mustToJson": _writer(_HTML_SAFE),
    "mustToPrettyJson": _writer(_HTML_SAFE, "  "),
    "mustToRawJson": _writer(_RAW),
    "fromJson": from_json,
    "mustFromJson": must_from_json,
    "b64enc": _encoder(base64.b64encode),
    "b32enc": _encoder(base64.b32encode),
    "b64dec": _decoder("base64", base64.b64decode, b"A-Za-z0-9+/", group=4),
    "b32dec": _decoder("base32", base64.b32decode, b"A-Z2-7", group=8),
    "sha1sum": _digest("sha1"),
    "sha256sum": _digest("sha256"),
    "sha512sum": _digest("sha512"),
    "adler32sum": adler32,
}
