"""Finds the objects in a JSON file of any size, holding little more than one of them at a time."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import msgspec

from nfd.formats.errors import InputError

MAX_VALUE_BYTES = 64 * 2**20

_CHUNK = 4 * 2**20
_WHITESPACE = re.compile(rb"[ \t\r\n]*")
_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
_MALFORMED = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")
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
                offset, entry = reader.offset, reader.value()
                yield Part(entry, offset, len(entry), is_entry=True)
            fields.append(b'"items":[]')
        else:
            fields.append(b"%b:%b" % (key, reader.value()))
    yield Part(b"{%b}" % b",".join(fields), start, reader.offset - start, is_entry=False)


class _Reader:
    def __init__(self, file: IO[bytes], source: str) -> None:
        self._file, self._source = file, source
        self._buffer, self._position, self._dropped = b"", 0, 0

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

    def value(self) -> bytes:
        """Reads one value. msgspec cannot decode a prefix, but its error says where trailing characters start."""
        self.peek()
        while True:
            try:
                _SKIP.decode(memoryview(self._buffer)[self._position :])
            except RecursionError:
                raise self.error("nested too deeply") from None
            except msgspec.DecodeError as error:
                malformed = _MALFORMED.fullmatch(str(error))
                end = self._position + int(malformed[2]) if malformed else len(self._buffer)
                # An error in the last bytes may only mean that the buffer ends inside a number or an escape.
                if end > len(self._buffer) - 8 and self._refill():
                    continue
                if malformed and malformed[1] == "trailing characters":
                    start, self._position = self._position, end - 1
                    return self._buffer[start : self._position].rstrip()
                self._position = end
                raise self.error(malformed[1] if malformed else "") from None
            if not self._refill():
                self._position = len(self._buffer)
                raise self.error("")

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
        if more := self._file.read(max(_CHUNK, len(rest))):
            self._buffer, self._position, self._dropped = rest + more, 0, self.offset
        return bool(more)
