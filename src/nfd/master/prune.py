"""The -prune flag removes what the instance has set from every Node, but for the keys that are in use."""

import asyncio
from collections.abc import Iterable

import msgspec

from nfd.api import names
from nfd.api.meta import PartialObjectMetadata
from nfd.api.shared import is_shared
from nfd.daemon import log
from nfd.engine.condition import condition_patch
from nfd.engine.config import MasterSettings
from nfd.engine.holds.policy import Hold
from nfd.engine.outputs import NOUNS, OutputId
from nfd.engine.patch import with_version
from nfd.engine.prune import Pruning, decide_pruning
from nfd.formats.errors import UserError
from nfd.formats.words import abridged
from nfd.kube.client import STRATEGIC_MERGE_PATCH, Client
from nfd.kube.errors import ApiError, Conflict, Forbidden, NotFound
from nfd.master.cache import NODE_PAGE_SIZE, CachedNode, decode_node
from nfd.master.workloads import WorkloadLister

_ATTEMPTS = 10
_MAX_NAMES = 5


async def prune(client: Client, settings: MasterSettings, *, force: bool) -> None:
    """Prunes all Nodes. It continues after a Node that fails, and raises at the end."""
    nodes = [decode_node(raw) async for page in client.pages(names.NODES, NODE_PAGE_SIZE) for raw in page.items or ()]
    waiting = iter([] if settings.config.no_publish else nodes)
    pruner = _Pruner(client, settings, force)
    failed = []

    async def work() -> None:
        for node in waiting:
            try:
                await pruner.prune(node)
            except ApiError as error:
                log.error("cannot prune a Node", node=node.key, err=error)
                failed.append(node.key)

    await asyncio.gather(*(work() for _ in range(settings.config.nfd_api_parallelism)))
    for (kind, key), holds in sorted(pruner.kept.items()):
        users = sorted({user for hold in holds.values() for user in hold.users})
        log.warning(
            f"keeping the {NOUNS[kind]}, which is in use; -prune -force removes it",
            key=key,
            nodes=abridged(sorted(holds), _MAX_NAMES),
            usedBy=abridged(users, _MAX_NAMES),
        )
    if force and settings.namespace and not settings.config.no_publish:
        await _delete_workers_objects(client, settings.namespace)
    if failed:
        raise UserError(f"{len(failed)} of {len(nodes)} Nodes could not be pruned")
    log.info("pruned", nodes=len(nodes), written=not settings.config.no_publish)


class _Pruner:
    def __init__(self, client: Client, settings: MasterSettings, force: bool) -> None:
        self.kept: dict[OutputId, dict[str, Hold]] = {}
        """The keys that stay, each with its Nodes."""
        self._client = client
        self._settings = settings
        self._force = force
        self._workloads = WorkloadLister(client)

    async def prune(self, node: CachedNode) -> None:
        path = f"{names.NODES}/{node.key}"
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                return await self._attempt(path, node)
            except (NotFound, Conflict):
                if not attempts_left:
                    raise
            if not (body := await self._client.get(path)):
                break
            node = decode_node(body)
        return None

    async def _attempt(self, path: str, node: CachedNode) -> None:
        pruning = await self._decide(node)
        for subresource, patch in pruning.patch.patches:
            node = decode_node(await self._client.patch(path + subresource, with_version(patch, node.resource_version)))
        if node.unpack().status.condition(names.BASELINE_CONDITION) and not self._settings.instance:
            removal = condition_patch(None)
            await self._client.request("PATCH", f"{path}/status", removal, content_type=STRATEGIC_MERGE_PATCH)
        self._note_kept(node.key, pruning.holds.values())

    async def _decide(self, cached: CachedNode) -> Pruning:
        node = cached.unpack()
        workloads = self._workloads.known(changed_at=0)
        while (pruning := decide_pruning(node, self._settings, workloads, force=self._force)).missing_workloads:
            workloads = await self._workloads.add(workloads, pruning.missing_workloads, cached.key, changed_at=0)
        return pruning

    def _note_kept(self, node: str, holds: Iterable[Hold]) -> None:
        for hold in holds:
            self.kept.setdefault(hold.change.output, {})[node] = hold


async def _delete_workers_objects(client: Client, namespace: str) -> None:
    """Deletes the NodeFeatures that outlast their workers for the sake of their history, and the shared ones."""
    collection = names.in_namespace(names.NODE_FEATURES, namespace)
    try:
        pages = client.pages(collection, NODE_PAGE_SIZE, only_metadata=True)
        async for page in pages:
            for raw in page.items or ():
                metadata = msgspec.json.decode(raw, type=PartialObjectMetadata).metadata
                if names.WORKER_VERSION_ANNOTATION in metadata.annotations or is_shared(metadata.labels):
                    await _delete(client, f"{collection}/{metadata.name}")
    except NotFound:
        return  # The CRD is gone, and its objects with it.
    except Forbidden as error:
        log.warning("the workers' NodeFeatures stay, because the role may not delete them", err=error)


async def _delete(client: Client, path: str) -> None:
    try:
        await client.request("DELETE", path)
    except NotFound:
        return  # The garbage collector was quicker.
