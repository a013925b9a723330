"""Adds the NodeBaselines to what the commands know of a master, so that their taints count like those of rules."""

from collections.abc import Iterable
from dataclasses import replace

from nfd.api.baseline import NodeBaseline
from nfd.api.node import Node
from nfd.engine.baseline_check import baseline_problem
from nfd.engine.baselines import ActiveBaselines
from nfd.engine.decision import apply_baselines
from nfd.engine.desired import DesiredState
from nfd.engine.steps import run_to_end
from nfd.reader.master_inputs import ClusterMaster
from nfd.reader.reader import BASELINES, ClusterReader, Unavailable


def with_applied_baselines(master: ClusterMaster, cluster: ClusterReader) -> ClusterMaster:
    """Returns the master with the cluster's baselines. If they cannot be read, they are unknown, as without a CRD."""
    try:
        applied = list(cluster.objects(BASELINES, NodeBaseline))
    except Unavailable:
        return replace(master, baselines=ActiveBaselines(is_current=True, is_crd_deleted=True))
    return with_baselines(replace(master, baselines=ActiveBaselines(is_current=True)), applied)


def with_baselines(master: ClusterMaster, objects: Iterable[NodeBaseline]) -> ClusterMaster:
    """Returns the master after those baselines are applied."""
    for each in objects:
        problem = baseline_problem(each.spec)
        master = replace(master, baselines=master.baselines.with_baseline(each, problem))
        if problem:
            caveat = f"The NodeBaseline {each.metadata.name} is invalid, and changes no Node: {problem}"
            master = replace(master, caveats=[*master.caveats, caveat])
    return master


def add_baseline_taints(desired: DesiredState, node: Node, master: ClusterMaster) -> None:
    if master.inputs.baselines.by_name:
        run_to_end(apply_baselines(node, desired, master.inputs.of_node(node)))
