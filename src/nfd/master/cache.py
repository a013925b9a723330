"""What the master's informers keep of Nodes, rules, groups, baselines and namespaces."""

import asyncio
import itertools
import sys
from collections.abc import Callable
from dataclasses import dataclass

import msgspec

from nfd.api.baseline import NodeBaselineSpec, NodeBaselineStatus
from nfd.api.meta import ObjectMeta
from nfd.api.names import NODES
from nfd.api.node import Node
from nfd.api.rules import NodeFeatureGroupSpec, NodeFeatureGroupStatus, NodeFeatureRuleSpec, NodeFeatureRuleStatus
from nfd.daemon import log
from nfd.engine.outputs import OutputId
from nfd.engine.patch import Json, with_version
from nfd.kube.backoff import backoff
from nfd.kube.client import MERGE_PATCH, ApiError, Client
from nfd.kube.informer import Informer

NODE_PAGE_SIZE = 250

_decode_node = msgspec.json.Decoder(Node).decode
_unpack_node = msgspec.msgpack.Decoder(Node).decode


@dataclass(frozen=True, slots=True)
class CachedNode:
    key: str
    resource_version: str
    uid: str
    content: bytes
    """The fields that hold outputs, as MessagePack. That takes a fifth of the memory, and heartbeats leave it equal."""

    def unpack(self) -> Node:
        return _unpack_node(self.content)


def decode_node(raw: bytes | msgspec.Raw) -> CachedNode:
    node = _decode_node(raw)
    version, node.metadata.resource_version = node.metadata.resource_version, ""
    # The encoder over-allocates its result, and a copy drops the excess.
    content = bytes(memoryview(msgspec.msgpack.encode(node)))
    return CachedNode(sys.intern(node.metadata.name), version, node.metadata.uid, content)


class NodeCache(Informer[CachedNode]):
    """The informer for Nodes. NFD's role forbids the watch, so it can also be refreshed by reads and lists."""

    def __init__(
        self,
        client: Client,
        on_change: Callable[[CachedNode | None, CachedNode | None], None],
        on_watch_error: Callable[[ApiError | None], None],
    ) -> None:
        super().__init__(client, NODES, decode_node, on_change, on_watch_error, page_size=NODE_PAGE_SIZE)

    async def refresh(self, name: str) -> None:
        """Reads one Node from the API server."""
        cached = self.items.get(name)
        body = await self._client.get(f"{NODES}/{name}")
        is_unchanged = self.items.get(name) is cached  # Then the reply is newer, even if its version has gone back.
        if body:
            self.update(decode_node(body), is_newer=is_unchanged)
        elif is_unchanged:
            self.delete(name)

    async def refresh_all(self) -> None:
        """Lists the Nodes, unless a watch keeps them current. It retries until it succeeds."""
        errors = log.TransitionLogger("cannot list Nodes, retrying", "listing Nodes succeeds again")
        for failures in itertools.count(1):
            try:
                if not self.is_watching:
                    await self.relist()
                errors.end("list")
                return
            except ApiError as error:
                errors.start("list", err=error)
                await asyncio.sleep(backoff(failures, 0.2, 15))

    def count_with(self, output: OutputId) -> int:
        """Returns how many Nodes have the key. Searching the packed bytes is fifty times faster than unpacking."""
        kind, key = output
        packed = msgspec.msgpack.encode(key.rpartition(":")[0] if kind == "taint" else key)
        return sum(packed in node.content for node in self.items.values())

    async def patch(
        self, node: CachedNode, subresource: str, patch: Json, content_type: str = MERGE_PATCH
    ) -> CachedNode:
        """Patches a Node unless it has changed since it was cached, and caches and returns the result."""
        path = f"{NODES}/{node.key}{subresource}"
        body = with_version(patch, node.resource_version)
        patched = decode_node(await self._client.request("PATCH", path, body, content_type=content_type))
        if node.key in self.items:  # The Node's deletion may have arrived before the reply.
            self.update(patched)
        return patched


class CachedObject(msgspec.Struct):
    metadata: ObjectMeta

    @property
    def key(self) -> str:
        return self.metadata.name

    @property
    def resource_version(self) -> str:
        return self.metadata.resource_version


class _MetaWithGeneration(ObjectMeta):
    generation: int = 0


class CachedRule(CachedObject):
    metadata: _MetaWithGeneration
    spec: NodeFeatureRuleSpec = msgspec.field(default_factory=NodeFeatureRuleSpec)
    status: NodeFeatureRuleStatus | None = None


class CachedBaseline(CachedObject):
    metadata: _MetaWithGeneration
    spec: NodeBaselineSpec = msgspec.field(default_factory=NodeBaselineSpec)
    status: NodeBaselineStatus | None = None


class CachedGroup(CachedObject):
    spec: NodeFeatureGroupSpec = msgspec.field(default_factory=NodeFeatureGroupSpec)
    status: NodeFeatureGroupStatus = msgspec.field(default_factory=NodeFeatureGroupStatus)

    @property
    def key(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"


decode_namespace = msgspec.json.Decoder(CachedObject).decode
decode_rule = msgspec.json.Decoder(CachedRule).decode
decode_baseline = msgspec.json.Decoder(CachedBaseline).decode
decode_group = msgspec.json.Decoder(CachedGroup).decode
