"""A daemon's config: its defaults, then the file, then the text of -options. Flags are laid over by the daemon."""

from collections.abc import Iterable
from typing import TypeVar

from nfd.daemon import log
from nfd.formats import yaml
from nfd.formats.binding import Note, bind
from nfd.formats.errors import InputError

T = TypeVar("T")


def read_layers(path: str, options: str = "") -> list[yaml.Tree]:
    """The layers that say anything. A missing file, or an empty path, says nothing."""
    layers = [yaml.parse_one(_content(path), path), yaml.parse_one(options, "-options")]
    return [layer for layer in layers if layer is not None]


def merge_layers(base: T, layers: Iterable[yaml.Tree]) -> T:
    """Unknown keys are ignored, with a warning that names the nearest known one."""
    notes: list[Note] = []
    for layer in layers:
        base = bind(layer, type(base), base=base, notes=notes)
    for note in notes:
        if note.kind in ("unknown", "repeated"):
            nearest = {"nearest": note.suggestion} if note.suggestion else {}
            log.warning(f"config: {note.message}", at=f"{note.tree.source}:{note.tree.line}", **nearest)
    return base


def _content(path: str) -> bytes:
    try:
        return yaml.read_file(path) if path else b""
    except InputError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            return b""
        raise
