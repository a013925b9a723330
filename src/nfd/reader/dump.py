"""Reads the output of `kubectl get -o json` or `-o yaml`.

A first scan indexes the offset of each object, from which it is read later. YAML and pipes are first
copied to a temporary file.
"""

import contextlib
import functools
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from nfd.api.meta import ObjectMeta, PartialObjectMetadata
from nfd.formats import json_stream, yaml
from nfd.formats.errors import InputError, quote
from nfd.formats.json_stream import Part
from nfd.formats.selector import parse_selector
from nfd.reader.reader import NODES, Access, ClusterReader, KindMissing, Progress, ResourceType, Unavailable

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"  # A copy of the object: too large to index.
_NOT_A_DUMP = 'this is not the output of "kubectl get -o json" or "-o yaml"'


class _TypedMetadata(PartialObjectMetadata, rename="camel"):
    api_version: str = ""
    kind: str = ""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


@dataclass(frozen=True, slots=True)
class _Stored:
    source: str
    file: IO[bytes]
    offset: int
    size: int
    packed_metadata: bytes
    """It stays packed, since there may be 100,000 pods."""

    @property
    def metadata(self) -> ObjectMeta:
        return msgspec.msgpack.decode(self.packed_metadata, type=ObjectMeta)

    def read(self) -> bytes:
        """Returns compact JSON, as a cluster sends it, so that equal features are equal bytes in every file."""
        return msgspec.json.format(os.pread(self.file.fileno(), self.size, self.offset), indent=-1)


class _Entry(NamedTuple):
    group: str
    kind: str
    key: str
    stored: _Stored


_Index = dict[tuple[str, str], dict[str, _Stored]]
"""The objects by group and kind, then by "namespace/name". A later copy of an object replaces an earlier one."""


class DumpReader(ClusterReader):
    def __init__(self, paths: Sequence[str], progress: Progress) -> None:
        super().__init__(progress)
        self._paths = paths
        self._files = contextlib.ExitStack()
        self.name = ", ".join(map(_display_name, paths))

    def items(
        self, resource: ResourceType, selector: str = "", *, namespace: str = "", only_metadata: bool = False
    ) -> Iterator[bytes]:
        label_selector = parse_selector(selector)
        objects = self._objects(resource)
        try:
            for count, key in enumerate(sorted(objects), 1):
                stored = objects[key]
                is_in_namespace = not namespace or key.startswith(f"{namespace}/")
                if is_in_namespace and (not selector or label_selector.matches(stored.metadata.labels)):
                    self.progress(f"Reading {resource.plural}: {count:,} of {len(objects):,}")
                    yield msgspec.json.encode({"metadata": stored.metadata}) if only_metadata else stored.read()
        finally:
            self.progress("")

    def get(self, resource: ResourceType, name: str, namespace: str = "") -> bytes | None:
        stored = self._objects(resource).get(f"{namespace}/{name}")
        return stored.read() if stored else None

    def allows(self, namespace: str, account: str, access: Access) -> bool:
        raise Unavailable("only a cluster can say what an account may do, and a dump cannot")

    def close(self) -> None:
        self.progress("")  # A read may have been abandoned.
        self._files.close()

    def _objects(self, resource: ResourceType) -> dict[str, _Stored]:
        if (objects := self._index.get((resource.group, resource.kind))) is None:
            command = f"kubectl get {resource.plural} -A -o json"
            raise KindMissing(f'there is no {resource.kind} in {self.name}; add the output of "{command}" with --from')
        return objects

    @functools.cached_property
    def _index(self) -> _Index:
        index: _Index = defaultdict(dict)
        try:
            for path in self._paths:
                try:
                    self._scan(self._open(path), _display_name(path), index)
                except OSError as error:
                    raise InputError(_display_name(path), error.strerror or str(error)) from None
        finally:
            self.progress("")
        return dict(index)

    def _open(self, path: str) -> IO[bytes]:
        file = sys.stdin.buffer if path == "-" else self._files.enter_context(Path(path).open("rb"))  # noqa: SIM115
        if file.seekable():
            return file
        shutil.copyfileobj(file, copy := self._temporary())
        return copy

    def _temporary(self) -> IO[bytes]:
        return self._files.enter_context(tempfile.TemporaryFile())

    def _scan(self, file: IO[bytes], source: str, index: _Index) -> None:
        size = file.seek(0, os.SEEK_END)
        if not size:
            raise InputError(source, "the file is empty")
        file.seek(0)
        if json_stream.looks_like_json(os.pread(file.fileno(), 4096, 0)):
            store, parts = file, json_stream.stream(file, source)
        else:
            parts = _yaml_as_json(file, source, store := self._temporary())
        entries: list[_Entry] = []
        for number, part in enumerate(parts, 1):
            self.progress(f"Reading {source}: {100 * file.tell() // size} %")
            try:
                head = msgspec.json.decode(part.content, type=_TypedMetadata)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise InputError(source, f"{_NOT_A_DUMP}: in object {number}: {error}") from None
            head.metadata.annotations.pop(_LAST_APPLIED, None)
            packed = bytes(memoryview(msgspec.msgpack.encode(head.metadata)))
            stored = _Stored(source, store, part.offset, part.size, packed)
            key = f"{head.metadata.namespace}/{head.metadata.name}"
            found = _Entry(sys.intern(head.group), sys.intern(head.kind), key, stored)
            if part.is_entry:
                entries.append(found)
                continue
            if not head.kind:
                raise InputError(source, f"{_NOT_A_DUMP}: a document has no kind")
            # The API server's own lists, such as a PodList, name the kind once for all their items.
            listed = index[head.group, head.kind.removesuffix("List")]
            for entry in entries if head.kind.endswith("List") else [found]:
                objects = index[entry.group, entry.kind] if entry.kind else listed
                if entry.key in objects and objects is index.get((NODES.group, NODES.kind)):
                    _check_same_node(objects[entry.key], entry.stored)
                objects[entry.key] = entry.stored
            entries.clear()


def _check_same_node(earlier: _Stored, later: _Stored) -> None:
    """Refuses dumps of two clusters, whose objects would otherwise merge by their names."""
    if earlier.metadata.uid and later.metadata.uid and earlier.metadata.uid != later.metadata.uid:
        cause = f"the Node {quote(later.metadata.name)} has another UID than the one of that name in {earlier.source}"
        raise InputError(later.source, f"{cause}; read the dumps of one cluster at a time")


def _display_name(path: str) -> str:
    return "standard input" if path == "-" else path


def _yaml_as_json(file: IO[bytes], source: str, store: IO[bytes]) -> Iterator[Part]:
    for tree, is_entry in yaml.stream(file, source):
        if not isinstance(tree, yaml.Mapping):
            raise tree.error(_NOT_A_DUMP)
        content = msgspec.json.encode(yaml.plain(tree))
        yield Part(content, store.tell(), store.write(content), is_entry)
    store.flush()
