"""Parses the command line of nfd-topology-updater, and starts its scans."""

import contextlib
import os
import socket
from pathlib import Path
from typing import Any

from prometheus_client import Counter

from nfd import VERSION
from nfd.api.names import CONFIG_DIRECTORY
from nfd.daemon import flags, log, serve, values
from nfd.daemon.readiness import Readiness
from nfd.formats.duration import parse_duration
from nfd.formats.errors import UserError, quote
from nfd.formats.names import is_dns_subdomain
from nfd.host.locate import open_host
from nfd.kube.client import Client
from nfd.kube.config import SERVICE_ACCOUNT, RestConfig, load_in_cluster_or_file, own_namespace
from nfd.kube.kubelet import KubeletIdentity
from nfd.kube.tls import read_pem
from nfd.topology.desired import ALL_NAMESPACES, TopologySettings
from nfd.topology.fingerprint import ALL_PODS, METHODS
from nfd.topology_updater.config import read_config
from nfd.topology_updater.kubelet_config import KubeletConfig
from nfd.topology_updater.podresources import PodResourcesClient
from nfd.topology_updater.publish import Printer, Publisher
from nfd.topology_updater.scanner import Scanner
from nfd.topology_updater.triggers import scan_forever, scan_once

_STATE_DIR = "var/lib/kubelet"
_SOCKET = f"{_STATE_DIR}/pod-resources/kubelet.sock"


@flags.command("nfd-topology-updater")
@flags.flag(
    "config", str, "Path of the config file.", default=f"{CONFIG_DIRECTORY}/nfd-topology-updater.conf", metavar="FILE"
)
@flags.flag("kubeconfig", str, "Kubeconfig to use instead of the pod's service account.", default="", metavar="FILE")
@flags.flag("port", values.port, "Port for /healthz, /readyz and /metrics.", default="8080", metavar="PORT")
@flags.flag(
    "sleep-interval", parse_duration, "Time between scans; 0 disables the timer.", default="60s", metavar="DURATION"
)
@flags.flag("host-root", str, "The host's root directory. Default: $NFD_HOST_PREFIX, else /.", metavar="DIR")
@flags.flag(
    "kubelet-state-dir", str, f"Directory to watch, unless empty. Default: the host's /{_STATE_DIR}.", metavar="DIR"
)
@flags.flag("podresources-socket", str, f"The kubelet's socket. Default: the host's /{_SOCKET}.", metavar="PATH")
@flags.flag(
    "kubelet-config-uri",
    str,
    "The kubelet's config, as file:///PATH or an https URI. Default: https://$NODE_ADDRESS:10250/configz.",
    default="",
    metavar="URI",
)
@flags.flag(
    "api-auth-token-file", str, "Bearer token for an https URI.", default=str(SERVICE_ACCOUNT / "token"), metavar="FILE"
)
@flags.flag(
    "kubelet-insecure-tls", values.boolean, "Send that token without verifying the certificate.", default="false"
)
@flags.flag("watch-namespace", str, "Count only pods in this namespace.", default=ALL_NAMESPACES, metavar="NAME")
@flags.flag("pods-fingerprint", values.boolean, "Publish the fingerprint of the node's pods.", default="true")
@flags.flag(
    "pods-fingerprint-method",
    values.one_of(*METHODS),
    f"The pods in the fingerprint: {' or '.join(METHODS)}.",
    default=ALL_PODS,
    metavar="METHOD",
)
@flags.flag("oneshot", values.boolean, "Exit after one scan.", default="false")
@flags.flag("no-publish", values.boolean, "Print the object instead of publishing it.", default="false")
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
    kubelet_insecure_tls: bool,
    watch_namespace: str,
    pods_fingerprint: bool,
    pods_fingerprint_method: str,
    oneshot: bool,
    no_publish: bool,
    logging_flags: dict[str, Any],
) -> None:
    """Publish the available resources of each NUMA zone of the node $NODE_NAME as a NodeResourceTopology.

    \b
    Example:
      NODE_NAME=$(hostname) nfd-topology-updater -no-publish -oneshot \\
        -kubelet-config-uri=file:///var/lib/kubelet/config.yaml
    """
    if not (node := os.environ.get("NODE_NAME")):
        raise UserError("NODE_NAME is not set; it names the object")
    if not no_publish and not is_dns_subdomain(node):
        raise UserError(f"NODE_NAME is {quote(node)}, which cannot be the name of a Node")
    file = read_config(config)
    settings = TopologySettings(
        node, file.excluded_on(node), watch_namespace, pods_fingerprint, pods_fingerprint_method, file.pod_exclude
    )
    files = open_host(host_root).files
    state_dir = files.locate(_STATE_DIR) if kubelet_state_dir is None else kubelet_state_dir
    state_path = Path(state_dir) if state_dir else None
    kubelet = PodResourcesClient(files.locate(_SOCKET) if podresources_socket is None else podresources_socket)
    rest_config = None if no_publish else load_in_cluster_or_file(kubeconfig)
    identity = KubeletIdentity(state_path, _cluster_ca(rest_config), kubelet_insecure_tls)
    node_address = os.environ.get("NODE_ADDRESS", "")
    kubelet_config = KubeletConfig(kubelet_config_uri, node_address, api_auth_token_file, identity)
    registry = serve.new_registry("nfd_topology_updater")
    errors = Counter(
        "nfd_topology_updater_scan_errors_total", "Scans that failed to read an input or to write.", registry=registry
    )
    readiness = Readiness()

    async def work() -> None:
        async with Client(rest_config) if rest_config else contextlib.nullcontext() as client:
            sink = Publisher(client, own_namespace()) if client else Printer()
            scan = Scanner(settings, files, kubelet, kubelet_config, sink, errors, readiness, fail_fast=oneshot).scan
            if oneshot:
                await scan_once(scan)
            else:
                await scan_forever(scan, sleep_interval, state_path)

    log.info("starting nfd-topology-updater", version=VERSION, node=node, kubeletConfig=kubelet_config.uri)
    serve.run(work, _listen(port), registry, readiness, kubelet.why_dead)


def _cluster_ca(rest_config: RestConfig | None) -> bytes:
    if rest_config:
        cluster = rest_config.cluster
        return read_pem("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)
    of_pod = SERVICE_ACCOUNT / "ca.crt"
    return of_pod.read_bytes() if of_pod.exists() else b""


def _listen(port: int) -> socket.socket | None:
    try:
        return serve.listen(port)
    except UserError as error:
        log.error("continuing without /healthz, /readyz and /metrics", err=error)
        return None
