"""The decision of `nfd-master -prune` about one Node: all that the instance owns goes, but for what is in use."""

from dataclasses import dataclass

from nfd.api.node import Node
from nfd.engine.config import MasterSettings
from nfd.engine.holds.policy import Hold
from nfd.engine.holds.usage import WorkloadKind, Workloads, find_usage, may_be_in_use
from nfd.engine.outputs import OutputId
from nfd.engine.patch import NodePatch, compute_prune_patch


@dataclass(frozen=True)
class Pruning:
    patch: NodePatch
    holds: dict[OutputId, Hold]
    missing_workloads: WorkloadKind | None
    """The workloads to list before the patch may be sent."""


def decide_pruning(node: Node, settings: MasterSettings, workloads: Workloads, *, force: bool = False) -> Pruning:
    safety = settings.config.safety
    removals = compute_prune_patch(node, settings).changes
    exposed = [change for change in removals if may_be_in_use(change) and not safety.allows_removal(change.key)]
    if force or not safety.hold_in_use:
        exposed = []
    users, missing = find_usage(node.metadata.name, node.metadata.labels, exposed, safety.operator_labels, workloads)
    in_use = [change for change in exposed if change.output in users]
    holds = {change.output: Hold(change, "in_use", "-prune runs", users[change.output]) for change in in_use}
    return Pruning(compute_prune_patch(node, settings, holds.keys()), holds, missing)
