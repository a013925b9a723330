"""Reads nfd-topology-updater.conf."""

import msgspec

from nfd.daemon.config import merge_layers, read_layers

_ALL_NODES = "*"


class UpdaterConfig(msgspec.Struct, rename="camel"):
    exclude_list: dict[str, list[str]] = {}

    def excluded_on(self, node: str) -> frozenset[str]:
        return frozenset(name for key in (_ALL_NODES, node) for name in self.exclude_list.get(key, ()))


def read_config(path: str) -> UpdaterConfig:
    return merge_layers(UpdaterConfig(), read_layers(path))
