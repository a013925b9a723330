"""A throw-away Kubernetes control plane on loopback: real etcd, real kube-apiserver, no controllers.

`python -m lab.control_plane DIR` runs one until interrupted, and writes DIR/kubeconfig.
"""

from __future__ import annotations

import contextlib
import functools
import http.client
import json
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from lab.programs import directory

T = TypeVar("T")

MERGE_PATCH = "application/merge-patch+json"
APPLY_PATCH = "application/apply-patch+yaml"


class ApiError(Exception):
    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"HTTP {status}: {body[:400]}")
        self.status = status


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def wait_for(check: Callable[[], T], seconds: float, what: str, every: float = 0.1) -> T:
    """Return the first true value of check(), or raise TimeoutError."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"after {seconds:g} s, still waiting for: {what}")
        time.sleep(every)
    return value


class ControlPlane:
    """Every user in `users` is a cluster admin, so that the audit log tells programs apart."""

    disabled_admission: Sequence[str] = ("ServiceAccount", "TaintNodesByCondition")  # They wait for controllers.

    def __init__(
        self,
        folder: Path,
        users: Sequence[str] = (),
        audit: bool = False,
        apiserver_args: Sequence[str] = (),
        programs: Path | None = None,
    ) -> None:
        self.programs = programs or directory()
        self.folder = folder.resolve()
        self.port = free_port()
        self.tokens = {user: secrets.token_hex(16) for user in ("admin", *users)}
        self._audit = audit
        self._extra_args = list(apiserver_args)
        self._etcd_url, self._etcd_peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self._etcd_member = (
            f"--data-dir={self.folder}/etcd",
            f"--initial-advertise-peer-urls={self._etcd_peer}",
            f"--initial-cluster=default={self._etcd_peer}",
        )
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._local = threading.local()

    def __enter__(self) -> ControlPlane:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._write_credentials()
        try:
            self._start_etcd()
            self.start_apiserver()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for name in list(self._processes):
            self._kill(name)
        shutil.rmtree(self.folder / "etcd", ignore_errors=True)

    @functools.cached_property
    def minor_version(self) -> int:
        printed = subprocess.check_output([self.programs / "kube-apiserver", "--version"], text=True)
        return int(printed.split(".")[1])

    def save_etcd(self) -> None:
        self._etcdctl(f"--endpoints={self._etcd_url}", "snapshot", "save", f"{self.folder}/etcd.db")

    def restore_etcd(self) -> None:
        """Goes back to the state of `save_etcd`, with its resourceVersions."""
        self.kill_apiserver()
        self._kill("etcd")
        shutil.rmtree(self.folder / "etcd")
        self._etcdctl("snapshot", "restore", f"{self.folder}/etcd.db", *self._etcd_member)
        self._start_etcd()
        self.start_apiserver()

    def _etcdctl(self, *arguments: str) -> None:
        subprocess.run([self.programs / "etcdctl", *arguments], check=True, capture_output=True)

    def _start_etcd(self) -> None:
        self._spawn(
            "etcd",
            *self._etcd_member,
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={self._etcd_peer}",
            "--quota-backend-bytes=8000000000",
            "--unsafe-no-fsync",
        )

    def start_apiserver(self) -> None:
        audit = [f"--audit-policy-file={self.folder}/audit.json", f"--audit-log-path={self.folder}/audit.log"]
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={self.folder}/tls.crt",
            f"--tls-private-key-file={self.folder}/tls.key",
            f"--token-auth-file={self.folder}/tokens.csv",
            "--authorization-mode=Node,RBAC",
            f"--service-account-key-file={self.folder}/tls.crt",
            f"--service-account-signing-key-file={self.folder}/tls.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-cluster-ip-range=127.96.0.0/24",
            "--allow-privileged",
            *(["--feature-gates=WatchList=false"] if self.minor_version >= 27 else []),  # etcd 3.4 cannot stream lists
            f"--disable-admission-plugins={','.join(self.disabled_admission)}",
            *(audit if self._audit else []),
            *self._extra_args,
        )
        wait_for(self._ready, 180, f"kube-apiserver (log in {self.folder})")

    def start_scheduler(self) -> None:
        self._spawn("kube-scheduler", f"--kubeconfig={self.kubeconfig()}", "--leader-elect=false", "--secure-port=0")

    def start_controllers(self, *arguments: str) -> None:
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig()}",
            f"--root-ca-file={self.folder}/tls.crt",
            f"--service-account-private-key-file={self.folder}/tls.key",
            f"--flex-volume-plugin-dir={self.folder}/flexvolume",
            "--leader-elect=false",
            "--secure-port=0",
            *arguments,
        )

    def kill_apiserver(self) -> None:
        self._kill("kube-apiserver")

    def pid(self, name: str) -> int:
        return self._processes[name].pid

    def kubeconfig(self, user: str = "admin", token: str | None = None, port: int | None = None) -> Path:
        path = self.folder / ("kubeconfig" if user == "admin" else f"kubeconfig-{user}")
        server = {"server": f"https://127.0.0.1:{port or self.port}", "certificate-authority": f"{self.folder}/tls.crt"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": server}],
            "users": [{"name": user, "user": {"token": token or self.tokens[user]}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
        }
        path.write_text(json.dumps(config))
        return path

    def request(self, method: str, path: str, body: Any = None, content_type: str = "application/json") -> Any:
        """One call as the admin, on a connection kept per thread. Returns the decoded reply."""
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {**self._headers(), "Content-Type": content_type}
        for fresh in (False, True):
            if fresh or not hasattr(self._local, "connection"):
                self._local.connection = self._connect()
            try:
                self._local.connection.request(method, path, payload, headers)
                reply = self._local.connection.getresponse()
                text = reply.read().decode()
                break
            except (OSError, http.client.HTTPException):
                if fresh:
                    raise
        if reply.status >= 400:
            raise ApiError(reply.status, text)
        return json.loads(text) if "json" in reply.getheader("Content-Type", "") else text

    def get(self, path: str) -> Any:
        """The object, or None."""
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status not in (404, 429):
                raise
            return None

    def watch(self, path: str) -> Iterator[dict[str, Any]]:
        """Events of a watch; `path` carries its own query, `watch=true` included."""
        connection = self._connect(timeout=None)
        connection.request("GET", path, headers=self._headers())
        yield from map(json.loads, connection.getresponse())

    def kubectl(self, *args: str, stdin: str | None = None) -> str:
        command = [
            self.programs / "kubectl",
            f"--kubeconfig={self.kubeconfig()}",
            f"--cache-dir={self.folder}/cache",
            *args,
        ]
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"kubectl {' '.join(args)}: {done.stderr.strip()}")
        return done.stdout

    def calls_by(self, user: str) -> list[dict[str, Any]]:
        """That user's finished requests, from the audit log."""
        lines = (self.folder / "audit.log").read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["user"]["username"] == user]

    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.tokens['admin']}"}

    def _connect(self, timeout: float | None = 120) -> http.client.HTTPSConnection:
        context = ssl.create_default_context(cafile=self.folder / "tls.crt")
        return http.client.HTTPSConnection("127.0.0.1", self.port, context=context, timeout=timeout)

    def _ready(self) -> bool:
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise RuntimeError(f"{name} exited: see {self.folder}/{name}.log")
        try:
            return bool(self.request("GET", "/readyz") == "ok")
        except (OSError, ApiError, http.client.HTTPException):
            return False

    def _write_credentials(self) -> None:
        request = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=lab -keyout tls.key -out tls.crt"
        subprocess.run(
            [*request.split(), "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"],
            cwd=self.folder,
            check=True,
            capture_output=True,
        )
        rows = (f'{token},{user},{user},"system:masters"\n' for user, token in self.tokens.items())
        (self.folder / "tokens.csv").write_text("".join(rows))
        policy = {
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived", "ResponseStarted"],
            "rules": [{"level": "None", "users": ["admin", "system:apiserver"]}, {"level": "Metadata"}],
        }
        (self.folder / "audit.json").write_text(json.dumps(policy))
        self.kubeconfig()

    def _spawn(self, name: str, *args: str) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            self._processes[name] = subprocess.Popen([self.programs / name, *args], stdout=log, stderr=log)

    def _kill(self, name: str) -> None:
        process = self._processes.pop(name)
        process.kill()
        process.wait()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        raise SystemExit(__doc__)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with ControlPlane(Path(sys.argv[1])) as plane:
        print(f"export KUBECONFIG={plane.kubeconfig()}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            signal.pause()
