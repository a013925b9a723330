"""Connects discovery to the publisher, for one pass or until the worker is stopped."""

import asyncio
import contextlib
from collections.abc import Awaitable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from nfd.daemon.inotify import watch_directory
from nfd.daemon.readiness import Readiness
from nfd.discovery.discoverer import select_sources
from nfd.discovery.sources.hardware import neighbors
from nfd.discovery.worker_config import Core, WorkerConfig
from nfd.formats.errors import UserError
from nfd.kube.client import Client
from nfd.kube.errors import Forbidden, NotFound
from nfd.kube.retry import retry_forever
from nfd.worker import schedule
from nfd.worker.device_events import watch_devices
from nfd.worker.discovery_runner import DiscoveryRunner
from nfd.worker.identity import Identity, find_owners
from nfd.worker.publication import Publication
from nfd.worker.publisher import Publisher
from nfd.worker.sharing import SHARED_FEATURES, SharingPublisher

if TYPE_CHECKING:
    from nfd.worker.lldp.listener import LldpListener

_PUBLISHING = "publishing the NodeFeature"


@dataclass(frozen=True)
class Destination:
    client: Client
    identity: Identity

    async def publisher(self, core: Core) -> SharingPublisher:
        owners = await find_owners(self.client, self.identity, core.owners)
        own = Publisher(self.client, self.identity.metadata(owners), core.pod_interfaces)
        shared_features = SHARED_FEATURES if core.share_features else ()
        return SharingPublisher(self.client, own, self.identity.namespace, shared_features)


async def once(runner: DiscoveryRunner, destination: Destination | None, config: WorkerConfig) -> None:
    if not destination:
        await runner.run_pass()
        return
    async with destination.client:
        publisher = await destination.publisher(config.core)
        if stored := await publisher.read_stored():
            runner.seed(stored)
        _lldp_listener(runner, config)  # There is no time to listen, so it supplies the stored neighbours.
        publication = await runner.run_pass()
        if not publication:
            raise UserError(f"{runner.sysfs.problem}, and there is no NodeFeature to take its features from")
        await publisher.publish(publication, schedule.now())


async def run_forever(
    runner: DiscoveryRunner, destination: Destination | None, config: WorkerConfig, readiness: Readiness
) -> None:
    """It is ready after the first publication or, with no destination, after the first discovery."""
    async with destination.client if destination else contextlib.nullcontext():
        publisher = await _connect(runner, destination, config.core) if destination else None
        requests = schedule.PassRequests()
        queue: schedule.LatestValueQueue[Publication] = schedule.LatestValueQueue()

        async def run_passes() -> None:
            async for prefixes in schedule.passes(config.core.interval, requests, runner.next_extra_pass):
                if publication := await runner.run_pass(prefixes):
                    await queue.put(publication)

        async def publish(publication: Publication, now: float) -> float | None:
            readiness.failing(_PUBLISHING)  # Until it has succeeded, so that a request without an answer counts too.
            due = await publisher.publish(publication, now) if publisher else None
            readiness.working(_PUBLISHING)
            readiness.started()
            return due

        # The watches start before the first pass, so that no change falls between them.
        await asyncio.gather(*_watches(runner, config, requests), run_passes(), queue.deliver(publish))


async def _connect(runner: DiscoveryRunner, destination: Destination, core: Core) -> SharingPublisher:
    # A retry cannot bring an owner back. The worker exits, so that its pod restarts visibly.
    publisher = await retry_forever(
        "look up the owners", partial(destination.publisher, core), fatal=(Forbidden, NotFound)
    )
    if stored := await retry_forever("read the stored NodeFeature", publisher.read_stored):
        runner.seed(stored)
    return publisher


def _watches(
    runner: DiscoveryRunner, config: WorkerConfig, requests: schedule.PassRequests
) -> Iterator[Awaitable[None]]:
    """Yields the tasks that ask for a pass between the timed ones."""
    if runner.directory:
        yield watch_directory(runner.directory, partial(requests.add, "local."))
    if config.core.device_events:
        yield watch_devices(runner.host.files, partial(requests.add, schedule.EVERYTHING))
    if listener := _lldp_listener(runner, config):
        yield listener.run(partial(requests.add, neighbors.FEATURE.name))


def _lldp_listener(runner: DiscoveryRunner, config: WorkerConfig) -> "LldpListener | None":
    """Returns a listener that supplies the runner with the neighbours, if LLDP is switched on."""
    lldp = config.sources.hardware.lldp
    if not lldp.enable or not select_sources(config.core.feature_sources, ["hardware"]):
        return None
    from nfd.worker.lldp.listener import LldpListener  # Imported late, so that other workers do not pay for it.

    listener = LldpListener(runner.host.files, lldp.interfaces, runner.stored_result(neighbors.FEATURE))
    runner.supply(neighbors.FEATURE, listener.result)
    return listener
