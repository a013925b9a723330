"""Reads what the checks judge. A fact is read when it is first needed, and only once.

A fact that cannot be read raises a UserError, which stops only the checks that need it.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from nfd.api.node import Node
from nfd.api.rules import NodeFeatureRule
from nfd.engine.ruleset import RuleSet, compile_rules
from nfd.preview.baselines import with_applied_baselines
from nfd.preview.simulation import PackedNodes, Simulation, with_recorded_settings
from nfd.reader.master_inputs import ClusterMaster, MasterOptions, applied_rules, read_master
from nfd.reader.reader import NODES, TOPOLOGIES, ClusterReader, KindMissing
from nfd.reader.scheduling import Scheduling, read_scheduling
from nfd.reader.workloads import WorkloadReader


class Facts:
    def __init__(self, cluster: ClusterReader, options: MasterOptions) -> None:
        self.cluster = cluster
        self.workloads = WorkloadReader(cluster, must_read=True)
        self._options = replace(options, needs_settings=True)

    @cached_property
    def nodes(self) -> PackedNodes:
        return PackedNodes(self.cluster.objects(NODES, Node))

    @cached_property
    def rule_objects(self) -> Mapping[str, NodeFeatureRule]:
        return applied_rules(self.cluster)[0]

    @cached_property
    def rules(self) -> RuleSet:
        return compile_rules(self.rule_objects.values(), self._found_master.settings)

    @cached_property
    def master(self) -> ClusterMaster:
        """Returns the master's settings, the NodeFeatures and the baselines."""
        master = with_applied_baselines(self._found_master, self.cluster, must_read=True)
        return with_recorded_settings(master, self.rules, self.nodes.metadata())

    @cached_property
    def simulation(self) -> Simulation:
        return Simulation(self.master, self.rules, self.workloads, self.nodes.metadata)

    @cached_property
    def scheduling(self) -> Scheduling | None:
        """Returns the state of topology-aware scheduling, or None if no updater has published anything."""
        try:
            is_used = any(True for _ in self.cluster.metadata(TOPOLOGIES))
        except KindMissing:
            return None
        return read_scheduling(self.cluster) if is_used else None

    @cached_property
    def _found_master(self) -> ClusterMaster:
        return read_master(self.cluster, self._options)
