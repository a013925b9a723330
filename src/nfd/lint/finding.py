"""A mistake, and the place in a file to which it belongs."""

from dataclasses import dataclass
from typing import Literal

from nfd.formats.errors import quote
from nfd.formats.yaml import Mapping, Sequence, Tree

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Mistake:
    tree: Tree
    message: str
    suggestion: str | None = None
    severity: Severity = "error"
    """An error is certain. A warning is likely, or does no harm."""
    leaves_a_gap: bool = False
    """Something that the author meant is not in the rule."""


def write(*texts: str | None) -> str | None:
    """The usual suggestion."""
    return f"write {', '.join(quote(each) for each in texts if each)}" if any(texts) else None


def at(tree: Tree, *path: str | int) -> Tree:
    """The value at that path of field names and positions, or the last part of the way that exists."""
    for step in path:
        if isinstance(step, int):
            tree = tree.items[step] if isinstance(tree, Sequence) and step < len(tree.items) else tree
        elif isinstance(tree, Mapping):
            tree = tree.get(step) or tree
    return tree


def entries(tree: Tree) -> dict[str, tuple[Tree, Tree]]:
    """The key and the value of each entry of a map, by the key's text."""
    return {key.text: (key, value) for key, value in tree.pairs} if isinstance(tree, Mapping) else {}
