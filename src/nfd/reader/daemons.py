"""Finds NFD's daemons among workloads, and reads their settings from their command lines and ConfigMaps."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from nfd.api.names import CONFIG_DIRECTORY
from nfd.api.pod import ConfigMap, Pod
from nfd.daemon.values import comma_list
from nfd.discovery.worker_config import WorkerConfig, load_config
from nfd.engine.config import MasterSettings
from nfd.engine.flags import read_arguments, settings_from
from nfd.formats import yaml
from nfd.formats.errors import UserError
from nfd.reader.containers import GetConfigMap, command_line, config_file, config_maps_of
from nfd.reader.reader import CONFIG_MAPS, DAEMON_SETS, DEPLOYMENTS, PODS, ClusterReader, Unavailable

MASTER = "nfd-master"
WORKER = "nfd-worker"
UPDATER = "nfd-topology-updater"


@dataclass(frozen=True)
class Daemon:
    """How one nfd-master or nfd-worker is started. Either part may be unknown, and is then empty."""

    workload: str = ""
    """The workload's kind, namespace and name."""
    namespace: str = ""
    arguments: tuple[str, ...] = ()
    config_source: str = ""
    config: bytes | str = ""
    error: str = ""
    """Why the config could not be read. Defaults replace it."""
    account: str = ""
    is_ready: bool = False

    @property
    def origin(self) -> str:
        return " and ".join(filter(None, (self.workload, self.config_source)))

    def flag(self, name: str) -> str | None:
        """Returns the last value of a flag that takes one, in any of Go's spellings."""
        value = None
        for word, following in zip(self.arguments, (*self.arguments[1:], ""), strict=False):
            flag, equals, rest = word.partition("=")
            if flag in (f"-{name}", f"--{name}"):
                value = rest if equals else following
        return value

    def master_settings(self, namespace: str) -> MasterSettings:
        given = read_arguments(list(self.arguments))
        layers = yaml.parse_one(self.config, self.config_source), yaml.parse_one(given["options"], "-options")
        return settings_from(given, filter(None, layers), namespace)

    def worker_config(self) -> WorkerConfig:
        layers = yaml.parse_one(self.config, self.config_source), yaml.parse_one(self.flag("options") or "", "-options")
        flags = {name: self.flag(name) for name in ("feature-sources", "label-sources", "no-publish-features")}
        lists = {name.replace("-", "_"): comma_list(value) for name, value in flags.items() if value is not None}
        return load_config(filter(None, layers[:1]), filter(None, layers[1:]), **lists)


def find_daemons(cluster: ClusterReader, program: str, namespace: str, node: str = "") -> list[Daemon]:
    """Returns the daemons in a namespace, or in all. Pods can be very many, so they are searched only in one."""
    controllers = DEPLOYMENTS if program == MASTER else DAEMON_SETS
    found: list[Daemon] = []
    get_config_map = functools.cache(config_maps_of(cluster))
    with contextlib.suppress(Unavailable):
        for each in cluster.objects(controllers, Pod, namespace=namespace):
            found += daemons_in(each, controllers.kind, program, get_config_map)
    if namespace and (not found or (node and len(found) > 1)):
        with contextlib.suppress(Unavailable):
            pods = (
                each for each in cluster.objects(PODS, Pod, namespace=namespace) if node in ("", each.spec.node_name)
            )
            return [daemon for each in pods for daemon in daemons_in(each, "Pod", program, get_config_map)] or found
    return found


def find_workers(cluster: ClusterReader, namespace: str, node: str = "") -> list[Daemon]:
    """Returns the distinct workers. A dump may have a worker's ConfigMap without its workload."""
    found = find_daemons(cluster, WORKER, namespace, node)
    if not found and namespace:
        with contextlib.suppress(Unavailable):
            config_maps = cluster.objects(CONFIG_MAPS, ConfigMap, namespace=namespace)
            found = [daemon for each in config_maps if (daemon := config_in(each, WORKER))]
    return list({(each.arguments, each.config): each for each in found}.values())


def config_in(config_map: ConfigMap, program: str) -> Daemon | None:
    """Returns the program's config, if the ConfigMap has it under the usual key."""
    content = config_map.data.get(f"{program}.conf")
    return None if content is None else Daemon(config_source=f"ConfigMap {config_map.metadata.name}", config=content)


def daemons_in(workload: Pod, kind: str, program: str, get_config_map: GetConfigMap) -> Iterator[Daemon]:
    pod, metadata = (workload.spec.template or workload).spec, workload.metadata
    for container in pod.containers:
        command, *arguments = command_line(container) or [""]
        if PurePosixPath(command).name == program and not _prunes(program, arguments):
            name = f"{kind} {metadata.namespace}/{metadata.name}" if metadata.namespace else f"{kind} {metadata.name}"
            account = pod.service_account_name or "default"
            is_ready = workload.status.is_ready
            daemon = Daemon(name, metadata.namespace, tuple(arguments), account=account, is_ready=is_ready)
            path = daemon.flag("config") or f"{CONFIG_DIRECTORY}/{program}.conf"
            config_map, content, error = config_file(path, container, pod, metadata.namespace, get_config_map)
            yield replace(daemon, config_source=config_map and f"ConfigMap {config_map}", config=content, error=error)


def _prunes(program: str, arguments: list[str]) -> bool:
    with contextlib.suppress(UserError):
        return program == MASTER and bool(read_arguments(arguments)["prune"])
    return False
