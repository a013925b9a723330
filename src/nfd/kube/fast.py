"""aiohttp as the transport: half the CPU for a busy client, for 10 MB more. Only the master imports this."""

import ssl
import sys

import httpx2


def transport(tls: ssl.SSLContext) -> httpx2.AsyncBaseTransport:
    # The adapter imports the old httpx too, whose optional command line would bring in rich and pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    from aiohttp import ClientError
    from aiohttp.http import HttpProcessingError
    from httpx_aiohttp.httpx2 import transport as adapter

    # Its table lacks the errors of a reply that is not HTTP, and its 16 kB chunks make a list slow to read.
    adapter.AIOHTTP_EXC_MAP |= dict.fromkeys((ClientError, HttpProcessingError), httpx2.TransportError)
    adapter.AiohttpResponseStream.CHUNK_SIZE = 256 << 10
    return adapter.AiohttpTransport(tls, limits=httpx2.Limits(max_connections=None))
