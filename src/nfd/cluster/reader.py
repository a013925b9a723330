"""Where commands read objects: a cluster, or a dump of one. Objects come one at a time, so memory stays flat."""

import abc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from nfd.api import names
from nfd.api.meta import ObjectMeta, PartialObjectMetadata
from nfd.formats.errors import InputError, UserError, nearest, quote

T = TypeVar("T")

Progress = Callable[[str], None]
"""Is told how far a read has come, and "" when it has ended."""


@dataclass(frozen=True)
class Collection:
    kind: str
    path: str
    page_size: int = 250

    @property
    def plural(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def group(self) -> str:
        return self.path.split("/")[2] if self.path.startswith("/apis/") else ""


NODES = Collection("Node", names.NODES)
PODS = Collection("Pod", "/api/v1/pods")
NAMESPACES = Collection("Namespace", names.NAMESPACES)
CONFIG_MAPS = Collection("ConfigMap", "/api/v1/configmaps", page_size=50)
DEPLOYMENTS = Collection("Deployment", "/apis/apps/v1/deployments")
NODE_FEATURES = Collection("NodeFeature", names.NODE_FEATURES, page_size=50)
RULES = Collection("NodeFeatureRule", names.NODE_FEATURE_RULES)
TOPOLOGIES = Collection("NodeResourceTopology", names.TOPOLOGIES)


class Unavailable(UserError):
    """Nothing can be said about a collection, which is not the same as its being empty."""


class Absent(Unavailable):
    """The dump has no object of the kind, or the cluster has no CRD for it."""


class Forbidden(Unavailable):
    """The user may not read the collection."""


class Source(abc.ABC):
    """Every read may raise Unavailable; an iterator does so at its first step."""

    name: str
    """The server's address or the files' names, for messages."""

    @abc.abstractmethod
    def items(
        self, collection: Collection, selector: str = "", *, namespace: str = "", only_metadata: bool = False
    ) -> Iterator[bytes]:
        """The JSON of each object, by namespace and name. It may lack `kind`. `selector` is that of `kubectl -l`."""

    @abc.abstractmethod
    def get(self, collection: Collection, name: str, namespace: str = "") -> bytes | None:
        """None if there is no such object."""

    @abc.abstractmethod
    def close(self) -> None: ...

    def objects(
        self, collection: Collection, shape: type[T], selector: str = "", *, namespace: str = ""
    ) -> Iterator[T]:
        """`items`, decoded."""
        return (self.decode(item, shape) for item in self.items(collection, selector, namespace=namespace))

    def metadata(self, collection: Collection, selector: str = "") -> Iterator[ObjectMeta]:
        """Far cheaper than the whole objects."""
        return (
            self.decode(item, PartialObjectMetadata).metadata
            for item in self.items(collection, selector, only_metadata=True)
        )

    def decode(self, item: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(item, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self.malformed(item, error) from None

    def malformed(self, item: bytes, error: Exception) -> InputError:
        """For an item that could not be decoded, as in a dump that someone has edited."""
        name = msgspec.json.decode(item, type=PartialObjectMetadata).metadata.name
        return InputError(self.name, f"the object {quote(name)} is malformed: {error}")

    def node(self, name: str) -> bytes:
        """The Node, or an error that offers the nearest name."""
        if (found := self.get(NODES, name)) is None:
            raise self.no_such(NODES, name)
        return found

    def no_such(self, collection: Collection, name: str) -> UserError:
        try:
            guess = nearest(name, (each.name for each in self.metadata(collection)))
        except Unavailable:
            guess = None
        hint = f"; did you mean {quote(guess)}?" if guess else ""
        return UserError(f"there is no {collection.kind} {quote(name)} in {self.name}{hint}")
