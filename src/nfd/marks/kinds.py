"""The four kinds of mark. A taint goes by `key:effect`, the others by their key."""

from collections.abc import Mapping, Set
from typing import Literal

from nfd.api.rules import Taint

Kind = Literal["label", "annotation", "extendedResource", "taint"]
KINDS: tuple[Kind, ...] = ("label", "annotation", "extendedResource", "taint")

Marks = Mapping[Kind, Mapping[str, str]]
"""Values by kind and key. A kind without marks may be left out."""

Keys = Mapping[Kind, Set[str]]


def taint_key(taint: Taint) -> str:
    return f"{taint.key}:{taint.effect}"
