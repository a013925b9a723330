"""Finds the nfd-master that runs in a cluster, and its settings in its command line and ConfigMap."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from nfd.api.pod import ConfigMap, Container, Pod, PodSpec
from nfd.cluster.reader import CONFIG_MAPS, DEPLOYMENTS, PODS, ClusterReader, Unavailable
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
        program, *arguments = _command_line(container) or [""]
        if PurePosixPath(program).name != _PROGRAM:
            continue
        try:
            given = read_arguments(arguments)
            if given["prune"]:
                continue
            config_map, content, unread = _config_file(given["config"], container, pod, namespace, cluster)
            layers = yaml.parse_one(content, f"ConfigMap {config_map}"), yaml.parse_one(given["options"], "-options")
            yield RunningMaster(name, settings_from(given, filter(None, layers), namespace), config_map, unread)
        except UserError as error:
            yield RunningMaster(name, MasterSettings(namespace=namespace), error=f"its settings are invalid: {error}")


def _command_line(container: Container) -> list[str]:
    """Returns the command and its arguments, with $(NAME) expanded as the kubelet does."""
    known = {f"$({each.name})": each.value for each in container.env if each.value is not None} | {"$$": "$"}
    words = (*container.command, *container.args)
    return [re.sub(r"\$\$|\$\([^()]*\)", lambda found: known.get(found[0], found[0]), word) for word in words]


def _config_file(
    path: str, container: Container, pod: PodSpec, namespace: str, cluster: ClusterReader
) -> tuple[str, str, str]:
    """Returns the ConfigMap's name, the file's content, and the error that kept it from being read."""
    file = PurePosixPath(path)
    mounts = [mount for mount in container.volume_mounts if file.is_relative_to(mount.mount_path)]
    if not mounts:
        return "", "", ""
    mount = max(mounts, key=lambda mount: len(mount.mount_path))
    volume = next((each.config_map for each in pod.volumes if each.name == mount.name), None)
    if volume is None:
        return "", "", f"its {path} does not come from a ConfigMap"
    try:
        found = cluster.get(CONFIG_MAPS, volume.name, namespace)
    except Unavailable:
        found = None
    if found is None:
        return "", "", f"its ConfigMap {volume.name} cannot be read"
    inner = str(mount.sub_path / file.relative_to(mount.mount_path))
    key = {item.path: item.key for item in volume.items}.get(inner, "") if volume.items else inner
    return volume.name, cluster.decode(found, ConfigMap).data.get(key, ""), ""
