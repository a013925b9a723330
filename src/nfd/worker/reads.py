"""Reads the metadata of a stored NodeFeature, from etcd or from the API server's cache."""

from nfd.kube.client import Client, metadata_only
from nfd.kube.errors import NotFound

METADATA_ONLY = metadata_only("PartialObjectMetadata")


async def read_metadata(client: Client, path: str, *, from_cache: bool = False) -> bytes | None:
    """Returns None if there is no such object. Raises ApiError.

    To answer from etcd the API server decodes the whole object, which costs it fifty times as much as its cache does.
    """
    params = {"resourceVersion": "0"} if from_cache else None
    try:
        return await client.request("GET", path, params=params, accept=METADATA_ONLY)
    except NotFound:
        return None
