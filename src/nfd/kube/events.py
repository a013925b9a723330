"""Records Events on a best-effort basis: rate limited, dropped when the queue is full, and paused when forbidden."""

import asyncio
import time
from collections import OrderedDict, deque
from typing import NamedTuple

from nfd.daemon import log
from nfd.kube.client import Client
from nfd.kube.errors import ApiError, Conflict, Forbidden

_MAX_QUEUED = 20_000  # Enough for two Events on each of 10,000 Nodes.
_MAX_QUEUED_OTHERS = 500
_SECONDS_APART = 0.04
_PAUSE_WHEN_FORBIDDEN = 600


class Subject(NamedTuple):
    """The object that an Event is about."""

    api_version: str
    kind: str
    name: str
    uid: str
    namespace: str = ""


def node_subject(name: str, uid: str) -> Subject:
    return Subject("v1", "Node", name, uid)


class _Event(NamedTuple):
    subject: Subject
    type: str
    reason: str
    message: str
    time: str
    name: str


class EventRecorder:
    """Sends one Event at a time. Those about Nodes can be many, so all others go ahead of them."""

    def __init__(self, client: Client, component: str) -> None:
        self._client = client
        self._component = component
        self._by_node: OrderedDict[str, list[_Event]] = OrderedDict()
        self._queued_for_nodes = 0
        self._others: deque[_Event] = deque(maxlen=_MAX_QUEUED_OTHERS)
        self._not_empty = asyncio.Event()
        self._is_forbidden = False

    def record(self, subject: Subject, reason: str, message: str, *, is_warning: bool = True, name: str = "") -> None:
        """Queues an Event. One with a `name` is stored only once, whichever leader records it."""
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        event = _Event(subject, "Warning" if is_warning else "Normal", reason, message[:1000], now, name)
        if subject.kind != "Node":
            self._others.append(event)
        elif self._queued_for_nodes < _MAX_QUEUED and not self._is_forbidden:
            self._by_node.setdefault(subject.name, []).append(event)
            self._queued_for_nodes += 1
        self._not_empty.set()

    def forget_node(self, name: str) -> None:
        """Drops the waiting Events of a Node that was deleted."""
        self._queued_for_nodes -= len(self._by_node.pop(name, ()))

    async def run(self) -> None:
        errors = log.TransitionLogger(
            "cannot record Events; logs and metrics have the same information", "recording Events again"
        )
        self._is_forbidden = False  # An earlier term as leader may have ended during the pause.
        while await self._not_empty.wait():
            if not (event := self._next()):
                self._not_empty.clear()
                continue
            try:
                await self._send(event)
                errors.end("events")
            except ApiError as error:
                errors.start("events", err=error)
                # A namespace that is being deleted forbids new objects too, and "default" cannot be deleted.
                self._is_forbidden = isinstance(error, Forbidden) and not event.subject.namespace
            await asyncio.sleep(_PAUSE_WHEN_FORBIDDEN if self._is_forbidden else _SECONDS_APART)
            self._is_forbidden = False

    def _next(self) -> _Event | None:
        if self._others:
            return self._others.popleft()
        for name, events in self._by_node.items():
            if len(events) == 1:
                del self._by_node[name]
            self._queued_for_nodes -= 1
            return events.pop(0)
        return None

    async def _send(self, event: _Event) -> None:
        api_version, kind, name, uid, namespace = event.subject
        body = {
            "metadata": {"name": event.name} if event.name else {"generateName": f"{self._component}-"},
            "involvedObject": {
                "apiVersion": api_version,
                "kind": kind,
                "name": name,
                "uid": uid,
                "namespace": namespace,
            },
            "type": event.type,
            "reason": event.reason,
            "message": event.message,
            "source": {"component": self._component},
            "firstTimestamp": event.time,
            "lastTimestamp": event.time,
            "count": 1,
        }
        # Events about cluster-scoped objects belong in the namespace "default".
        try:
            await self._client.request("POST", f"/api/v1/namespaces/{namespace or 'default'}/events", body)
        except Conflict:
            if not event.name:
                raise
