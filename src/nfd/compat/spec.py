"""Parses the compatibility spec that an image's author writes."""

from nfd.api.compat import Spec
from nfd.formats import yaml
from nfd.formats.binding import Note, bind

_SOURCE = "compatibility spec"


def read_spec(content: bytes) -> tuple[Spec, list[str]]:
    """Returns the spec, and a warning for each value that was ignored or converted."""
    notes: list[Note] = []
    tree = yaml.parse_one(content, _SOURCE)
    spec = bind(tree, Spec, notes=notes) if tree else Spec()
    return spec, [str(note.tree.error(note.message)) for note in notes]
