"""The API types of NodeFeature, which holds the features of one node."""

from typing import Annotated

import msgspec

from nfd.api.meta import ObjectMeta, Schema
from nfd.api.names import API_VERSION

# An atomic map has one entry in managedFields instead of one for each element.
_ATOMIC = {"x-kubernetes-map-type": "atomic"}


class Nil(msgspec.Struct, frozen=True, gc=False):
    """The value of a flag."""


class FlagSet(msgspec.Struct):
    elements: Annotated[dict[str, Nil], Schema("Names without values.", required=True, **_ATOMIC)] = {}


class AttributeSet(msgspec.Struct):
    elements: Annotated[dict[str, str], Schema("Names with values.", required=True, **_ATOMIC)] = {}


class Instance(msgspec.Struct):
    attributes: Annotated[dict[str, str], Schema(required=True)] = {}


class InstanceSet(msgspec.Struct):
    elements: Annotated[list[Instance], Schema("Things of one kind, such as devices.", required=True)] = []


class Features(msgspec.Struct):
    flags: Annotated[dict[str, FlagSet], Schema("Flag features, by <domain>.<feature>.")] = {}
    attributes: Annotated[dict[str, AttributeSet], Schema("Attribute features, by <domain>.<feature>.")] = {}
    instances: Annotated[dict[str, InstanceSet], Schema("Instance features, by <domain>.<feature>.")] = {}


class NodeFeatureSpec(msgspec.Struct):
    features: Annotated[Features, Schema("The input of rules.")] = msgspec.field(default_factory=Features)
    labels: Annotated[dict[str, str], Schema("Labels requested for the node.")] = {}


class NodeFeature(msgspec.Struct, rename="camel"):
    """Features of the node that the label nfd.node.kubernetes.io/node-name names."""

    api_version: str = API_VERSION
    kind: str = "NodeFeature"
    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)
    spec: Annotated[NodeFeatureSpec, Schema(required=True)] = msgspec.field(default_factory=NodeFeatureSpec)
