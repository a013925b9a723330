"""Reads a daemon's config. The file overrides the defaults, and -options overrides the file."""

from collections.abc import Iterable
from typing import TypeVar

from nfd.daemon import log
from nfd.formats import yaml
from nfd.formats.binding import Note, bind
from nfd.formats.errors import InputError

T = TypeVar("T")


def read_layers(path: str, options: str = "") -> list[yaml.Tree]:
    """Returns the parsed file and options, without those that are missing or empty."""
    layers = [yaml.parse_one(_read_optional(path), path), yaml.parse_one(options, "-options")]
    return [layer for layer in layers if layer is not None]


def merge_layers(base: T, layers: Iterable[yaml.Tree]) -> T:
    """Returns `base` with the layers merged in. An unknown key is ignored with a warning."""
    notes: list[Note] = []
    for layer in layers:
        base = bind(layer, type(base), base=base, notes=notes)
    for note in notes:
        if note.kind in ("unknown", "repeated"):
            hints = {name: text for name, text in (("nearest", note.suggestion), ("advice", note.advice)) if text}
            log.warning(f"config: {note.message}", at=f"{note.tree.source}:{note.tree.line}", **hints)
    return base


def _read_optional(path: str) -> bytes:
    try:
        return yaml.read_file(path) if path else b""
    except InputError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            return b""
        raise
