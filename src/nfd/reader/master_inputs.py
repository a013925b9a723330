"""Reads what a cluster's master decides from: its settings, the NodeFeatures that it serves, and the rules."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

import msgspec

from nfd.api.features import NodeFeature
from nfd.api.meta import ObjectMeta
from nfd.api.names import NODE_DEVICE_FEATURE, NODE_NAME_LABEL
from nfd.api.node import Node
from nfd.api.rules import NodeFeatureRule
from nfd.api.shared import SHARED_LABEL
from nfd.daemon.cache_health import CURRENT, STALE, CacheHealth
from nfd.engine.baselines import ActiveBaseline
from nfd.engine.config import MasterSettings
from nfd.engine.inputs import Inputs
from nfd.engine.ruleset import RuleSet
from nfd.engine.store.devices import CachedSlice, decode_slice
from nfd.engine.store.index import NodeFeatureIndex
from nfd.engine.store.objects import CachedNodeFeature, MergedFeatures, cache_node_feature, decode_node_feature
from nfd.engine.store.shared import resolve_all
from nfd.formats.errors import UserError
from nfd.formats.words import abridged, count
from nfd.reader.configs import daemon_from_file
from nfd.reader.daemons import MASTER, Daemon, find_daemons
from nfd.reader.reader import NAMESPACES, NODE_FEATURES, RESOURCE_SLICES, RULES, ClusterReader, KindMissing, Unavailable


@dataclass(frozen=True)
class MasterOptions:
    """What the command line says about the master. The rest is looked up in the cluster."""

    namespace: str | None = None
    config_file: str | None = None
    needs_settings: bool = False
    """Whether it is an error if the user may not read the real settings. Otherwise defaults replace them."""


@dataclass(frozen=True)
class ClusterMaster:
    daemon: Daemon
    settings: MasterSettings
    objects: Sequence[CachedNodeFeature]
    """All NodeFeatures that were read, including those that the master does not serve."""
    namespaces: Sequence[ObjectMeta] = ()
    """The namespaces, if the settings select among them."""
    caveats: Sequence[str] = ()
    """Why the real master may decide otherwise."""
    baselines: Mapping[str, ActiveBaseline] = field(default_factory=dict)
    baselines_health: CacheHealth = CURRENT
    read_slices: Callable[[], Sequence[CachedSlice] | None] = lambda: None
    """Returns the ResourceSlices, or None if they cannot be read. It is called only if something reads them."""
    from_files: Set[str] = frozenset()
    """The machines that a snapshot or the output of `nfd discover` describes. They need not have a Node."""

    @property
    def settings_origin(self) -> str:
        return self.daemon.origin or "the defaults (no nfd-master found; see --master-config)"

    @functools.cached_property
    def inputs(self) -> Inputs:
        inputs = Inputs(self.settings)
        if not self.settings.instance:
            inputs.baselines = self.baselines
            inputs.health = {**inputs.health, "NodeBaseline": self.baselines_health}
        inputs.health = {**inputs.health, "ResourceSlice": STALE}
        for namespace in self.namespaces:
            inputs.put_namespace(namespace.name, namespace.labels)
        for each in self.objects:
            inputs.features.put(each)
        return inputs

    def inputs_for(self, rules: RuleSet) -> Inputs:
        """Returns the inputs with those rules, and with the ResourceSlices if a rule or a baseline reads them."""
        inputs = self.inputs
        inputs.rules = rules
        lacks_slices = not inputs.health["ResourceSlice"].is_current
        if (
            lacks_slices
            and NODE_DEVICE_FEATURE in inputs.features_read()
            and (slices := self.read_slices()) is not None
        ):
            for cached in slices:
                inputs.devices.replace(None, cached)
            inputs.health = {**inputs.health, "ResourceSlice": CURRENT}
        return inputs

    @property
    def features(self) -> NodeFeatureIndex:
        return self.inputs.features

    def features_of(self, node: Node) -> MergedFeatures:
        """Returns all that rules can read about the Node, what comes from Kubernetes included."""
        return self.inputs.features_of(node)

    @functools.cached_property
    def unserved(self) -> list[CachedNodeFeature]:
        """Returns the objects that name a node, but are in a namespace that the master does not select."""
        nodes = {each.node for each in self.objects}
        served = {each.key for node in nodes for each in self.features.merged(node).objects}
        return [each for each in self.objects if each.node and each.key not in served]

    @property
    def notes(self) -> list[str]:
        ignored = {
            "restrictions.nodeFeatureNamespaceSelector does not select the namespace": self.unserved,
            f"the label {NODE_NAME_LABEL} is missing": [each for each in self.objects if not each.node],
        }
        notes = list(self.caveats)
        if unresolved := [each.node for each in self.objects if each.references]:
            nodes = abridged(unresolved, 3)
            notes.append(f"Shared features of {nodes} are missing or edited, so the master holds what depends on them")
        for cause, objects in ignored.items():
            if objects:
                keys = abridged([each.key.removeprefix("/") for each in objects], 3)
                notes.append(f"The master ignores {count(len(objects), 'NodeFeature')}, because {cause}: {keys}")
        return notes

    def has_worker_object(self, node: str) -> bool:
        return any(each.is_from_worker(self.settings.namespace) for each in self.features.objects_of(node))

    def with_settings(self, cluster: ClusterReader, daemon: Daemon, settings: MasterSettings) -> "ClusterMaster":
        selects = settings.config.restrictions.node_feature_namespace_selector is not None
        namespaces = list(cluster.metadata(NAMESPACES)) if selects else []
        return replace(self, daemon=daemon, settings=settings, namespaces=namespaces)

    def with_objects(self, objects: Iterable[CachedNodeFeature]) -> "ClusterMaster":
        """Returns the master after those objects are applied, in order.

        The output of `nfd discover` names no namespace. It goes to the workers', and so replaces its node's object.
        """
        by_key = {each.key: each for each in self.objects}
        for each in objects:
            placed = each if each.namespace else replace(each, namespace=self.settings.namespace)
            by_key[placed.key] = placed
        return replace(self, objects=list(by_key.values()))


def read_master(cluster: ClusterReader, options: MasterOptions, node: str = "") -> ClusterMaster:
    """Returns the master's settings and the NodeFeatures of every node, or only those of `node`."""
    objects = list(feature_objects(cluster, node))
    if node:  # An object that lacks its label is not selected by it.
        unlabelled = cluster.metadata(NODE_FEATURES, f"!{NODE_NAME_LABEL},!{SHARED_LABEL}")
        objects += (cache_node_feature(NodeFeature(metadata=each)) for each in unlabelled if node in each.name)
    stored = [each for each in objects if each.namespace]
    master = find_master(cluster, options, workers_namespace(stored))
    if options.namespace and stored and all(each.namespace != options.namespace for each in stored):
        caveat = f"No NodeFeature is in the namespace {options.namespace}; check --nfd-namespace"
        master = replace(master, caveats=[*master.caveats, caveat])
    master = replace(master, read_slices=functools.cache(lambda: _read_slices(cluster)))
    discovered = [cached for cached in objects if not cached.namespace]
    master = replace(master, from_files={cached.node for cached in discovered} - {""})
    return master.with_objects([*stored, *discovered])


