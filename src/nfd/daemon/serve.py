"""A daemon's life: /healthz and /metrics from the first moment, and a clean end on SIGTERM.

The port is answered from the event loop, so a loop that is stuck fails its probe.
"""

import asyncio
import contextlib
import functools
import signal
import socket
import time
from collections.abc import Awaitable, Callable

from prometheus_client import CollectorRegistry, Gauge, disable_created_metrics, generate_latest

from nfd import VERSION
from nfd.daemon import log
from nfd.formats.errors import UserError

_REQUEST_SECONDS = 10
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def new_registry(prefix: str) -> CollectorRegistry:
    """A registry with `<prefix>_build_info` alone."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    info = Gauge(f"{prefix}_build_info", "Start time, in Unix seconds, by version.", ["version"], registry=registry)
    info.labels(VERSION).set(time.time())
    return registry


def listen(port: int) -> socket.socket:
    """A socket on all addresses."""
    dual = socket.has_dualstack_ipv6()
    try:
        return socket.create_server(("", port), family=socket.AF_INET6 if dual else socket.AF_INET, dualstack_ipv6=dual)
    except OSError as error:
        raise UserError(f"cannot listen on port {port}: {error.strerror}") from None


def run(
    work: Callable[[], Awaitable[None]],
    listener: socket.socket | None = None,
    registry: CollectorRegistry | None = None,
) -> None:
    """Until `work` returns, or SIGTERM or SIGINT cancels it."""
    asyncio.run(_run(work, listener, registry or CollectorRegistry()))


async def _run(
    work: Callable[[], Awaitable[None]], listener: socket.socket | None, registry: CollectorRegistry
) -> None:
    server = listener and await asyncio.start_server(functools.partial(_answer, registry), sock=listener)
    task = asyncio.ensure_future(work())
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    try:
        await task
    except asyncio.CancelledError:
        log.info("stopped by a signal")
    finally:
        if server:
            server.close()


async def _answer(registry: CollectorRegistry, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    gone = (OSError, ValueError, asyncio.IncompleteReadError, asyncio.LimitOverrunError, asyncio.CancelledError)
    with contextlib.closing(writer), contextlib.suppress(*gone):
        async with asyncio.timeout(_REQUEST_SECONDS):
            method, target, _ = (await reader.readuntil(b"\r\n\r\n")).split(b" ", 2)
            status, content_type, body = _page(target.partition(b"?")[0], registry)
            head = f"HTTP/1.1 {status}\r\nContent-Type: {content_type}\r\nContent-Length: {len(body)}\r\n"
            writer.write(f"{head}Connection: close\r\n\r\n".encode() + (b"" if method == b"HEAD" else body))
            await writer.drain()


def _page(path: bytes, registry: CollectorRegistry) -> tuple[str, str, bytes]:
    if path == b"/healthz":
        return "200 OK", "text/plain", b""
    if path == b"/metrics":
        return "200 OK", _METRICS_TYPE, generate_latest(registry)
    return "404 Not Found", "text/plain", b"404 page not found\n"
