"""Finds the updaters that run in a cluster, whoever installed them, and the methods of their fingerprints."""

import re
from pathlib import PurePosixPath

from nfd.api import names
from nfd.deployer.cluster import Cluster
from nfd.deployer.objects import Json, title
from nfd.deployer.settings import DeployerSettings
from nfd.formats.errors import UserError
from nfd.topology import attributes
from nfd.topology.fingerprint import ALL_PODS, EXCLUSIVE_PODS
from nfd.topology.scheduler import FIXED_METHODS

_DEFAULT_METHODS = {"nfd-topology-updater": ALL_PODS, "resource-topology-exporter": EXCLUSIVE_PODS}
_NO_FINGERPRINT = ""


async def running_updaters(cluster: Cluster) -> dict[str, str]:
    """Returns the fingerprint method of each updater's DaemonSet, by its title."""
    methods = {}
    for daemon_set in await cluster.items("/apis/apps/v1/daemonsets", only_metadata=False):
        for container in daemon_set["spec"]["template"]["spec"]["containers"]:
            method = method_of_container(container)
            if method is not None and "deletionTimestamp" not in daemon_set["metadata"]:
                methods[title(daemon_set | {"kind": "DaemonSet"})] = method
    return methods


def method_of_container(container: Json) -> str | None:
    """Returns the method that its command line selects, or None if it runs no updater."""
    words = [*container.get("command", []), *container.get("args", [])]
    default = _DEFAULT_METHODS.get(PurePosixPath(words[0]).name) if words else None
    if default is None:
        return None
    line = " ".join(words)
    if re.search(r" --?pods-fingerprint=[fF0]", line):
        return _NO_FINGERPRINT
    given: list[str] = re.findall(r" --?pods-fingerprint-method[= ](\S+)", line)
    return given[-1] if given else default


def _method_of_object(topology: Json) -> str:
    published = {attribute["name"]: attribute["value"] for attribute in topology.get("attributes", [])}
    annotations = topology["metadata"].get("annotations", {})
    if attributes.FINGERPRINT not in published and f"{names.TOPOLOGY_GROUP}/fingerprint" not in annotations:
        return _NO_FINGERPRINT
    return str(published.get(attributes.FINGERPRINT_METHOD, ALL_PODS))


async def require_usable_fingerprints(cluster: Cluster, settings: DeployerSettings) -> None:
    """Raises an error for an updater with which the scheduler's cache would stall.

    The DaemonSets say what is about to be published. Without any, the objects show what some other exporter does.
    """
    methods = await running_updaters(cluster)
    if not methods:
        topologies = await cluster.items(names.TOPOLOGIES, only_metadata=False)
        methods = {f"the updater of {item['metadata']['name']}": _method_of_object(item) for item in topologies}
    needed = settings.fingerprint_method
    follows_updater = settings.sched_cache.resync_method not in FIXED_METHODS
    for updater, method in methods.items():
        if method == needed or (follows_updater and method == EXCLUSIVE_PODS):
            continue
        problem = f"the fingerprint method {method}" if method else "no fingerprint"
        raise UserError(
            f"{updater} has {problem}, which would stall the scheduler's cache. Give it the method {needed} "
            "(in the chart, topologyUpdater.podSetFingerprintMethod), or pass --sched-resync-period 0"
        )
