"""Reads nfd-topology-updater.conf."""

import msgspec

from nfd.daemon import log
from nfd.daemon.config import merge_layers, read_layers
from nfd.topology.desired import PodPattern

_ALL_NODES = "*"


class UpdaterConfig(msgspec.Struct, rename="camel"):
    exclude_list: dict[str, list[str]] = {}
    pod_exclude: list[PodPattern] = []

    def excluded_on(self, node: str) -> frozenset[str]:
        return frozenset(name for key in (_ALL_NODES, node) for name in self.exclude_list.get(key, ()))


def read_config(path: str) -> UpdaterConfig:
    config = merge_layers(UpdaterConfig(), read_layers(path))
    for index, each in enumerate(config.pod_exclude):
        if not each.namespace_pattern or not each.name_pattern:
            log.warning(f"config: podExclude[{index}] matches no pod without both namespacePattern and namePattern")
    return config
