"""The interface through which commands read a cluster or a dump. It yields one object at a time."""

import abc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from nfd.api import names
from nfd.api.meta import ObjectMeta, PartialObjectMetadata
from nfd.formats.errors import InputError, UserError, did_you_mean, quote

T = TypeVar("T")

Progress = Callable[[str], None]
"""A callback that receives the progress of a read, and "" at its end."""


@dataclass(frozen=True)
class ResourceType:
    kind: str
    path: str
    page_size: int = 250

    @property
    def plural(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def group(self) -> str:
        return self.path.split("/")[2] if self.path.startswith("/apis/") else ""


NODES = ResourceType("Node", names.NODES)
PODS = ResourceType("Pod", names.PODS)
NAMESPACES = ResourceType("Namespace", names.NAMESPACES)
CONFIG_MAPS = ResourceType("ConfigMap", "/api/v1/configmaps", page_size=50)
DEPLOYMENTS = ResourceType("Deployment", "/apis/apps/v1/deployments")
DAEMON_SETS = ResourceType("DaemonSet", names.DAEMON_SETS)
NODE_FEATURES = ResourceType("NodeFeature", names.NODE_FEATURES, page_size=50)
RULES = ResourceType("NodeFeatureRule", names.NODE_FEATURE_RULES)
GROUPS = ResourceType("NodeFeatureGroup", names.NODE_FEATURE_GROUPS)
BASELINES = ResourceType("NodeBaseline", names.NODE_BASELINES)
TOPOLOGIES = ResourceType("NodeResourceTopology", names.TOPOLOGIES)
RESOURCE_SLICES = ResourceType("ResourceSlice", names.RESOURCE_SLICES, page_size=100)
CRDS = ResourceType("CustomResourceDefinition", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions")
RUNTIME_CLASSES = ResourceType("RuntimeClass", "/apis/node.k8s.io/v1/runtimeclasses")


class Access(msgspec.Struct, frozen=True, omit_defaults=True):
    """A kind of request, as a SubjectAccessReview describes it."""

    verb: str
    group: str
    resource: str
    subresource: str = ""
    namespace: str = ""
    name: str = ""


class Unavailable(UserError):
    """A resource cannot be read, which is not the same as its being empty."""


class KindMissing(Unavailable):
    """The dump has no object of the kind, or the cluster has no CRD for it."""


class Forbidden(Unavailable):
    """The user may not read the resource."""


class ClusterReader(abc.ABC):
    """A reader of API objects. Every read may raise Unavailable; an iterator does so at its first step."""

    name: str
    """The server's address or the files' names, for messages."""
    default_namespace = "default"
    """Where kubectl would look for a namespaced object."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.refusals: list[str] = []
        """A message for each read that was forbidden, so that a command can tell "none" from "could not look"."""

    @abc.abstractmethod
    def items(
        self, resource: ResourceType, selector: str = "", *, namespace: str = "", only_metadata: bool = False
    ) -> Iterator[bytes]:
        """Yields each object's JSON, which may lack `kind`, by namespace and name. `selector` is as in `kubectl -l`."""

    @abc.abstractmethod
    def get(self, resource: ResourceType, name: str, namespace: str = "") -> bytes | None:
        """Returns the object's JSON, or None if there is no such object."""

    @abc.abstractmethod
    def allows(self, namespace: str, account: str, access: Access) -> bool:
        """Returns whether the service account of that namespace and name may make such a request."""

    @abc.abstractmethod
    def close(self) -> None: ...

    def objects(
        self, resource: ResourceType, shape: type[T], selector: str = "", *, namespace: str = ""
    ) -> Iterator[T]:
        return (self.decode(item, shape) for item in self.items(resource, selector, namespace=namespace))

    def metadata(self, resource: ResourceType, selector: str = "") -> Iterator[ObjectMeta]:
        """Yields only the objects' metadata, which is much cheaper."""
        for item in self.items(resource, selector, only_metadata=True):
            yield self.decode(item, PartialObjectMetadata).metadata

    def decode(self, item: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(item, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self.malformed(item, error) from None

    def malformed(self, item: bytes, error: Exception) -> InputError:
        """Returns the error for an object that cannot be decoded, as in an edited dump."""
        name = msgspec.json.decode(item, type=PartialObjectMetadata).metadata.name
        return InputError(self.name, f"the object {quote(name)} is malformed: {error}")

    def require(self, resource: ResourceType, name: str, shape: type[T]) -> T:
        """Returns a cluster-scoped object, or raises an error that offers the most similar name."""
        if (found := self.get(resource, name)) is not None:
            return self.decode(found, shape)
        raise self.not_found(resource, name)

    def not_found(self, resource: ResourceType, name: str) -> UserError:
        """Returns the error for a missing object, which offers the most similar name."""
        try:
            hint = did_you_mean(name, (each.name for each in self.metadata(resource)))
        except Unavailable:
            hint = ""
        return UserError(f"there is no {resource.kind} {quote(name)} in {self.name}{hint}")
