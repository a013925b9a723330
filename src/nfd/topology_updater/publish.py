"""Writes the NodeResourceTopology to the API server or, with -no-publish, to standard output."""

import contextlib
from typing import Protocol

import msgspec

from nfd.api import names
from nfd.api.meta import PartialObjectMetadata
from nfd.api.topology import NodeResourceTopology
from nfd.daemon import log
from nfd.formats.errors import UserError
from nfd.kube.client import Client, Params
from nfd.kube.errors import ApiError, Conflict, Forbidden, NotFound
from nfd.topology.desired import Json, merge_into

_FIELD_MANAGER = {"fieldManager": "node-feature-discovery-topology-updater"}
_FROM_CACHE = {"resourceVersion": "0"}
_CONFLICT_RETRIES = 3


class MissingCrd(UserError):
    """The cluster does not serve NodeResourceTopology yet."""


class Sink(Protocol):
    async def publish(self, topology: NodeResourceTopology) -> None: ...


class Printer:
    def __init__(self) -> None:
        self._last: NodeResourceTopology | None = None

    async def publish(self, topology: NodeResourceTopology) -> None:
        if topology != self._last:
            print(msgspec.json.format(msgspec.json.encode(topology)).decode(), flush=True)
        self._last = topology


class Publisher:
    """Reconciles the stored object at every scan: it corrects drift, and writes only if something differs.

    While the node is idle, the object is read from the API server's cache, which spares etcd. That copy may be old,
    so it can only confirm the last scan. Whatever is written rests on a current read.
    """

    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._namespace = namespace
        self._published: NodeResourceTopology | None = None
        self._owner: Json | None = None
        self._may_change_owner = True
        self._owner_errors = log.TransitionLogger("cannot read the owner Namespace", "found the owner Namespace")

    async def publish(self, topology: NodeResourceTopology) -> None:
        try:
            if topology == self._published and await self._looks_current(topology):
                return
            self._published = None  # A write that fails may have been stored all the same.
            await self._reconcile_with_retries(topology)
            self._published = topology
        except msgspec.DecodeError as error:
            raise UserError(f"the reply of {self._client.server} cannot be read: {error}") from None

    async def _looks_current(self, topology: NodeResourceTopology) -> bool:
        cached = await self._read(topology, _FROM_CACHE)
        if not self._owner:
            self._owner = await self._find_owner()
        desired = merge_into(cached, topology)
        return cached == (self._with_owner(desired) if self._may_change_owner else desired)

    async def _reconcile_with_retries(self, topology: NodeResourceTopology) -> None:
        for _ in range(_CONFLICT_RETRIES):
            with contextlib.suppress(NotFound, Conflict):  # It was deleted or changed since it was read.
                return await self._reconcile(topology)
        return await self._reconcile(topology)

    async def _reconcile(self, topology: NodeResourceTopology) -> None:
        stored = await self._read(topology)
        if not stored or not self._owner:
            self._owner = await self._find_owner()
        desired = merge_into(stored, topology)
        if not stored:
            await self._create(self._with_owner(desired))
            return
        if self._may_change_owner and (owned := self._with_owner(desired)) != desired:
            try:
                await self._replace(owned)
                return
            except Forbidden as error:
                # With OwnerReferencesPermissionEnforcement, as on OpenShift, this needs the delete permission.
                log.warning("forbidden to change the object's owner, keeping the current one", err=error)
                self._may_change_owner = False
        if desired != stored:
            await self._replace(desired)

    def _with_owner(self, body: Json) -> Json:
        return body | {"metadata": body["metadata"] | {"ownerReferences": [self._owner]}} if self._owner else body

    async def _find_owner(self) -> Json | None:
        if not self._namespace:
            self._owner_errors.start("owner", err="not in a pod, and KUBERNETES_NAMESPACE is not set")
            return None
        try:
            reply = await self._client.request("GET", f"{names.NAMESPACES}/{self._namespace}")
        except ApiError as error:
            self._owner_errors.start("owner", err=error)
            return None
        self._owner_errors.end("owner")
        uid = msgspec.json.decode(reply, type=PartialObjectMetadata).metadata.uid
        return {"apiVersion": "v1", "kind": "Namespace", "name": self._namespace, "uid": uid}

    async def _read(self, topology: NodeResourceTopology, params: Params | None = None) -> Json:
        """Returns the stored object, or an empty dict if it does not exist."""
        try:
            reply = await self._client.request("GET", f"{names.TOPOLOGIES}/{topology.metadata.name}", params=params)
        except NotFound:
            return {}
        return msgspec.json.decode(reply, type=Json)

    async def _create(self, body: Json) -> None:
        try:
            await self._client.request("POST", names.TOPOLOGIES, body, params=_FIELD_MANAGER)
        except NotFound:
            raise MissingCrd('the cluster has no NodeResourceTopology CRD; "nfd crds" prints it') from None
        log.info("created the NodeResourceTopology", name=body["metadata"]["name"], zones=len(body["zones"]))

    async def _replace(self, body: Json) -> None:
        name = body["metadata"]["name"]
        await self._client.request("PUT", f"{names.TOPOLOGIES}/{name}", body, params=_FIELD_MANAGER)
        log.verbose(1, "updated the NodeResourceTopology", name=name)
