"""Sends requests to the API server. Replies are raw bytes, so that callers decode only what they read."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from typing import Self

import aiohttp
import msgspec
from yarl import URL

from nfd.formats.errors import FormatError, InputError, UserError, printable
from nfd.kube import transport
from nfd.kube.auth import Authenticator, Credentials, impersonation_headers
from nfd.kube.config import RestConfig
from nfd.kube.errors import ApiError, NotFound, api_error
from nfd.kube.proxy import parse_proxy
from nfd.kube.tls import TlsConfig, read_pem
from nfd.kube.transport import Headers, Response, Transport

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_MERGE_PATCH = "application/strategic-merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

REQUEST_SECONDS = 70  # The API server gives up after 60.
MAX_RETRIES = 10
RETRY_SECONDS = 1.0
_LONGEST_RETRY_AFTER = 60
_MAX_ERROR_BYTES = 4 << 20

Params = Mapping[str, str | int]


class _Retriable(ApiError):
    """A failure after which client-go sends the request again."""


class Status(msgspec.Struct):
    code: int = 0
    message: str = ""


class _ListMetadata(msgspec.Struct, rename={"resource_version": "resourceVersion", "next_page": "continue"}):
    resource_version: str = ""
    next_page: str = ""


class Page(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw] | None = None
    """Each item is a view that keeps the whole page in memory, so copy what you keep."""


def metadata_only(kind: str) -> str:
    """Returns the Accept header that asks for objects without their spec and status."""
    return f"{JSON};as={kind};g=meta.k8s.io;v=v1"


class Client:
    """A connection to one API server. Leaving it as a context manager closes it."""

    def __init__(self, config: RestConfig) -> None:
        cluster = config.cluster
        try:
            url = _server_url(config)
            proxy = parse_proxy(cluster.proxy_url, "proxy-url") if cluster.proxy_url else None
            ca = read_pem("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)
            if cluster.certificate_authority and not ca:
                raise FormatError(f"the certificate authority {cluster.certificate_authority} is empty")
            self._auth = Authenticator(config, TlsConfig(ca, cluster.tls_server_name, cluster.insecure_skip_tls_verify))
            self._impersonation = impersonation_headers(config.user)
        except UserError as error:
            raise InputError(config.source, f"cannot use its server or credentials: {error}") from None
        self.server = str(url).rstrip("/")
        self._origin = transport.origin(url)
        self._encoding = "gzip" if config.gzip else "identity"
        self._transport = Transport(lambda _: proxy) if proxy else Transport()
        self._transport.proxy_for(url)  # An invalid HTTPS_PROXY is an error at start.

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._auth.close()
        await self._transport.__aexit__()

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Params | None = None,
        content_type: str = JSON,
        accept: str = JSON,
    ) -> bytes:
        """Returns the reply's body, or raises ApiError. A `body` that is not bytes is sent as JSON.

        Like client-go, it retries a 429, a 5xx with Retry-After, and a GET whose connection was reset.
        """
        content = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        headers = [("Accept", accept), ("Content-Type", content_type)]
        retries = itertools.count()
        while True:
            try:
                async with self._open(method, path, params, headers, content, REQUEST_SECONDS) as response:
                    return await transport.read_body(response)
            except _Retriable as error:
                if next(retries) == MAX_RETRIES:
                    raise
                await asyncio.sleep(error.retry_after or RETRY_SECONDS)

    async def get(self, path: str) -> bytes | None:
        """Returns the object, or None if it does not exist."""
        try:
            return await self.request("GET", path)
        except NotFound:
            return None

    async def patch(self, path: str, body: object) -> bytes:
        return await self.request("PATCH", path, body, content_type=MERGE_PATCH)

    async def pages(
        self, path: str, size: int, *, params: Params | None = None, only_metadata: bool = False
    ) -> AsyncIterator[Page]:
        """Yields the pages of one consistent, current list. A size of 0 means one page."""
        accept = metadata_only("PartialObjectMetadataList") if only_metadata else JSON
        query = {**(params or {}), **({"limit": size} if size > 0 else {})}
        while True:
            try:
                page = msgspec.json.decode(await self.request("GET", path, params=query, accept=accept), type=Page)
            except msgspec.DecodeError as error:
                raise ApiError(0, f"the reply of {self.server} for {path} is not a list: {error}") from None
            yield page
            if not page.metadata.next_page:
                return
            query["continue"] = page.metadata.next_page
            page.items = None  # Or two pages would be in memory at once.

    async def stream_lines(
        self, path: str, params: Params, accept: str, idle_seconds: float, opened: Callable[[], None]
    ) -> AsyncGenerator[bytes, None]:
        """Yields the lines of a watch, until the server ends it or it has been silent for `idle_seconds`."""
        async with self._open("GET", path, params, [("Accept", accept)], None, idle_seconds) as response:
            opened()
            pending: list[bytes] = []
            with contextlib.suppress(aiohttp.SocketTimeoutError):
                # aiohttp's readline refuses a line as long as a large NodeFeature.
                async for chunk in response.content.iter_any():
                    *ends, rest = chunk.split(b"\n")
                    for end in ends:
                        yield b"".join([*pending, end])
                        pending.clear()
                    pending.append(rest)

    @contextlib.asynccontextmanager
    async def _open(
        self, method: str, path: str, params: Params | None, headers: Headers, body: bytes | None, seconds: float
    ) -> AsyncIterator[Response]:
        """Yields a successful response. It follows redirects, and tries renewed credentials once after a 401."""
        url = URL(self.server + path).extend_query(params or {})
        may_renew = True
        try:
            for _ in range(1 + transport.MAX_REDIRECTS):
                credentials, identity = await self._identity(url)
                all_headers = [*headers, *identity, ("Accept-Encoding", self._encoding)]
                async with self._transport.open(method, url, all_headers, credentials.tls, seconds, body) as response:
                    if 200 <= response.status < 300:
                        yield response
                        return
                    content = await transport.read_body(response, _MAX_ERROR_BYTES)
                # After 301 to 303, Go would turn a write into a GET, which would then look like a successful write.
                if (target := transport.redirect_target(response)) and (method == "GET" or response.status >= 307):
                    url = target
                elif response.status == 401 and may_renew and await self._renew(credentials):
                    may_renew = False
                else:
                    raise _error_in(response, content, self._transport.via(url))
            raise transport.TransportError(f"more than {transport.MAX_REDIRECTS} redirects")
        except transport.TransportError as error:
            is_retriable = method == "GET" and isinstance(error, transport.ConnectionReset)
            raise (_Retriable if is_retriable else ApiError)(0, f"cannot reach {self.server}: {error}") from None

    async def _identity(self, url: URL) -> tuple[Credentials, Headers]:
        """Returns the credentials for a URL, and the headers that say who the user is."""
        if transport.origin(url) != self._origin:
            return self._auth.anonymous, []
        if url.scheme != "https":  # Like kubectl, which sends no credentials in the clear.
            return self._auth.anonymous, self._impersonation
        credentials = await self._credentials()
        if not credentials.authorization:
            return credentials, self._impersonation
        return credentials, [("Authorization", credentials.authorization), *self._impersonation]

    async def _renew(self, rejected: Credentials) -> bool:
        """Reports whether there are now other credentials than those that the server rejected."""
        if rejected is self._auth.anonymous:
            return False
        self._auth.invalidate(rejected)
        return await self._credentials() != rejected

    async def _credentials(self) -> Credentials:
        try:
            return await self._auth.credentials()
        except UserError as error:
            raise ApiError(0, f"cannot get credentials for {self.server}: {error}") from None


def _server_url(config: RestConfig) -> URL:
    """Returns the server's URL with its path prefix. Without a scheme, any TLS setting means https."""
    cluster, server = config.cluster, config.cluster.server
    if "://" not in server:
        has_ca = cluster.certificate_authority or cluster.certificate_authority_data
        is_tls = has_ca or cluster.insecure_skip_tls_verify or config.user.has_certificate
        server = f"https://{server}" if is_tls else f"http://{server}"
    try:
        url = URL(server)
        if url.scheme in ("http", "https") and url.host and url.port:
            return url.with_user(None).with_query(None).with_fragment(None)
        cause = "expected http or https, and a host"
    except ValueError as error:
        cause = printable(str(error))
    raise FormatError(f"the server is not a valid URL: {cause}")


def _error_in(response: Response, content: bytes, via_proxy: str) -> ApiError:
    try:
        message = msgspec.json.decode(content, type=Status).message or response.reason or ""
    except (msgspec.DecodeError, UnicodeError, RecursionError):  # It may be the proxy's own answer.
        message = (content.decode(errors="replace").strip()[:500] or response.reason or "") + via_proxy
    wait = response.headers.get("Retry-After", "")
    has_wait = wait.isdecimal() and len(wait) < 10
    is_retriable = response.status == 429 or (response.status >= 500 and has_wait)
    retry_after = min(int(wait), _LONGEST_RETRY_AFTER) if has_wait else 0
    return (_Retriable if is_retriable else api_error)(response.status, message, retry_after)
