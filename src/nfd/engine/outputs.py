"""The four kinds of output. A taint is identified by `key:effect`, and the others by their key."""

from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Literal, NamedTuple

from nfd.api.names import FEATURE_PREFIX
from nfd.api.rules import Taint
from nfd.engine.config import MasterSettings
from nfd.rules.keys import matches_pattern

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
OutputId = tuple[OutputKind, str]


class Change(NamedTuple):
    kind: OutputKind
    key: str
    before: str | None
    after: str | None

    @property
    def output(self) -> OutputId:
        return self.kind, self.key

    @property
    def is_disruptive(self) -> bool:
        """Returns whether the change can hurt running pods: it removes or changes an output, or adds a taint."""
        return self.before is not None or self.kind == "taint"


class KeyPatterns:
    """A set of output keys, in which `*` stands for any text."""

    __slots__ = ("_wildcards", "by_kind")

    def __init__(self, outputs: Iterable[OutputId] = ()) -> None:
        self.by_kind: dict[OutputKind, set[str]] = {}
        self._wildcards: list[OutputId] = []
        for kind, key in outputs:
            self.by_kind.setdefault(kind, set()).add(key)
            if "*" in key:
                self._wildcards.append((kind, key))

    def __iter__(self) -> Iterator[OutputId]:
        return ((kind, key) for kind, keys in self.by_kind.items() for key in keys)

    def __contains__(self, output: OutputId) -> bool:
        kind, key = output
        if key in self.by_kind.get(kind, ()):
            return True
        return any(of_kind == kind and matches_pattern(key, pattern) for of_kind, pattern in self._wildcards)


def output_ids(keys: Mapping[OutputKind, Iterable[str]]) -> Iterator[OutputId]:
    return ((kind, key) for kind in keys for key in keys[kind])


def taint_key(taint: Taint) -> str:
    return f"{taint.key}:{taint.effect}"


def prefixed(entries: Mapping[str, str], settings: MasterSettings) -> Mapping[str, str]:
    """Returns the entries with the default namespace added to bare keys. Of two forms of one key, the full one wins."""
    if not settings.auto_prefix:
        return entries
    full = {key: value for key, value in entries.items() if "/" in key}
    return {FEATURE_PREFIX + key: value for key, value in entries.items() if "/" not in key} | full
