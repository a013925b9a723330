"""Reads API objects from users' files: YAML or JSON, several documents, a `List`, or mixed kinds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from nfd.api.baseline import NodeBaseline
from nfd.api.features import NodeFeature
from nfd.api.rules import NodeFeatureGroup, NodeFeatureRule
from nfd.formats import yaml
from nfd.formats.binding import Note, bind, describe

T = TypeVar("T", NodeBaseline, NodeFeature, NodeFeatureRule, NodeFeatureGroup)

Warn = Callable[[str], None]
"""A callback for each value in a file that is ignored or converted."""


@dataclass(frozen=True)
class Document(Generic[T]):
    value: T
    tree: yaml.Mapping
    notes: list[Note]


def object_trees(content: bytes | str, source: str) -> Iterator[yaml.Mapping]:
    """Yields every object in the text, including the items of Lists."""
    for document in yaml.parse(content, source):
        yield from _flatten_lists(document)


def _flatten_lists(tree: yaml.Tree) -> Iterator[yaml.Mapping]:
    if not isinstance(tree, yaml.Mapping):
        raise tree.error(f"expected an object with apiVersion, kind and spec, found {describe(tree)}")
    if not tree.text_of("kind").endswith("List"):
        yield tree
    elif isinstance(items := tree.get("items"), yaml.Sequence):
        for item in items.items:
            yield from _flatten_lists(item)


def bind_object(tree: yaml.Mapping, kind: type[T]) -> Document[T]:
    notes: list[Note] = []
    value = bind(tree, kind, notes=notes)
    # Metadata has many valid fields that ObjectMeta does not declare.
    relevant = [note for note in notes if note.kind != "unknown" or not note.path.startswith("metadata.")]
    return Document(value, tree, relevant)


def read_objects(path: str | Path, kind: type[T], warn: Warn = lambda _: None) -> list[T]:
    """Returns the file's objects of that kind or of no kind. A file with only other kinds is an error."""
    trees = list(object_trees(yaml.read_file(path), str(path)))
    matching = [tree for tree in trees if tree.text_of("kind").lower() in ("", kind.__name__.lower())]
    if trees and not matching:
        raise trees[0].error(f"expected a {kind.__name__}, found kind: {trees[0].text_of('kind')[:100]!r}")
    documents = [bind_object(tree, kind) for tree in matching]
    for document in documents:
        for note in document.notes:
            hint = f"; did you mean {note.suggestion}?" if note.suggestion else ""
            warn(str(note.tree.error(note.message + hint)))
    return [each.value for each in documents]
