"""What the master's informers keep of Nodes, rules, groups, baselines and namespaces."""

import functools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from nfd.api.baseline import NodeBaselineSpec, NodeBaselineStatus
from nfd.api.meta import ObjectMeta, PartialObjectMetadata
from nfd.api.names import FEATURE_PREFIX, NODES, TRACKING_NAMESPACE
from nfd.api.node import Node
from nfd.api.rules import NodeFeatureGroupSpec, NodeFeatureGroupStatus, NodeFeatureRuleSpec, NodeFeatureRuleStatus, Rule
from nfd.daemon import log
from nfd.engine import ownership
from nfd.engine.config import MasterSettings
from nfd.engine.holds.annotations import record_of
from nfd.engine.holds.record import Record
from nfd.engine.outputs import OutputId, output_ids
from nfd.engine.patch import Json, outputs_on, with_version
from nfd.engine.store.objects import CachedNodeFeature, decode_node_feature, unreadable_node_feature
from nfd.formats.errors import printable
from nfd.kube.client import MERGE_PATCH, Client
from nfd.kube.informer import Informer
from nfd.kube.retry import retry_forever

NODE_PAGE_SIZE = 250
_LARGEST_DEDUPLICATED = 32 * 1024

_decode_node = msgspec.json.Decoder(Node).decode
_unpack_node = msgspec.msgpack.Decoder(Node).decode
_unpack_common = msgspec.msgpack.Decoder(tuple[dict[str, str], dict[str, str]]).decode


@dataclass(frozen=True, slots=True)
class CachedNode:
    key: str
    resource_version: str
    uid: str
    content: tuple[bytes, bytes]
    """The fields that hold outputs, as MessagePack, which heartbeats leave equal.

    The second part has NFD's labels and tracking annotations. It is the larger one, and equal Nodes share it.
    """

    def unpack(self) -> Node:
        node, (labels, annotations) = _unpack_node(self.content[0]), _unpack_common(self.content[1])
        node.metadata.labels.update(labels)
        node.metadata.annotations.update(annotations)
        return node

    def owned_keys(self, instance: str) -> Iterator[OutputId]:
        """Yields the keys that the master owns. The Node is unpacked only if the first one is asked for."""
        yield from output_ids(ownership.owned_keys(self.unpack().metadata.annotations, instance))


def decode_node(raw: bytes | msgspec.Raw) -> CachedNode:
    node = _decode_node(raw)
    metadata = node.metadata
    version, metadata.resource_version = metadata.resource_version, ""
    common = _take(metadata.labels, FEATURE_PREFIX), _take(metadata.annotations, f"{TRACKING_NAMESPACE}/")
    packed = _pack(common)
    content = _pack(node), _deduplicate(packed) if len(packed) <= _LARGEST_DEDUPLICATED else packed
    return CachedNode(sys.intern(metadata.name), version, metadata.uid, content)


def _take(entries: dict[str, str], prefix: str) -> dict[str, str]:
    return {key: entries.pop(key) for key in [key for key in entries if key.startswith(prefix)]}


def _pack(value: object) -> bytes:
    return bytes(memoryview(msgspec.msgpack.encode(value)))  # The encoder over-allocates, and a copy drops the excess.


@functools.lru_cache(maxsize=512)
def _deduplicate(packed: bytes) -> bytes:
    """Returns an equal object that was seen recently, if there is one."""
    return packed


