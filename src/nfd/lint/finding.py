"""A finding, and the functions that locate it in a YAML tree."""

from dataclasses import dataclass
from typing import Literal

from nfd.formats.errors import quote
from nfd.formats.yaml import Mapping, Sequence, Tree

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Finding:
    tree: Tree
    message: str
    suggestion: str | None = None
    severity: Severity = "error"
    """An error is certain. A warning is likely, or does no harm."""
    omits_field: bool = False
    """Whether a field that the author meant is missing from the rule as it is read."""
    rule: str | None = None


def suggest(*texts: str | None) -> str | None:
    """Returns the suggestion to write these texts instead, or None if there are none."""
    return f"write {', '.join(quote(each) for each in texts if each)}" if any(texts) else None


def at(tree: Tree, *path: str | int) -> Tree:
    """Returns the value at a path of field names and indexes, or the deepest part of the path that exists."""
    for step in path:
        if isinstance(step, int):
            tree = tree.items[step] if isinstance(tree, Sequence) and step < len(tree.items) else tree
        elif isinstance(tree, Mapping):
            tree = tree.get(step) or tree
    return tree


def entries(tree: Tree) -> dict[str, tuple[Tree, Tree]]:
    """Returns the key and the value of each entry of a map, by the key's text."""
    return {key.text: (key, value) for key, value in tree.pairs} if isinstance(tree, Mapping) else {}
