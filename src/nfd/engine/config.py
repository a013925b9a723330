"""The master's configuration: its config file, and the settings that only flags or the environment give."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated

import msgspec

from nfd.daemon.config import merge_layers
from nfd.formats import yaml
from nfd.formats.binding import Duration, Read, bind
from nfd.formats.errors import FormatError
from nfd.formats.regexp import compile_regexp
from nfd.formats.selector import Selector
from nfd.formats.yaml import Tree


def _read_pattern(tree: Tree) -> str:
    pattern = bind(tree, str, path="labelWhiteList")
    compile_regexp(pattern)
    return pattern


class Restrictions(msgspec.Struct, rename="camel"):
    disable_labels: bool = False
    disable_annotations: bool = False
    disable_extended_resources: bool = False
    deny_node_feature_labels: bool = False
    allow_overwrite: bool = True
    node_feature_namespace_selector: Selector | None = None


class LeaderElection(msgspec.Struct, rename="camel"):
    lease_duration: Duration = 15
    renew_deadline: Duration = 10
    retry_period: Duration = 2


class Safety(msgspec.Struct, rename="camel"):
    grace_period: Duration = 300
    hold_broken_rules: bool = True


class MasterConfig(msgspec.Struct, rename="camel"):
    deny_label_ns: list[str] = []
    extra_label_ns: list[str] = []
    label_white_list: Annotated[str, Read(_read_pattern)] = ""
    enable_taints: bool = False
    no_publish: bool = False
    resync_period: Duration = 3600
    nfd_api_parallelism: int = 10
    informer_page_size: int = 50  # A page is in memory whole, and 50 NodeFeatures are 10 MB.
    leader_election: LeaderElection = msgspec.field(default_factory=LeaderElection)
    restrictions: Restrictions = msgspec.field(default_factory=Restrictions)
    safety: Safety = msgspec.field(default_factory=Safety)
    klog: dict[str, Tree] = {}


@dataclass(frozen=True, eq=False)
class MasterSettings:
    """All settings of one master. They are hashed by identity, so that they can be part of a cache key."""

    config: MasterConfig = field(default_factory=MasterConfig)
    namespace: str = ""
    instance: str = ""
    auto_prefix: bool = True
    groups: bool = False


def read_config(layers: Iterable[Tree], flags: Mapping[str, object] | None = None) -> MasterConfig:
    """Merges the defaults, the layers and the flags, in that order. Flags are named like MasterConfig's attributes."""
    config = MasterConfig()
    for layer in layers:
        below, config = config, merge_layers(config, [layer])
        config.deny_label_ns = sorted({*below.deny_label_ns, *config.deny_label_ns})
        config.extra_label_ns = sorted({*below.extra_label_ns, *config.extra_label_ns})
        config.klog = below.klog | config.klog
        _check_selector(config.restrictions.node_feature_namespace_selector, layer)
    return msgspec.structs.replace(config, **(flags or {}))


def _check_selector(selector: Selector | None, layer: Tree) -> None:
    try:
        if selector:
            selector.check()
    except FormatError as error:
        place = isinstance(layer, yaml.Mapping) and layer.get("restrictions")
        raise (place or layer).error(f"restrictions.nodeFeatureNamespaceSelector: {error}") from None
