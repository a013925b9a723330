"""Keeps the stored NodeFeature up to date, with as few requests as possible.

When nothing changes, a publication is one GET of the metadata from the API server's cache: an unchanged version means
unchanged content.
"""

import contextlib
import math
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from nfd.api import names
from nfd.api.features import InstanceSet, NodeFeature, NodeFeatureSpec
from nfd.api.meta import ObjectMeta, PartialObjectMetadata
from nfd.daemon import log
from nfd.discovery.worker_config import PodInterfaces
from nfd.formats.errors import FormatError
from nfd.hardware import history
from nfd.kube.client import Client
from nfd.kube.errors import ApiError
from nfd.worker.reads import METADATA_ONLY, read_metadata

# An API server that has lost etcd goes on answering from its cache, so the object is read from etcd this often.
CONFIRM_SECONDS = 3600.0

_VIRTUAL = "network.virtual"
_TOLERATED_SHARE_OF_MANAGED_FIELDS = 0.02


class _RawMetadata(msgspec.Struct):
    metadata: dict[str, msgspec.Raw]


class _Published(NamedTuple):
    version: tuple[str, str]
    spec: NodeFeatureSpec
    history: str | None
    metadata: ObjectMeta


class WriteDebouncer:
    """Delays a write in which only pods' network interfaces have changed, because pods come and go all day."""

    def __init__(self, settings: PodInterfaces) -> None:
        self._settings = settings
        self.due: float | None = None

    def needs_write(self, stored: NodeFeatureSpec, desired: NodeFeatureSpec, now: float) -> bool:
        if stored == desired:
            self.due = None
            return False
        if _without_pod_interfaces(stored, self._settings) == _without_pod_interfaces(desired, self._settings):
            self.due = now + self._settings.max_delay if self.due is None else self.due
            return now >= self.due
        return True


def _without_pod_interfaces(spec: NodeFeatureSpec, pods: PodInterfaces) -> NodeFeatureSpec:
    instances = dict(spec.features.instances)
    if virtual := instances.get(_VIRTUAL):
        kept = [link for link in virtual.elements if not pods.matches(link.attributes.get("name", ""))]
        instances[_VIRTUAL] = InstanceSet(kept)
    return NodeFeatureSpec(msgspec.structs.replace(spec.features, instances=instances), spec.labels)


