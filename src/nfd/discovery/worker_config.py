"""The worker's configuration, merged from nfd-worker.conf, -options and flags."""

import dataclasses
import fnmatch
from collections.abc import Collection, Iterable, Sequence
from typing import Annotated, Any, ClassVar

import msgspec

from nfd.api.features import Features
from nfd.daemon import log
from nfd.daemon.config import merge_layers
from nfd.discovery.settings import DiscoverySettings, SourceSettings
from nfd.formats.binding import Duration, Read, bind, fields_of
from nfd.formats.errors import FormatError, quote
from nfd.formats.regexp import Regexp, compile_regexp
from nfd.formats.yaml import Mapping, Tree

OWNER_KINDS = "node", "pod", "ds"
_DEFAULT_OWNERS = "pod", "ds"
_SHORTEST_INTERVAL = 1.0


def validate_owners(kinds: Sequence[str]) -> Sequence[str]:
    for kind in kinds:
        if kind not in OWNER_KINDS:
            raise FormatError(f"{quote(kind)} is none of {', '.join(OWNER_KINDS)}")
        if kinds.count(kind) > 1:
            raise FormatError(f"{kind} is listed twice")
    return kinds


def _read_owners(tree: Tree) -> Sequence[str]:
    return _DEFAULT_OWNERS if tree.is_null else validate_owners(bind(tree, list[str], path="core.ownerRefs"))


def _read_pattern(tree: Tree) -> Regexp:
    return compile_regexp(bind(tree, str, path="core.labelWhiteList"))


def _list_of(*items: str) -> Any:
    return msgspec.field(default_factory=lambda: list(items))


class PodInterfaces(msgspec.Struct, rename="camel"):
    max_delay: Duration = 3600.0
    patterns: list[str] = _list_of("veth*", "cali*", "lxc*", "eni*", "azv*", "gke*")

    def matches(self, name: str) -> bool:
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in self.patterns)


class Core(msgspec.Struct, rename="camel"):
    sleep_interval: Duration = 60.0
    feature_sources: list[str] = _list_of("all")
    label_sources: list[str] = _list_of("all")
    sources: list[str] | None = None
    """The deprecated name of labelSources."""
    label_white_list: Annotated[Regexp, Read(_read_pattern)] = None
    no_publish: bool = False
    no_publish_features: list[str] = []
    owner_refs: Annotated[Sequence[str], Read(_read_owners)] = _DEFAULT_OWNERS
    no_owner_refs: bool = False
    share_features: bool = False
    device_events: bool = True
    pod_interfaces: PodInterfaces = msgspec.field(default_factory=PodInterfaces)
    klog: dict[str, Tree] = {}

    key_advice: ClassVar = {
        "labelblacklist labeldenylist": "there is no blacklist; use labelWhiteList, or -SOURCE in labelSources",
        "labelallowlist": "labelWhiteList",
        "interval": "sleepInterval",
        "extralabelns denylabelns enabletaints resourcelabels": "this is a setting of nfd-master",
    }

    @property
    def interval(self) -> float | None:
        """Returns the seconds between passes, or None if there are no periodic ones."""
        return max(self.sleep_interval, _SHORTEST_INTERVAL) if self.sleep_interval > 0 else None

    @property
    def owners(self) -> Sequence[str]:
        return () if self.no_owner_refs else self.owner_refs


class WorkerConfig(msgspec.Struct):
    core: Core = msgspec.field(default_factory=Core)
    sources: SourceSettings = msgspec.field(default_factory=SourceSettings)

    key_advice: ClassVar = {
        "worker config": "the file starts at core and sources; worker.config is their place in the chart's values",
        "extralabelns denylabelns enabletaints resourcelabels": "this is a setting of nfd-master",
    }

    @property
    def discovery(self) -> DiscoverySettings:
        core = self.core
        return DiscoverySettings(
            tuple(core.feature_sources), tuple(core.label_sources), core.label_white_list, self.sources
        )

    def with_core(self, **changes: object) -> "WorkerConfig":
        return WorkerConfig(msgspec.structs.replace(self.core, **changes), self.sources)


def load_config(file: Iterable[Tree], options: Iterable[Tree] = (), **flags: object) -> WorkerConfig:
    """Merges the layers and the flags. `flags` are fields of Core, and None means that a flag was not given."""
    config = merge_layers(WorkerConfig(), map(_with_exact_source_names, file))
    if config.core.sources is not None:
        log.warning("config: core.sources is deprecated; call it core.labelSources")
        config = config.with_core(label_sources=config.core.sources)
    config = merge_layers(config, map(_with_exact_source_names, options))
    return config.with_core(**{name: value for name, value in flags.items() if value is not None})


def _with_exact_source_names(layer: Tree) -> Tree:
    """Drops keys such as `sources.PCI`. NFD ignores them, so obeying them would change a node's labels."""
    if not isinstance(layer, Mapping) or not isinstance(sources := layer.get("sources"), Mapping):
        return layer
    kept = []
    for key, value in sources.pairs:
        if key.text != key.text.lower() and key.text.lower() in fields_of(SourceSettings):
            at = f"{key.source}:{key.line}"
            log.warning(f"config: unknown key {quote(f'sources.{key.text}')}", at=at, nearest=key.text.lower())
        else:
            kept.append((key, value))
    exact = dataclasses.replace(sources, pairs=kept)
    return dataclasses.replace(layer, pairs=[(key, exact if value is sources else value) for key, value in layer.pairs])


def is_unpublished(feature: str, patterns: Iterable[str]) -> bool:
    """Returns whether a pattern of core.noPublishFeatures matches. One is a name, or a prefix and a final `*`."""
    return any(feature.startswith(each[:-1]) if each.endswith("*") else feature == each for each in patterns)


def drop_unpublished(features: Features, patterns: Collection[str]) -> Features:
    """Returns the features that match no pattern. Labels and custom rules still see the others."""
    return Features(
        *(
            {name: feature for name, feature in kind.items() if not is_unpublished(name, patterns)}
            for kind in msgspec.structs.astuple(features)
        )
    )
