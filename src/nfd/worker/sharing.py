"""Publishes large features as shared objects, which the node's NodeFeature refers to.

A shared object is never changed or deleted here. If it cannot be created, or has the wrong content, the feature stays
in the node's own object.
"""

import dataclasses
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import msgspec

from nfd.api import names, shared
from nfd.api.features import Features, NodeFeature, NodeFeatureSpec
from nfd.daemon import log
from nfd.discovery.worker_config import drop_unpublished
from nfd.formats.errors import FormatError
from nfd.kube.client import Client
from nfd.kube.errors import ApiError, Conflict
from nfd.worker.publication import Publication
from nfd.worker.publisher import Publisher
from nfd.worker.reads import read_metadata

SHARED_FEATURES = "kernel.config", "kernel.enabledmodule", "pci.device"
"""The features that are large, and equal on nodes with the same kernel or hardware."""

_MIN_BYTES = 2048  # A smaller feature saves less than its object costs.
_CHECKS_PER_PASS = 0.75  # With the read of the node's own object, a pass at rest makes fewer than two requests.


@dataclass(frozen=True)
class _Part:
    """Holds a feature's shared object, and what the API server last showed of it."""

    desired: NodeFeature
    version: str = ""
    """The stored object's resourceVersion, or empty if there is none."""
    error: str = "it has not been read"
    """Why the node cannot refer to the object, or empty if it can."""


class SharingPublisher:
    """Wraps a Publisher. Without features to share, it only resolves the references of an earlier worker."""

    def __init__(self, client: Client, publisher: Publisher, namespace: str, features: Collection[str]) -> None:
        self._client = client
        self._publisher = publisher
        self._features = features
        self._collection = names.in_namespace(names.NODE_FEATURES, namespace)
        self._parts: dict[str, _Part] = {}  # They are keyed by feature, in the order of their next checks.
        self._confirmed: shared.References = {}
        self._request_budget = 0.0
        self._errors = log.TransitionLogger(
            "cannot share a feature, publishing it in the node's object", "the feature is shared again"
        )

    async def read_stored(self) -> Publication | None:
        """Returns what is stored, with the shared features that can be found. Raises ApiError."""
        stored = await self._publisher.read_stored()
        if stored is None:
            return None
        annotations = stored.metadata.annotations
        try:
            references = shared.read_references(annotations)
        except FormatError:
            references = {}
        features = stored.spec.features
        unresolved = {}
        for feature, name in references.items():
            if not shared.is_shared_name(name):
                continue
            found = _decode(await self._client.get(f"{self._collection}/{name}") or b"{}").spec.features
            if shared.shared_name(found) == name:
                features = Features(
                    found.flags | features.flags,
                    found.attributes | features.attributes,
                    found.instances | features.instances,
                )
            else:
                unresolved[feature] = name
        spec = NodeFeatureSpec(features, stored.spec.labels)
        return Publication(spec, annotations.get(names.WORKER_SETTINGS_ANNOTATION, ""), unresolved)

    async def publish(self, publication: Publication, now: float) -> float | None:
        """Does what Publisher.publish does, after it has made sure of the shared objects."""
        await self._check_in_turn()
        await self._sync_parts(publication.spec.features)
        references = self._references()
        due = await self._write(publication, now)
        # nfd-gc may have deleted an object while nothing referred to it yet.
        for feature, _ in references.items() - self._confirmed.items():
            self._parts[feature] = await self._refresh(self._parts[feature])
        if self._references() != references:
            due = await self._write(publication, now)
        self._confirmed = self._references()
        self._errors.replace(
            {name: {"feature": name, "err": part.error} for name, part in self._parts.items() if part.error}
        )
        return due

    def _references(self) -> shared.References:
        return {feature: part.desired.metadata.name for feature, part in self._parts.items() if not part.error}

    async def _write(self, publication: Publication, now: float) -> float | None:
        references = self._references()
        own = NodeFeatureSpec(drop_unpublished(publication.spec.features, references), publication.spec.labels)
        annotations = shared.reference_annotations({**publication.unresolved, **references})
        if publication.settings:
            annotations[names.WORKER_SETTINGS_ANNOTATION] = publication.settings
        return await self._publisher.publish(own, now, annotations)

    async def _sync_parts(self, features: Features) -> None:
        """Brings the parts in line with the node's features, and stores the objects of new ones."""
        current = dict(_single_features(features, self._features))
        self._parts = {
            name: part for name, part in self._parts.items() if part.desired.spec.features == current.get(name)
        }
        for name, content in current.items():
            if name not in self._parts and len(msgspec.json.encode(content)) >= _MIN_BYTES:
                self._parts[name] = await self._refresh(_Part(shared.shared_object(content)))

    async def _check_in_turn(self) -> None:
        """Checks the object that has waited longest, if the budget of requests allows it."""
        if not self._parts:
            return
        self._request_budget += _CHECKS_PER_PASS
        feature, part = next(iter(self._parts.items()))
        requests = 1 if part.version else 2
        if self._request_budget >= requests:
            self._request_budget -= requests
            checked = await self._refresh(part, from_cache=True)
            del self._parts[feature]
            self._parts[feature] = checked

    async def _refresh(self, part: _Part, *, from_cache: bool = False) -> _Part:
        """Reads the object, and creates it if it is missing. Raises ApiError only if the API server is unavailable."""
        path = f"{self._collection}/{part.desired.metadata.name}"
        try:
            if await self._is_unchanged(part, path, from_cache=from_cache):
                return part
            if not (content := await self._client.get(path)):
                part = _Part(part.desired)
                content = await self._create(part.desired, path)
        except ApiError as error:
            if error.status in (0, 429):
                raise
            # A failed read is no reason to stop referring to an object that was good.
            return dataclasses.replace(part, error=part.error and str(error))
        stored = _decode(content)
        is_valid = shared.is_shared(stored.metadata.labels) and stored.spec.features == part.desired.spec.features
        cause = "" if is_valid else f"the NodeFeature {stored.metadata.name} has been edited; delete it"
        return _Part(part.desired, stored.metadata.resource_version, cause)

    async def _is_unchanged(self, part: _Part, path: str, *, from_cache: bool) -> bool:
        head = await read_metadata(self._client, path, from_cache=from_cache) if part.version else None
        return head is not None and _decode(head).metadata.resource_version == part.version

    async def _create(self, desired: NodeFeature, path: str) -> bytes:
        try:
            content = await self._client.request("POST", self._collection, desired)
        except Conflict:  # Another worker was quicker.
            return await self._client.request("GET", path)
        log.info("created a shared NodeFeature", name=desired.metadata.name)
        return content


def _single_features(features: Features, feature_names: Collection[str]) -> Iterator[tuple[str, Features]]:
    """Yields each of the named features as a Features of its own."""
    for kind, sets in msgspec.structs.asdict(features).items():
        for name in feature_names:
            if name in sets:
                yield name, Features(**{kind: {name: sets[name]}})


def _decode(content: bytes) -> NodeFeature:
    try:
        return msgspec.json.decode(content, type=NodeFeature)
    except msgspec.DecodeError as error:
        raise ApiError(0, f"the reply for a shared object is not a NodeFeature: {error}") from None
