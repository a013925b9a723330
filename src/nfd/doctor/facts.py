"""Reads what the checks judge. A fact is read when it is first needed, and only once.

A fact that cannot be read raises a UserError, which stops only the checks that need it.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Generic, TypeVar

from nfd.api.node import Node
from nfd.api.pod import Pod
from nfd.api.shared import REFERENCES_ANNOTATION
from nfd.api.workloads import Workload
from nfd.doctor.objects import Definition, ObjectWithStatus
from nfd.doctor.survey import Survey
from nfd.engine.ruleset import RuleSet, compile_rules
from nfd.formats.errors import UserError
from nfd.preview.baselines import with_applied_baselines
from nfd.preview.simulation import Simulation
from nfd.reader import reader
from nfd.reader.daemons import MASTER, UPDATER, WORKER, Daemon, find_daemons
from nfd.reader.master_inputs import ClusterMaster, MasterOptions, applied_rules, read_master
from nfd.reader.packed_nodes import PackedNodes
from nfd.reader.reader import ClusterReader, KindMissing, ResourceType, Unavailable
from nfd.reader.recorded_settings import with_recorded_settings
from nfd.reader.scheduling import Scheduling, read_scheduling
from nfd.reader.worker_placement import daemon_sets_of
from nfd.reader.workloads import WorkloadReader

T = TypeVar("T")


class _Fact(Generic[T]):
    """A cached property that remembers a failure too, since a read may fail only after minutes."""

    def __init__(self, read: Callable[["Facts"], T]) -> None:
        self._read = read

    def __get__(self, facts: "Facts", owner: type) -> T:
        name = self._read.__name__
        if name in facts.failures:
            raise facts.failures[name]
        try:
            value = vars(facts)[name] = self._read(facts)
        except UserError as error:
            facts.failures[name] = error
            raise
        return value


class Facts:
    def __init__(self, cluster: ClusterReader, options: MasterOptions) -> None:
        """Raises UserError if the cluster does not answer, or the dump is none."""
        self.cluster = cluster
        self.workloads = WorkloadReader(cluster, must_read=True)
        self.failures: dict[str, UserError] = {}
        self.nodes = PackedNodes(cluster.objects(reader.NODES, Node))
        self._options = options

    @_Fact
    def installation(self) -> ClusterMaster:
        """Returns the NodeFeatures, and the master's settings or else the defaults."""
        return read_master(self.cluster, self._options)

    @_Fact
    def master(self) -> ClusterMaster:
        """Returns the installation with its baselines, provided that the master's real settings are known."""
        daemon = self.installation.daemon
        if daemon.error:
            raise Unavailable(
                f"the settings of {daemon.workload} are not known, as {daemon.error}; see --master-config"
            )
        if not daemon.origin:
            self._objects_if_any(reader.DEPLOYMENTS, Pod, self.installation.settings.namespace)  # Was it a refusal?
        daemon.master_settings(daemon.namespace)  # The defaults must not stand in for invalid settings.
        master = with_applied_baselines(self.installation, self.cluster, must_read=True)
        return with_recorded_settings(master, self.rules, self.nodes.metadata())

    @_Fact
    def rules(self) -> RuleSet:
        return compile_rules(applied_rules(self.cluster)[0].values(), self.installation.settings)

    @_Fact
    def simulation(self) -> Simulation:
        return Simulation(self.master, self.rules, self.workloads, self.nodes.metadata)

    @_Fact
    def survey(self) -> Survey:
        survey = Survey(self.master)
        try:
            for count, (node, decision) in enumerate(self.simulation.decide_all(self.nodes), 1):
                self.cluster.progress(f"Deciding about nodes as the master does: {count:,}")
                survey.add(node, decision)
        finally:
            self.cluster.progress("")
        return survey

    @_Fact
    def masters(self) -> Sequence[Daemon]:
        """Returns the masters of the installation's -instance, those in its namespace first."""
        settings = self.installation.settings
        found = find_daemons(self.cluster, MASTER, settings.namespace) + find_daemons(self.cluster, MASTER, "")
        if not found:
            next(self.cluster.metadata(reader.DEPLOYMENTS), None)  # "None" must not stand for "could not look".
        by_instance = defaultdict(list)
        for daemon in dict.fromkeys(found):
            by_instance[daemon.flag("instance") or ""].append(daemon)
        # The file of --master-config need not name the instance.
        return by_instance[settings.instance] or found[:1]

    @_Fact
    def worker_daemon_sets(self) -> Sequence[Workload]:
        """Returns those of all installations."""
        return list(daemon_sets_of(self.cluster, WORKER))

    @_Fact
    def own_daemon_sets(self) -> Sequence[Workload]:
        """Returns the workers' DaemonSets in the master's namespace, or all if it has none."""
        namespace = self.installation.settings.namespace
        return [found for found in self.worker_daemon_sets if found.namespace == namespace] or self.worker_daemon_sets

    @_Fact
    def worker_pods(self) -> Mapping[str, bool]:
        """Returns, for each Node that has a pod of those DaemonSets, whether one is ready."""
        owners = {(daemon_set.namespace, daemon_set.name) for daemon_set in self.own_daemon_sets}
        is_ready: dict[str, bool] = defaultdict(bool)
        for namespace in sorted({namespace for namespace, _ in owners}):
            for pod in self.cluster.objects(reader.PODS, Pod, namespace=namespace):
                if any((namespace, owner.name) in owners for owner in pod.metadata.owner_references):
                    is_ready[pod.spec.node_name] |= pod.status.is_ready
        return dict(is_ready)

    @_Fact
    def rule_statuses(self) -> Sequence[ObjectWithStatus]:
        return self._objects_if_any(reader.RULES, ObjectWithStatus)

    @_Fact
    def baseline_statuses(self) -> Sequence[ObjectWithStatus]:
        return self._objects_if_any(reader.BASELINES, ObjectWithStatus)

    @_Fact
    def sharing_objects(self) -> Set[str]:
        """Returns the keys of the NodeFeatures that leave features to shared objects."""
        listed = self.cluster.metadata(reader.NODE_FEATURES)
        return {f"{found.namespace}/{found.name}" for found in listed if REFERENCES_ANNOTATION in found.annotations}

    @_Fact
    def has_updater(self) -> bool:
        try:
            return any(daemon_sets_of(self.cluster, UPDATER))
        except KindMissing:
            return False

    @_Fact
    def scheduling(self) -> Scheduling | None:
        """Returns the state of topology-aware scheduling, or None if no updater runs or has published."""
        try:
            has_objects = next(self.cluster.metadata(reader.TOPOLOGIES), None) is not None
        except KindMissing:
            return None
        return read_scheduling(self.cluster) if has_objects or self.has_updater else None

    def definition(self, resource: ResourceType) -> Definition | None:
        found = self.cluster.get(reader.CRDS, f"{resource.plural}.{resource.group}")
        return self.cluster.decode(found, Definition) if found else None

    def _objects_if_any(self, resource: ResourceType, shape: type[T], namespace: str = "") -> list[T]:
        try:
            return list(self.cluster.objects(resource, shape, namespace=namespace))
        except KindMissing:
            return []
