"""aiohttp as the transport: half the CPU for a busy client, for 14 MB more. Only the master imports this."""

import ssl

import httpx2
from httpx_aiohttp.httpx2 import AiohttpTransport


def transport(tls: ssl.SSLContext) -> httpx2.AsyncBaseTransport:
    return AiohttpTransport(tls, limits=httpx2.Limits(max_connections=None))
