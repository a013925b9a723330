"""The command line of nfd-topology-updater, and the wiring of its parts."""

import asyncio
import contextlib
import os
import socket
from pathlib import Path
from typing import Any

from prometheus_client import Counter

from nfd import VERSION
from nfd.api.names import CONFIG_DIRECTORY
from nfd.daemon import flags, log, serve, values
from nfd.formats.duration import parse_duration
from nfd.formats.errors import UserError, quote
from nfd.formats.names import is_dns_subdomain
from nfd.host.locate import open_host
from nfd.kube.client import Client
from nfd.kube.config import SERVICE_ACCOUNT, load_in_cluster_or_file, own_namespace
from nfd.topology.report import EVERY_NAMESPACE, ReportSettings
from nfd.topology_updater.config import read_config
from nfd.topology_updater.kubelet_config import KubeletConfig
from nfd.topology_updater.podresources import PodResources
from nfd.topology_updater.publish import Printer, Publisher
from nfd.topology_updater.scanner import Scanner
from nfd.topology_updater.schedule import scan_for_ever, scan_once

_METRICS = "nfd_topology_updater"
_STATE_FOLDER = "var/lib/kubelet"
_SOCKET = f"{_STATE_FOLDER}/pod-resources/kubelet.sock"


@flags.command("nfd-topology-updater")
@flags.flag("config", str, "The config file.", default=f"{CONFIG_DIRECTORY}/nfd-topology-updater.conf", metavar="FILE")
@flags.flag("kubeconfig", str, "Without it, the pod's service account is used.", default="", metavar="FILE")
@flags.flag("port", values.port, "Of /healthz, /readyz and /metrics.", default="8080", metavar="PORT")
@flags.flag("sleep-interval", parse_duration, "Between scans; 0 for no timer.", default="60s", metavar="DURATION")
@flags.flag("host-root", str, "Where the host's / is. Default: $NFD_HOST_PREFIX, else /.", metavar="DIR")
@flags.flag("kubelet-state-dir", str, f"Watched, unless empty. Default: the host's /{_STATE_FOLDER}.", metavar="DIR")
@flags.flag("podresources-socket", str, f"Default: the host's /{_SOCKET}.", metavar="PATH")
@flags.flag(
    "kubelet-config-uri",
    str,
    "file:///PATH or https://... Default: https://$NODE_ADDRESS:10250/configz.",
    default="",
    metavar="URI",
)
@flags.flag("api-auth-token-file", str, "For an https URI.", default=str(SERVICE_ACCOUNT / "token"), metavar="FILE")
@flags.flag("watch-namespace", str, "Account only this namespace's pods.", default=EVERY_NAMESPACE, metavar="NAME")
@flags.flag("pods-fingerprint", values.boolean, "Publish the fingerprint of the node's pods.", default="true")
@flags.flag("oneshot", values.boolean, "Exit after one scan.", default="false")
@flags.flag("no-publish", values.boolean, "Print the object, and use no cluster.", default="false")
def main(
    config: str,
    kubeconfig: str,
    port: int,
    sleep_interval: float,
    host_root: str | None,
    kubelet_state_dir: str | None,
    podresources_socket: str | None,
    kubelet_config_uri: str,
    api_auth_token_file: str,
    watch_namespace: str,
    pods_fingerprint: bool,
    oneshot: bool,
    no_publish: bool,
    logging_flags: dict[str, Any],
) -> None:
    """Publish what each NUMA zone of the node $NODE_NAME has left, as a NodeResourceTopology.

    \b
    Example:
      NODE_NAME=$(hostname) nfd-topology-updater -no-publish -oneshot \\
        -kubelet-config-uri=file:///var/lib/kubelet/config.yaml
    """
    if not (node := os.environ.get("NODE_NAME")):
        raise UserError("NODE_NAME is not set; it names the object")
    if not no_publish and not is_dns_subdomain(node):
        raise UserError(f"NODE_NAME is {quote(node)}, which cannot be the name of a Node")
    settings = ReportSettings(node, read_config(config).excluded_on(node), watch_namespace, pods_fingerprint)
    files = open_host(host_root).files
    state_folder = files.locate(_STATE_FOLDER) if kubelet_state_dir is None else kubelet_state_dir
    kubelet = PodResources(files.locate(_SOCKET) if podresources_socket is None else podresources_socket)
    kubelet_config = KubeletConfig(kubelet_config_uri, os.environ.get("NODE_ADDRESS", ""), api_auth_token_file)
    target = None if no_publish else load_in_cluster_or_file(kubeconfig)
    registry = serve.new_registry(_METRICS)
    errors = Counter(f"{_METRICS}_scan_errors", "Scans that could not read an input, or write.", registry=registry)
    ready = asyncio.Event()

    async def work() -> None:
        async with Client(target) if target else contextlib.nullcontext() as client:
            outlet = Publisher(client, own_namespace()) if client else Printer()
            scan = Scanner(settings, files, kubelet, kubelet_config, outlet, errors, ready, fail_fast=oneshot).scan
            if oneshot:
                await scan_once(scan)
            else:
                await scan_for_ever(scan, sleep_interval, Path(state_folder) if state_folder else None)

    log.info("nfd-topology-updater starts", version=VERSION, node=node, kubeletConfig=kubelet_config.uri)
    serve.run(work, _listen(port), registry, ready)


def _listen(port: int) -> socket.socket | None:
    try:
        return serve.listen(port)
    except UserError as error:
        log.error("going on without /healthz, /readyz and /metrics", err=error)
        return None
