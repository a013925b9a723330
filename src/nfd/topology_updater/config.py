"""nfd-topology-updater.conf."""

import msgspec

from nfd.daemon.config import merge_layers, read_layers

_EVERY_NODE = "*"


class Config(msgspec.Struct, rename="camel"):
    exclude_list: dict[str, list[str]] = {}

    def excluded_on(self, node: str) -> frozenset[str]:
        return frozenset(name for key in (_EVERY_NODE, node) for name in self.exclude_list.get(key, ()))


def read_config(path: str) -> Config:
    return merge_layers(Config(), read_layers(path))
