"""The fields of a Node that the master manages. Decoding skips all others."""

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.api.names import BASELINE_CONDITION
from nfd.api.rules import Taint


class NodeSpec(msgspec.Struct):
    taints: list[Taint] = []


class NodeCondition(msgspec.Struct, rename="camel"):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None


class NodeStatus(msgspec.Struct):
    capacity: dict[str, str] = {}
    allocatable: dict[str, str] = {}
    conditions: list[NodeCondition] = []

    def __post_init__(self) -> None:
        # The other conditions belong to the kubelet and its like, and must not make a cached Node differ.
        self.conditions = [each for each in self.conditions if each.type == BASELINE_CONDITION]


class Node(msgspec.Struct):
    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)
    spec: NodeSpec = msgspec.field(default_factory=NodeSpec)
    status: NodeStatus = msgspec.field(default_factory=NodeStatus)
