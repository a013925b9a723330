"""The API server as the deployer uses it: few objects, as plain dicts."""

import msgspec

from nfd.api import names
from nfd.deployer.objects import Json, path_of
from nfd.kube.client import APPLY_PATCH, MERGE_PATCH, ApiError, Client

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

    async def find(self, wanted: Json) -> Json | None:
        """The stored object of that kind and name."""
        reply = await self._client.get(path_of(wanted))
        return None if reply is None else msgspec.json.decode(reply, type=Json)

    async def items(self, collection: str, selector: str = "", *, only_metadata: bool = True) -> list[Json]:
        """None at all if the server does not know the kind."""
        pages = self._client.pages(
            collection, _PAGE_SIZE, params={"labelSelector": selector}, only_metadata=only_metadata
        )
        try:
            return [msgspec.json.decode(item) async for page in pages for item in page.items or ()]
        except ApiError as error:
            if error.status != 404:
                raise
            return []

    async def node_names(self, selector: str) -> list[str]:
        return [node["metadata"]["name"] for node in await self.items(names.NODES, selector)]

    async def apply(self, wanted: Json) -> Json:
        params = {"fieldManager": _FIELD_MANAGER, "force": "true"}
        reply = await self._client.request("PATCH", path_of(wanted), wanted, params=params, content_type=APPLY_PATCH)
        return msgspec.json.decode(reply, type=Json)

    async def take_over(self, stored: Json, manager: str, annotations: Json) -> None:
        """Makes that manager's fields ours, since `apply` drops only those of our own that it no longer names."""
        ours = {"manager": _FIELD_MANAGER, "operation": "Apply"}
        entries = [
            each | ours if each.get("manager") == manager else each for each in stored["metadata"]["managedFields"]
        ]
        patch = {"metadata": {"managedFields": entries, "annotations": annotations}}
        await self._client.request("PATCH", path_of(stored), patch, content_type=MERGE_PATCH)

    async def delete(self, stored: Json) -> None:
        """That very object, and not a successor of the same name."""
        try:
            await self._client.request("DELETE", path_of(stored), {"preconditions": {"uid": stored["metadata"]["uid"]}})
        except ApiError as error:
            if error.status != 404:
                raise
