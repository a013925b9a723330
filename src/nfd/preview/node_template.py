"""Computes what every node of a pool gets from the master, which an autoscaler must know before the pool has one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from nfd.api.node import Node
from nfd.engine.outputs import OutputId, OutputKind, Outputs
from nfd.engine.ruleset import RuleSet, compile_rules
from nfd.engine.validation import disabled_by
from nfd.formats.errors import UserError, quote
from nfd.formats.words import abridged
from nfd.preview.baselines import with_applied_baselines
from nfd.preview.outcome import describe_origin
from nfd.preview.proposal import Proposal, after_change
from nfd.preview.simulation import Simulation
from nfd.reader.master_inputs import ClusterMaster, applied_rules
from nfd.reader.node_pools import NODE_POOL_LABEL
from nfd.reader.reader import NODES, ClusterReader, KindMissing
from nfd.reader.recorded_settings import with_recorded_settings
from nfd.reader.workloads import WorkloadReader

_KINDS: tuple[OutputKind, ...] = ("label", "extendedResource", "taint")
_MAX_NAMES = 3

NodesByValue = Mapping[str | None, Sequence[str]]
"""The nodes with each value of a key, the most common first. Those that lack the key are under None."""


class PoolOutputs:
    """Collects the outputs of a pool's nodes."""

    def __init__(self) -> None:
        self.nodes: list[str] = []
        self._nodes_by_value: dict[OutputId, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def __iter__(self) -> Iterator[OutputId]:
        """Yields the keys that some node gets."""
        return iter(sorted(self._nodes_by_value))

    def add(self, node: str, outputs: Outputs) -> None:
        self.nodes.append(node)
        for kind in _KINDS:
            for key, value in outputs[kind].items():
                self._nodes_by_value[kind, key][value].append(node)

    def common_value(self, output: OutputId) -> str | None:
        """Returns the value that every node gets, if there is one."""
        values = self._nodes_by_value.get(output, {})
        return next((value for value, nodes in values.items() if len(nodes) == len(self.nodes)), None)

    def values_of(self, output: OutputId) -> NodesByValue:
        groups: list[tuple[str | None, list[str]]] = list(self._nodes_by_value.get(output, {}).items())
        having = {node for _, nodes in groups for node in nodes}
        if lacking := [node for node in self.nodes if node not in having]:
            groups.append((None, lacking))
        return dict(sorted(groups, key=lambda group: -len(group[1])))


@dataclass
class NodeTemplate:
    nodes: Sequence[str]
    settings_origin: str
    startup_taints: Sequence[str]
    """The keys of the taints that the master takes from a new Node."""
    used: Set[OutputId]
    """The keys that some workload selects or requests."""
    node_pools: Set[str | None]
    """The Karpenter NodePools of the nodes, with None for a node that has none."""
    notes: list[str]
    outputs: dict[OutputKind, dict[str, str]] = field(default_factory=lambda: {kind: {} for kind in _KINDS})
    """What all nodes get alike, in the order of the keys."""
    varying: dict[OutputId, NodesByValue] = field(default_factory=dict)
    """The keys that are left out. Only taints and used keys have their nodes, since the others may be thousands."""


def make_template(
    cluster: ClusterReader, master: ClusterMaster, proposal: Proposal, pool: Iterable[Node], *, every_key: bool
) -> NodeTemplate:
    """Returns the template of the pool. Unless `every_key`, it has only taints and the keys that workloads use."""
    applied, notes = applied_rules(cluster)
    master = proposal.applied_to(master, cluster)
    rules = compile_rules(after_change(applied, proposal.rules), master.settings)
    master = _with_likely_settings(cluster, master, rules)
    simulation = Simulation(replace(master, baselines={}), rules)  # A baseline's taint marks a fault, and not the pool.
    collected = PoolOutputs()
    node_pools = set()
    failures = {rule: rule.revision.errors[0] for rule in rules.with_errors}
    for node in pool:
        desired = simulation.decide_alone(node).desired
        collected.add(node.metadata.name, desired.outputs)
        node_pools.add(node.metadata.labels.get(NODE_POOL_LABEL))
        failures |= dict(desired.failures)
    notes += master.notes
    notes += (
        f"The {describe_origin(rule)} has an error, so its keys may be missing: {why}" for rule, why in failures.items()
    )
    notes += _notes_on_unknown_nodes(master, collected.nodes)
    if rules.with_taints and (setting := disabled_by("taint", master.settings)):
        notes.append(f"The taints of rules are left out, because {setting}")

    workloads = WorkloadReader(cluster, must_read=not every_key)
    used: set[OutputId] = {(need.kind, need.key) for workload in workloads for need in workload.placement.needs()}
    startup_taints = master.settings.config.startup_taints
    notes += workloads.notes
    template = NodeTemplate(collected.nodes, master.settings_origin, startup_taints, used, node_pools, notes)
    for kind, key in collected:
        is_wanted = kind == "taint" or (kind, key) in used
        if not (is_wanted or every_key):
            continue
        if (value := collected.common_value((kind, key))) is not None:
            template.outputs[kind][key] = value
        else:
            template.varying[kind, key] = collected.values_of((kind, key)) if is_wanted else {}
    return template


def nodes_of_pool(cluster: ClusterReader, selector: str) -> Iterator[Node]:
    """Yields the Nodes as they are read, so that the progress of the read is that of the whole work."""
    is_empty = True
    for node in cluster.objects(NODES, Node, selector):
        is_empty = False
        yield node
    if is_empty:
        raise UserError(f"no Node matches {quote(selector)} in {cluster.name}; for an empty pool, use --node FILE")


def _with_likely_settings(cluster: ClusterReader, master: ClusterMaster, rules: RuleSet) -> ClusterMaster:
    if master.daemon.origin:
        return master
    try:
        return with_recorded_settings(with_applied_baselines(master, cluster), rules, cluster.metadata(NODES))
    except KindMissing:
        return master


def _notes_on_unknown_nodes(master: ClusterMaster, nodes: Sequence[str]) -> Iterator[str]:
    unknown = [node for node in nodes if not master.has_worker_object(node)]
    names = abridged(unknown, _MAX_NAMES)
    if not any(map(master.features.objects_of, nodes)):
        raise UserError(f"nothing is known about the pool, since there is no NodeFeature for {names}")
    if unknown:
        yield f"There is no NodeFeature from nfd-worker for {names}; wait for it, or leave such a Node out with -l"
