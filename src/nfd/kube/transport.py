"""The authenticated HTTP client. This is the one module that leans on lightkube's unexported adapter."""

import asyncio
import json
import os
import ssl
from collections.abc import AsyncGenerator, Callable
from typing import Any
from urllib.parse import urlsplit

import httpx2
from lightkube.config.client_adapter import user_auth, verify_cluster
from lightkube.core.exceptions import ConfigError

from nfd import VERSION
from nfd.formats.errors import InputError, UserError
from nfd.kube.config import RestConfig

TransportFactory = Callable[[ssl.SSLContext], httpx2.AsyncBaseTransport]


def http_client(target: RestConfig, transport: TransportFactory | None = None) -> httpx2.AsyncClient:
    config = target.config
    assert config.user is not None
    try:
        for url in filter(None, (config.cluster.server, target.proxy_url)):
            _ = urlsplit(url).port  # httpx2 lets a port that is out of range through to the socket.
        tls = verify_cluster(config.cluster, config.user, config.abs_file)
        # Decompressing costs twice as much CPU as everything else that is done with a list.
        headers = {"Accept-Encoding": "identity", "User-Agent": f"pynfd/{VERSION}"}
        return httpx2.AsyncClient(
            base_url=config.cluster.server,
            auth=_ExecPlugin(target.exec_plugin) if target.exec_plugin else user_auth(config.user),
            verify=tls,
            proxy=target.proxy_url,
            transport=transport(tls) if transport and not _is_proxied(target) else None,
            headers=headers,
        )
    except (OSError, ValueError, ConfigError, httpx2.InvalidURL, ImportError) as error:
        raise InputError(target.source, f"cannot use its server or credentials: {error}") from None


def _is_proxied(target: RestConfig) -> bool:
    """A transport of our own would bypass the proxy settings, which only httpx2's follows."""
    return bool(target.proxy_url or os.environ.get("HTTPS_PROXY") or os.environ.get("https_proxy"))


class _ExecPlugin(httpx2.Auth):
    """Tokens from a credential plugin. lightkube's own refuses version v1 and passes no KUBERNETES_EXEC_INFO."""

    def __init__(self, plugin: dict[str, Any]) -> None:
        self._plugin = plugin
        self._token = ""

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
            if (yield request).status_code != 401:
                return
        self._token = await self._ask()
        request.headers["Authorization"] = f"Bearer {self._token}"
        yield request

    async def _ask(self) -> str:
        command, arguments = self._plugin["command"], self._plugin.get("args") or []
        info = {"apiVersion": self._plugin["apiVersion"], "kind": "ExecCredential", "spec": {"interactive": False}}
        env = {**os.environ, "KUBERNETES_EXEC_INFO": json.dumps(info)}
        env |= {each["name"]: each["value"] for each in self._plugin.get("env") or []}
        try:
            process = await asyncio.create_subprocess_exec(command, *arguments, env=env, stdout=asyncio.subprocess.PIPE)
            output, _ = await process.communicate()
            if process.returncode:
                raise UserError(f"the credential plugin {command} ended with status {process.returncode}")
            token = json.loads(output)["status"].get("token")
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise UserError(f"the credential plugin {command} failed: {error}") from None
        if not token:
            raise UserError(
                f"the credential plugin {command} gives no token; client certificates from it are not supported"
            )
        return str(token)
