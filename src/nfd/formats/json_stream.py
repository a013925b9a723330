"""Finds the objects in a JSON file of any size, holding little more than one of them at a time."""

import codecs
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import msgspec

from nfd.formats.errors import InputError
from nfd.formats.yaml import MAX_DEPTH

MAX_VALUE_BYTES = 64 * 2**20

_CHUNK = 4 * 2**20
_WHITESPACE = re.compile(rb"[ \t\r\n]*")
_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
_STRING = rb'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"?'  # One that lacks its quotation mark ends with its line.
_SCALAR = re.compile(_STRING + rb"|[^\s,\]}]*", re.DOTALL)
_STRING_OR_BRACKET = re.compile(_STRING + rb"|\{\}|\[\]|([\[{])|([\]}])", re.DOTALL)
_FIRST_FIELD = re.compile(rb'\{\s*"\w+"')
_GUESSES = 16
_SKIP = msgspec.json.Decoder(msgspec.Raw)


@dataclass(frozen=True, slots=True)
class Part:
    content: bytes
    offset: int
    size: int
    is_entry: bool
    """True for an entry of `items`. The document itself follows its entries, with `items` emptied."""


def looks_like_json(start: bytes) -> bool:
    return bool(_START.match(start))


def stream(file: IO[bytes], source: str) -> Iterator[Part]:
    """Yields the parts of a seekable file that holds one JSON object after another."""
    reader = _Reader(file, source)
    reader.accept(codecs.BOM_UTF8)
    while reader.peek():
        if not reader.accept(b"---"):
            yield from _document(reader)


def _document(reader: "_Reader") -> Iterator[Part]:
    start, fields = reader.offset, []
    for _ in reader.members(b"{", b"}"):
        if reader.peek() != b'"':
            raise reader.error("expected a field's name")
        key = reader.value()
        reader.expect(b":")
        if key == b'"items"' and reader.peek() == b"[":
            for _ in reader.members(b"[", b"]"):
                offset = reader.offset
                entry = reader.entry()
                yield Part(entry, offset, len(entry), is_entry=True)
            fields.append(b'"items":[]')
        else:
            fields.append(b"%b:%b" % (key, reader.value()))
    yield Part(b"{%b}" % b",".join(fields), start, reader.offset - start, is_entry=False)


def _is_json(content: bytes | memoryview) -> bool:
    try:
        _SKIP.decode(content)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


class _Reader:
    def __init__(self, file: IO[bytes], source: str) -> None:
        self._file = file
        self._source = source
        self._buffer = b""
        self._position = 0
        self._dropped = 0
        """How many bytes of the file lie before the buffer."""

    @property
    def offset(self) -> int:
        return self._dropped + self._position

    def peek(self) -> bytes:
        """Skips white space and returns the next byte, or no bytes at the end of the file."""
        while True:
            if whitespace := _WHITESPACE.match(self._buffer, self._position):
                self._position = whitespace.end()
            if len(self._buffer) - self._position > 8 or not self._refill():
                return self._buffer[self._position : self._position + 1]

    def accept(self, token: bytes) -> bool:
        found = bool(self.peek()) and self._buffer.startswith(token, self._position)
        if found:
            self._position += len(token)
        return found

    def expect(self, token: bytes) -> None:
        if not self.accept(token):
            raise self.error(f"expected '{token.decode()}'")

    def members(self, opening: bytes, closing: bytes) -> Iterator[None]:
        """Yields before each member of an object or array, so that the caller can read it."""
        self.expect(opening)
        if self.accept(closing):
            return
        while True:
            self.peek()
            yield
            if not self.accept(b","):
                return self.expect(closing)

    def entry(self) -> bytes:
        """Reads an entry of a list. The next one nearly always starts with the same field, which shows where it ends.

        msgspec confirms such a guess many times faster than `value` can count brackets.
        """
        if len(self._buffer) - self._position < _CHUNK // 4:
            self._refill()
        start = self._position
        if first_field := _FIRST_FIELD.match(self._buffer, start):
            starts = re.compile(re.escape(first_field[0])).finditer(self._buffer, first_field.end())
            for following in itertools.islice(starts, _GUESSES):
                end = self._buffer.rfind(b"}", start, following.start()) + 1
                if _is_json(memoryview(self._buffer)[start:end]):
                    self._position = end
                    return self._buffer[start:end]
        return self.value()

    def value(self) -> bytes:
        self.peek()
        end = self._end_of_value()
        while end == len(self._buffer) and self._refill():
            end = self._end_of_value()
        content = self._buffer[self._position : end]
        if not _is_json(content):
            self._fail_if_malformed(end)
            self._position = end
            raise self.error("the value before this place is not valid")
        self._position = end
        return content

    def _end_of_value(self) -> int:
        """Returns where the next value ends if it is valid, or the end of the buffer if it may go on."""
        if not self._buffer.startswith((b"[", b"{"), self._position):
            scalar = _SCALAR.match(self._buffer, self._position)
            assert scalar
            is_cut_escape = self._buffer[scalar.end() : scalar.end() + 2] == b"\\"
            return scalar.end() + is_cut_escape
        depth = 0
        for token in _STRING_OR_BRACKET.finditer(self._buffer, self._position):
            if token.lastindex:
                depth += 1 if token.lastindex == 1 else -1
            if depth > MAX_DEPTH:
                self._position = token.start()
                raise self.error(f"nested more than {MAX_DEPTH} levels deep")
            if not depth:
                return token.end()
        return len(self._buffer)

    def _fail_if_malformed(self, end: int) -> None:
        """Raises the first mistake in the next value. Unlike msgspec, the standard library says where that is."""
        try:
            json.loads(self._buffer[self._position : end].decode("latin-1"), object_pairs_hook=len, parse_int=len)
        except json.JSONDecodeError as error:
            self._position += error.pos
            is_last_line = end == len(self._buffer) and self._buffer.find(b"\n", self._position) < 0
            cause = error.msg.removesuffix(" at").lower()
            raise self.error(f"{cause}; was the file cut off?" if is_last_line else cause) from None

    def error(self, cause: str) -> InputError:
        offset = self.offset
        if not self.peek():
            cause = "the file ends too early; was it cut off?"
        self._file.seek(0)
        breaks = sum(self._file.read(min(_CHUNK, offset - done)).count(b"\n") for done in range(0, offset, _CHUNK))
        return InputError(self._source, f"invalid JSON: {cause}", breaks + 1)

    def _refill(self) -> bool:
        rest = self._buffer[self._position :]
        if len(rest) > MAX_VALUE_BYTES:
            raise InputError(self._source, f"one object is larger than {MAX_VALUE_BYTES // 2**20} MiB")
        if more := self._file.read(min(max(_CHUNK, len(rest)), MAX_VALUE_BYTES + 1 - len(rest))):
            self._dropped = self.offset
            self._buffer = rest + more
            self._position = 0
        return bool(more)
