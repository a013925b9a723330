"""The decision of `nfd-master -prune` about one Node: all that the instance owns goes, but for what is in use."""

from dataclasses import dataclass

from nfd.api.node import Node
from nfd.engine.config import MasterSettings
from nfd.engine.holds import Hold
from nfd.engine.outputs import OutputId
from nfd.engine.patch import NodePatch, compute_prune_patch
from nfd.engine.usage import Usage, WorkloadKind, Workloads, find_usage, may_be_in_use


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
    usage = Usage()
    if safety.hold_in_use and not force:
        usage = find_usage(node.metadata.name, node.metadata.labels, exposed, safety.operator_labels, workloads)
    holds = {
        change.output: Hold(change, "in_use", "-prune runs", usage.users[change.output])
        for change in exposed
        if change.output in usage.users
    }
    return Pruning(compute_prune_patch(node, settings, holds.keys()), holds, usage.missing)
