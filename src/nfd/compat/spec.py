"""The compatibility spec, as an image's author writes it."""

import msgspec

from nfd.api.rules import GroupRule
from nfd.formats import yaml
from nfd.formats.binding import Note, bind

_SOURCE = "compatibility spec"


class CompatibilitySet(msgspec.Struct):
    rules: list[GroupRule] = []
    weight: int = 0
    tag: str = ""
    description: str = ""


class Spec(msgspec.Struct):
    version: str = ""
    compatibilities: list[CompatibilitySet] = []


def read_spec(content: bytes) -> tuple[Spec, list[str]]:
    """The spec, and warnings of what was ignored in it or not read as it is written."""
    notes: list[Note] = []
    tree = yaml.parse_one(content, _SOURCE)
    spec = bind(tree, Spec, notes=notes) if tree else Spec()
    return spec, [str(note.tree.error(note.message)) for note in notes]
