"""Runs a kubeconfig's exec credential plugin, by the ExecCredential protocol of client.authentication.k8s.io."""

import asyncio
import base64
import contextlib
import os
import sys
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec

from nfd.formats.errors import FormatError, UserError, quote
from nfd.kube.config import Cluster, ExecConfig

_CLUSTER_EXTENSION = "client.authentication.k8s.io/exec"


class ExecStatus(msgspec.Struct, rename="camel"):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str
    status: dict[str, Any]
    kind: Literal["ExecCredential"] = "ExecCredential"


async def run_plugin(plugin: ExecConfig, cluster: Cluster, ca: bytes) -> ExecStatus:
    """Returns the plugin's credentials, or raises UserError. The plugin's standard error is the user's."""
    name = f"the credential plugin {plugin.command}"
    interactive = plugin.interactive_mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
    if plugin.interactive_mode == "Always" and not interactive:
        raise UserError(f"{name} has interactiveMode: Always, but standard input is not a terminal")
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster, ca)
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    env = {**os.environ, **{each.name: each.value or "" for each in plugin.env}}
    env["KUBERNETES_EXEC_INFO"] = msgspec.json.encode(request).decode()
    try:
        return _parse(await _output(plugin, env, interactive), plugin.api_version)
    except FileNotFoundError:
        hint = " ".join(plugin.install_hint.split()) or "install it, or correct the command in the kubeconfig"
        raise UserError(f"{name} was not found: {hint}") from None
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise UserError(f"{name} failed: {error}") from None


def _cluster_info(cluster: Cluster, ca: bytes) -> dict[str, Any]:
    data = base64.b64encode(ca).decode()
    inlined = msgspec.structs.replace(cluster, certificate_authority="", certificate_authority_data=data, extensions=[])
    config = next((each.extension for each in cluster.extensions if each.name == _CLUSTER_EXTENSION), None)
    return {**msgspec.to_builtins(inlined), "config": config}


async def _output(plugin: ExecConfig, env: dict[str, str], interactive: bool) -> bytes:
    stdin = None if interactive else asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(
        plugin.command, *plugin.args, env=env, stdin=stdin, stdout=asyncio.subprocess.PIPE
    )
    try:
        output, _ = await process.communicate()
    except asyncio.CancelledError:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        raise
    if process.returncode:
        raise FormatError(f"it exited with status {process.returncode}")
    return output


def _parse(output: bytes, api_version: str) -> ExecStatus:
    try:
        reply = msgspec.json.decode(output, type=_ExecCredential)
        status = msgspec.convert({key: value for key, value in reply.status.items() if value is not None}, ExecStatus)
    except msgspec.DecodeError as error:
        raise FormatError(f"its output is not an ExecCredential: {error}") from None
    if reply.api_version != api_version:
        raise FormatError(f"it returned the apiVersion {quote(reply.api_version)}, not {api_version}")
    if bool(status.client_certificate_data) != bool(status.client_key_data):
        raise FormatError("it returned only one of clientCertificateData and clientKeyData")
    if not status.token and not status.client_certificate_data:
        raise FormatError("it returned neither a token nor a client certificate")
    return status
