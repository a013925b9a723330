"""Runs a pod's first container as a process under bubblewrap, with its mounts, its token and a read-only root.

A container whose command is one of pynfd's programs runs this checkout's, whatever its image. Any other only counts as
running. All share the machine's network, so each daemon is given a port of its own.
"""

from __future__ import annotations

import contextlib
import http.client
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from lab.cluster import BIN
from lab.control_plane import ControlPlane, free_port, wait_for

Json = dict[str, Any]

_DAEMONS = ("nfd-master", "nfd-worker", "nfd-gc", "nfd-topology-updater")
_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_SOURCE = Path(__file__).resolve().parents[1] / "src"
_IMAGE = ("/usr", "/lib", "/lib64", "/bin", "/etc/ld.so.cache", sys.base_prefix, sys.prefix, _SOURCE)


class Sandbox:
    """Starts the container. `host` is the directory that the Node's hostPath volumes lie in."""

    def __init__(self, plane: ControlPlane, pod: Json, host: Path) -> None:
        self._plane = plane
        self._pod = pod
        self._host = host
        self._container = pod["spec"]["containers"][0]
        self._port = free_port()
        self._folder = plane.folder / "pods" / pod["metadata"]["name"]
        self._process = self._start()

    def exit_code(self) -> int | None:
        return self._process.poll() if self._process else None

    def is_ready(self) -> bool:
        if self.exit_code() is not None:
            return False
        if not self._process or "readinessProbe" not in self._container:
            return True
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=2)) as connection:
            try:
                connection.request("GET", self._container["readinessProbe"]["httpGet"]["path"])
                return connection.getresponse().status == 200
            except (OSError, http.client.HTTPException):
                return False

    def stop(self) -> None:
        """Ends the program as a kubelet does. bubblewrap passes no signal on, so the whole group gets it."""
        if not self._process:
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGTERM)
            self._process.wait()
            with contextlib.suppress(TimeoutError):
                wait_for(lambda: os.killpg(self._process.pid, 0), 1, "ProcessLookupError", every=0.02)
            os.killpg(self._process.pid, signal.SIGKILL)

    def _start(self) -> subprocess.Popen[bytes] | None:
        program, *arguments = [*self._container.get("command", [""]), *self._container.get("args", [])]
        if program in _DAEMONS:
            arguments.append(f"-port={self._port}")
        elif program != "nfd":
            return None
        self._folder.mkdir(parents=True, exist_ok=True)
        command = [self._plane.programs / "bwrap", "--proc", "/proc", "--dev", "/dev"]
        for path in _IMAGE:
            command += ["--ro-bind-try", path, path]
        for mount in sorted(self._container["volumeMounts"], key=lambda mount: mount["mountPath"]):
            command += ["--ro-bind-try", self._source_of(mount), mount["mountPath"]]
        command += ["--remount-ro", "/", BIN / program, *arguments]
        with (self._folder / "log").open("ab") as log:
            return subprocess.Popen(command, env=self._environment(), stdout=log, stderr=log, start_new_session=True)

    def _environment(self) -> dict[str, str]:
        fields = {f"metadata.{key}": self._pod["metadata"][key] for key in ("name", "namespace", "uid")}
        fields["spec.nodeName"] = self._pod["spec"]["nodeName"]
        fields["status.hostIP"] = ""  # No kubelet listens.
        environment = {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(self._plane.port),
            "NFD_HOST_PREFIX": "/host-",
        }
        for variable in self._container.get("env", []):
            origin = variable.get("valueFrom")
            environment[variable["name"]] = fields[origin["fieldRef"]["fieldPath"]] if origin else variable["value"]
        return environment

    def _source_of(self, mount: Json) -> Path:
        [volume] = [volume for volume in self._pod["spec"]["volumes"] if volume["name"] == mount["name"]]
        if "hostPath" in volume:
            return self._host / volume["hostPath"]["path"].lstrip("/")
        files = self._account_files() if mount["mountPath"] == _ACCOUNT else self._config_files(volume["configMap"])
        source = self._folder / mount["name"]
        shutil.rmtree(source, ignore_errors=True)
        source.mkdir()
        for name, text in files.items():
            (source / name).write_text(text)
        for other in self._container["volumeMounts"]:  # A read-only volume must have the mount points within it.
            if Path(other["mountPath"]).is_relative_to(mount["mountPath"]):
                (source / Path(other["mountPath"]).relative_to(mount["mountPath"])).mkdir(parents=True, exist_ok=True)
        return source

    def _account_files(self) -> dict[str, str]:
        metadata = self._pod["metadata"]
        account = self._in_namespace(f"serviceaccounts/{self._pod['spec']['serviceAccountName']}")
        bound = {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": metadata["name"]}}
        return {
            "token": self._plane.request("POST", f"{account}/token", {"spec": bound})["status"]["token"],
            "namespace": metadata["namespace"],
            "ca.crt": (self._plane.folder / "tls.crt").read_text(),
        }

    def _config_files(self, source: Json) -> dict[str, str]:
        return dict(self._plane.request("GET", self._in_namespace(f"configmaps/{source['name']}")).get("data", {}))

    def _in_namespace(self, path: str) -> str:
        return f"/api/v1/namespaces/{self._pod['metadata']['namespace']}/{path}"
