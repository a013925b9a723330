"""Leader election on a Lease, by client-go's rules, so that replicas of either kind can run side by side."""

import asyncio
import contextlib
import random
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec

from nfd.kube.client import ApiError, Client

_RELEASE_SECONDS = 2

Json = dict[str, Any]


@dataclass(frozen=True)
class LeaderElectionConfig:
    lease_duration: float
    renew_deadline: float
    retry_period: float


def claim(spec: Json | None, identity: str, unchanged_for: float, duration: float, now: str) -> Json | None:
    """The spec that takes or renews the Lease, or None while another holds it.

    Clocks differ, so `renewTime` is never read: a holder is dead once the record has not changed for its duration.
    """
    taken = {"holderIdentity": identity, "leaseDurationSeconds": int(duration), "renewTime": now}
    if spec is None:
        return taken | {"acquireTime": now, "leaseTransitions": 0}
    holder = spec.get("holderIdentity")
    if holder == identity:
        return spec | taken
    if holder and unchanged_for < spec.get("leaseDurationSeconds", 0):
        return None
    return spec | taken | {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", 0) + 1}


class LeaderElector:
    """`health(error)` hears of every failure and, with None, success."""

    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        identity: str,
        timing: LeaderElectionConfig,
        health: Callable[[ApiError | None], None],
    ) -> None:
        self._client, self._name, self._identity, self._timing, self._health = client, name, identity, timing, health
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._seen: Json | None = None
        self._seen_at = 0.0

    async def run(self, lead: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Runs `lead` whenever the Lease is ours, and cancels it when it is lost. At the end, releases it."""
        try:
            while True:
                while (since := await self._attempt()) is None:
                    await asyncio.sleep(self._timing.retry_period * random.uniform(1, 2.2))
                async with asyncio.TaskGroup() as tasks:
                    leading = tasks.create_task(lead())
                    await self._renew(since)
                    leading.cancel()
        finally:
            await self._release()

    async def _renew(self, since: float) -> None:
        """Returns when another holds the Lease, or the deadline has passed since the last renewal was sent."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(since + self._timing.renew_deadline) as deadline:
                while (self._seen or {}).get("holderIdentity") in (self._identity, None):
                    await asyncio.sleep(min(self._timing.retry_period, self._timing.renew_deadline / 2))
                    if (renewed := await self._attempt()) is not None:
                        deadline.reschedule(renewed + self._timing.renew_deadline)

    async def _attempt(self) -> float | None:
        """When the attempt began, if the Lease is ours."""
        loop = asyncio.get_running_loop()
        began = loop.time()
        try:
            async with asyncio.timeout(self._timing.renew_deadline):
                lease = await self._read()
                spec = lease and lease.get("spec", {})
                if spec != self._seen:
                    self._seen, self._seen_at = spec, loop.time()
                wanted = claim(spec, self._identity, loop.time() - self._seen_at, self._timing.lease_duration, _now())
                if wanted:
                    await self._write(lease, wanted)
                    self._seen = wanted
        except TimeoutError:
            self._health(ApiError(0, "the API server did not answer in time"))
            return None
        except ApiError as error:
            self._health(None if error.status == 409 else error)
            return None
        self._health(None)
        return began if wanted else None

    async def _release(self) -> None:
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_RELEASE_SECONDS):
                lease = await self._read()
                if lease and lease.get("spec", {}).get("holderIdentity") == self._identity:
                    now = _now()
                    free = {"holderIdentity": "", "leaseDurationSeconds": 1, "acquireTime": now, "renewTime": now}
                    await self._write(lease, lease["spec"] | free)

    async def _read(self) -> Json | None:
        body = await self._client.get(f"{self._collection}/{self._name}")
        return None if body is None else msgspec.json.decode(body, type=Json)

    async def _write(self, lease: Json | None, spec: Json) -> None:
        if lease is None:
            await self._client.request("POST", self._collection, {"metadata": {"name": self._name}, "spec": spec})
        else:
            await self._client.request("PUT", f"{self._collection}/{self._name}", lease | {"spec": spec})


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
