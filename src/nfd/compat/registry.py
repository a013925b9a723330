"""Sends requests to one repository of an OCI registry, with retries, redirects, size limits and authentication.

Credentials go to the registry and to the token service that the registry itself names, and nowhere else.
"""

import asyncio
import contextlib
import re
from dataclasses import dataclass, field
from http.client import responses
from typing import TypeVar
from urllib.parse import urlencode

import msgspec
from yarl import URL

from nfd.compat.reference import Reference
from nfd.formats.errors import UserError, printable, quote
from nfd.kube import transport
from nfd.kube.auth import basic_authorization
from nfd.kube.tls import TlsConfig
from nfd.kube.transport import MAX_REDIRECTS, Headers, TransportError

T = TypeVar("T")

MAX_BYTES = 4 * 2**20
RETRY_DELAYS = (0.25, 0.5, 1.0, 2.0, 3.0)
SILENCE_SECONDS = 15.0

_PARAMETER = re.compile(r'\b(\w++)\s*=\s*(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*))')
_NEXT_LINK = re.compile(r'<([^<>]*+)>[^<]*?\brel="?next\b')
_TOKEN = re.compile("[!-~]+")


class RegistryError(UserError):
    pass


class NotFound(RegistryError):
    pass


@dataclass(frozen=True)
class Credentials:
    username: str = ""
    password: str = field(default="", repr=False)
    token: str = field(default="", repr=False)

    @property
    def basic(self) -> str | None:
        return basic_authorization(self.username, self.password) if self.username and self.password else None


@dataclass(frozen=True)
class Reply:
    response: transport.Response
    body: bytes

    def header(self, name: str) -> str:
        return self.response.headers.get(name, "")

    @property
    def next_page(self) -> str | None:
        link = _NEXT_LINK.search(", ".join(self.response.headers.getall("Link", ())))
        return str(transport.resolve(self.response.url, link[1])) if link else None

    @property
    def request_line(self) -> str:
        return _request_line(self.response.method, self.response.url)

    def decode(self, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.body, type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise RegistryError(f"{self.request_line}: unexpected reply: {error}") from None

    def or_raise(self) -> "Reply":
        status = self.response.status
        if status == 200:
            return self
        message = f"{self.request_line}: {status} {responses.get(status, '')}"
        with contextlib.suppress(RegistryError):
            message += "".join(f": {quote(each.message, 300)}" for each in self.decode(_ErrorResponse).errors[:3])
        raise NotFound(message) if status == 404 else RegistryError(message)


class _ErrorDetail(msgspec.Struct):
    message: str


class _ErrorResponse(msgspec.Struct):
    errors: list[_ErrorDetail]


class _TokenResponse(msgspec.Struct):
    access_token: str | None = None
    token: str | None = None


class Repository:
    """Reads one repository. It raises RegistryError, or TransportError for an invalid URL."""

    def __init__(self, image: Reference, credentials: Credentials, *, plain_http: bool) -> None:
        self._root = transport.resolve(
            URL(), f"{'http' if plain_http else 'https'}://{image.host}/v2/{image.repository}/"
        )
        self._scope = f"repository:{image.repository}:pull"
        self._credentials = credentials
        self._authorization: str | None = None
        self._transport, self._tls = transport.Transport(), TlsConfig().context()

    async def __aenter__(self) -> "Repository":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.__aexit__()

    async def request(self, method: str, path: str, accept: str = "*/*") -> Reply:
        """Returns the reply for `path`, which is relative to the repository or a whole URL."""
        url = transport.resolve(self._root, path)
        reply = await self._send(method, url, self._authorization if self._is_registry(url) else None, accept)
        if reply.response.status == 401 and self._is_registry(url) and self._is_registry(reply.response.url):
            self._authorization = await self._authorize(reply)
            reply = await self._send(method, url, self._authorization, accept)
        return reply.or_raise()

    def _is_registry(self, url: URL) -> bool:
        return transport.origin(url) == transport.origin(self._root)

    async def _authorize(self, unauthorized: Reply) -> str:
        scheme, _, rest = unauthorized.header("WWW-Authenticate").partition(" ")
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
        realm = challenge.get("realm", "")
        if not realm.lower().startswith(("https://", f"{self._root.scheme}://")):
            raise RegistryError(f"the registry's token service, {quote(realm)}, is not an https URL")
        query = {"scope": challenge.get("scope", "").split() or [self._scope], "service": challenge.get("service")}
        encoded = urlencode({name: value for name, value in query.items() if value}, doseq=True, errors="replace")
        url = transport.resolve(self._root, f"{realm}{'&' if '?' in realm else '?'}{encoded}")
        try:
            tokens = (await self._send("GET", url, self._credentials.basic)).or_raise().decode(_TokenResponse)
        except NotFound as error:
            raise RegistryError(str(error)) from None  # This 404 does not mean that the image is missing.
        return tokens.access_token or tokens.token or ""

    async def _send(self, method: str, url: URL, authorization: str | None, accept: str = "*/*") -> Reply:
        """Follows redirects. The credentials are dropped at the first that leaves the origin."""
        for _ in range(1 + MAX_REDIRECTS):
            headers = [("Accept", accept), ("Authorization", authorization)] if authorization else [("Accept", accept)]
            try:
                reply = await self._send_with_retries(method, url, headers)
            except TransportError as error:
                hint = "; if it speaks HTTP, add --plain-http" if isinstance(error, transport.NotTls) else ""
                raise RegistryError(f"{_request_line(method, url)}: {error}{hint}") from None
            if not (target := transport.redirect_target(reply.response)):
                return reply
            if transport.origin(target) != transport.origin(url):
                authorization = None
            url = target
        raise RegistryError(f"{_request_line(method, url)}: more than {MAX_REDIRECTS} redirects")

    async def _send_with_retries(self, method: str, url: URL, headers: Headers) -> Reply:
        for delay in RETRY_DELAYS:
            with contextlib.suppress(transport.TimedOut):
                reply = await self._send_once(method, url, headers)
                if reply.response.status not in (408, 429) and reply.response.status < 500:
                    return reply
                if re.fullmatch("[0-9]{1,9}", retry_after := reply.header("Retry-After")):
                    delay = max(delay, min(int(retry_after), RETRY_DELAYS[-1]))
            await asyncio.sleep(delay)
        return await self._send_once(method, url, headers)

    async def _send_once(self, method: str, url: URL, headers: Headers) -> Reply:
        async with self._transport.open(method, url, headers, self._tls, SILENCE_SECONDS) as response:
            return Reply(response, await transport.read_body(response, MAX_BYTES))


def _request_line(method: str, url: URL) -> str:
    """Returns the method and URL without the query, which holds a signature after a redirect to a storage service."""
    return printable(f"{method} {url.origin()}{url.raw_path[:300]}")
