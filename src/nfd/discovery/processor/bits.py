"""Tables that name the bits of a word."""

from collections.abc import Iterable


def parse_bits(table: str) -> list[tuple[int, str]]:
    """From words such as `28:AVX`."""
    return [(int(bit), name) for bit, name in (word.split(":") for word in table.split())]


def named_bits(word: int, bits: Iterable[tuple[int, str]]) -> set[str]:
    return {name for bit, name in bits if word >> bit & 1}


def field(word: int, high: int, low: int) -> int:
    """Bits `high` down to `low`, as the manuals write [high:low]."""
    return word >> low & (1 << high - low + 1) - 1
