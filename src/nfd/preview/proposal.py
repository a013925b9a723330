"""A change that is not applied yet: rules, NodeFeatures and the daemons' settings, from files of any form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from nfd.api.baseline import NodeBaseline
from nfd.api.features import NodeFeature
from nfd.api.files import Manifest, Warn, expand, is_kustomization
from nfd.api.pod import ConfigMap, Pod
from nfd.api.rules import NodeFeatureRule
from nfd.engine.config import MasterSettings
from nfd.engine.ruleset import RuleSet
from nfd.engine.store.objects import CachedNodeFeature, cache_node_feature
from nfd.engine.store.shared import resolve_all
from nfd.formats.binding import bind
from nfd.formats.errors import InputError, UserError, did_you_mean, quote
from nfd.preview.baselines import with_proposed_baselines
from nfd.preview.outcome import describe_origin
from nfd.reader.configs import FoundConfig, configs_in
from nfd.reader.containers import config_maps_of
from nfd.reader.daemons import MASTER, WORKER, Daemon, daemons_in
from nfd.reader.master_inputs import ClusterMaster
from nfd.reader.reader import ClusterReader

RuleObjects = Mapping[str, NodeFeatureRule]


@dataclass
class Proposal:
    manifests: list[Manifest] = field(default_factory=list)
    rules: dict[str, NodeFeatureRule] = field(default_factory=dict)
    """The rule objects by name. As with `kubectl apply`, a later one replaces an earlier one."""
    features: list[CachedNodeFeature] = field(default_factory=list)
    baselines: list[NodeBaseline] = field(default_factory=list)
    workloads: list[tuple[str, Pod]] = field(default_factory=list)
    config_maps: dict[str, ConfigMap] = field(default_factory=dict)
    configs: list[tuple[str, FoundConfig]] = field(default_factory=list)
    """The configs and chart values, each with its file. They count for a daemon whose workload is not in the files."""
    unused: list[str] = field(default_factory=list)
    """A message for each file that the user named, and of which nothing is used."""

    def daemon(self, program: str, running: Daemon, cluster: ClusterReader) -> Daemon | None:
        """Returns how the daemon would be started, or None if the proposal does not say."""

        def get_config_map(name: str, namespace: str) -> ConfigMap | None:
            return self.config_maps.get(name) or config_maps_of(cluster)(name, namespace or running.namespace)

        found = [
            each for kind, workload in self.workloads for each in daemons_in(workload, kind, program, get_config_map)
        ]
        if not found:
            found = [config.applied_to(running, path) for path, config in self.configs if config.program == program]
        if len({(each.arguments, each.config) for each in found}) > 1:
            origins = "; ".join(each.origin for each in found)
            raise UserError(f"the files have several settings for {program}, and only one can be tried: {origins}")
        return found[0] if found else None

    def applied_to(self, master: ClusterMaster, cluster: ClusterReader) -> ClusterMaster:
        """Returns the master with the proposed settings, NodeFeatures and baselines."""
        if daemon := self.daemon(MASTER, master.daemon, cluster):
            master = master.with_settings(cluster, daemon, daemon.master_settings(master.settings.namespace))
            if daemon.error:
                master = replace(
                    master, caveats=[*master.caveats, f"Defaults replace settings of {daemon.workload}: {daemon.error}"]
                )
        master = with_proposed_baselines(master, self.baselines)
        return master.with_objects(self.features) if self.features else master


def read_proposal(paths: Sequence[str], warn: Warn, *, may_be_empty: bool = False) -> Proposal:
    """Reads files and directories. It is an error if nothing in them can be used.

    With `may_be_empty`, that holds only for the files that are named, since a directory may have lost its last rule.
    """
    proposal = Proposal()
    messages = []
    for manifest in map(Manifest.read, expand(paths, warn, may_be_empty=may_be_empty)):
        # In a directory, a config that stands by itself is more likely a test's fixture than a daemon's.
        configs = list(configs_in(manifest, only_wrapped=manifest.path not in paths))
        proposal.configs += ((manifest.path, config) for config in configs)
        if _add(proposal, manifest, warn) or configs:
            proposal.manifests.append(manifest)
            continue
        messages.append(f"{manifest.path}: there is no NodeFeatureRule or setting of NFD in it: {manifest.summary}")
        if manifest.path in paths and not is_kustomization(manifest.path):
            proposal.unused.append(messages[-1])
    is_directory_empty = may_be_empty and all(Path(path).is_dir() for path in paths)
    if messages and not proposal.manifests and not is_directory_empty:
        raise UserError("\n".join(messages))
    for message in messages:
        warn(message)
    return proposal


def _add(proposal: Proposal, manifest: Manifest, warn: Warn) -> bool:
    """Adds the file's objects, and returns whether any of them concerns NFD."""
    rules = manifest.objects(NodeFeatureRule, warn)
    if not all(each.metadata.name for each in rules):
        raise InputError(manifest.path, "a NodeFeatureRule has no metadata.name, which decides what it replaces")
    proposal.rules |= {each.metadata.name: each for each in rules}
    for each in (each for each in rules if not each.spec.rules):
        warn(f"{manifest.path}: the NodeFeatureRule {quote(each.metadata.name)} has nothing under spec.rules")
    is_used = bool(rules)
    if any(tree.text_of("kind") == "NodeFeature" for tree in manifest.trees):
        proposal.features += resolve_all(map(cache_node_feature, manifest.objects(NodeFeature, warn)))
        is_used = True
    if any(tree.text_of("kind") == "NodeBaseline" for tree in manifest.trees):
        proposal.baselines += manifest.objects(NodeBaseline, warn)
        is_used = True
    for tree in manifest.trees:
        if (kind := tree.text_of("kind")) == "ConfigMap":
            config_map = bind(tree, ConfigMap)
            proposal.config_maps[config_map.metadata.name] = config_map
        elif kind in ("Deployment", "DaemonSet"):
            workload = bind(tree, Pod)
            proposal.workloads.append((kind, workload))
            is_used |= any(any(daemons_in(workload, kind, each, lambda *_: None)) for each in (MASTER, WORKER))
    return is_used


