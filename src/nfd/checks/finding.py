"""A finding, and the functions that locate it in a YAML tree."""

from dataclasses import dataclass
from typing import Literal

from nfd.formats.errors import printable, quote
from nfd.formats.yaml import Mapping, Scalar, Sequence, Tree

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
    only_if_stored: bool = False
    """Whether only the API server objects to it, and Go's own reading of the YAML gives what the author meant."""
    rule: str | None = None

    @property
    def full_message(self) -> str:
        return printable(f"{self.message}; {self.suggestion}" if self.suggestion else self.message)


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


def first_at_each_place(findings: list[Finding]) -> list[Finding]:
    """Returns the findings in order of line. The first at a place is the cause, and later ones follow from it."""
    by_place: dict[tuple[int, int, str], Finding] = {}
    for finding in findings:
        by_place.setdefault((finding.tree.line, finding.tree.column, finding.tree.source), finding)
    placed = [by_place[place] for place in sorted(by_place) if place[0]]
    return [*(finding for finding in findings if not finding.tree.line), *placed]


def line_within(place: Tree, line: int) -> Tree:
    """Returns the place of a line within a string. A block starts after its "|", and column 0 means the whole line."""
    return Tree(place.source, place.line + line, 0) if isinstance(place, Scalar) and place.is_literal_block else place
