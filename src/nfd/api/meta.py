"""The metadata of all objects, and the marker that describes a field to the CRD generator."""

import time
from typing import Annotated, Any

import msgspec


class Schema:
    """An `Annotated` marker with a field's description, whether it is required, and further OpenAPI keywords.

    Every field still has a default, because files are read more leniently than the API server reads objects.
    """

    def __init__(self, description: str = "", /, *, required: bool = False, **keywords: Any) -> None:
        self.required = required
        self.keywords = ({"description": description} if description else {}) | keywords


class OwnerReference(msgspec.Struct, rename="camel", omit_defaults=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None
    block_owner_deletion: bool | None = None


class ObjectMeta(msgspec.Struct, rename="camel", omit_defaults=True):
    """The metadata that pynfd reads. Code that replaces an object must preserve the rest, such as finalizers."""

    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[OwnerReference] = []
    creation_timestamp: str | None = None


class Condition(msgspec.Struct, rename="camel", omit_defaults=True):
    type: Annotated[str, Schema(required=True)] = ""
    status: Annotated[str, Schema(required=True, enum=["True", "False", "Unknown"])] = ""
    reason: str = ""
    message: str = ""
    observed_generation: int = 0
    last_transition_time: Annotated[str, Schema(format="date-time")] = ""


def timestamp(seconds: float | None = None) -> str:
    """Returns a time, by default the current one, in the format of the Kubernetes API."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


class PartialObjectMetadata(msgspec.Struct):
    metadata: ObjectMeta = msgspec.field(default_factory=ObjectMeta)
