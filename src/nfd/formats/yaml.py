"""Parses YAML and JSON into trees that keep the line and column of each value.

The trees are built from libyaml's events, without recursion and within limits, so no file can exhaust the stack
or, through aliases, the memory.
"""

import codecs
import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import msgspec
import yaml

from nfd.formats import scalars
from nfd.formats.advice import cause_in_text
from nfd.formats.errors import InputError, quote

MAX_FILE_BYTES = 32 * 2**20
MAX_DEPTH = 100
MAX_VALUES = 3_000_000
"""How many scalars, lists and maps are held at once. The largest file of real features has about 2,500,000."""
MAX_ALIASED_VALUES = 1_000_000
MAX_ALIASED_TEXT = 16 * 2**20


@dataclass(slots=True)
class Tree:
    source: str
    line: int
    column: int

    def error(self, cause: str) -> InputError:
        return InputError(self.source, cause, self.line, self.column)

    @property
    def is_null(self) -> bool:
        return isinstance(self, Scalar) and self.value is None


@dataclass(slots=True)
class Scalar(Tree):
    written: str
    value: scalars.Value
    is_literal_block: bool = False
    """True for a block after "|", whose lines are those of the file."""

    @property
    def text(self) -> str:
        return scalars.as_text(self.value)


@dataclass(slots=True)
class Sequence(Tree):
    items: list[Tree]


@dataclass(slots=True)
class Mapping(Tree):
    pairs: list[tuple[Scalar, Tree]]
    """The pairs in file order, repeated keys included. Those merged by `<<` come first."""

    def get(self, name: str) -> Tree | None:
        """Returns the last value of that field. The name is not case-sensitive."""
        return next((value for key, value in reversed(self.pairs) if key.text.lower() == name.lower()), None)

    def text_of(self, name: str) -> str:
        return found.text if isinstance(found := self.get(name), Scalar) else ""


def read_file(path: str | Path) -> bytes:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(str(path), error.strerror or str(error)) from error
    if len(content) > MAX_FILE_BYTES:
        raise InputError(str(path), f"the file is larger than {MAX_FILE_BYTES // 2**20} MiB")
    return content


def parse(content: bytes | str, source: str) -> list[Tree]:
    """Returns the documents that are not empty."""
    if isinstance(content, str):
        content = content.encode(errors="surrogateescape")
    try:
        return [tree for tree, _ in _compose(yaml.parse(content, yaml.CSafeLoader), source) if not tree.is_null]
    except InputError as error:
        raise with_cause(error, content) from None
    except yaml.MarkedYAMLError as error:
        failure = with_cause(_syntax_error(error, content, source), content)
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        failure = InputError(source, f"{error.reason}; save the file as UTF-8", line)
    # libyaml refuses some JSON that kubectl prints, such as a key of over 1,024 characters or a C1 control character.
    if content.count(b",") + content.count(b":") + content.count(b"[") <= MAX_VALUES:
        with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return [_tree_of(msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8)), source, 0)]
    raise failure


def with_cause(error: InputError, content: bytes) -> InputError:
    """Returns the error with its likely cause added, if the file's text shows one."""
    cause = cause_in_text(content, error.line)
    return InputError(error.source, f"{error.cause}; {cause}", error.line, error.column) if cause else error


def stream(file: IO[bytes], source: str) -> Iterator[tuple[Tree, bool]]:
    """Yields each entry of a document's `items` with True, and then the rest of the document with False."""
    try:
        parts = _compose(yaml.parse(file, yaml.CSafeLoader), source, streamed="items")
        yield from (part for part in parts if not part[0].is_null)
    except yaml.MarkedYAMLError as error:
        head = os.pread(file.fileno(), 2**20, 0)
        raise with_cause(_syntax_error(error, b"", source), head) from None
    except yaml.reader.ReaderError as error:
        raise InputError(source, f"{error.reason} at byte {error.position}; the file must be UTF-8 text") from None


