"""Records Events on a best-effort basis: rate limited, dropped when the queue is full, and paused when forbidden."""

import asyncio
import contextlib
from datetime import UTC, datetime

from nfd.api.names import API_VERSION
from nfd.daemon import log
from nfd.kube.client import ApiError, Client

_EVENTS = "/api/v1/namespaces/default/events"  # Events about cluster-scoped objects belong there.
_MAX_QUEUED = 500
_SECONDS_APART = 0.2
_PAUSE_WHEN_FORBIDDEN = 600


class EventRecorder:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._queue: asyncio.Queue[dict[str, object]] = asyncio.Queue(_MAX_QUEUED)

    def warn(self, kind: str, name: str, uid: str, reason: str, message: str) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        subject = {"apiVersion": "v1" if kind == "Node" else API_VERSION, "kind": kind, "name": name, "uid": uid}
        event = {
            "metadata": {"generateName": "nfd-master-"},
            "involvedObject": subject,
            "type": "Warning",
            "reason": reason,
            "message": message[:1000],
            "source": {"component": "nfd-master"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with contextlib.suppress(asyncio.QueueFull):
            self._queue.put_nowait(event)

    async def run(self) -> None:
        errors = log.TransitionLogger(
            "cannot record Events; logs and metrics have the same information", "recording Events again"
        )
        while True:
            pause = _SECONDS_APART
            try:
                await self._client.request("POST", _EVENTS, await self._queue.get())
                errors.end("events")
            except ApiError as error:
                errors.start("events", err=error)
                pause = _PAUSE_WHEN_FORBIDDEN if error.status == 403 else pause
            await asyncio.sleep(pause)
