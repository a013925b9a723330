"""Restarts the scheduler for nodes that join later: the plugin's cache lists the topology objects only at its start.

The scheduler's pod template records the newest object that its pods know, so a restart of this process loses nothing.
All times are the API server's, in a format that sorts as text.
"""

import asyncio
import logging
from dataclasses import dataclass

from nfd.api import names
from nfd.deployer.cluster import Cluster
from nfd.deployer.objects import Json, path_of, title
from nfd.kube.errors import ApiError

KNOWN_UNTIL = f"{names.TRACKING_NAMESPACE}/topologies-known-until"

_POLLS_BETWEEN_RESTARTS = 12
_TIMESTAMP_SECONDS = 1

_log = logging.getLogger(__name__)


def needs_restart(scheduler: Json, newest: str) -> bool:
    """Returns whether a topology object that was created at `newest` may be unknown to the scheduler's pods."""
    known_until = scheduler["spec"]["template"]["metadata"].get("annotations", {}).get(KNOWN_UNTIL)
    return bool(newest > known_until if known_until else newest >= scheduler["metadata"]["creationTimestamp"])


@dataclass(frozen=True)
class Restarter:
    cluster: Cluster
    scheduler: Json
    interval: float

    async def run(self) -> None:
        while True:
            try:
                has_restarted = await self._reconcile()
            except ApiError as error:
                _log.warning(f"cannot check or restart {title(self.scheduler)}: {error}")
                has_restarted = False
            await asyncio.sleep(self.interval * (_POLLS_BETWEEN_RESTARTS if has_restarted else 1))

    async def _reconcile(self) -> bool:
        if not needs_restart(await self.cluster.read(path_of(self.scheduler)), await self._newest()):
            return False
        await asyncio.sleep(self.interval)  # The nodes of a pool come together.
        newest = await self._newest()
        await asyncio.sleep(_TIMESTAMP_SECONDS)  # Then no more objects can get that timestamp.
        template = {"metadata": {"annotations": {KNOWN_UNTIL: newest}}}
        await self.cluster.patch(self.scheduler, {"spec": {"template": template}})
        _log.info(f"restarted {title(self.scheduler)} for the nodes that joined until {newest}")
        return True

    async def _newest(self) -> str:
        topologies = await self.cluster.items(names.TOPOLOGIES, from_cache=True)
        return max((str(topology["metadata"]["creationTimestamp"]) for topology in topologies), default="")
