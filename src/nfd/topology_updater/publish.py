"""Writes the NodeResourceTopology to the API server or, with -no-publish, to standard output."""

from typing import Protocol

import msgspec

from nfd.api import names
from nfd.api.meta import PartialObjectMetadata
from nfd.api.topology import NodeResourceTopology
from nfd.daemon import log
from nfd.formats.errors import UserError
from nfd.kube.client import JSON, MERGE_PATCH, Client
from nfd.kube.errors import ApiError
from nfd.topology.desired import Json, merge_into

_FIELD_MANAGER = {"fieldManager": "node-feature-discovery-topology-updater"}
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

    Some roles grant `get` and `update`, others `patch` alone. A merge patch stands in for both: an empty one changes
    nothing and returns the object, and one with a resourceVersion is as safe as an update.
    """

    def __init__(self, client: Client, namespace: str) -> None:
        self._client, self._namespace = client, namespace
        self._reads, self._writes = ["GET", "PATCH"], ["PUT", "PATCH"]
        self._owner: Json | None = None
        self._may_change_owner = True
        self._owner_errors = log.TransitionLogger("cannot read the owner Namespace", "found the owner Namespace")

    async def publish(self, topology: NodeResourceTopology) -> None:
        for retries in reversed(range(_CONFLICT_RETRIES + 1)):
            try:
                return await self._reconcile(topology)
            except ApiError as error:
                if error.status not in (404, 409) or not retries:  # Deleted or changed since it was read.
                    raise
            except msgspec.DecodeError as error:
                raise UserError(f"the reply of {self._client.server} cannot be read: {error}") from None
        return None

    async def _reconcile(self, topology: NodeResourceTopology) -> None:
        path = f"{names.TOPOLOGIES}/{topology.metadata.name}"
        stored = await self._read(path)
        if not stored or not self._owner:
            self._owner = await self._find_owner()
        desired = merge_into(stored, topology)
        if not stored:
            await self._create(self._with_owner(desired))
            return
        if self._may_change_owner and (owned := self._with_owner(desired)) != desired:
            try:
                await self._replace(path, owned)
                return
            except ApiError as error:
                if error.status != 403:
                    raise
                # With OwnerReferencesPermissionEnforcement, as on OpenShift, this needs the delete permission.
                log.warning("forbidden to change the object's owner, keeping the current one", err=error)
                self._may_change_owner = False
        if desired != stored:
            await self._replace(path, desired)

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

    async def _read(self, path: str) -> Json:
        """Returns the stored object, or an empty dict if it does not exist."""
        try:
            return msgspec.json.decode(await self._send_with_verb_fallback(self._reads, path, {}), type=Json)
        except ApiError as error:
            if error.status != 404:
                raise
            return {}

    async def _create(self, body: Json) -> None:
        try:
            await self._client.request("POST", names.TOPOLOGIES, body, params=_FIELD_MANAGER)
        except ApiError as error:
            if error.status != 404:
                raise
            raise MissingCrd('the cluster has no NodeResourceTopology CRD; "nfd crds" prints it') from None
        log.info("created the NodeResourceTopology", name=body["metadata"]["name"], zones=len(body["zones"]))

    async def _replace(self, path: str, body: Json) -> None:
        await self._send_with_verb_fallback(self._writes, path, body)
        log.verbose(1, "updated the NodeResourceTopology", name=body["metadata"]["name"])

    async def _send_with_verb_fallback(self, methods: list[str], path: str, body: Json) -> bytes:
        """Falls back to the other HTTP method if the first is forbidden, and remembers which one worked."""
        try:
            return await self._send(methods[0], path, body)
        except ApiError as forbidden:
            if forbidden.status != 403:
                raise
            try:
                reply = await self._send(methods[1], path, body)
            except ApiError as error:
                raise (forbidden if error.status == 403 else error) from None
        methods.reverse()
        return reply

    async def _send(self, method: str, path: str, body: Json) -> bytes:
        if method == "GET":
            return await self._client.request(method, path)
        content_type = MERGE_PATCH if method == "PATCH" else JSON
        return await self._client.request(method, path, body, params=_FIELD_MANAGER, content_type=content_type)
