"""Finds the config of nfd-master or nfd-worker in a file, wherever users keep it.

That is a file of its own, a ConfigMap, the operator's NodeFeatureDiscovery, or the values of the chart: by themselves,
under a parent chart, or within the object by which Flux, Argo CD or k3s installs it.
"""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from nfd.api.files import Manifest
from nfd.api.names import FEATURE_GATES
from nfd.api.pod import ConfigMap, Pod
from nfd.discovery.worker_config import WorkerConfig
from nfd.engine.config import MasterConfig
from nfd.formats import yaml
from nfd.formats.advice import intended
from nfd.formats.binding import bind, fields_of
from nfd.formats.errors import InputError
from nfd.formats.yaml import Mapping, Scalar, Sequence, Tree
from nfd.reader.daemons import MASTER, WORKER, Daemon, daemons_in

_KEYS = {
    WORKER: set(fields_of(WorkerConfig)),
    MASTER: {*fields_of(MasterConfig), "resourceLabels", "autoDefaultNs"},  # NFD once had the last two.
}
_SECTIONS = {"worker": WORKER, "master": MASTER}
_SUBCHART = re.compile(r"nfd|node-?feature-?discovery", re.IGNORECASE)
_VALUES = ("values", "valuesObject", "valuesContent")
_FLAGS_OF_VALUES = {
    "instance": "instance",
    "enableTaints": "enable-taints",
    "extraLabelNs": "extra-label-ns",
    "denyLabelNs": "deny-label-ns",
}
"""The values under `master` that the chart turns into flags, and that decide what a Node gets."""
_OWN_FLAG = re.compile(
    r"--?(instance|enable-taints|(extra|deny)-label-ns|label-whitelist|no-publish|options|(feature|label)-sources)\b"
    f"|.*({'|'.join(FEATURE_GATES)})="
)
"""The flags by which `extraArgs` are known to be NFD's. Many other charts have a `master` or a `worker` too."""


@dataclass(frozen=True)
class FoundConfig:
    program: str
    tree: Tree
    """The config, or a string that holds it."""
    arguments: tuple[str, ...] | None = None
    """The flags that the values beside it stand for. Only a chart's values say anything about flags."""
    within: Scalar | None = None
    """The string from which the tree was parsed, if the values are themselves kept as text."""
    holder: str = ""
    """The ConfigMap that holds it, if one does."""

    def applied_to(self, running: Daemon, path: str) -> Daemon:
        """Returns the daemon with this config, and with its own flags unless the file gives those too."""
        content = self.tree.text if isinstance(self.tree, Scalar) else yaml.dump(yaml.plain(self.tree))
        source = f"{path} (from line {(self.within or self.tree).line})"
        if self.holder and running.workload:
            source = self.holder
        if self.arguments is None:
            return replace(running, config_source=source, config=content, error="")
        return Daemon("", running.namespace, self.arguments, source, content)


def configs_in(manifest: Manifest, *, only_wrapped: bool = False) -> Iterator[FoundConfig]:
    for tree in manifest.trees:
        if wrapped := list(_wrapped_in(tree)):
            yield from wrapped
        elif not only_wrapped and (program := _reader_of(tree, Path(manifest.path).name)):
            yield FoundConfig(program, tree)


def daemon_from_file(path: str, program: str) -> Daemon:
    """Returns the program's settings in a file that the user names. It is an error if that has none, or several."""
    manifest = Manifest.read(path)
    daemons = _rendered_daemons(manifest, program)
    if not daemons:
        wrapped = configs_in(manifest, only_wrapped=True)
        daemons = [config.applied_to(Daemon(), path) for config in wrapped if config.program == program]
    if len({(daemon.arguments, daemon.config) for daemon in daemons}) > 1:
        origins = "; ".join(daemon.origin for daemon in daemons)
        raise InputError(path, f"it has several settings for {program}, and only one can be used: {origins}")
    if daemons and daemons[0].error:
        raise InputError(path, f"it has the {daemons[0].workload}, but {daemons[0].error}")
    if daemons:
        return daemons[0]
    if any(_is_wrapper(tree) or (tree.pairs and not _share_of_keys(tree, program)) for tree in manifest.trees):
        forms = f"an {program}.conf, its ConfigMap, or a chart's values with {program.removeprefix('nfd-')}.config"
        raise InputError(path, f"there is no config of {program} in it; give {forms}")
    return Daemon(config_source=path, config=manifest.content)


def _rendered_daemons(manifest: Manifest, program: str) -> list[Daemon]:
    config_maps = [bind(tree, ConfigMap) for tree in manifest.trees if tree.text_of("kind") == "ConfigMap"]
    by_name = {config_map.metadata.name: config_map for config_map in config_maps}
    daemons: list[Daemon] = []
    for tree in manifest.trees:
        if (kind := tree.text_of("kind")) in ("Deployment", "DaemonSet"):
            daemons += daemons_in(bind(tree, Pod), kind, program, lambda name, _: by_name.get(name))
    return daemons


