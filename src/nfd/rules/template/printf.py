"""Implements Go's fmt.Sprintf. Misuse is printed, as in %!d(string=a), and does not raise an error."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from nfd.rules.template.literals import ESCAPES
from nfd.rules.template.runtime import Failure, check_length, descend, join, spend
from nfd.rules.template.values import Value, Version, encode, entries, float_text, to_text, type_of

_INDEX = r"\[(?:[^\]]{0,20}\])?"
_DIRECTIVE = re.compile(
    rf"%(?P<flags>[-+# 0]*)(?P<width_index>{_INDEX})?(?P<width>\*|[0-9]+)?"
    rf"(?:\.(?=.)(?P<precision_index>{_INDEX})?(?P<precision>\*|[0-9]*))?(?P<index>{_INDEX})?(?P<verb>.?)",
    re.DOTALL,
)
_BASES = {"d": "d", "v": "d", "b": "b", "o": "o", "O": "o", "x": "x", "X": "X"}
_LETTERS = {character: letter for letter, character in ESCAPES.items()}
_MAX_STAR_SIZE = 10**6


@dataclass(slots=True)
class _Format:
    verb: str
    flags: str
    width: int = 0
    precision: int | None = None


def sprintf(template: str, *values: Value) -> str:
    return join("", _Arguments(values).fill(template))


class _Arguments:
    """The arguments of one call, which are consumed in order unless an index such as [2] selects one."""

    def __init__(self, values: tuple[Value, ...]) -> None:
        self._values = values
        self._next = 0
        self._reordered = self._bad_index = False

    def fill(self, template: str) -> Iterator[str]:
        position = 0
        for found in _DIRECTIVE.finditer(template):
            if found.start() > position:
                yield template[position : found.start()]
            position = found.end()
            yield self._directive(found)
        yield template[position:]
        if not self._reordered and (extra := self._values[self._next :]):
            yield "%!(EXTRA " + join(", ", (_typed(value, _Format("v", "")) for value in extra)) + ")"

    def _directive(self, found: re.Match[str]) -> str:
        spend(6)
        spec, errors = _Format(found["verb"], found["flags"]), ""
        self._reordered = self._bad_index = False
        if len(found[0]) > 2:
            errors = self._read_sizes(found, spec)
        if spec.verb in ("", "%"):
            return errors + (spec.verb or "%!(NOVERB)")
        if self._bad_index or self._next == len(self._values):
            return f"{errors}%!{spec.verb}({'BADINDEX' if self._bad_index else 'MISSING'})"
        self._next += 1
        value = self._values[self._next - 1]
        if spec.verb == "T":
            return errors + _pad(type_of(value)[: spec.precision], spec)
        if value is None and spec.verb != "v":
            return f"{errors}%!{spec.verb}(<nil>)"
        if spec.verb == "v":
            spec.flags = spec.flags.replace("+", "")
        return errors + (_pad("<nil>", spec) if value is None else _format(value, spec))

    def _read_sizes(self, found: re.Match[str], spec: _Format) -> str:
        spend(8)
        errors = ""
        spec.flags = "".join(set(spec.flags))
        self._seek(found["width_index"])
        if found["width_index"] and found["width"] != "*" and (found["width"] or found["precision"] is not None):
            self._bad_index = True
        if found["width"]:
            width = self._size(found["width"])
            errors += "%!(BADWIDTH)" if width is None else ""
            spec.width = abs(width or 0)
            spec.flags += "-" if width and width < 0 else ""
        if found["precision"] is not None:
            self._seek(found["precision_index"])
            precision = self._size(found["precision"])
            spec.precision = None if precision is None or precision < 0 else precision
            errors += "%!(BADPREC)" if spec.precision is None else ""
        self._seek(found["index"])
        return errors

    def _seek(self, index: str | None) -> None:
        if index:
            self._reordered = True
            if re.fullmatch(r"\[[0-9]+\]", index) and 1 <= int(index[1:-1]) <= len(self._values):
                self._next = int(index[1:-1]) - 1
            else:
                self._bad_index = True

    def _size(self, text: str) -> int | None:
        if text != "*":
            size = int(text.lstrip("0")[:10] or 0)
            check_length(size)
            return size
        if self._next == len(self._values):
            return None
        self._next += 1
        value = self._values[self._next - 1]
        return value if type(value) is int and abs(value) <= _MAX_STAR_SIZE else None


def _format(value: Value, spec: _Format, depth: int = 0) -> str:
    text: str | None
    if isinstance(value, str | Version):
        text = _string(to_text(value), spec)
    elif isinstance(value, bool):
        text = _pad(to_text(value), spec) if spec.verb in "tv" else None
    elif isinstance(value, int):
        text = _integer(value, spec)
    elif isinstance(value, float):
        text = _float(value, spec)
    else:
        text = "<nil>" if value is None else _collection(value, spec, descend(depth))
    return f"%!{spec.verb}({_typed(value, spec)})" if text is None else text


def _typed(value: Value, spec: _Format) -> str:
    spend(10)
    plain = replace(spec, verb="v", flags=spec.flags.replace("#", ""))
    return "<nil>" if value is None else f"{type_of(value)}={_format(value, plain)}"


def _collection(value: Value, spec: _Format, depth: int) -> str:
    spend(2 * len(value))
    if isinstance(value, list):
        opening, parts = "[", (_format(item, spec, depth) for item in value)
    else:
        opening, parts = "map[", (f"{_format(key, spec)}:{_format(item, spec, depth)}" for key, item in entries(value))
    if spec.verb == "v" and "#" in spec.flags:
        return type_of(value) + "{" + join(", ", parts) + "}"
    return opening + join(" ", parts) + "]"


def _pad(text: str, spec: _Format, zeros: bool = True) -> str:
    if "-" in spec.flags:
        return text.ljust(spec.width)
    return text.rjust(spec.width, "0" if zeros and "0" in spec.flags else " ")


def _sign(negative: bool, spec: _Format) -> str:
    if negative:
        return "-"
    return next((flag for flag in "+ " if flag in spec.flags), "")


def _zero_filled(digits: str, sign: str, spec: _Format) -> str:
    return digits.rjust(spec.width - len(sign), "0") if "0" in spec.flags and "-" not in spec.flags else digits


def _string(text: str, spec: _Format) -> str | None:
    sharp = "#" in spec.flags
    if spec.verb in "xX":
        data, prefix = encode(text)[: spec.precision], "0x" if sharp else ""
        digits = data.hex(" ").replace(" ", " " + prefix) if " " in spec.flags else data.hex()
        digits = prefix + digits if data else ""
        return _pad(digits.upper() if spec.verb == "X" else digits, spec)
    text = text[: spec.precision]
    if spec.verb == "q" and sharp and not re.search("[\0-\b\n-\x1f`\x7f\ufeff\udc80-\udcff]", text):
        return _pad(f"`{text}`", spec)
    if spec.verb == "q" or (spec.verb == "v" and sharp):
        return _pad(go_quote(text, ascii_only="+" in spec.flags), spec)
    return _pad(text, spec) if spec.verb in "sv" else None


def go_quote(text: str, delimiter: str = '"', ascii_only: bool = False) -> str:
    def escape(character: str) -> str:
        code = ord(character)
        if character == delimiter or character in _LETTERS:
            return "\\" + _LETTERS.get(character, delimiter)
        if character.isprintable() and (code < 0x80 or not ascii_only):
            return character
        if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
            return f"\\x{code & 0xFF:02x}"
        return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"

    if not (text.isascii() and text.isprintable()) or delimiter in text or "\\" in text:
        spend(2 * len(text))
        text = "".join(map(escape, text))
    return delimiter + text + delimiter


def _integer(number: int, spec: _Format) -> str | None:
    spend(3)
    if spec.verb in "cqU":
        return _character(number, spec)
    if spec.verb not in _BASES:
        return None
    if spec.precision == 0 and number == 0:
        return " " * spec.width
    sign, digits = _sign(number < 0, spec), format(abs(number), _BASES[spec.verb])
    digits = _zero_filled(digits, sign, spec) if spec.precision is None else digits.zfill(spec.precision)
    if "#" in spec.flags and spec.verb in "bxX":
        digits = f"0{spec.verb}{digits}"
    elif "#" in spec.flags and spec.verb in "oO" and digits[0] != "0":
        digits = "0" + digits
    return _pad(sign + ("0o" if spec.verb == "O" else "") + digits, spec, zeros=False)


def _character(code: int, spec: _Format) -> str:
    valid = 0 <= code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF
    character = chr(code) if valid else "\ufffd"
    if spec.verb == "U":
        shown = f" '{character}'" if "#" in spec.flags and valid and character.isprintable() else ""
        return _pad("U+" + f"{code % 2**64:04X}".zfill(spec.precision or 0) + shown, spec, zeros=False)
    return _pad(character if spec.verb == "c" else go_quote(character, "'", "+" in spec.flags), spec)


def _float(number: float, spec: _Format) -> str | None:
    if spec.verb in "bxX":
        raise Failure(f"%{spec.verb} of a float is not supported; int makes an integer of it")
    if spec.verb not in "veEfFgG":
        return None
    if not math.isfinite(number):
        sign = _sign(number < 0, spec) or ("+" if math.isinf(number) else "")
        return _pad(sign + float_text(number).lstrip("+-"), spec, zeros=False)
    verb, precision = spec.verb.replace("v", "g"), 6 if spec.precision is None else spec.precision
    sharp = "#" if "#" in spec.flags and spec.verb != "v" else ""
    spend(8 + (min(precision, 1100) + abs(math.frexp(number)[1])) // 4)
    if verb in "gG" and spec.precision is None and not sharp:
        digits = float_text(abs(number)).replace("e", "E" if verb == "G" else "e")
    else:
        digits = format(abs(number), f"{sharp}.{precision}{verb}")
    sign = _sign(math.copysign(1, number) < 0, spec)
    return _pad(sign + _zero_filled(digits, sign, spec), spec, zeros=False)
