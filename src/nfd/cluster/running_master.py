"""The settings of the nfd-master that runs in a cluster, from its command line and its ConfigMap."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

import msgspec

from nfd.api.meta import PartialObjectMetadata
from nfd.cluster.reader import CONFIG_MAPS, DEPLOYMENTS, PODS, Source, Unavailable
from nfd.engine.config import MasterSettings
from nfd.engine.flags import read_arguments, settings_from
from nfd.formats import yaml
from nfd.formats.errors import UserError

_PROGRAM = "nfd-master"


class _Variable(msgspec.Struct):
    name: str = ""
    value: str | None = None


class _Mount(msgspec.Struct, rename="camel"):
    name: str = ""
    mount_path: str = ""
    sub_path: str = ""


class _Container(msgspec.Struct, rename="camel"):
    command: list[str] = []
    args: list[str] = []
    env: list[_Variable] = []
    volume_mounts: list[_Mount] = []


class _Item(msgspec.Struct):
    key: str = ""
    path: str = ""


class _ConfigMapVolume(msgspec.Struct):
    name: str = ""
    items: list[_Item] = []


class _Volume(msgspec.Struct, rename="camel"):
    name: str = ""
    config_map: _ConfigMapVolume | None = None


class _Spec(msgspec.Struct):
    """Of a Pod, or with `template` of a Deployment."""

    containers: list[_Container] = []
    volumes: list[_Volume] = []
    template: "_Workload | None" = None


class _Workload(PartialObjectMetadata):
    spec: _Spec = msgspec.field(default_factory=_Spec)


class _ConfigMap(msgspec.Struct):
    data: dict[str, str] = {}


@dataclass(frozen=True)
class RunningMaster:
    name: str
    """Its kind, namespace and name."""
    settings: MasterSettings
    config_map: str = ""
    gap: str = ""
    """What could not be read, so that defaults stand in for it."""


def find_masters(source: Source, namespace: str) -> list[RunningMaster]:
    """Without a namespace, in all of them; but then not among the pods, which can be very many."""
    for collection in (DEPLOYMENTS, PODS) if namespace else (DEPLOYMENTS,):
        with contextlib.suppress(Unavailable):
            workloads = source.objects(collection, _Workload, namespace=namespace)
            if found := [master for each in workloads for master in _masters_in(each, collection.kind, source)]:
                return found
    return []


def _masters_in(workload: _Workload, kind: str, source: Source) -> Iterator[RunningMaster]:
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
            config_map, content, gap = _config_file(given["config"], container, pod, namespace, source)
            layers = yaml.parse_one(content, f"ConfigMap {config_map}"), yaml.parse_one(given["options"], "-options")
            yield RunningMaster(name, settings_from(given, filter(None, layers), namespace), config_map, gap)
        except UserError as error:
            yield RunningMaster(name, MasterSettings(namespace=namespace), gap=f"its settings cannot be used: {error}")


def _command_line(container: _Container) -> list[str]:
    """With $(NAME) replaced as the kubelet does it."""
    known = {f"$({each.name})": each.value for each in container.env if each.value is not None} | {"$$": "$"}
    words = (*container.command, *container.args)
    return [re.sub(r"\$\$|\$\([^()]*\)", lambda found: known.get(found[0], found[0]), word) for word in words]


def _config_file(path: str, container: _Container, pod: _Spec, namespace: str, source: Source) -> tuple[str, str, str]:
    """The ConfigMap's name, the file's content, and what kept it from being read."""
    file = PurePosixPath(path)
    mounts = [mount for mount in container.volume_mounts if file.is_relative_to(mount.mount_path)]
    if not mounts:
        return "", "", ""
    mount = max(mounts, key=lambda mount: len(mount.mount_path))
    volume = next((each.config_map for each in pod.volumes if each.name == mount.name), None)
    if volume is None:
        return "", "", f"its {path} does not come from a ConfigMap"
    try:
        found = source.get(CONFIG_MAPS, volume.name, namespace)
    except Unavailable:
        found = None
    if found is None:
        return "", "", f"its ConfigMap {volume.name} cannot be read"
    inner = str(mount.sub_path / file.relative_to(mount.mount_path))
    key = {item.path: item.key for item in volume.items}.get(inner, "") if volume.items else inner
    return volume.name, source.decode(found, _ConfigMap).data.get(key, ""), ""
