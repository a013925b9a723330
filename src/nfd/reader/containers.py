"""Reads how a container is configured: its command line, and the files that it mounts from ConfigMaps."""

import contextlib
import re
from collections.abc import Callable
from pathlib import PurePosixPath

from nfd.api.pod import ConfigMap, Container, PodSpec
from nfd.reader.reader import CONFIG_MAPS, ClusterReader, Unavailable

GetConfigMap = Callable[[str, str], ConfigMap | None]
"""Returns a ConfigMap by its name and namespace."""


def config_maps_of(cluster: ClusterReader) -> GetConfigMap:
    def get(name: str, namespace: str) -> ConfigMap | None:
        with contextlib.suppress(Unavailable):
            if found := cluster.get(CONFIG_MAPS, name, namespace):
                return cluster.decode(found, ConfigMap)
        return None

    return get


def command_line(container: Container) -> list[str]:
    """Returns the command and its arguments, with $(NAME) expanded as the kubelet does."""
    known = {f"$({each.name})": each.value for each in container.env if each.value is not None} | {"$$": "$"}
    words = (*container.command, *container.args)
    return [re.sub(r"\$\$|\$\([^()]*\)", lambda found: known.get(found[0], found[0]), word) for word in words]


def config_file(
    path: str, container: Container, pod: PodSpec, namespace: str, get_config_map: GetConfigMap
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
    if (found := get_config_map(volume.name, namespace)) is None:
        return "", "", f"its ConfigMap {volume.name} cannot be read"
    inner = str(mount.sub_path / file.relative_to(mount.mount_path))
    key = {item.path: item.key for item in volume.items}.get(inner, "") if volume.items else inner
    return volume.name, found.data.get(key, ""), ""
