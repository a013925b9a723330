"""The fields of a Node that the master manages. Decoding skips all others."""

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.api.names import BASELINE_CONDITION
from nfd.api.rules import Taint


class NodeSpec(msgspec.Struct):
    taints: list[Taint] = []
    unschedulable: bool = False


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
        # What is kept must stay equal from one heartbeat of the kubelet to the next.
        kept = []
        for condition in self.conditions:
            if condition.type == BASELINE_CONDITION:
                kept.append(condition)
            elif condition.type == "Ready":
                kept.append(NodeCondition("Ready", condition.status, "", "", condition.last_transition_time))
        self.conditions = kept

    def condition(self, kind: str) -> NodeCondition | None:
        return next((condition for condition in self.conditions if condition.type == kind), None)


class Node(msgspec.Struct):
    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)
    spec: NodeSpec = msgspec.field(default_factory=NodeSpec)
    status: NodeStatus = msgspec.field(default_factory=NodeStatus)
