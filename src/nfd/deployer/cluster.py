"""Wraps the API client for the deployer, which handles few objects and keeps them as plain dicts."""

import contextlib

import msgspec

from nfd.api import names
from nfd.deployer.objects import Json, path_of
from nfd.kube.client import APPLY_PATCH, Client
from nfd.kube.errors import ApiError, NotFound

_FIELD_MANAGER = "nfd-deployer"
_PAGE_SIZE = 200


class Cluster:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def read(self, path: str) -> Json:
        reply = await self._client.request("GET", path)
        try:
            return msgspec.json.decode(reply, type=Json)
        except msgspec.DecodeError as error:
            raise ApiError(0, f"the reply for {path} is not an object: {error}") from None

    async def find(self, desired: Json) -> Json | None:
        """Returns the stored object of the same kind and name, if there is one."""
        reply = await self._client.get(path_of(desired))
        return None if reply is None else msgspec.json.decode(reply, type=Json)

    async def items(
        self, collection: str, selector: str = "", *, only_metadata: bool = True, from_cache: bool = False
    ) -> list[Json]:
        """Lists a collection. The list is empty if the server does not serve the kind."""
        params = {"labelSelector": selector} | ({"resourceVersion": "0"} if from_cache else {})
        pages = self._client.pages(
            collection, 0 if from_cache else _PAGE_SIZE, params=params, only_metadata=only_metadata
        )
        try:
            return [msgspec.json.decode(item) async for page in pages for item in page.items or ()]
        except NotFound:
            return []

    async def node_names(self, selector: str) -> list[str]:
        return [node["metadata"]["name"] for node in await self.items(names.NODES, selector)]

    async def apply(self, desired: Json) -> Json:
        params = {"fieldManager": _FIELD_MANAGER, "force": "true"}
        reply = await self._client.request("PATCH", path_of(desired), desired, params=params, content_type=APPLY_PATCH)
        return msgspec.json.decode(reply, type=Json)

    async def take_over(self, stored: Json, manager: str, annotations: Json) -> None:
        """Takes ownership of another field manager's fields, because `apply` removes only fields that it owns."""
        owner = {"manager": _FIELD_MANAGER, "operation": "Apply"}
        entries = stored["metadata"]["managedFields"]
        entries = [entry | owner if entry.get("manager") == manager else entry for entry in entries]
        patch = {"metadata": {"managedFields": entries, "annotations": annotations}}
        await self.patch(stored, patch)

    async def patch(self, item: Json, patch: Json) -> None:
        await self._client.patch(path_of(item), patch)

    async def delete(self, stored: Json) -> None:
        """Deletes the object by its UID, so that a newer object of the same name stays."""
        with contextlib.suppress(NotFound):
            await self._client.request("DELETE", path_of(stored), {"preconditions": {"uid": stored["metadata"]["uid"]}})
