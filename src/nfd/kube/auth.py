"""Provides a kubeconfig user's credentials, and renews them when client-go would."""

import asyncio
import base64
import contextlib
import math
import ssl
import time
import urllib.parse
from dataclasses import dataclass, field

import msgspec

from nfd.formats import yaml
from nfd.formats.errors import FormatError, InputError, UserError, quote
from nfd.kube.config import AuthProvider, RestConfig, User
from nfd.kube.exec_plugin import run_plugin
from nfd.kube.tls import TlsConfig, read_pem

REREAD_SECONDS = 60.0


@dataclass(frozen=True)
class Credentials:
    """What a request authenticates with. `tls` holds the client certificate, if there is one."""

    tls: ssl.SSLContext
    authorization: str = field(default="", repr=False)
    expires: float = field(default=math.inf, compare=False)


class Authenticator:
    """Caches a user's credentials. Concurrent requests share one renewal, and so one run of a plugin."""

    def __init__(self, config: RestConfig, tls: TlsConfig) -> None:
        self._config, self._user, self._tls = config, config.user, tls
        self.anonymous = Credentials(tls.context())
        self._key_pair, self._context = (b"", b""), self.anonymous.tls
        self._use_key_pair(*_read_key_pair(self._user))
        self._token = self._user.token
        self._cached: Credentials | None = None
        self._renewal: asyncio.Future[Credentials] | None = None

    async def credentials(self) -> Credentials:
        """Returns credentials that have not expired, or raises UserError."""
        if self._cached and time.time() < self._cached.expires:
            return self._cached
        if not self._renewal or self._renewal.done():
            self._renewal = asyncio.ensure_future(self._renew())
        # A request that is cancelled must not end the plugin that other requests wait for.
        return await asyncio.shield(self._renewal)

    def invalidate(self, rejected: Credentials) -> None:
        """Drops credentials that the server has answered with 401, unless they have been renewed since."""
        if self._cached is rejected:
            self._cached = None

    async def close(self) -> None:
        if self._renewal:
            self._renewal.cancel()
            await asyncio.gather(self._renewal, return_exceptions=True)

    async def _renew(self) -> Credentials:
        user = self._user
        has_static = user.token or user.token_file or user.username or user.has_certificate
        self._cached = await self._from_plugin() if user.exec and not has_static else self._from_kubeconfig()
        return self._cached

    async def _from_plugin(self) -> Credentials:
        assert self._user.exec
        status = await run_plugin(self._user.exec, self._config.cluster, self._tls.ca)
        try:
            self._use_key_pair(status.client_certificate_data.encode(), status.client_key_data.encode())
            expires = status.expiration_timestamp.timestamp() if status.expiration_timestamp else math.inf
            return Credentials(self._context, _bearer(status.token), expires)
        except FormatError as error:
            raise UserError(f"the credential plugin {self._user.exec.command} failed: {error}") from None

    def _from_kubeconfig(self) -> Credentials:
        """Reads the user's files again. One that is caught in the middle of a rotation keeps its last good content."""
        user, expires = self._user, time.time() + REREAD_SECONDS
        with contextlib.suppress(UserError):
            self._use_key_pair(*_read_key_pair(user))
        if user.token_file:
            try:
                self._token = read_token(user.token_file)
            except InputError:
                if not self._token:
                    raise
        if user.username:
            return Credentials(self._context, basic_authorization(user.username, user.password), expires)
        if user.auth_provider and not self._token:
            token, token_expires = _oidc_token(user.auth_provider)
            return Credentials(self._context, _bearer(token), min(expires, token_expires))
        return Credentials(self._context, _bearer(self._token), expires)

    def _use_key_pair(self, certificate: bytes, key: bytes) -> None:
        """Keeps the TLS context while the pair is unchanged, because connections are pooled by context."""
        if (certificate, key) != self._key_pair:
            self._context = self._tls.context(certificate, key)
            self._key_pair = certificate, key


def read_token(path: str) -> str:
    token = yaml.read_file(path).decode("utf-8-sig", "replace").strip()
    if not token or not token.isascii() or not token.isprintable():
        raise InputError(path, "expected a bearer token, on one line")
    return token


def basic_authorization(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode(errors="surrogateescape")).decode()


def impersonation_headers(user: User) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.as_user)] if user.as_user else []
    if user.as_uid:
        headers.append(("Impersonate-Uid", user.as_uid))
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        name = "Impersonate-Extra-" + urllib.parse.quote(key, safe="!#$&'*+^`|")
        headers += [(name, value) for value in values]
    if not all(value.isprintable() for _, value in headers):
        raise FormatError("as, as-uid, as-groups and as-user-extra must not contain control characters")
    return headers


def _bearer(token: str) -> str:
    if not (token := token.strip()).isprintable():
        raise FormatError("the token contains a line break or another control character")
    return f"Bearer {token}" if token else ""


def _read_key_pair(user: User) -> tuple[bytes, bytes]:
    if not user.has_certificate:
        return b"", b""
    certificate = read_pem("client-certificate", user.client_certificate, user.client_certificate_data)
    if not certificate:
        raise FormatError("the client certificate is empty")
    return certificate, read_pem("client-key", user.client_key, user.client_key_data)


class _Claims(msgspec.Struct):
    exp: float


def _oidc_token(provider: AuthProvider) -> tuple[str, float]:
    """Returns the ID token and the time when it expires. Refreshing it would mean rewriting the kubeconfig."""
    if provider.name != "oidc":
        raise UserError(f"the auth-provider {quote(provider.name)} is not supported; use an exec credential plugin")
    advice = "run any kubectl command to refresh it, or use an exec credential plugin"
    token = (provider.config or {}).get("id-token") or ""
    try:
        _, claims, _ = token.split(".")
        expires = msgspec.json.decode(base64.urlsafe_b64decode(claims + "=="), type=_Claims).exp
    except (ValueError, msgspec.DecodeError):
        raise UserError(f"the OIDC id-token in the kubeconfig is missing or is not a JWT; {advice}") from None
    if expires <= time.time():
        raise UserError(f"the OIDC id-token in the kubeconfig has expired; {advice}")
    return token, expires
