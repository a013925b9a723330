"""Reads a page from the HTTPS port of the local kubelet."""

import asyncio

from yarl import URL

from nfd.formats.errors import InputError, quote
from nfd.kube.tls import TlsConfig
from nfd.kube.transport import Transport, TransportError, read_body

REQUEST_SECONDS = 10
MAX_REPLY_BYTES = 2**20


async def get_from_kubelet(uri: str, token: str) -> bytes:
    """Returns the page. Kubelets sign their own certificates, so none is verified. No proxy or redirect is followed."""
    headers, tls = [("Authorization", f"Bearer {token}")], TlsConfig(insecure=True).context()
    try:
        async with (
            asyncio.timeout(REQUEST_SECONDS),
            Transport(lambda _: None) as transport,
            transport.open("GET", URL(uri), headers, tls, REQUEST_SECONDS) as response,
        ):
            content = await read_body(response, MAX_REPLY_BYTES)
    except TimeoutError:
        raise InputError(uri, f"no reply within {REQUEST_SECONDS} s") from None
    except (TransportError, ValueError) as error:
        raise InputError(uri, f"cannot reach the kubelet: {error}") from None
    if response.status != 200:
        reason = quote(content.decode(errors="replace").strip() or response.reason or "", 300)
        raise InputError(uri, f"the kubelet answered {reason} (HTTP {response.status})")
    return content