class Publisher:
    def __init__(self, client: Client, metadata: ObjectMeta, pod_interfaces: PodInterfaces) -> None:
        self._client = client
        self._metadata = metadata
        self._own_annotations = metadata.annotations
        self._collection = names.in_namespace(names.NODE_FEATURES, metadata.namespace)
        self._path = f"{self._collection}/{metadata.name}"
        self._debouncer = WriteDebouncer(pod_interfaces)
        self._published: _Published | None = None
        self._confirmed_at = -math.inf

    async def read_stored(self) -> NodeFeature | None:
        """Returns the stored object, if there is one. Raises ApiError."""
        with self._expecting_node_feature():
            stored = await self._client.get(self._path)
            return msgspec.json.decode(stored, type=NodeFeature) if stored else None

    async def publish(self, spec: NodeFeatureSpec, now: float, annotations: Mapping[str, str]) -> float | None:
        """Writes the object if needed, and returns the time at which a delayed write is due. Raises ApiError."""
        self._metadata = msgspec.structs.replace(self._metadata, annotations={**self._own_annotations, **annotations})
        with self._expecting_node_feature():
            await self._publish(spec, now)
        return self._debouncer.due

    @contextlib.contextmanager
    def _expecting_node_feature(self) -> Iterator[None]:
        try:
            yield
        except msgspec.DecodeError as error:
            raise ApiError(0, f"the reply of {self._client.server} is not a NodeFeature: {error}") from None

    async def _publish(self, spec: NodeFeatureSpec, now: float) -> None:
        if last := self._published:
            is_outdated = last.metadata != self._metadata or self._debouncer.needs_write(last.spec, spec, now)
            if not is_outdated and await self._seems_unchanged(last.version, now):
                return
            head = await read_metadata(self._client, self._path)
            self._confirmed_at = now
            if head and _version(head) == last.version:
                if is_outdated:
                    await self._replace(head, last.spec, spec)
                return
        if stored := await self._client.get(self._path):
            stored_spec = msgspec.json.decode(stored, type=NodeFeature).spec
        else:
            stored = await self._create(spec)
            stored_spec = spec
        self._confirmed_at = now
        if stored_spec == spec and self._has_desired_metadata(stored, spec):
            self._remember(stored, spec)
        else:
            await self._replace(stored, stored_spec, spec)

    async def _seems_unchanged(self, version: tuple[str, str], now: float) -> bool:
        """Asks the API server's cache, which may be old. So it can put off a write, and never leads to one."""
        if now >= self._confirmed_at + CONFIRM_SECONDS:
            return False
        head = await read_metadata(self._client, self._path, from_cache=True)
        return head is not None and _version(head) == version

    def _has_desired_metadata(self, stored: bytes, spec: NodeFeatureSpec) -> bool:
        managed_fields = msgspec.json.decode(stored, type=_RawMetadata).metadata.get("managedFields", b"")
        metadata = msgspec.json.decode(stored, type=PartialObjectMetadata).metadata
        stored_history = metadata.annotations.pop(names.HISTORY_ANNOTATION, None)
        return (
            _is_valid(stored_history)
            and len(managed_fields) <= _TOLERATED_SHARE_OF_MANAGED_FIELDS * len(msgspec.json.encode(spec))
            and msgspec.structs.replace(metadata, uid="", resource_version="") == self._metadata
        )

    async def _create(self, spec: NodeFeatureSpec) -> bytes:
        metadata = self._metadata
        if last := self._published:  # The object was deleted, and its history need not go with it.
            metadata = msgspec.structs.replace(metadata, annotations=self._annotations(last.history, last.spec, spec))
        stored = await self._send("POST", self._collection, metadata, spec)
        log.info("created the NodeFeature", name=self._metadata.name, labels=len(spec.labels))
        return stored

    async def _replace(self, stored: bytes, stored_spec: NodeFeatureSpec, spec: NodeFeatureSpec) -> None:
        metadata: dict[str, Any] = {
            **msgspec.json.decode(stored, type=_RawMetadata).metadata,  # The version, and others' finalizers.
            "labels": self._metadata.labels,
            "annotations": self._annotations(_history_of(stored), stored_spec, spec),
            "ownerReferences": self._metadata.owner_references,
            "managedFields": [{}],  # Clears them. They would double the object.
        }
        self._remember(await self._send("PUT", self._path, metadata, spec), spec)
        log.info("updated the NodeFeature", name=self._metadata.name, labels=len(spec.labels))

    def _annotations(self, stored_history: str | None, old: NodeFeatureSpec, new: NodeFeatureSpec) -> dict[str, str]:
        try:
            entries = history.decode(stored_history)
        except FormatError as error:
            log.warning("starting the history afresh", annotation=names.HISTORY_ANNOTATION, err=error)
            entries = []
        entries = history.extend(entries, old.features, new.features, datetime.now(UTC))
        return self._metadata.annotations | ({names.HISTORY_ANNOTATION: history.encode(entries)} if entries else {})

    async def _send(self, method: str, path: str, metadata: object, spec: NodeFeatureSpec) -> bytes:
        """Returns the metadata of the object as it was stored."""
        body = {"apiVersion": names.API_VERSION, "kind": NodeFeature.__name__, "metadata": metadata, "spec": spec}
        content = msgspec.json.encode(body)
        if log.enabled(4):
            log.verbose(4, "writing the NodeFeature", object=msgspec.json.decode(content))
        return await self._client.request(method, path, content, accept=METADATA_ONLY)

    def _remember(self, stored: bytes, spec: NodeFeatureSpec) -> None:
        self._published = _Published(_version(stored), spec, _history_of(stored), self._metadata)
        self._debouncer.due = None


def _version(stored: bytes) -> tuple[str, str]:
    metadata = msgspec.json.decode(stored, type=PartialObjectMetadata).metadata
    return metadata.uid, metadata.resource_version


def _history_of(stored: bytes) -> str | None:
    return msgspec.json.decode(stored, type=PartialObjectMetadata).metadata.annotations.get(names.HISTORY_ANNOTATION)


def _is_valid(stored_history: str | None) -> bool:
    try:
        history.decode(stored_history)
    except FormatError:
        return False
    return True
