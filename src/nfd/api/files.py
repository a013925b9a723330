"""Reads API objects from users' files and directories: YAML or JSON, several documents, a `List`, or mixed kinds."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from nfd.api.baseline import NodeBaseline
from nfd.api.features import NodeFeature
from nfd.api.names import API_VERSION, OPENSHIFT_API_VERSION
from nfd.api.rules import NodeFeatureGroup, NodeFeatureRule
from nfd.formats import yaml
from nfd.formats.advice import cause_in_text
from nfd.formats.binding import Note, bind, describe
from nfd.formats.errors import InputError, UserError, quote
from nfd.formats.words import abridged

T = TypeVar("T", NodeBaseline, NodeFeature, NodeFeatureRule, NodeFeatureGroup)

Warn = Callable[[str], None]
"""A callback for each file or value that is ignored or converted."""

MANIFEST_SUFFIXES = (".yaml", ".yml", ".json")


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


def expand(
    paths: Iterable[str], warn: Warn, suffixes: tuple[str, ...] = MANIFEST_SUFFIXES, *, may_be_empty: bool = False
) -> list[str]:
    """Returns each file once. A directory stands for its files with those suffixes, at any depth, but hidden ones."""

    def fail(error: OSError) -> None:
        raise InputError(error.filename, error.strerror or str(error))

    files: dict[str, str] = {}
    for path in paths:
        found = [path]
        skipped: list[str] = []
        if path != "-" and os.path.isdir(path):  # noqa: PTH112 (Path takes "" for ".", and raises some errors)
            found = []
            for parent, directories, names in os.walk(path, onerror=fail):
                directories[:] = sorted(each for each in directories if not each.startswith("."))
                skipped += (str(Path(parent, each)) for each in directories if Path(parent, each).is_symlink())
                for file in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
                    is_manifest = file.suffix.lower() in suffixes and file.is_file()
                    (found if is_manifest else skipped).append(str(file))
            if not found and not may_be_empty:
                raise InputError(path, f"the directory has no file that ends in {', '.join(suffixes)}")
        if skipped:
            warn(f"skipped, as no file that ends in {', '.join(suffixes)}: {abridged(skipped, 5)}")
        for each in found:
            files.setdefault(os.path.realpath(each), each)
    return list(files.values())


def is_kustomization(path: str) -> bool:
    return Path(path).name.lower() in ("kustomization.yaml", "kustomization.yml", "kustomization")


@dataclass(frozen=True)
class Manifest:
    """One file, parsed."""

    path: str
    content: bytes
    documents: list[yaml.Tree]

    @classmethod
    def read(cls, path: str) -> "Manifest":
        content = yaml.read_file(path)
        return cls(path, content, yaml.parse(content, path))

    @property
    def trees(self) -> list[yaml.Mapping]:
        """Returns the documents that are maps, with the items of a List in its place."""
        maps = (each for each in self.documents if isinstance(each, yaml.Mapping))
        return [tree for each in maps for tree in _flatten_lists(each)]

    @property
    def summary(self) -> str:
        """Says what the file holds, for a message about its being of no use."""
        if cause := cause_in_text(self.content, 1):
            return cause
        if is_kustomization(self.path):
            return 'it is a kustomization, which only "kubectl kustomize" applies'
        kinds = [each for each in dict.fromkeys(tree.text_of("kind") for tree in self.trees) if each]
        if kinds:
            return f"it has only kind: {abridged([quote(each) for each in kinds], 5)}"
        return "it has no object with a kind" if self.documents else "it is empty"

    def objects(self, kind: type[T], warn: Warn) -> list[T]:
        """Returns the objects of that kind. One that names no kind counts too."""
        found = []
        for tree in self.trees:
            written = tree.text_of("kind").lower()
            if written == kind.__name__.lower() or is_kindless_object(tree):
                try:
                    document = bind_object(tree, kind)
                except InputError as error:
                    raise yaml.with_cause(error, self.content) from None
                if (version := tree.text_of("apiVersion")) not in ("", kind().api_version):
                    warn(api_version_warning(tree, version, kind().api_version))
                for note in document.notes:
                    warn(str(note.tree.error(note.full_message)))
                found.append(document.value)
        return found


def is_kindless_object(tree: yaml.Mapping) -> bool:
    """Returns whether a document looks like an object that lacks its kind, unlike a kustomization or a config."""
    group = tree.text_of("apiVersion").partition("/")[0]
    is_nfds = not group or "nfd" in group
    has_parts = bool(tree.get("spec") or tree.get("metadata")) and not tree.get("resources") and not tree.get("data")
    return not tree.text_of("kind") and is_nfds and has_parts


def api_version_warning(tree: yaml.Tree, version: str, expected: str = API_VERSION) -> str:
    server = "only OpenShift's operator serves" if version == OPENSHIFT_API_VERSION else "no API server has"
    return str(tree.error(f"{server} the apiVersion {quote(version)}; it is read as {expected}"))


def read_objects(paths: Iterable[str], kind: type[T], warn: Warn = lambda _: None) -> list[T]:
    """Returns the objects of that kind in files and directories. It is an error if they hold only other things."""
    found: list[T] = []
    unused = []
    for manifest in map(Manifest.read, expand(paths, warn)):
        found += (objects := manifest.objects(kind, warn))
        if not objects:
            unused.append(manifest)
    messages = [f"{each.path}: there is no {kind.__name__} in it: {each.summary}" for each in unused]
    if not found and any(each.documents for each in unused):
        raise UserError("\n".join(messages))
    for message in messages:
        warn(message)
    return found
