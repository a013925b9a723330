"""Objects in files as users keep them: YAML or JSON, several documents, a `List`, other kinds in between."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from nfd.api.features import NodeFeature
from nfd.api.rules import NodeFeatureGroup, NodeFeatureRule
from nfd.formats import yaml
from nfd.formats.binding import Note, bind, describe

T = TypeVar("T", NodeFeature, NodeFeatureRule, NodeFeatureGroup)

Warn = Callable[[str], None]
"""Is told of each thing in a file that is not read as it is written."""


@dataclass(frozen=True)
class Document(Generic[T]):
    value: T
    tree: yaml.Mapping
    notes: list[Note]


def object_trees(content: bytes | str, source: str) -> Iterator[yaml.Mapping]:
    """Every object in the text, with Lists opened."""
    for document in yaml.parse(content, source):
        yield from _opened(document)


def _opened(tree: yaml.Tree) -> Iterator[yaml.Mapping]:
    if not isinstance(tree, yaml.Mapping):
        raise tree.error(f"expected an object with apiVersion, kind and spec, found {describe(tree)}")
    if not tree.text_of("kind").endswith("List"):
        yield tree
    elif isinstance(items := tree.get("items"), yaml.Sequence):
        for item in items.items:
            yield from _opened(item)


def bind_object(tree: yaml.Mapping, kind: type[T]) -> Document[T]:
    notes: list[Note] = []
    value = bind(tree, kind, notes=notes)
    # Metadata has many valid fields that pynfd has no use for.
    relevant = [note for note in notes if note.kind != "unknown" or not note.path.startswith("metadata.")]
    return Document(value, tree, relevant)


def read_objects(path: str | Path, kind: type[T], warn: Warn = lambda _: None) -> list[T]:
    """The file's objects of that kind, and those that name no kind. A file of other kinds alone is a mix-up."""
    trees = list(object_trees(yaml.read_file(path), str(path)))
    wanted = [tree for tree in trees if tree.text_of("kind").lower() in ("", kind.__name__.lower())]
    if trees and not wanted:
        raise trees[0].error(f"expected a {kind.__name__}, found kind: {trees[0].text_of('kind')[:100]!r}")
    documents = [bind_object(tree, kind) for tree in wanted]
    for note in (note for each in documents for note in each.notes):
        warn(str(note.tree.error(note.message + (f"; did you mean {note.suggestion}?" if note.suggestion else ""))))
    return [each.value for each in documents]
