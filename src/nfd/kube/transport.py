"""Sends single HTTP requests, directly or through a proxy, for the API server, kubelet and registry clients.

Redirects, retries and credentials are left to those clients, because their rules differ.
"""

import asyncio
import contextlib
import errno
import io
import os
import ssl
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Self

import aiohttp
from aiohttp.http import HttpProcessingError
from yarl import URL

from nfd import VERSION
from nfd.formats.errors import UserError, printable
from nfd.kube.proxy import proxy_from_environment

MAX_REDIRECTS = 10

_CONNECT_SECONDS = 10
_READ_BUFFER_BYTES = 256 << 10
_REDIRECTS = (301, 302, 303, 307, 308)

Headers = Sequence[tuple[str, str]]
Response = aiohttp.ClientResponse
Trust = ssl.SSLContext | aiohttp.Fingerprint
"""How a server is recognised: by who signed its certificate, or by that certificate itself."""


class TransportError(UserError):
    """No complete HTTP reply arrived."""


class TimedOut(TransportError):
    """The server was silent for too long."""


class ConnectionReset(TransportError):
    """The connection was closed before the reply began."""


class NotTls(TransportError):
    """The server answered the start of TLS with something else, as one that speaks plain HTTP does."""


class Untrusted(TransportError):
    """The server's certificate was refused, so nothing was sent."""


class Transport:
    """A pool of connections. `choose_proxy` is asked once for each origin."""

    def __init__(self, choose_proxy: Callable[[URL], URL | None] = proxy_from_environment) -> None:
        self._choose_proxy = choose_proxy
        self._proxies: dict[Origin, URL | None] = {}
        self._sessions: dict[URL | None, aiohttp.ClientSession] = {}
        # aiohttp raises ValueError for a URL or header that it cannot send, and a SOCKS proxy that hangs up, EOFError.
        self._errors: tuple[type[Exception], ...]
        self._errors = (aiohttp.ClientError, HttpProcessingError, OSError, ValueError, EOFError)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    def proxy_for(self, url: URL) -> URL | None:
        if (key := origin(url)) not in self._proxies:
            self._proxies[key] = self._choose_proxy(url)
        return self._proxies[key]

    def via(self, url: URL) -> str:
        """Returns the words that name the URL's proxy in an error message, without its credentials."""
        proxy = self._proxies.get(origin(url))
        return f" (through the proxy {proxy.origin()})" if proxy else ""

    @contextlib.asynccontextmanager
    async def open(
        self, method: str, url: URL, headers: Headers, tls: Trust, seconds: float, body: bytes | None = None
    ) -> AsyncIterator[Response]:
        """Yields the response once its headers have arrived. `seconds` is the longest silence.

        A failure, also one while the caller reads the body, is raised as TransportError.
        """
        try:
            proxy = self.proxy_for(url)
            is_socks = proxy is not None and proxy.scheme.startswith("socks")
            async with asyncio.timeout(seconds):  # aiohttp has no timeout for sending.
                response = await self._session(proxy if is_socks else None).request(
                    method,
                    url,
                    headers=headers,
                    data=body,
                    ssl=tls,
                    proxy=None if is_socks else proxy,
                    allow_redirects=False,
                    timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS, sock_read=seconds),
                )
            async with response:
                yield response
        except self._errors as error:
            raise _error_type(error)(printable(_describe(error)) + self.via(url)) from None

    def _session(self, socks_proxy: URL | None) -> aiohttp.ClientSession:
        if socks_proxy not in self._sessions:
            self._sessions[socks_proxy] = aiohttp.ClientSession(
                connector=self._socks_connector(socks_proxy) if socks_proxy else aiohttp.TCPConnector(limit=0),
                headers={"User-Agent": f"pynfd/{VERSION}", "Accept-Encoding": "identity"},
                cookie_jar=aiohttp.DummyCookieJar(),
                read_bufsize=_READ_BUFFER_BYTES,
            )
        return self._sessions[socks_proxy]

    def _socks_connector(self, proxy: URL) -> aiohttp.TCPConnector:
        import aiohttp_socks as socks  # Few need it, and the daemons' memory is limited.

        self._errors += (socks.ProxyError, socks.ProxyConnectionError, socks.ProxyTimeoutError)
        assert proxy.host and proxy.port
        # As in Go, the proxy resolves the server's name.
        return socks.ProxyConnector(
            proxy.host, proxy.port, username=proxy.user, password=proxy.password, rdns=True, limit=0
        )


Origin = tuple[str, str | None, int | None]


def origin(url: URL) -> Origin:
    """Returns the scheme, host and port. Credentials are sent to one origin only."""
    return url.scheme, url.raw_host, url.port


def redirect_target(response: Response) -> URL | None:
    """Returns the URL that the response redirects to, if it is a redirect."""
    if response.status not in _REDIRECTS or "Location" not in response.headers:
        return None
    return resolve(response.url, response.headers["Location"])


def resolve(base: URL, reference: str) -> URL:
    """Returns the URL that a server's link means. It is not quoted again, which would break a signed query."""
    try:
        url = base.join(URL(reference, encoded=reference.isascii() and " " not in reference))
        if url.scheme in ("http", "https") and url.host and url.port:
            return url.with_user(None)
        cause = "expected http or https, and a host"
    except ValueError as error:
        cause = printable(str(error))
    raise TransportError(f"invalid URL: {cause}")


async def read_body(response: Response, limit: int | None = None) -> bytes:
    content = io.BytesIO()  # Joining the chunks would hold a large reply twice.
    async for chunk in response.content.iter_any():
        content.write(chunk)
        if limit is not None and content.tell() > limit:
            raise TransportError(f"the reply is larger than {limit >> 20} MiB")
    return content.getvalue()


def _error_type(error: Exception) -> type[TransportError]:
    if isinstance(error, aiohttp.ClientConnectorCertificateError | aiohttp.ServerFingerprintMismatch):
        return Untrusted
    cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
    if isinstance(cause, ssl.SSLError) and cause.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return NotTls
    if isinstance(cause, TimeoutError):
        return TimedOut
    is_reset = isinstance(cause, aiohttp.ServerDisconnectedError | ConnectionResetError)
    if is_reset or (isinstance(cause, OSError) and cause.errno in (errno.ECONNRESET, errno.EPIPE)):
        return ConnectionReset
    return TransportError


def _describe(error: BaseException) -> str:
    """Returns the cause in a few words. aiohttp's own texts quote URLs, which may hold a password or a signature."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return _describe(error.certificate_error)
        case aiohttp.ClientConnectorError():
            return _describe(error.os_error)
        case aiohttp.ClientConnectionError(__cause__=TypeError() as cause):
            # Python 3.11.7 raises TypeError while it handles a TLS error inside an https proxy's tunnel.
            return _describe(cause.__context__ or cause)
        case aiohttp.ClientOSError(__cause__=ssl.SSLError() as cause):  # This comes through a SOCKS proxy.
            return _describe(cause)
        case ssl.SSLCertVerificationError():
            return f"the TLS certificate is not trusted: {error.verify_message}"
        case TimeoutError():
            return "timed out"
        case aiohttp.ClientHttpProxyError():
            return f"the proxy answered {error.status} {error.message}"
        case aiohttp.ClientResponseError() | HttpProcessingError():
            return f"the reply is not valid HTTP: {' '.join(error.message.split())[:200]}"
        case aiohttp.ServerDisconnectedError() | ConnectionResetError() | EOFError():
            return "the connection was closed"
        case aiohttp.InvalidURL():
            return "invalid URL"
        case ConnectionError(errno=int(code)):
            return os.strerror(code)
    return str(error) or type(error).__name__