def _read_slices(cluster: ClusterReader) -> list[CachedSlice] | None:
    slices = []
    try:
        for item in cluster.items(RESOURCE_SLICES):
            try:
                slices.append(decode_slice(item))
            except msgspec.DecodeError as error:
                raise cluster.malformed(item, error) from None
    except Unavailable:
        return None
    return slices


def find_master(cluster: ClusterReader, options: MasterOptions, likely_namespace: str = "") -> ClusterMaster:
    """Returns the master with its settings, and without NodeFeatures."""
    namespace = options.namespace or likely_namespace
    master = ClusterMaster(Daemon(), MasterSettings(namespace=namespace), [])
    if options.config_file:
        given = daemon_from_file(options.config_file, MASTER)
        return master.with_settings(cluster, given, given.master_settings(namespace))
    earlier_refusals = len(cluster.refusals)
    daemons = find_daemons(cluster, MASTER, namespace)
    if not daemons and namespace and not options.namespace:
        daemons = find_daemons(cluster, MASTER, "")
    daemon = min(daemons, key=lambda each: each.flag("instance") or "", default=None)
    refusals = cluster.refusals[earlier_refusals:]
    if options.needs_settings and refusals and (daemon is None or daemon.error):
        cause = refusals[-1] if daemon else refusals[0]
        raise UserError(f"the master's settings are not known, since {cause}; use --master-config or --assume-defaults")
    if daemon is None:
        return master
    try:
        settings, error = daemon.master_settings(daemon.namespace), daemon.error
    except UserError as invalid:
        settings, error = MasterSettings(namespace=daemon.namespace), f"its settings are invalid: {invalid}"
    caveats = [f"Defaults replace settings of {daemon.workload}: {error}; see --master-config"] if error else []
    identity = daemon.flag("instance"), daemon.namespace
    if others := [each.workload for each in daemons if (each.flag("instance"), each.namespace) != identity]:
        caveats.append(f"Other masters run too, and are left out: {', '.join(others)}")
    return replace(master, caveats=caveats).with_settings(cluster, daemon, settings)


def feature_objects(cluster: ClusterReader, node: str = "") -> Iterator[CachedNodeFeature]:
    """Yields the NodeFeatures of every node, or only those of `node`, with their shared features."""

    def decode(item: bytes) -> CachedNodeFeature:
        try:
            return decode_node_feature(item)
        except msgspec.DecodeError as error:
            raise cluster.malformed(item, error) from None

    objects = list(map(decode, cluster.items(NODE_FEATURES, f"{NODE_NAME_LABEL}={node}" if node else "")))
    for key in {target for each in objects for _, target in each.references if node and target}:
        namespace, _, name = key.partition("/")
        if item := cluster.get(NODE_FEATURES, name, namespace):
            objects.append(decode(item))
    return resolve_all(objects)


def workers_namespace(objects: Iterable[CachedNodeFeature]) -> str:
    """Returns the namespace of the largest objects that are named like their node, as a worker's are."""
    sizes: Counter[str] = Counter()
    for each in objects:
        if each.name == each.node:
            sizes[each.namespace] += 1 + len(each.features)
    return max(sorted(sizes), key=sizes.__getitem__, default="")


def read_settings(path: str | None, namespace: str = "") -> MasterSettings:
    """Returns the settings of a master as that file gives them. The file must exist."""
    daemon = daemon_from_file(path, MASTER) if path else Daemon()
    return daemon.master_settings(namespace)


def applied_rules(cluster: ClusterReader) -> tuple[dict[str, NodeFeatureRule], list[str]]:
    """Returns the rule objects by name, and a note if a dump may simply have left them out."""
    try:
        return {each.metadata.name: each for each in cluster.objects(RULES, NodeFeatureRule)}, []
    except KindMissing as error:
        return {}, [f"No applied rules are taken into account: {error}"]
