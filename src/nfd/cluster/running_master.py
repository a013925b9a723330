"""Finds the nfd-master that runs in a cluster, and its settings in its command line and ConfigMap."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from nfd.api.pod import Pod
from nfd.cluster.containers import command_line, config_file
from nfd.cluster.reader import DEPLOYMENTS, PODS, ClusterReader, Unavailable
from nfd.engine.config import MasterSettings
from nfd.engine.flags import read_arguments, settings_from
from nfd.formats import yaml
from nfd.formats.errors import UserError

_PROGRAM = "nfd-master"


@dataclass(frozen=True)
class RunningMaster:
    name: str
    """The workload's kind, namespace and name."""
    settings: MasterSettings
    config_map: str = ""
    error: str = ""
    """Why some settings could not be read. Defaults replace them."""


def find_masters(cluster: ClusterReader, namespace: str) -> list[RunningMaster]:
    """Returns the masters in a namespace, or in all. Pods can be very many, so they are searched only in one."""
    for resource in (DEPLOYMENTS, PODS) if namespace else (DEPLOYMENTS,):
        with contextlib.suppress(Unavailable):
            workloads = cluster.objects(resource, Pod, namespace=namespace)
            if found := [master for each in workloads for master in _masters_in(each, resource.kind, cluster)]:
                return found
    return []


def _masters_in(workload: Pod, kind: str, cluster: ClusterReader) -> Iterator[RunningMaster]:
    pod, namespace = (workload.spec.template or workload).spec, workload.metadata.namespace
    name = f"{kind} {namespace}/{workload.metadata.name}"
    for container in pod.containers:
        program, *arguments = command_line(container) or [""]
        if PurePosixPath(program).name != _PROGRAM:
            continue
        try:
            given = read_arguments(arguments)
            if given["prune"]:
                continue
            config_map, content, unread = config_file(given["config"], container, pod, namespace, cluster)
            layers = yaml.parse_one(content, f"ConfigMap {config_map}"), yaml.parse_one(given["options"], "-options")
            yield RunningMaster(name, settings_from(given, filter(None, layers), namespace), config_map, unread)
        except UserError as error:
            yield RunningMaster(name, MasterSettings(namespace=namespace), error=f"its settings are invalid: {error}")
