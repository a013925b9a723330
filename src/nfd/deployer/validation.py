"""Checks that the cluster and its kubelets are configured to align a pod's resources to one NUMA zone."""

import asyncio
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from nfd.api import names
from nfd.deployer import platforms
from nfd.deployer.cluster import Cluster
from nfd.formats.duration import format_duration, parse_duration
from nfd.formats.errors import UserError, quote

_OLDEST_SERVER = (1, 21)
_PARALLEL_READS = 20


class Finding(msgspec.Struct, frozen=True):
    node: str
    area: str
    component: str
    setting: str
    expected: str
    detected: str

    def __str__(self) -> str:
        place = f"node {quote(self.node, 253)} area {quote(self.area)}" if self.node else "cluster:"
        return (
            f"Incorrect configuration of {place} component {quote(self.component)} setting {quote(self.setting)}: "
            f"expected {quote(self.expected)} detected {quote(self.detected, 1000)}"
        )


class Kubelet(msgspec.Struct, rename="camel"):
    cpu_manager_policy: str = ""
    cpu_manager_reconcile_period: str = "0s"
    reserved_cpus: str = msgspec.field(name="reservedSystemCPUs", default="")
    memory_manager_policy: str = ""
    reserved_memory: list[Any] | None = None
    topology_manager_policy: str = ""


class _Configz(msgspec.Struct):
    kubeletconfig: Kubelet


async def validate(cluster: Cluster) -> list[Finding]:
    version = await platforms.server_version(cluster)
    not_control_plane = f"!{platforms.CONTROL_PLANE_LABEL},!{platforms.OLD_CONTROL_PLANE_LABEL}"
    nodes = await cluster.node_names("node-role.kubernetes.io/worker") or await cluster.node_names(not_control_plane)
    limit = asyncio.Semaphore(_PARALLEL_READS)

    async def read(node: str) -> Kubelet | str:
        try:
            async with limit:
                reply = await cluster.read(f"{names.NODES}/{node}/proxy/configz")
            return msgspec.convert(reply, _Configz).kubeletconfig
        except (UserError, msgspec.ValidationError) as error:
            return str(error)

    return findings(version, dict(zip(nodes, await asyncio.gather(*map(read, nodes)), strict=True)))


def findings(server_version: str, kubelets: Mapping[str, Kubelet | str]) -> list[Finding]:
    """Returns the findings. `kubelets` maps a node to its configuration, or to the error from reading it."""
    found = []
    if platforms.release(server_version) < _OLDEST_SERVER:
        found.append(Finding("", "cluster", "API Version", "", ".".join(map(str, _OLDEST_SERVER)), server_version))
    if not any(isinstance(each, Kubelet) for each in kubelets.values()):
        found.append(Finding("", "cluster", "", "", "worker nodes", "none"))
    for node, kubelet in kubelets.items():
        found += [Finding(node, "kubelet", *fields) for fields in _kubelet_findings(kubelet)]
    return found


def _kubelet_findings(kubelet: Kubelet | str) -> Iterator[tuple[str, str, str, str]]:
    """Yields the component, setting, expected value and detected value of each finding."""
    if isinstance(kubelet, str):
        yield "configuration", "", "a readable configuration", kubelet
        return
    if kubelet.cpu_manager_policy != "static":
        yield "CPU manager", "policy", "static", kubelet.cpu_manager_policy
    if not 1 <= (period := parse_duration(kubelet.cpu_manager_reconcile_period)) <= 10:
        yield "CPU manager", "reconcile period", "in range [1s, 10s]", format_duration(period)
    if not kubelet.reserved_cpus:
        yield "configuration", "CPU", "reserved some CPU cores", "no reserved CPU cores"
    if kubelet.memory_manager_policy != "Static":
        yield "memory manager", "policy", "Static", kubelet.memory_manager_policy
    if not kubelet.reserved_memory:
        yield "configuration", "memory", "reserved memory blocks", "no reserved memory blocks"
    if kubelet.topology_manager_policy != "single-numa-node":
        yield "topology manager", "policy", "single-numa-node", kubelet.topology_manager_policy
