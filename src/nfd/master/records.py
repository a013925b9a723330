"""What the master's stores keep of Nodes, rules, groups and namespaces."""

import sys
from dataclasses import dataclass

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.api.node import Node
from nfd.api.rules import NodeFeatureGroupSpec, NodeFeatureGroupStatus, NodeFeatureRuleSpec

_decode_node = msgspec.json.Decoder(Node).decode
_unpack_node = msgspec.msgpack.Decoder(Node).decode


@dataclass(frozen=True, slots=True)
class NodeRecord:
    key: str
    resource_version: str
    uid: str
    content: bytes
    """The fields that marks live in, packed: a fifth of the memory, and a heartbeat leaves the bytes equal."""

    def unpack(self) -> Node:
        return _unpack_node(self.content)


def read_node(raw: bytes | msgspec.Raw) -> NodeRecord:
    node = _decode_node(raw)
    version, node.metadata.resource_version = node.metadata.resource_version, ""
    # The encoder's own result keeps spare room, which a copy drops.
    content = bytes(memoryview(msgspec.msgpack.encode(node)))
    return NodeRecord(sys.intern(node.metadata.name), version, node.metadata.uid, content)


class Record(msgspec.Struct):
    metadata: ObjectMeta

    @property
    def key(self) -> str:
        return self.metadata.name

    @property
    def resource_version(self) -> str:
        return self.metadata.resource_version


class RuleRecord(Record):
    spec: NodeFeatureRuleSpec = msgspec.field(default_factory=NodeFeatureRuleSpec)


class GroupRecord(Record):
    spec: NodeFeatureGroupSpec = msgspec.field(default_factory=NodeFeatureGroupSpec)
    status: NodeFeatureGroupStatus = msgspec.field(default_factory=NodeFeatureGroupStatus)


read_namespace = msgspec.json.Decoder(Record).decode
read_rules = msgspec.json.Decoder(RuleRecord).decode
read_group = msgspec.json.Decoder(GroupRecord).decode
