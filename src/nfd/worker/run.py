"""Connects discovery to the publisher, for one pass or until the worker is stopped."""

import asyncio
import contextlib
from dataclasses import dataclass

from nfd.daemon.inotify import watch_directory
from nfd.daemon.readiness import Readiness
from nfd.discovery.worker_config import Core
from nfd.kube.client import Client
from nfd.kube.errors import Forbidden, NotFound
from nfd.kube.retry import retry_forever
from nfd.worker import schedule
from nfd.worker.discovery_runner import DiscoveryRunner
from nfd.worker.identity import Identity, find_owners
from nfd.worker.publisher import Publication, Publisher
from nfd.worker.sharing import SHARED_FEATURES, SharingPublisher


@dataclass(frozen=True)
class Destination:
    client: Client
    identity: Identity

    async def publisher(self, core: Core) -> SharingPublisher:
        owners = await find_owners(self.client, self.identity, core.owners)
        own = Publisher(self.client, self.identity.metadata(owners), core.pod_interfaces)
        return SharingPublisher(
            self.client, own, self.identity.namespace, SHARED_FEATURES if core.share_features else ()
        )


async def once(runner: DiscoveryRunner, destination: Destination | None, core: Core) -> None:
    if not destination:
        await runner.run_pass()
        return
    async with destination.client:
        publisher = await destination.publisher(core)
        runner.seed(await publisher.read_stored())
        await publisher.publish(await runner.run_pass(), schedule.now())


async def run_forever(
    runner: DiscoveryRunner, destination: Destination | None, core: Core, readiness: Readiness
) -> None:
    """It is ready after the first publication or, with no destination, after the first discovery."""
    queue: schedule.LatestValueQueue[Publication] = schedule.LatestValueQueue()
    async with destination.client if destination else contextlib.nullcontext():
        publisher = None
        if destination:
            # A retry cannot fix those errors. The worker exits, so that its pod restarts visibly.
            publisher = await retry_forever(
                "look up the owners", lambda: destination.publisher(core), fatal=(Forbidden, NotFound)
            )
            runner.seed(await retry_forever("read the stored NodeFeature", publisher.read_stored))

        async def publish(publication: Publication, now: float) -> float | None:
            due = await publisher.publish(publication, now) if publisher else None
            readiness.started()
            return due

        await asyncio.gather(_run_passes(runner, core.interval, queue), queue.deliver(publish))


async def _run_passes(
    runner: DiscoveryRunner, interval: float | None, queue: schedule.LatestValueQueue[Publication]
) -> None:
    changed = asyncio.Event()

    async def run_pass() -> None:
        async for only_local in schedule.passes(interval, changed, runner.next_expiry):
            await queue.put(await runner.run_pass(only_local=only_local))

    # The watch starts before the first pass, so that no change falls between them.
    watching = [watch_directory(runner.directory, changed.set)] if runner.directory else []
    await asyncio.gather(*watching, run_pass())
