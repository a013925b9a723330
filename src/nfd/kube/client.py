"""Requests to the API server. Replies are raw bytes, so that callers decode only what they read."""

import asyncio
import contextlib
import io
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from typing import Self

import httpx2
import msgspec
from lightkube.core.exceptions import ConfigError

from nfd.formats.errors import UserError, printable
from nfd.kube.config import RestConfig
from nfd.kube.transport import TransportFactory, http_client

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"

REQUEST_SECONDS = 70  # The API server gives up after 60.
_CONNECT_SECONDS = 10
_THROTTLED_RETRIES = 5
_LONGEST_RETRY_AFTER = 60

Params = Mapping[str, str | int]


class ApiError(UserError):
    """A refusal, or with status 0 no answer at all."""

    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(printable(f"{message[:1000]} (HTTP {status})" if status else message))
        self.status, self.retry_after = status, retry_after


class Status(msgspec.Struct):
    code: int = 0
    message: str = ""


class _ListMetadata(msgspec.Struct, rename={"resource_version": "resourceVersion", "next_page": "continue"}):
    resource_version: str = ""
    next_page: str = ""


class Page(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw] | None = None
    """Views that keep the whole page alive: copy what is kept."""


def metadata_only(kind: str) -> str:
    return f"{JSON};as={kind};g=meta.k8s.io;v=v1"


class Client:
    def __init__(self, target: RestConfig, transport: TransportFactory | None = None) -> None:
        self.server = target.config.cluster.server
        self._http = http_client(target, transport)
        self._extensions = {"sni_hostname": target.tls_server_name} if target.tls_server_name else {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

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
        """The reply's body, or ApiError. A `body` that is not bytes is sent as JSON. 429 is waited out a few times."""
        content = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        headers = {"Accept": accept, "Content-Type": content_type}
        retries = _THROTTLED_RETRIES
        while True:
            try:
                async with self._open(method, path, params, headers, content, REQUEST_SECONDS) as response:
                    reply = io.BytesIO()  # Joining the chunks would hold a large page twice.
                    async for chunk in response.aiter_bytes():
                        reply.write(chunk)
                    return reply.getvalue()
            except ApiError as error:
                if error.status != 429 or not retries:
                    raise
                retries -= 1
                await asyncio.sleep(error.retry_after or 1)

    async def get(self, path: str) -> bytes | None:
        """None if there is no such object."""
        try:
            return await self.request("GET", path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def patch(self, path: str, body: object) -> bytes:
        return await self.request("PATCH", path, body, content_type=MERGE_PATCH)

    async def pages(
        self, path: str, size: int, *, params: Params | None = None, only_metadata: bool = False
    ) -> AsyncIterator[Page]:
        """One consistent, current list. A size of 0 means one page."""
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
        """The lines of a watch, until the server ends it or it has been silent for `idle_seconds`."""
        async with self._open("GET", path, params, {"Accept": accept}, None, idle_seconds) as response:
            opened()
            pending: list[bytes] = []
            with contextlib.suppress(httpx2.ReadTimeout):
                # Not aiter_lines: it also splits at U+0085, which the server sends unescaped.
                async for chunk in response.aiter_bytes():
                    *ends, rest = chunk.split(b"\n")
                    for end in ends:
                        yield b"".join([*pending, end])
                        pending.clear()
                    pending.append(rest)

    @contextlib.asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        params: Params | None,
        headers: Mapping[str, str],
        content: bytes | None,
        seconds: float,
    ) -> AsyncIterator[httpx2.Response]:
        timeout = httpx2.Timeout(seconds, connect=_CONNECT_SECONDS)
        try:
            async with self._http.stream(
                method,
                self.server.rstrip("/") + path,  # httpx2 would parse a relative one three times.
                params=params,
                headers=headers,
                content=content,
                timeout=timeout,
                extensions=self._extensions,
            ) as response:
                if not response.is_success:
                    await response.aread()
                    raise _refusal(response)
                yield response
        except ApiError:
            raise
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ConfigError, UserError) as error:
            raise ApiError(0, f"cannot reach {self.server}: {str(error) or type(error).__name__}") from None


def _refusal(response: httpx2.Response) -> ApiError:
    try:
        message = msgspec.json.decode(response.content, type=Status).message
    except msgspec.DecodeError:
        message = response.text.strip()
    wait = response.headers.get("Retry-After", "")
    retry_after = min(int(wait), _LONGEST_RETRY_AFTER) if wait.isdecimal() else 0
    return ApiError(response.status_code, message or response.reason_phrase, retry_after)
