"""The fields of a Node that the master manages. Decoding skips all others."""

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.api.rules import Taint


class NodeSpec(msgspec.Struct):
    taints: list[Taint] = []


class NodeStatus(msgspec.Struct):
    capacity: dict[str, str] = {}
    allocatable: dict[str, str] = {}


class Node(msgspec.Struct):
    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)
    spec: NodeSpec = msgspec.field(default_factory=NodeSpec)
    status: NodeStatus = msgspec.field(default_factory=NodeStatus)
