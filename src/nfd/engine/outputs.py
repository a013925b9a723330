"""The four kinds of output. A taint is identified by `key:effect`, and the others by their key."""

from collections.abc import Mapping, Set
from typing import Literal

from nfd.api.names import FEATURE_PREFIX
from nfd.api.rules import Taint
from nfd.engine.config import MasterSettings

OutputKind = Literal["label", "annotation", "extendedResource", "taint"]
OUTPUT_KINDS: tuple[OutputKind, ...] = ("label", "annotation", "extendedResource", "taint")
NOUNS: dict[OutputKind, str] = {
    "label": "label",
    "annotation": "annotation",
    "extendedResource": "extended resource",
    "taint": "taint",
}

Outputs = Mapping[OutputKind, Mapping[str, str]]
"""Values by kind and key. A kind without outputs may be left out."""

OutputKeys = Mapping[OutputKind, Set[str]]


def taint_key(taint: Taint) -> str:
    return f"{taint.key}:{taint.effect}"


def prefixed(entries: Mapping[str, str], settings: MasterSettings) -> Mapping[str, str]:
    """Returns the entries with the default namespace added to bare keys. Of two forms of one key, the full one wins."""
    if not settings.auto_prefix:
        return entries
    full = {key: value for key, value in entries.items() if "/" in key}
    return {FEATURE_PREFIX + key: value for key, value in entries.items() if "/" not in key} | full
