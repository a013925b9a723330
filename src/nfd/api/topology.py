"""The API types of NodeResourceTopology, which holds the resources of each NUMA zone of a node."""

from typing import Annotated

import msgspec

from nfd.api.meta import ObjectMeta, Schema
from nfd.api.names import TOPOLOGY_API_VERSION

_NUMBER = r"(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))"
_QUANTITY = {
    "anyOf": [{"type": "integer"}, {"type": "string"}],
    "pattern": rf"^{_NUMBER}(([KMGTPE]i)|[numkMGTPE]|([eE]{_NUMBER}))?$",
    "x-kubernetes-int-or-string": True,
}
_Name = Annotated[str, Schema(required=True)]


class Attribute(msgspec.Struct):
    name: _Name = ""
    value: Annotated[str, Schema(required=True)] = ""


class Cost(msgspec.Struct):
    name: _Name = ""
    value: Annotated[int, Schema("The distance to that zone.", required=True, format="int64")] = 0


class Resource(msgspec.Struct):
    name: _Name = ""
    capacity: Annotated[str | int, Schema("All that the zone has.", required=True, **_QUANTITY)] = "0"
    allocatable: Annotated[str | int, Schema("What the kubelet may hand out.", required=True, **_QUANTITY)] = "0"
    available: Annotated[str | int, Schema("What no container holds.", required=True, **_QUANTITY)] = "0"


class Zone(msgspec.Struct, omit_defaults=True):
    name: _Name = ""
    type: Annotated[str, Schema('"Node" for a NUMA node.', required=True)] = ""
    parent: str = ""
    attributes: list[Attribute] = []
    costs: list[Cost] = []
    resources: list[Resource] = []


class NodeResourceTopology(msgspec.Struct, rename="camel"):
    """The NUMA zones of the node of the same name."""

    api_version: str = TOPOLOGY_API_VERSION
    kind: str = "NodeResourceTopology"
    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)
    topology_policies: Annotated[list[str], Schema("Deprecated: the attributes say the same.")] = []
    attributes: Annotated[list[Attribute], Schema("The kubelet's topology settings, and more.")] = []
    zones: Annotated[list[Zone], Schema(required=True)] = []


class NodeResourceTopologyV1alpha1(msgspec.Struct, rename="camel"):
    """The NUMA zones of the node of the same name."""

    api_version: str = ""
    kind: str = "NodeResourceTopology"
    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)
    topology_policies: Annotated[list[str], Schema(required=True)] = []
    zones: Annotated[list[Zone], Schema(required=True)] = []