def parse_one(content: bytes | str, source: str) -> Tree | None:
    """Returns the only document, or None. A second one is an error, where Go would silently ignore it."""
    documents = parse(content, source)
    if len(documents) > 1:
        raise documents[1].error('a second document starts here, but there can be only one; remove the "---"')
    return documents[0] if documents else None


def plain(tree: Tree) -> Any:
    """Returns the tree as dicts, lists and scalars."""
    if isinstance(tree, Mapping):
        return {key.text: plain(value) for key, value in tree.pairs}
    if isinstance(tree, Sequence):
        return [plain(item) for item in tree.items]
    assert isinstance(tree, Scalar)
    return tree.value


def tree_of(value: object, source: str = "") -> Tree:
    """Returns the tree of a value that is already decoded, and so has no lines or columns."""
    return _tree_of(msgspec.to_builtins(value), source, 0)


def _tree_of(value: Any, source: str, depth: int) -> Tree:
    if not isinstance(value, dict | list | tuple):
        return _scalar_of(value, source)
    if depth >= MAX_DEPTH:
        raise InputError(source, f"nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, dict):
        pairs = [(_scalar_of(key, source), _tree_of(item, source, depth + 1)) for key, item in value.items()]
        return Mapping(source, 0, 0, pairs)
    return Sequence(source, 0, 0, [_tree_of(item, source, depth + 1) for item in value])


def _scalar_of(value: scalars.Value, source: str) -> Scalar:
    return Scalar(source, 0, 0, scalars.as_text(value), value)


def _syntax_error(error: yaml.MarkedYAMLError, content: bytes, source: str) -> InputError:
    line, column = (error.problem_mark.line, error.problem_mark.column) if error.problem_mark else (0, 0)
    cause = f"invalid YAML: {error.problem}"
    if error.context and error.context_mark:
        cause += f" ({error.context} from line {error.context_mark.line + 1})"
    if any(b"\t" in each[: column + 1] for each in content.split(b"\n", line + 1)[line : line + 1]):
        cause += "; indent with spaces, not tabs"
    return InputError(source, cause, line + 1, column + 1)


class _MergeKey(Scalar):
    """An unquoted `<<`, which merges other maps into its own."""


@dataclass(slots=True)
class _Subtree:
    """A finished tree, with the size and depth that it has once its aliases are followed."""

    tree: Tree
    size: int = 1
    text_length: int = 0
    depth: int = 0


def _compose(events: Iterable[Any], source: str, streamed: str = "") -> Iterator[tuple[Tree, bool]]:
    anchors: dict[str, _Subtree] = {}
    open_collections: list[tuple[Any, list[_Subtree]]] = []
    held = aliased_values = aliased_text = 0
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event, []))
            if len(open_collections) > MAX_DEPTH:
                raise _error_at(event, source, f"nested more than {MAX_DEPTH} levels deep")
            continue
        if isinstance(event, yaml.ScalarEvent):
            subtree = _Subtree(_scalar(event, source), 1, len(event.value))
        elif isinstance(event, yaml.CollectionEndEvent):
            event, children = open_collections.pop()
            subtree = _collection(event, children, source)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _error_at(event, source, f"the alias {quote('*' + str(event.anchor))} has no anchor before it")
            subtree = anchors[event.anchor]
            aliased_values += subtree.size
            aliased_text += subtree.text_length
            if aliased_values > MAX_ALIASED_VALUES or aliased_text > MAX_ALIASED_TEXT:
                limits = f"{MAX_ALIASED_VALUES:,} values or {MAX_ALIASED_TEXT >> 20} MiB of text"
                raise _error_at(event, source, f"the aliases make the document too large: they stand for over {limits}")
            if subtree.depth + len(open_collections) > MAX_DEPTH:
                raise _error_at(event, source, f"the aliases make the document too deep: over {MAX_DEPTH} levels")
        else:
            continue
        held += 1
        if held > MAX_VALUES:
            raise _error_at(event, source, f"there are more than {MAX_VALUES:,} values")
        if event.anchor:
            anchors[event.anchor] = subtree
        is_entry = bool(streamed) and len(open_collections) == 2 and _is_list_at(streamed, open_collections)
        if open_collections and not is_entry:
            open_collections[-1][1].append(subtree)
            continue
        yield subtree.tree, is_entry
        if streamed:
            held = 0


