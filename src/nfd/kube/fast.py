"""aiohttp as the transport: half the CPU for a busy client, for 10 MB more. Only the master imports this."""

import ssl
import sys

import httpx2


def transport(tls: ssl.SSLContext) -> httpx2.AsyncBaseTransport:
    # The adapter imports the old httpx too, whose optional command line would bring in rich and pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from httpx_aiohttp.httpx2 import AiohttpTransport

    return AiohttpTransport(tls, limits=httpx2.Limits(max_connections=None))