class NodeCache(Informer[CachedNode]):
    """The informer for Nodes. Upstream NFD's role forbids the watch, so reads and lists can also refresh it."""

    def __init__(
        self,
        client: Client,
        on_change: Callable[[CachedNode | None, CachedNode | None], None],
        on_health: Callable[[], None],
        clock: Callable[[], float],
    ) -> None:
        super().__init__(client, NODES, decode_node, on_change, on_health, page_size=NODE_PAGE_SIZE, clock=clock)

    async def refresh(self, name: str) -> None:
        """Reads one Node from the API server."""
        cached = self.items.get(name)
        body = await self._client.get(f"{NODES}/{name}")
        is_unchanged = self.items.get(name) is cached  # Then the reply is newer, even if its version has gone back.
        if body and (name in self.items or is_unchanged):  # The Node's deletion may have arrived before the reply.
            self.update(decode_node(body), force=is_unchanged)
        elif not body and is_unchanged:
            self.delete(name)

    async def refresh_all(self) -> None:
        """Lists the Nodes, unless a watch keeps them current. It retries until it succeeds."""

        async def list_unless_watching() -> None:
            if not self.is_watching:
                await self.relist()

        await retry_forever("list Nodes", list_unless_watching, first_wait=0.2, longest_wait=15)

    def records(self, settings: MasterSettings) -> Iterator[Record]:
        """Yields the distinct records of all Nodes."""
        distinct = {node.content if settings.instance else node.content[1]: node for node in self.items.values()}
        for node in distinct.values():
            yield record_of(node.unpack().metadata, settings.instance, settings.namespace)

    def count_with(self, output: OutputId) -> int:
        """Returns how many Nodes have the key. Only the smaller part of a Node is ever unpacked for that."""
        kind, key = output
        packed, nodes = msgspec.msgpack.encode(key.rpartition(":")[0] if kind == "taint" else key), self.items.values()
        if kind == "label" and key.startswith(FEATURE_PREFIX):
            return sum(packed in node.content[1] for node in nodes)
        candidates = (_unpack_node(node.content[0]) for node in nodes if packed in node.content[0])
        return sum(key in outputs_on(node)[kind] for node in candidates)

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


class _DeclaredObject(CachedObject):
    metadata: _MetaWithGeneration
    problem: str | None = msgspec.field(default=None, name="-")
    """Why its spec cannot be decoded."""


class CachedRule(_DeclaredObject):
    spec: NodeFeatureRuleSpec = msgspec.field(default_factory=NodeFeatureRuleSpec)
    status: NodeFeatureRuleStatus | None = None

    @property
    def declared(self) -> object:
        return self.spec, self.metadata.uid, self.problem


class CachedBaseline(_DeclaredObject):
    spec: NodeBaselineSpec = msgspec.field(default_factory=NodeBaselineSpec)
    status: NodeBaselineStatus | None = None

    @property
    def declared(self) -> object:
        return self.spec, self.metadata.uid, self.problem


class CachedGroup(_DeclaredObject):
    spec: NodeFeatureGroupSpec = msgspec.field(default_factory=NodeFeatureGroupSpec)
    status: NodeFeatureGroupStatus = msgspec.field(default_factory=NodeFeatureGroupStatus)

    @property
    def key(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    def reads(self, feature: str) -> bool:
        rules = self.spec.feature_group_rules
        terms = [term for rule in rules for term in rule.match_features]
        terms += (term for rule in rules for branch in rule.match_any for term in branch.match_features)
        return any(term.feature.lower() == feature for term in terms)


class _OnlyMetadata(msgspec.Struct):
    metadata: _MetaWithGeneration


D = TypeVar("D", bound=_DeclaredObject)


def _decode_declared(raw: bytes | msgspec.Raw, shape: type[D]) -> D:
    """Decodes an object. Another version's CRD may accept one that does not fit, and it must cost only itself."""
    try:
        return msgspec.json.decode(raw, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        metadata = msgspec.json.decode(raw, type=_OnlyMetadata).metadata
        return shape(metadata, printable(f"it cannot be decoded: {error}"))


def decode_rule(raw: bytes | msgspec.Raw) -> CachedRule:
    rule = _decode_declared(raw, CachedRule)
    if rule.problem:
        rule.spec = NodeFeatureRuleSpec([Rule()])  # This rule fails, and so holds the keys of those before it.
    return rule


def decode_baseline(raw: bytes | msgspec.Raw) -> CachedBaseline:
    return _decode_declared(raw, CachedBaseline)


def decode_group(raw: bytes | msgspec.Raw) -> CachedGroup:
    return _decode_declared(raw, CachedGroup)


def decode_feature(raw: bytes | msgspec.Raw) -> CachedNodeFeature:
    try:
        return decode_node_feature(raw)
    except Exception as error:  # Whatever the API server has accepted must cost only itself.
        metadata = msgspec.json.decode(raw, type=PartialObjectMetadata).metadata
        log.warning("a NodeFeature cannot be decoded", object=f"{metadata.namespace}/{metadata.name}", err=error)
        return unreadable_node_feature(metadata)


decode_namespace = msgspec.json.Decoder(CachedObject).decode
