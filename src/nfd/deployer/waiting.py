"""Waits until an object is ready or deleted, and logs what blocks it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from nfd.api import names
from nfd.deployer.cluster import Cluster
from nfd.deployer.objects import Json, title
from nfd.formats.duration import format_duration
from nfd.formats.errors import UserError
from nfd.kube.errors import ApiError

WORKLOADS = ("DaemonSet", "Deployment")

_REMINDER_SECONDS = 20
_NOT_OBSERVED = "its controller has not observed the change"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Waiter:
    cluster: Cluster
    interval: float
    timeout: float

    async def until_ready(self, item: Json) -> None:
        await self._until(item, "ready", self._why_not_ready)

    async def until_gone(self, item: Json) -> None:
        await self._until(item, "gone", self._why_not_gone)

    async def _until(self, item: Json, goal: str, why_not: Callable[[Json], Awaitable[str]]) -> None:
        start = reported_at = time.monotonic()
        reported = ""
        while True:
            try:
                state = await why_not(item)
            except ApiError as error:
                state = str(error)
            if not state:
                break
            now = time.monotonic()
            if now - start >= self.timeout:
                raise UserError(f"{title(item)} is not {goal} after {format_duration(self.timeout)}: {state}")
            if state != reported or now - reported_at >= _REMINDER_SECONDS:
                _log.info(f"waiting for {title(item)} ({now - start:.0f}s): {state}")
                reported, reported_at = state, now
            await asyncio.sleep(min(self.interval, start + self.timeout - now))
        if reported:
            _log.info(f"{title(item)} is {goal}")

    async def _why_not_gone(self, item: Json) -> str:
        return "it is still being deleted" if await self.cluster.find(item) else ""

    async def _why_not_ready(self, item: Json) -> str:
        if not (stored := await self.cluster.find(item)):
            return "it does not exist"
        if stored["kind"] not in WORKLOADS:
            return "" if _condition(stored, "Established").get("status") == "True" else "it is not served yet"
        if not (state := rollout_state(stored)):
            return ""
        selector = ",".join(f"{key}={value}" for key, value in stored["spec"]["selector"]["matchLabels"].items())
        collection = names.in_namespace("/api/v1/pods", stored["metadata"]["namespace"])
        pods = await self.cluster.items(collection, selector, only_metadata=False)
        return next((f"{state}; {blocker}" for blocker in map(pod_blocker, pods) if blocker), state)


def rollout_state(workload: Json) -> str:
    """Describes an unfinished rollout. It returns an empty string once every pod is up to date and ready."""
    status, generation = workload.get("status", {}), workload["metadata"]["generation"]
    if status.get("observedGeneration", generation) < generation:
        return _NOT_OBSERVED
    if workload["kind"] == "Deployment":
        desired = workload["spec"]["replicas"]
        ready = status.get("availableReplicas", 0)
        current = status.get("replicas") == status.get("updatedReplicas")
    else:
        desired = status.get("desiredNumberScheduled", 0)
        ready = status.get("numberReady", 0)
        current = generation == 1 or status.get("updatedNumberScheduled") == desired
    if not desired:
        return "no node is to run a pod" if "observedGeneration" in status else _NOT_OBSERVED
    if ready != desired:
        return f"{ready} of {desired} pods are ready"
    return "" if current else "old pods are being replaced"


def pod_blocker(pod: Json) -> str:
    """Returns why the pod is not scheduled or a container is waiting, or an empty string."""
    waiting = [each["state"].get("waiting") for each in pod["status"].get("containerStatuses", [])]
    for cause in (_condition(pod, "PodScheduled"), *filter(None, waiting)):
        if "reason" in cause:
            message = f": {cause['message']}" if cause.get("message") else ""
            return f"pod {pod['metadata']['name']}: {cause['reason']}{message}"
    return ""


def _condition(stored: Json, kind: str) -> Json:
    return next((each for each in stored.get("status", {}).get("conditions") or () if each["type"] == kind), {})