@dataclass
class Deletions:
    rules: list[str] = field(default_factory=list)
    baselines: list[str] = field(default_factory=list)

    def objects(self) -> list[tuple[str, str]]:
        """Returns the kind and the name of each."""
        rules = [("NodeFeatureRule", name) for name in self.rules]
        return rules + [("NodeBaseline", name) for name in self.baselines]


def find_deletions(names: Sequence[str], rules: RuleObjects, master: ClusterMaster, proposal: Proposal) -> Deletions:
    """Returns the applied objects that the user names, as NAME or as KIND/NAME. A rule goes before a baseline."""
    deletions = Deletions()
    proposed_baselines = {baseline.metadata.name for baseline in proposal.baselines}
    for written in names:
        resource, _, name = written.rpartition("/")
        kind = resource.lower().partition(".")[0].removesuffix("s")
        if kind in ("", "nodefeaturerule", "nfr") and name in rules:
            deletions.rules.append(name)
            is_also_applied = name in proposal.rules
        elif kind in ("", "nodebaseline") and name in master.baselines:
            deletions.baselines.append(name)
            is_also_applied = name in proposed_baselines
        else:
            hint = did_you_mean(name, [*rules, *master.baselines])
            raise UserError(f"there is no NodeFeatureRule or NodeBaseline {quote(written)} to delete{hint}")
        if is_also_applied:
            raise UserError(f"{quote(written)} cannot be both applied and deleted")
    return deletions


def find_absent(rules: RuleObjects, master: ClusterMaster, proposal: Proposal) -> Deletions:
    """Returns the applied objects that the files lack, which a GitOps controller would prune."""
    proposed_baselines = {baseline.metadata.name for baseline in proposal.baselines}
    return Deletions(sorted(rules.keys() - proposal.rules.keys()), sorted(master.baselines.keys() - proposed_baselines))


def after_change(applied: RuleObjects, proposed: RuleObjects, deleted: Sequence[str] = ()) -> list[NodeFeatureRule]:
    return [rule for name, rule in {**applied, **proposed}.items() if name not in deleted]


def broken_rule_notes(rules: RuleSet, settings: MasterSettings) -> list[str]:
    hold = " The master holds what it gave until it is fixed or deleted; this shows the state without that hold."
    suffix = hold if settings.config.safety.hold_broken_rules else ""
    invalid = (rule for rule in rules.with_errors if rule.revision.problem)
    return [f"The {describe_origin(rule)} is invalid: {rule.revision.problem}.{suffix}" for rule in invalid]


def lacks_worker_note(nodes: str) -> str:
    return (
        f"There is no NodeFeature from nfd-worker for {nodes}. "
        "The master holds the outputs of such a Node for a while; this shows the state after that hold."
    )
