"""The master's configuration: its config file, and the settings that only flags or the environment give."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, ClassVar

import msgspec

from nfd.daemon.config import merge_layers
from nfd.formats import yaml
from nfd.formats.binding import Duration, Read, Verbatim, bind
from nfd.formats.errors import FormatError, quote
from nfd.formats.names import qualified_name_problem
from nfd.formats.regexp import compile_regexp
from nfd.formats.selector import Selector
from nfd.formats.yaml import Tree

_DEFAULT_WINDOW = 3600.0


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


def _read_budget(tree: Tree) -> str:
    text = "" if tree.is_null else bind(tree, Verbatim, path="safety.removalBudget")
    if text and not (re.fullmatch("[0-9]{1,9}%?", text) and (text.isdigit() or int(text[:-1]) <= 100)):
        raise tree.error(f"safety.removalBudget: {quote(text)} is neither a number of Nodes nor a percentage like 10%")
    return text


def _read_window(tree: Tree) -> float:
    seconds: float = _DEFAULT_WINDOW if tree.is_null else bind(tree, Duration, path="safety.removalWindow")
    if seconds < 1:
        raise tree.error("safety.removalWindow must be at least 1s; write it with a unit, such as 30m")
    return seconds


def _read_taint_keys(tree: Tree) -> list[str]:
    keys: list[str] = bind(tree, list[str], path="startupTaints")
    for key in keys:
        if problem := qualified_name_problem(key):
            raise tree.error(f"startupTaints: {quote(key)} is not a taint's key, without value or effect: {problem}")
    return keys


class Safety(msgspec.Struct, rename="camel"):
    grace_period: Duration = 300
    hold_broken_rules: bool = True
    removal_budget: Annotated[str, Read(_read_budget)] = ""
    """A number of Nodes, or a percentage. It is empty if there is no budget."""
    removal_window: Annotated[float, Read(_read_window)] = _DEFAULT_WINDOW


class MasterConfig(msgspec.Struct, rename="camel"):
    deny_label_ns: list[str] = []
    extra_label_ns: list[str] = []
    label_white_list: Annotated[str, Read(_read_pattern)] = ""
    enable_taints: bool = False
    startup_taints: Annotated[list[str], Read(_read_taint_keys)] = []
    no_publish: bool = False
    resync_period: Duration = 3600
    nfd_api_parallelism: int = 10
    informer_page_size: int = 30  # A page is in memory whole, and 30 NodeFeatures are 6 MB.
    leader_election: LeaderElection = msgspec.field(default_factory=LeaderElection)
    restrictions: Restrictions = msgspec.field(default_factory=Restrictions)
    safety: Safety = msgspec.field(default_factory=Safety)
    klog: dict[str, Tree] = {}

    key_advice: ClassVar = {
        "resourcelabels": "NFD has removed this setting; use extendedResources in a NodeFeatureRule",
        "autodefaultns": "NFD has removed this setting; use the feature gate DisableAutoPrefix",
        "allowlabelns allowedlabelns": "extraLabelNs",
        "instance featuregates enableleaderelection port prune": "this is only a flag of nfd-master",
        "core sources": "this is a setting of nfd-worker",
    }


@dataclass(frozen=True, eq=False)
class MasterSettings:
    """All settings of one master. They are hashed by identity, so that they can be part of a cache key."""

    config: MasterConfig = field(default_factory=MasterConfig)
    namespace: str = ""
    instance: str = ""
    auto_prefix: bool = True
    groups: bool = False


def without_restrictions(settings: MasterSettings) -> MasterSettings:
    """Returns the settings with which the master lints rules. An output that it merely declines is not an error."""
    config = MasterConfig(extra_label_ns=settings.config.extra_label_ns, enable_taints=True)
    return dataclasses.replace(settings, config=config)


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
