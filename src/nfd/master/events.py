"""Warning Events. They are a courtesy: sent slowly, dropped when they pile up, and paused if the role lacks them."""

import asyncio
import contextlib
from datetime import UTC, datetime

from nfd.api.names import API_VERSION
from nfd.daemon import log
from nfd.kube.client import ApiError, Client

_EVENTS = "/api/v1/namespaces/default/events"  # Where those of cluster-scoped objects belong.
_MOST_WAITING = 500
_SECONDS_APART = 0.2
_PAUSE_WHEN_REFUSED = 600


class Events:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._waiting: asyncio.Queue[dict[str, object]] = asyncio.Queue(_MOST_WAITING)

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
            self._waiting.put_nowait(event)

    async def run(self) -> None:
        problems = log.TransitionLogger(
            "cannot record Events; logs and metrics tell the same", "recording Events again"
        )
        while True:
            pause = _SECONDS_APART
            try:
                await self._client.request("POST", _EVENTS, await self._waiting.get())
                problems.end("events")
            except ApiError as error:
                problems.start("events", err=error)
                pause = _PAUSE_WHEN_REFUSED if error.status == 403 else pause
            await asyncio.sleep(pause)