def _is_list_at(key: str, open_collections: list[tuple[Any, list[_Subtree]]]) -> bool:
    (outer, fields), (inner, _) = open_collections
    is_value = isinstance(outer, yaml.MappingStartEvent) and len(fields) % 2 == 1
    is_list = is_value and isinstance(inner, yaml.SequenceStartEvent)
    return is_list and isinstance(name := fields[-1].tree, Scalar) and name.written == key


def _position(event: Any, source: str) -> tuple[str, int, int]:
    return source, event.start_mark.line + 1, event.start_mark.column + 1


def _error_at(event: Any, source: str, cause: str) -> InputError:
    return Tree(*_position(event, source)).error(cause)


_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}


def _scalar(event: Any, source: str) -> Scalar:
    is_plain = event.tag in _TYPED_TAGS if event.tag else not event.style
    value = scalars.resolve(event.value) if is_plain else event.value
    scalar_type = _MergeKey if is_plain and value == "<<" else Scalar
    return scalar_type(*_position(event, source), event.value, value, event.style == "|")


def _collection(start: Any, children: list[_Subtree], source: str) -> _Subtree:
    place = _position(start, source)
    trees = [child.tree for child in children]
    tree = Sequence(*place, trees) if isinstance(start, yaml.SequenceStartEvent) else Mapping(*place, _pairs(trees))
    depth = max((child.depth for child in children), default=0)
    size = sum(child.size for child in children)
    return _Subtree(tree, 1 + size, sum(child.text_length for child in children), 1 + depth)


def _pairs(trees: list[Tree]) -> list[tuple[Scalar, Tree]]:
    own: list[tuple[Scalar, Tree]] = []
    merged: dict[str, tuple[Scalar, Tree]] = {}
    for key, value in zip(trees[::2], trees[1::2], strict=True):
        if not isinstance(key, Scalar):
            raise key.error('a key must be a plain value; text that starts with "{" or "[" needs quotes')
        if not isinstance(key, _MergeKey):
            own.append((key, value))
            continue
        for part in reversed(value.items) if isinstance(value, Sequence) else [value]:
            if not isinstance(part, Mapping):
                raise part.error('"<<" takes a map or a list of maps')
            merged.update((pair[0].text, pair) for pair in part.pairs)
    if merged:
        for key, _ in own:
            merged.pop(key.text, None)
    return [*merged.values(), *own]


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.Node:
    quotes = None if isinstance(scalars.resolve(text), str) else '"'
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else quotes)


_Dumper.add_representer(str, _represent_text)


class _InlineDumper(_Dumper):
    """Writes a mapping on one line if its values are scalars or lists of scalars, as a match expression's are."""

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
        items = (item for value in mapping.values() for item in (value if isinstance(value, list) else [value]))
        return super().represent_mapping(tag, mapping, not any(isinstance(item, dict | list) for item in items))


def dump(value: object, *, sort_keys: bool = False, inline: bool = False) -> str:
    """Returns YAML that Kubernetes reads back as the same value."""
    dumper = _InlineDumper if inline else _Dumper
    return yaml.dump(msgspec.to_builtins(value), Dumper=dumper, sort_keys=sort_keys, allow_unicode=True, width=2**20)


def dump_documents(values: Iterable[object], *, sort_keys: bool = False) -> str:
    return "".join(f"---\n{dump(value, sort_keys=sort_keys)}" for value in values)
