"""A control plane with pynfd's CRDs, and pynfd's installed daemons running against it."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lab.control_plane import MERGE_PATCH, ControlPlane, free_port, wait_for
from nfd.api import names
from nfd.api.crds import all_crds

NAMESPACE = "node-feature-discovery"
BIN = Path(sys.executable).parent

_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

Json = dict[str, Any]


def grant(group: str, resources: str, verbs: str, **more: Any) -> Json:
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split(), **more}


class Daemon:
    def __init__(self, program: str, arguments: Sequence[str], env: Mapping[str, str], log_file: Path) -> None:
        self.port, self._log_file = free_port(), log_file
        ambient = re.compile(r"KUBERNETES_.*|KUBECONFIG|NODE_NAME|POD_.*|.*_proxy", re.IGNORECASE)
        clean = {key: value for key, value in os.environ.items() if not ambient.fullmatch(key)}
        with log_file.open("wb") as log:
            command = [str(BIN / program), f"-port={self.port}", *arguments]
            self.process = subprocess.Popen(command, env=clean | dict(env), stdout=log, stderr=log)

    @property
    def log(self) -> str:
        return self._log_file.read_text()

    def get(self, path: str) -> str | None:
        """The page, or None while there is no 200."""
        try:
            return str(_DIRECT.open(f"http://127.0.0.1:{self.port}{path}", timeout=30).read().decode())
        except OSError:
            return None

    def metric(self, name: str, /, **labels: str) -> float:
        """The sum of the samples that carry those labels."""
        samples = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.get("/metrics") or "", re.MULTILINE)
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return sum(float(number) for carried, number in samples if all(pair in carried for pair in wanted))

    def wait_until_healthy(self) -> Daemon:
        wait_for(lambda: self.process.poll() is not None or self.get("/healthz") is not None, 60, "/healthz")
        if self.process.poll() is not None:
            raise RuntimeError(f"the daemon ended:\n{self.log}")
        return self

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Cluster(ControlPlane):
    def __init__(self, *args: Any, **more: Any) -> None:
        super().__init__(*args, **more)
        self.daemons: list[Daemon] = []

    def __enter__(self) -> Cluster:
        super().__enter__()
        try:
            for crd in all_crds():
                self.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
            self.request("POST", names.NAMESPACES, {"metadata": {"name": NAMESPACE}})
            served = (names.NODE_FEATURES, names.NODE_FEATURE_RULES, names.NODE_FEATURE_GROUPS, names.TOPOLOGIES)
            wait_for(lambda: all(map(self.get, served)), 60, "the CRDs")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop_daemons()
        super().__exit__()

    def patch(self, path: str, body: Json) -> Any:
        return self.request("PATCH", path, body, MERGE_PATCH)

    def put(self, collection: str, body: Json) -> Any:
        """Creates the object, or replaces it."""
        path = f"{collection}/{body['metadata']['name']}"
        if not (old := self.get(path)):
            return self.request("POST", collection, body)
        version = {"resourceVersion": old["metadata"]["resourceVersion"]}
        return self.request("PUT", path, body | {"metadata": body["metadata"] | version})

    def account(self, name: str, rules: Sequence[Json]) -> Path:
        """A kubeconfig for a service account that has those rights, cluster-wide, and no others."""
        accounts = f"{names.NAMESPACES}/{NAMESPACE}/serviceaccounts"
        self.put(accounts, {"metadata": {"name": name}})
        self.put(f"{_RBAC}/clusterroles", {"metadata": {"name": name}, "rules": list(rules)})
        subject = {"kind": "ServiceAccount", "name": name, "namespace": NAMESPACE}
        binding = {"metadata": {"name": name}, "roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [subject]}
        self.put(f"{_RBAC}/clusterrolebindings", binding)
        reply = self.request("POST", f"{accounts}/{name}/token", {"spec": {"expirationSeconds": 86400}})
        self.tokens[name] = reply["status"]["token"]
        return self.kubeconfig(name)

    def calls_of_account(self, name: str) -> list[Json]:
        return self.calls_by(f"system:serviceaccount:{NAMESPACE}:{name}")

    def start(
        self, program: str, *arguments: str, kubeconfig: Path | None = None, env: Mapping[str, str] | None = None
    ) -> Daemon:
        """Runs a daemon in NAMESPACE, on a free port, as the admin unless a kubeconfig is given."""
        log_file = self.folder / f"{program}-{len(self.daemons)}.log"
        flags = [f"-kubeconfig={kubeconfig or self.folder / 'kubeconfig'}", *arguments]
        self.daemons.append(Daemon(program, flags, {"KUBERNETES_NAMESPACE": NAMESPACE, **(env or {})}, log_file))
        return self.daemons[-1]

    def stop_daemons(self) -> None:
        while self.daemons:
            self.daemons.pop().kill()
