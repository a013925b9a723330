"""A control plane that can run pods on the lab's node."""

from __future__ import annotations

import contextlib
import secrets
import socket
import socketserver
import tempfile
import threading
from pathlib import Path
from typing import Any

from lab.control_plane import ApiError, ControlPlane, free_port
from lab.node_disk import call, json_bytes

NODE_NAME = "lab-node"

# One QEMU network holds services, node and pods, so the `kubernetes` Service needs no kube-proxy.
NETWORK = "10.96.0.0/16"
SERVICE_RANGE = "10.96.0.0/24"
API_IP = "10.96.0.1"
GATEWAY_IP = "10.96.1.2"
UNUSED_DNS_IP = "10.96.1.3"  # QEMU's default falls in POD_RANGE
NODE_IP = "10.96.1.15"
POD_RANGE = "10.96.2.0/24"
KUBELET_PORT = 10250


class _KubeletTunnel(socketserver.StreamRequestHandler):
    """The API server's only way out (HTTP CONNECT). It leads to the guest's kubelet and nowhere else."""

    rbufsize = 0
    server: _TunnelServer

    def handle(self) -> None:
        request = self.rfile.readline().split()
        while self.rfile.readline().strip():
            pass
        if request[:2] != [b"CONNECT", f"{NODE_IP}:{KUBELET_PORT}".encode()]:
            self.wfile.write(b"HTTP/1.1 403 Only the kubelet can be reached\r\n\r\n")
            return
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.server.port)) as kubelet:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            threading.Thread(target=self._copy, args=(self.connection, kubelet), daemon=True).start()
            self._copy(kubelet, self.connection)

    @staticmethod
    def _copy(source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


class _TunnelServer(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    port: int


class NodeCluster(ControlPlane):
    """Adds controllers, scheduler, service accounts, a route to the kubelet."""

    def __init__(self, folder: Path) -> None:
        folder = folder.resolve()
        own_args = [
            f"--service-cluster-ip-range={SERVICE_RANGE}",
            "--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
            f"--egress-selector-config-file={folder}/egress.json",
            "--kubelet-preferred-address-types=InternalIP",
            "--kubelet-timeout=60s",
            f"--kubelet-client-certificate={folder}/tls.crt",
            f"--kubelet-client-key={folder}/tls.key",
        ]
        super().__init__(folder, ["controllers", "scheduler"], apiserver_args=own_args)
        self.kubelet_port = free_port()
        self.kubelet_token = secrets.token_hex(16)
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> NodeCluster:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self._start_tunnel()
            super().__enter__()
            quiet = ("--secure-port=0", "--leader-elect=false")
            self._spawn("kube-scheduler", f"--kubeconfig={self.kubeconfig('scheduler')}", *quiet)
            self._spawn(
                "kube-controller-manager",
                f"--kubeconfig={self.kubeconfig('controllers')}",
                f"--root-ca-file={self.folder}/tls.crt",
                f"--service-account-private-key-file={self.folder}/tls.key",
                f"--flex-volume-plugin-dir={self.folder}/flexvolume",
                "--node-monitor-grace-period=5m",
                *quiet,
            )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._cleanup.close()

    def get(self, path: str) -> Any:
        """The object at `path`, or None."""
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def _start_tunnel(self) -> None:
        address = f"{self._cleanup.enter_context(tempfile.TemporaryDirectory())}/tunnel"  # short enough for AF_UNIX
        server = self._cleanup.enter_context(_TunnelServer(address, _KubeletTunnel))
        server.port = self.kubelet_port
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self._cleanup.callback(server.shutdown)
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": address}}}
        config = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        }
        (self.folder / "egress.json").write_bytes(json_bytes(config))

    def _write_credentials(self) -> None:
        super()._write_credentials()
        # The one certificate is also valid for pods, and is the API server's identity at the kubelet.
        names = f"subjectAltName=IP:127.0.0.1,IP:{API_IP},DNS:localhost,DNS:kubernetes.default.svc"
        request = "openssl req -x509 -key tls.key -out tls.crt -days 2 -subj /CN=lab/O=system:masters -addext"
        call(*request.split(), names, cwd=self.folder)
        with (self.folder / "tokens.csv").open("a") as tokens:
            tokens.write(f"{self.kubelet_token},system:node:{NODE_NAME},kubelet,system:nodes\n")

    def _spawn(self, name: str, *args: str) -> None:
        # Pods need the admission plugins that ControlPlane turns off.
        super()._spawn(name, *(arg for arg in args if not arg.startswith("--disable-admission-plugins=ServiceAcc")))
