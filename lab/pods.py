"""A cluster of several Nodes whose pods run as processes, beside the real controllers and scheduler.

A thread stands in for the kubelets. That is enough for DaemonSets, garbage collection, hooks and `helm --wait`.
"""

from __future__ import annotations

import contextlib
import threading
import time
from pathlib import Path

from lab.control_plane import MERGE_PATCH, ApiError, ControlPlane
from lab.pod_sandbox import Json, Sandbox

_SYNC_SECONDS = 0.3


class PodCluster(ControlPlane):
    """`programs` is a directory from `lab.programs.of_version`. Each pod's log is in `pods` under the folder."""

    disabled_admission = ("TaintNodesByCondition",)

    def __init__(self, folder: Path, programs: Path) -> None:
        admission = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement"
        super().__init__(folder, apiserver_args=[admission], programs=programs)
        self._sandboxes: dict[str, Sandbox] = {}
        self._stopping = threading.Event()
        self._kubelets = threading.Thread(target=self._sync_until_stopped)

    def __enter__(self) -> PodCluster:
        super().__enter__()
        try:
            self.start_scheduler()
            self.start_controllers("--controllers=*,-nodelifecycle")  # The Nodes send no heartbeat.
            self._kubelets.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        if self._kubelets.is_alive():
            self._kubelets.join()
        for sandbox in self._sandboxes.values():
            sandbox.stop()
        super().__exit__()

    def host(self, node: str) -> Path:
        """Returns the directory that the Node's hostPath volumes lie in."""
        return self.folder / "hosts" / node

    def add_node(self, name: str, labels: dict[str, str] | None = None) -> None:
        resources = {"cpu": "8", "memory": "16Gi", "pods": "110"}
        status = {"capacity": resources, "allocatable": resources, "conditions": [_condition("Ready", True)]}
        labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **(labels or {})}
        self.request("POST", "/api/v1/nodes", {"metadata": {"name": name, "labels": labels}, "status": status})

    def _sync_until_stopped(self) -> None:
        while not self._stopping.wait(_SYNC_SECONDS):
            bound = self.request("GET", "/api/v1/pods?fieldSelector=spec.nodeName!=")["items"]
            for uid in self._sandboxes.keys() - {pod["metadata"]["uid"] for pod in bound}:
                self._sandboxes.pop(uid).stop()
            for pod in bound:
                with contextlib.suppress(ApiError):  # What it needs is not there yet, or it has just been deleted.
                    self._sync(pod)

    def _sync(self, pod: Json) -> None:
        metadata = pod["metadata"]
        uid = metadata["uid"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        if "deletionTimestamp" in metadata:
            if uid in self._sandboxes:
                self._sandboxes.pop(uid).stop()
            self.request("DELETE", f"{path}?gracePeriodSeconds=0")
            return
        if pod["status"]["phase"] in ("Succeeded", "Failed"):
            return
        if uid not in self._sandboxes:
            self._sandboxes[uid] = Sandbox(self, pod, self.host(pod["spec"]["nodeName"]))

        exit_code = self._sandboxes[uid].exit_code()
        is_ready = self._sandboxes[uid].is_ready()
        phase = "Running"
        if exit_code is not None and pod["spec"]["restartPolicy"] == "Always":
            del self._sandboxes[uid]
        elif exit_code is not None:
            phase = "Failed" if exit_code else "Succeeded"
        was_ready = any(container["ready"] for container in pod["status"].get("containerStatuses", []))
        if (phase, is_ready) != (pod["status"]["phase"], was_ready):
            self.request("PATCH", f"{path}/status", {"status": _status(pod, phase, is_ready, exit_code)}, MERGE_PATCH)


def _status(pod: Json, phase: str, is_ready: bool, exit_code: int | None) -> Json:
    first = pod["spec"]["containers"][0]
    state = {"running": {"startedAt": _now()}} if exit_code is None else {"terminated": {"exitCode": exit_code}}
    container = {"name": first["name"], "image": first["image"], "ready": is_ready, "restartCount": 0, "state": state}
    conditions = [_condition("PodScheduled", True), _condition("Ready", is_ready)]
    return {"phase": phase, "conditions": conditions, "containerStatuses": [container]}


def _condition(kind: str, is_true: bool) -> Json:
    return {"type": kind, "status": str(is_true), "lastTransitionTime": _now()}


def _now() -> str:
    return time.strftime("%FT%TZ", time.gmtime())
