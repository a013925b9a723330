"""The master's configuration: its config file, and the settings that only flags or the environment give."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Annotated, ClassVar

import msgspec

from nfd.api.names import FEATURE_PREFIX
from nfd.daemon.config import merge_layers
from nfd.formats import yaml
from nfd.formats.binding import Duration, Read, Verbatim, bind
from nfd.formats.duration import parse_duration
from nfd.formats.errors import FormatError, quote
from nfd.formats.names import qualified_name_problem
from nfd.formats.regexp import compile_regexp
from nfd.formats.selector import Selector
from nfd.formats.yaml import Tree

_GRACE_PERIOD = 300.0
_WINDOW = 3600.0


def _read_pattern(tree: Tree) -> str:
    pattern = bind(tree, str, path="labelWhiteList")
    compile_regexp(pattern)
    return pattern


class Restrictions(msgspec.Struct, rename="camel"):
    disable_labels: bool = False
    disable_annotations: bool = False
    disable_extended_resources: bool = False
    deny_node_feature_labels: bool = False
    allow_overwrite: bool | None = None
    """Without it, all may overwrite others' keys but for NodeFeatures outside the master's namespace."""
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


def _duration_with_unit(path: str, default: float, least: float = 0) -> Read:
    """Refuses a bare number, which elsewhere counts as nanoseconds, and would switch a protection off."""

    def read(tree: Tree) -> float:
        if tree.is_null:
            return default
        try:
            seconds = parse_duration(bind(tree, Verbatim, path=path))
        except FormatError as error:
            raise tree.error(f"{path}: {error}; it needs a unit") from None
        if seconds < least:
            raise tree.error(f"{path} must be at least {least}s")
        return seconds

    return Read(read)


def _read_taint_keys(tree: Tree) -> list[str]:
    keys: list[str] = bind(tree, list[str], path="startupTaints")
    for key in keys:
        if problem := qualified_name_problem(key):
            raise tree.error(f"startupTaints: {quote(key)} is not a taint's key, without value or effect: {problem}")
    return keys


class OperatorLabels(msgspec.Struct, rename="camel"):
    """Labels that an operator reads, although no workload selects them."""

    name: str = "an operator"
    any_of: list[str] = []
    """The last of these that is on a Node is in use."""
    when: dict[str, str] = {}
    """The labels that a Node has while the operator manages it."""
    derives: list[str] = []
    """Shell patterns of the labels that the operator takes away with that last one."""


GPU_OPERATOR = OperatorLabels(
    "NVIDIA's gpu-operator",
    [f"{FEATURE_PREFIX}pci-{device}.present" for device in ("10de", "0300_10de", "0302_10de")],
    {"nvidia.com/gpu.present": "true"},
    ["nvidia.com/gpu.present", "nvidia.com/gpu.deploy.*"],
)


class Safety(msgspec.Struct, rename="camel"):
    grace_period: Annotated[float, _duration_with_unit("safety.gracePeriod", _GRACE_PERIOD)] = _GRACE_PERIOD
    hold_broken_rules: bool = True
    hold_in_use: bool = True
    operator_labels: list[OperatorLabels] = msgspec.field(default_factory=lambda: [GPU_OPERATOR])
    allow_removal: list[str] = []
    removal_budget: Annotated[str, Read(_read_budget)] = ""
    """A number of Nodes, or a percentage. It is empty if there is no budget."""
    removal_window: Annotated[float, _duration_with_unit("safety.removalWindow", _WINDOW, least=1)] = _WINDOW

    @property
    def is_off(self) -> bool:
        """Returns whether the master is to behave like NFD, and so needs no record on the Nodes."""
        return not (self.grace_period > 0 or self.hold_broken_rules or self.hold_in_use or self.removal_budget)

    def allows_removal(self, key: str) -> bool:
        return any(is_named_by(key, pattern) for pattern in self.allow_removal)


def is_named_by(key: str, pattern: str) -> bool:
    """Returns whether a person's shell pattern means the key. It may lack the default prefix, or a taint's effect."""
    forms = {key, key.partition(":")[0]}
    forms |= {form.removeprefix(FEATURE_PREFIX) for form in forms}
    return any(fnmatchcase(form, pattern) for form in forms)


class MasterConfig(msgspec.Struct, rename="camel"):
    deny_label_ns: list[str] = []
    extra_label_ns: list[str] = []
    label_white_list: Annotated[str, Read(_read_pattern)] = ""
    enable_taints: bool = False
    startup_taints: Annotated[list[str], Read(_read_taint_keys)] = []
    no_publish: bool = False
    resync_period: Duration = 3600
    nfd_api_parallelism: int = 10
    informer_page_size: int = 20  # A page is in memory whole, and 20 NodeFeatures are 4 MB.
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
