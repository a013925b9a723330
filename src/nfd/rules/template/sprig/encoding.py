"""Base 64, base 32 and checksums."""

import base64
import hashlib
import re
import zlib
from collections.abc import Callable

from nfd.rules.template.budget import spend
from nfd.rules.template.sprig.table import Table
from nfd.rules.template.values import decode, encode


def _encoder(convert: Callable[[bytes], bytes]) -> Callable[[str], str]:
    def encoded(text: str) -> str:
        spend(8 + len(text))
        return convert(encode(text)).decode()

    return encoded


def _decoder(name: str, convert: Callable[[bytes], bytes], alphabet: bytes, group: int) -> Callable[[str], str]:
    """Bad input gives the text of Go's error as its result."""
    digits = re.compile(b"[%s]*" % alphabet)
    bits = 6 if group == 4 else 5

    def decoded(text: str) -> str:
        spend(8 + len(text))
        data = encode(text).translate(None, b"\r\n")
        rest = digits.sub(b"", data, count=1)
        end = len(data) - len(rest)
        begun, missing = end % group, -end % group
        whole_bytes = begun * bits % 8 < bits
        if whole_bytes and rest == b"=" * missing:
            return decode(convert(data))
        if not rest:
            end -= begun
        elif whole_bytes and begun and rest.startswith(b"=" * missing):
            end += missing
        elif begun >= 2 and rest == b"=" * len(rest) and len(rest) < missing:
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
    "b64enc": _encoder(base64.b64encode),
    "b32enc": _encoder(base64.b32encode),
    "b64dec": _decoder("base64", base64.b64decode, b"A-Za-z0-9+/", group=4),
    "b32dec": _decoder("base32", base64.b32decode, b"A-Z2-7", group=8),
    "sha1sum": _digest("sha1"),
    "sha256sum": _digest("sha256"),
    "sha512sum": _digest("sha512"),
    "adler32sum": adler32,
}
