"""Whether the cluster and its kubelets are set up so that a pod's resources really end up in one NUMA zone."""

import asyncio
from collections.abc import Mapping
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
    """In place of a configuration that could not be read stands the cause."""
    found = []
    if platforms.release(server_version) < _OLDEST_SERVER:
        found.append(Finding("", "cluster", "API Version", "", ".".join(map(str, _OLDEST_SERVER)), server_version))
    if not any(isinstance(each, Kubelet) for each in kubelets.values()):
        found.append(Finding("", "cluster", "", "", "worker nodes", "none"))
    for node, kubelet in kubelets.items():
        found += [Finding(node, "kubelet", *texts) for texts in _faults(kubelet)]
    return found


def _faults(kubelet: Kubelet | str) -> list[tuple[str, str, str, str]]:
    if isinstance(kubelet, str):
        return [("configuration", "", "a readable configuration", kubelet)]

    def policy(manager: str, expected: str, detected: str) -> tuple[bool, tuple[str, str, str, str]]:
        return detected == expected, (manager, "policy", expected, detected)

    period = parse_duration(kubelet.cpu_manager_reconcile_period)
    checks = [
        policy("CPU manager", "static", kubelet.cpu_manager_policy),
        (1 <= period <= 10, ("CPU manager", "reconcile period", "in range [1s, 10s]", format_duration(period))),
        (kubelet.reserved_cpus, ("configuration", "CPU", "reserved some CPU cores", "no reserved CPU cores")),
        policy("memory manager", "Static", kubelet.memory_manager_policy),
        (kubelet.reserved_memory, ("configuration", "memory", "reserved memory blocks", "no reserved memory blocks")),
        policy("topology manager", "single-numa-node", kubelet.topology_manager_policy),
    ]
    return [texts for passed, texts in checks if not passed]
