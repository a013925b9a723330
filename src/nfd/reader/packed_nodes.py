"""The Nodes of a cluster, kept as MessagePack so that a large fleet can be read several times."""

from collections.abc import Iterable, Iterator

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.api.node import Node


class PackedNodes:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._packed = {node.metadata.name: bytes(memoryview(msgspec.msgpack.encode(node))) for node in nodes}

    def __iter__(self) -> Iterator[Node]:
        return map(self.__getitem__, self._packed)

    def __getitem__(self, name: str) -> Node:
        return msgspec.msgpack.decode(self._packed[name], type=Node)

    def metadata(self) -> Iterator[ObjectMeta]:
        return (node.metadata for node in self)
