"""Models the cache of the scheduler plugin: its settings, and the pods that it expects in a node's fingerprint."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction

import msgspec

from nfd.formats import yaml
from nfd.formats.binding import bind
from nfd.topology.alignment import is_native
from nfd.topology.fingerprint import ALL_PODS, EXCLUSIVE_PODS
from nfd.topology.parsed import is_affine

PLUGIN = "NodeResourceTopologyMatch"

FIXED_METHODS = {"All": ALL_PODS, "OnlyExclusiveResources": EXCLUSIVE_PODS}
"""The updater's method that each resyncMethod needs. Autodetect follows the object's attribute instead."""


@dataclass(frozen=True, slots=True)
class BoundPod:
    namespace: str
    name: str
    phase: str
    exclusive: frozenset[str] = frozenset()
    """The resources that the plugin takes to be exclusive to the pod."""

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def has_ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


def exclusive_resources(requests: Mapping[str, Fraction], is_guaranteed: bool) -> set[str]:
    """Returns the requests of a container that the plugin takes to be exclusive. Any extended resource is."""
    pinned = {name for name, amount in requests.items() if amount and is_affine(name)} if is_guaranteed else set()
    if requests.get("cpu", 0) % 1:
        pinned.discard("cpu")
    return pinned | {name for name in requests if not is_native(name)}


class _Cache(msgspec.Struct, rename="camel"):
    resync_method: str = "Autodetect"
    informer_mode: str = "Dedicated"


class _Scoring(msgspec.Struct):
    type: str = "LeastAllocated"


class PluginArgs(msgspec.Struct, rename="camel"):
    cache_resync_period_seconds: int = 0
    cache: _Cache = msgspec.field(default_factory=_Cache)
    scoring_strategy: _Scoring = msgspec.field(default_factory=_Scoring)

    @property
    def has_cache(self) -> bool:
        return self.cache_resync_period_seconds > 0

    def method(self, published: str) -> str:
        """Returns the method of the plugin's own fingerprint, for an object whose attribute names `published`."""
        return FIXED_METHODS.get(self.cache.resync_method, published)

    def counts(self, pod: BoundPod, published: str) -> bool:
        is_seen = pod.phase == "Running" if self.cache.informer_mode == "Shared" else pod.phase != "Pending"
        return is_seen and (self.method(published) == ALL_PODS or bool(pod.exclusive))


@dataclass(frozen=True)
class Scheduler:
    namespace: str
    name: str
    args: PluginArgs
    started: datetime | None
    """When the oldest of its running replicas started."""


class _Plugin(msgspec.Struct):
    name: str = ""
    args: yaml.Tree | None = None


class _PluginSet(msgspec.Struct):
    enabled: list[_Plugin] = []


class _Profile(msgspec.Struct, rename="camel"):
    plugins: dict[str, _PluginSet] = {}
    plugin_config: list[_Plugin] = []


class _Configuration(msgspec.Struct):
    profiles: list[_Profile] = []


def read_plugin_args(content: str, source: str) -> PluginArgs | None:
    """Returns the plugin's arguments in the first profile of a KubeSchedulerConfiguration that enables it."""
    tree = yaml.parse_one(content, source) if PLUGIN in content else None
    for profile in bind(tree, _Configuration).profiles if tree else ():
        if any(each.name == PLUGIN for point in profile.plugins.values() for each in point.enabled):
            args = next((each.args for each in profile.plugin_config if each.name == PLUGIN), None)
            return bind(args, PluginArgs) if args else PluginArgs()
    return None