def _wrapped_in(document: Mapping) -> Iterator[FoundConfig]:
    kind = document.text_of("kind")
    if kind == "ConfigMap":
        for program in _KEYS:
            if content := _at(document, "data", f"{program}.conf"):
                name = _at(document, "metadata", "name")
                holder = f"ConfigMap {name.text}" if isinstance(name, Scalar) else ""
                yield FoundConfig(program, content, holder=holder)
    elif kind == "NodeFeatureDiscovery":
        if content := _at(document, "spec", "workerConfig", "configData"):
            yield FoundConfig(WORKER, content)
    elif kind in ("", "HelmRelease", "Application", "ApplicationSet", "HelmChart", "HelmChartConfig"):
        yield from _in_values(document, "", None)


def _in_values(tree: Tree, name: str, within: Scalar | None) -> Iterator[FoundConfig]:
    """Searches at any depth, since a subchart may have any alias. `name` is the key under which the tree stands."""
    if isinstance(tree, Sequence):
        for item in tree.items:
            yield from _in_values(item, name, within)
    elif isinstance(tree, Mapping):
        found = {key: config for key in _SECTIONS if (config := _in_section(tree, key, name, within))}
        yield from found.values()
        for key, value in tree.pairs:
            if key.text not in found:
                yield from _in_values(value, key.text, within)
    elif isinstance(tree, Scalar) and name in _VALUES and within is None:
        with contextlib.suppress(InputError):  # It may be a template, or another program's text.
            for document in yaml.parse(tree.text, tree.source):
                yield from _in_values(document, name, tree)


def _in_section(values: Mapping, section: str, name: str, within: Scalar | None) -> FoundConfig | None:
    """Returns the settings under `master` or `worker`, if the values have any and are those of NFD's chart."""
    program = _SECTIONS[section]
    config = _at(values, section, "config")
    own_flags = list(_flags_of_master(values)) if program == MASTER else []
    extra = _at(values, section, "extraArgs")
    extra_flags = [str(yaml.plain(item)) for item in extra.items] if isinstance(extra, Sequence) else []
    is_named = bool(_SUBCHART.search(name))
    has_config = config is not None and (is_named or not name or _share_of_keys(config, program) > 0)
    has_flags = any(map(_OWN_FLAG.match, extra_flags)) or (is_named and extra is not None)
    # A value that is switched off makes no flag, and still says what the master is to be.
    has_values = program == MASTER and any(_at(values, section, key) for key in _FLAGS_OF_VALUES)
    if not (has_config or has_flags or has_values or own_flags):
        return None
    place = _at(values, section) or values
    empty = Mapping(place.source, place.line, place.column, [])
    return FoundConfig(program, config or empty, (*own_flags, *extra_flags), within)


def _flags_of_master(values: Mapping) -> Iterator[str]:
    for key, flag in _FLAGS_OF_VALUES.items():
        if (found := _at(values, "master", key)) and (value := yaml.plain(found)):
            yield f"-{flag}={','.join(map(str, value)) if isinstance(value, list) else value}"
    for gate in FEATURE_GATES:
        if (found := _at(values, "featureGates", gate)) and not found.is_null:
            yield f"-feature-gates={gate}={str(yaml.plain(found)).lower()}"


def _reader_of(tree: Mapping, file_name: str) -> str | None:
    """Returns the program whose config the whole document is. A key or two in common say nothing."""
    if any(tree.get(key) for key in ("kind", "apiVersion", "spec")):
        return None
    for section, program in _SECTIONS.items():
        if section in file_name and file_name.endswith(".conf"):
            return program
    if _is_wrapper(tree):
        return None
    return next((program for program in _KEYS if _share_of_keys(tree, program) >= 0.5), None)


def _is_wrapper(tree: Mapping) -> bool:
    """Returns whether the document is an API object or a chart's values."""
    return any(
        key.text in ("kind", "apiVersion")
        or (isinstance(value, Mapping) and (key.text in _SECTIONS or bool(_SUBCHART.fullmatch(key.text))))
        for key, value in tree.pairs
    )


def _share_of_keys(tree: Tree, program: str) -> float:
    """Returns the share of the keys that the program knows, with misspelt ones if it knows some other."""
    if not isinstance(tree, Mapping) or not tree.pairs:
        return 0
    sample = tree.pairs[:100]
    # The worker's keys are common words, as in "sources: [URL]" of a Chart.yaml.
    candidates = [key.text for key, value in sample if program == MASTER or isinstance(value, Mapping) or value.is_null]
    if not {key.lower() for key in candidates} & {key.lower() for key in _KEYS[program]}:
        return 0
    return sum(bool(intended(key, _KEYS[program])) for key in candidates) / len(sample)


def _at(tree: Tree | None, *path: str) -> Tree | None:
    for key in path:
        tree = tree.get(key) if isinstance(tree, Mapping) else None
    return tree
