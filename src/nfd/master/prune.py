"""The -prune flag removes the instance's labels, annotations, taints and extended resources from every Node."""

import asyncio

from nfd.api.names import NODES
from nfd.daemon import log
from nfd.engine.condition import condition_patch
from nfd.engine.config import MasterSettings
from nfd.engine.patch import compute_prune_patch, with_version
from nfd.formats.errors import UserError
from nfd.kube.client import STRATEGIC_MERGE_PATCH, Client
from nfd.kube.errors import ApiError
from nfd.master.cache import NODE_PAGE_SIZE, CachedNode, decode_node

_ATTEMPTS = 10


async def prune(client: Client, settings: MasterSettings) -> None:
    """Prunes all Nodes. It continues after a Node that fails, and raises at the end."""
    nodes = [decode_node(raw) async for page in client.pages(NODES, NODE_PAGE_SIZE) for raw in page.items or ()]
    waiting, failed = iter([] if settings.config.no_publish else nodes), []

    async def work() -> None:
        for node in waiting:
            try:
                await _prune_node(client, node, settings)
            except ApiError as error:
                log.error("cannot prune a Node", node=node.key, err=error)
                failed.append(node.key)

    await asyncio.gather(*(work() for _ in range(settings.config.nfd_api_parallelism)))
    if failed:
        raise UserError(f"{len(failed)} of {len(nodes)} Nodes could not be pruned")
    log.info("pruned", nodes=len(nodes), written=not settings.config.no_publish)


async def _prune_node(client: Client, node: CachedNode, settings: MasterSettings) -> None:
    path = f"{NODES}/{node.key}"
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            for subresource, patch in compute_prune_patch(node.unpack(), settings).patches:
                node = decode_node(await client.patch(path + subresource, with_version(patch, node.resource_version)))
            if node.unpack().status.conditions and not settings.instance:
                await client.request(
                    "PATCH", f"{path}/status", condition_patch(None), content_type=STRATEGIC_MERGE_PATCH
                )
            return
        except ApiError as error:
            if error.status not in (404, 409) or not attempts_left:
                raise
        if not (body := await client.get(path)):
            return
        node = decode_node(body)
