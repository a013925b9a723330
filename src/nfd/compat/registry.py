"""Requests to one repository of an OCI registry: retries, redirects, size limits and authentication.

Credentials go to the registry and to the token service that the registry itself names, and nowhere else.
"""

import asyncio
import base64
import contextlib
import re
from dataclasses import dataclass, field
from typing import TypeVar

import httpx2
import msgspec

from nfd import VERSION
from nfd.compat.errors import NotFound, RegistryError
from nfd.compat.reference import Reference
from nfd.formats.errors import quote

T = TypeVar("T")

MAX_BYTES = 4 * 2**20
MAX_REDIRECTS = 10
RETRY_DELAYS = (0.25, 0.5, 1.0, 2.0, 3.0)
SILENCE_SECONDS = 15.0

_PARAMETER = re.compile(r'\b(\w++)\s*=\s*(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*))')
_TOKEN = re.compile("[!-~]+")


@dataclass(frozen=True)
class Credentials:
    username: str = ""
    password: str = field(default="", repr=False)
    token: str = field(default="", repr=False)

    @property
    def basic(self) -> str | None:
        pair = f"{self.username}:{self.password}".encode(errors="surrogateescape")
        return "Basic " + base64.b64encode(pair).decode() if self.username and self.password else None


@dataclass(frozen=True)
class Reply:
    response: httpx2.Response
    body: bytes

    def header(self, name: str) -> str:
        return str(self.response.headers.get(name, ""))

    @property
    def next_page(self) -> str | None:
        link = self.response.links.get("next")
        return str(self.response.url.join(link["url"])) if link else None

    def decode(self, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.body, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise RegistryError(f"{_describe(self.response.request)}: unexpected reply: {error}") from None

    def or_raise(self) -> "Reply":
        status = self.response.status_code
        if status == 200:
            return self
        message = f"{_describe(self.response.request)}: {status} {httpx2.codes.get_reason_phrase(status)}"
        with contextlib.suppress(RegistryError):
            message += "".join(f": {quote(each.message, 300)}" for each in self.decode(_Refusal).errors[:3])
        raise NotFound(message) if status == 404 else RegistryError(message)


class _Complaint(msgspec.Struct):
    message: str


class _Refusal(msgspec.Struct):
    errors: list[_Complaint]


class _Grant(msgspec.Struct):
    access_token: str | None = None
    token: str | None = None


class Repository:
    """An asynchronous context manager. Its failures are RegistryError."""

    def __init__(self, image: Reference, credentials: Credentials, *, plain_http: bool) -> None:
        self._root = f"{'http' if plain_http else 'https'}://{image.host}/v2/{image.repository}/"
        self._scope = f"repository:{image.repository}:pull"
        self._credentials = credentials
        self._authorization: str | None = None

    async def __aenter__(self) -> "Repository":
        headers = {"User-Agent": f"pynfd/{VERSION}", "Accept-Encoding": "identity"}
        try:
            self._client = httpx2.AsyncClient(headers=headers, timeout=SILENCE_SECONDS)
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            raise RegistryError(f"cannot use the environment's SSL_CERT_FILE or proxy: {error}") from None
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        await self._client.aclose()
        # URLs come from the user, from links, from redirects and from challenges.
        if isinstance(error, httpx2.InvalidURL | UnicodeError):
            raise RegistryError(f"invalid URL: {error}") from None

    async def request(self, method: str, path: str, accept: str = "*/*") -> Reply:
        """`path` is below the repository, or a whole URL."""
        url = httpx2.URL(self._root).join(path)
        reply = await self._send(method, url, self._authorization if self._is_own(url) else None, accept)
        if reply.response.status_code == 401 and self._is_own(url) and self._is_own(reply.response.url):
            self._authorization = await self._answer(reply)
            reply = await self._send(method, url, self._authorization, accept)
        return reply.or_raise()

    def _is_own(self, url: httpx2.URL) -> bool:
        return url.origin == httpx2.URL(self._root).origin

    async def _answer(self, refusal: Reply) -> str:
        scheme, _, rest = refusal.header("WWW-Authenticate").partition(" ")
        if scheme.lower() == "basic" and self._credentials.basic:
            return self._credentials.basic
        if scheme.lower() == "basic":
            raise RegistryError("the registry asks for --registry-username and --registry-password-stdin")
        if scheme.lower() != "bearer":
            raise RegistryError(f"the registry asks for the unknown authentication scheme {quote(scheme)}")
        challenge = {
            name.lower(): re.sub(r"\\(.)", r"\1", quoted) or bare for name, quoted, bare in _PARAMETER.findall(rest)
        }
        token = self._credentials.token or await self._fetch_token(challenge)
        if not _TOKEN.fullmatch(token):
            raise RegistryError("the token is empty, or is not one word of ASCII")
        return f"Bearer {token}"

    async def _fetch_token(self, challenge: dict[str, str]) -> str:
        realm = httpx2.URL(challenge.get("realm", ""))
        if realm.scheme not in ("https", httpx2.URL(self._root).scheme):
            raise RegistryError(f"the registry's token service, {quote(str(realm))}, is not an https URL")
        query = {"scope": challenge.get("scope", "").split() or [self._scope], "service": challenge.get("service")}
        url = realm.copy_merge_params({name: value for name, value in query.items() if value})
        try:
            grant = (await self._send("GET", url, self._credentials.basic)).or_raise().decode(_Grant)
        except NotFound as error:
            raise RegistryError(str(error)) from None  # It says nothing about the image.
        return grant.access_token or grant.token or ""

    async def _send(self, method: str, url: httpx2.URL, authorization: str | None, accept: str = "*/*") -> Reply:
        headers = {"Accept": accept} | ({"Authorization": authorization} if authorization else {})
        request = self._client.build_request(method, url, headers=headers)
        for _ in range(1 + MAX_REDIRECTS):
            try:
                reply = await self._with_retries(request)
            except httpx2.HTTPError as error:
                hint = "; if it speaks HTTP, add --plain-http" * bool(
                    re.search("WRONG_VERSION|RECORD_LAYER", str(error))
                )
                raise RegistryError(f"{_describe(request)}: {str(error) or type(error).__name__}{hint}") from None
            if not reply.response.next_request:
                return reply
            request = reply.response.next_request  # Without the credentials, if it leaves the origin.
        raise RegistryError(f"{_describe(request)}: more than {MAX_REDIRECTS} redirects")

    async def _with_retries(self, request: httpx2.Request) -> Reply:
        for delay in RETRY_DELAYS:
            with contextlib.suppress(httpx2.TimeoutException):
                reply = await self._once(request)
                if reply.response.status_code not in (408, 429) and not reply.response.is_server_error:
                    return reply
                if re.fullmatch("[0-9]{1,9}", asked := reply.header("Retry-After")):
                    delay = max(delay, min(int(asked), RETRY_DELAYS[-1]))
            await asyncio.sleep(delay)
        return await self._once(request)

    async def _once(self, request: httpx2.Request) -> Reply:
        if not 0 <= (request.url.port or 0) <= 65535:
            raise RegistryError(f"{_describe(request)}: invalid port")
        body = bytearray()
        async with contextlib.aclosing(await self._client.send(request, stream=True)) as response:
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MAX_BYTES:
                    raise RegistryError(f"{_describe(request)}: the reply is larger than {MAX_BYTES >> 20} MiB")
        return Reply(response, bytes(body))


def _describe(request: httpx2.Request) -> str:
    """Without the query: after a redirect to a storage service, that holds a signature."""
    url = request.url
    return f"{request.method} {url.scheme}://{url.netloc.decode()}{url.raw_path.decode().partition('?')[0][:300]}"
