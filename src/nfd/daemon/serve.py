"""Runs a daemon: it serves /healthz, /readyz and /metrics from the start, and stops cleanly on SIGTERM.

The port is served from the event loop, so a loop that is stuck fails its probe.
"""

import asyncio
import logging
import signal
import socket
import time
from collections.abc import Awaitable, Callable

from aiohttp import web
from prometheus_client import CollectorRegistry, Gauge, disable_created_metrics, generate_latest

from nfd import VERSION
from nfd.daemon import log
from nfd.daemon.readiness import Readiness
from nfd.formats.errors import UserError

_IDLE_SECONDS = 10
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def new_registry(prefix: str) -> CollectorRegistry:
    """Returns a registry with `<prefix>_build_info` alone."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    info = Gauge(f"{prefix}_build_info", "Start time, in Unix seconds, by version.", ["version"], registry=registry)
    info.labels(VERSION).set(time.time())
    return registry


def listen(port: int) -> socket.socket:
    """Returns a socket that listens on all addresses."""
    dual = socket.has_dualstack_ipv6()
    try:
        return socket.create_server(("", port), family=socket.AF_INET6 if dual else socket.AF_INET, dualstack_ipv6=dual)
    except OSError as error:
        raise UserError(f"cannot listen on port {port}: {error.strerror}") from None


def run(
    work: Callable[[], Awaitable[None]],
    listener: socket.socket | None = None,
    registry: CollectorRegistry | None = None,
    readiness: Readiness | None = None,
    why_restart: Callable[[], str | None] = lambda: None,
) -> None:
    """Runs `work` until it returns, or SIGTERM or SIGINT cancels it. /healthz fails while `why_restart` has a cause."""

    async def respond(request: web.BaseRequest) -> web.Response:
        match request.path:
            case "/healthz":
                cause = why_restart()
                return web.Response(status=503, text=f"not healthy: {cause}\n") if cause else web.Response()
            case "/readyz" if readiness:
                problem = readiness.problem()
                return web.Response(status=503, text=f"not ready: {problem}\n") if problem else web.Response()
            case "/metrics" if registry:
                return web.Response(body=generate_latest(registry), headers={"Content-Type": _METRICS_TYPE})
        return web.Response(status=404, text="404 page not found\n")

    async def serve_and_work() -> None:
        loop = asyncio.get_running_loop()
        # aiohttp would log a traceback for each malformed request, such as a port scanner's.
        silent = logging.Logger("http", logging.CRITICAL)
        http = web.Server(respond, access_log=None, logger=silent, keepalive_timeout=_IDLE_SECONDS)
        server = await loop.create_server(http, sock=listener) if listener else None
        task = asyncio.ensure_future(work())
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, task.cancel)
        try:
            await task
        except asyncio.CancelledError:
            log.info("stopped by a signal")
        finally:
            if server:
                server.close()

    asyncio.run(serve_and_work())
