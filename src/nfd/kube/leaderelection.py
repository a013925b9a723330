"""Leader election on a Lease, by client-go's rules, so that replicas of either kind can run side by side."""

import asyncio
import contextlib
import random
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec

from nfd.kube.client import Client
from nfd.kube.errors import ApiError

_RELEASE_SECONDS = 2

Json = dict[str, Any]


@dataclass(frozen=True)
class LeaderElectionConfig:
    lease_duration: float
    renew_deadline: float
    retry_period: float


def acquire_or_renew(spec: Json | None, identity: str, unchanged_for: float, duration: float, now: str) -> Json | None:
    """Returns the spec that acquires or renews the Lease, or None while another holds it.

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
    """Competes for a Lease. `on_error` is called for every failed attempt, and with None for every other one."""

    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        identity: str,
        config: LeaderElectionConfig,
        on_error: Callable[[ApiError | None], None],
    ) -> None:
        self._client, self._name, self._identity, self._config, self._on_error = (
            client,
            name,
            identity,
            config,
            on_error,
        )
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._observed: Json | None = None
        self._observed_at = 0.0

    async def run(self, lead: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """Runs `lead` while this replica holds the Lease, and releases the Lease at the end."""
        try:
            while True:
                while (since := await self._attempt()) is None:
                    await asyncio.sleep(self._config.retry_period * random.uniform(1, 2.2))
                async with asyncio.TaskGroup() as tasks:
                    leading = tasks.create_task(lead())
                    await self._renew(since)
                    leading.cancel()
        finally:
            await self._release()

    async def _renew(self, since: float) -> None:
        """Returns when another holds the Lease, or the deadline has passed since the last renewal was sent."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(since + self._config.renew_deadline) as deadline:
                while (self._observed or {}).get("holderIdentity") in (self._identity, None):
                    await asyncio.sleep(min(self._config.retry_period, self._config.renew_deadline / 2))
                    if (renewed := await self._attempt()) is not None:
                        deadline.reschedule(renewed + self._config.renew_deadline)

    async def _attempt(self) -> float | None:
        """Tries to acquire or renew the Lease. On success it returns the time at which the attempt began."""
        loop = asyncio.get_running_loop()
        began = loop.time()
        try:
            async with asyncio.timeout(self._config.renew_deadline):
                lease = await self._read()
                spec = lease and lease.get("spec", {})
                if spec != self._observed:
                    self._observed, self._observed_at = spec, loop.time()
                desired = acquire_or_renew(
                    spec, self._identity, loop.time() - self._observed_at, self._config.lease_duration, _now()
                )
                if desired:
                    await self._write(lease, desired)
                    self._observed = desired
        except TimeoutError:
            self._on_error(ApiError(0, "the API server did not answer in time"))
            return None
        except ApiError as error:
            self._on_error(None if error.status == 409 else error)
            return None
        self._on_error(None)
        return began if desired else None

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
