"""The worker's parts, put together."""

import asyncio
import contextlib
from dataclasses import dataclass

from nfd.api.features import NodeFeatureSpec
from nfd.daemon.inotify import watch_directory
from nfd.kube.client import ApiError, Client
from nfd.worker import schedule
from nfd.worker.config import Core
from nfd.worker.identity import Identity, find_owners
from nfd.worker.observer import Observer
from nfd.worker.publisher import Publisher


@dataclass(frozen=True)
class Destination:
    client: Client
    identity: Identity

    async def publisher(self, core: Core) -> Publisher:
        owners = await find_owners(self.client, self.identity, core.owners)
        return Publisher(self.client, self.identity.metadata(owners), core.pod_interfaces)


async def once(observer: Observer, destination: Destination | None, core: Core) -> None:
    spec = await observer.observe()
    if destination:
        async with destination.client:
            await (await destination.publisher(core)).publish(spec, schedule.now())


async def for_ever(observer: Observer, destination: Destination | None, core: Core, ready: asyncio.Event) -> None:
    """Sets `ready` after the first publication or, with no destination, after the first discovery."""
    outbox: schedule.Outbox[NodeFeatureSpec] = schedule.Outbox()
    async with destination.client if destination else contextlib.nullcontext():
        publisher = None
        if destination:
            publisher = await schedule.persist("look up the owners", lambda: destination.publisher(core), _is_refusal)

        async def publish(spec: NodeFeatureSpec, now: float) -> float | None:
            due = await publisher.publish(spec, now) if publisher else None
            ready.set()
            return due

        await asyncio.gather(_keep_observing(observer, core.interval, outbox), outbox.deliver(publish))


async def _keep_observing(observer: Observer, interval: float | None, outbox: schedule.Outbox[NodeFeatureSpec]) -> None:
    changed = asyncio.Event()

    async def observe() -> None:
        async for only_local in schedule.passes(interval, changed, observer.next_hold_end):
            await outbox.put(await observer.observe(only_local=only_local))

    # The watch starts before the first pass, so that no change falls between them.
    watching = [watch_directory(observer.folder, changed.set)] if observer.folder else []
    await asyncio.gather(*watching, observe())


def _is_refusal(error: ApiError) -> bool:
    """A missing right or a missing owner needs a person, and a pod that restarts gets one's attention."""
    return error.status in (403, 404)
