"""Finds what the master holds, by making its decisions again, and computes the annotations that approve a hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from nfd.api.node import Node
from nfd.engine.config import is_named_by
from nfd.engine.decide import Decision
from nfd.engine.holds.annotations import annotation_name, listed_in
from nfd.engine.holds.policy import Hold
from nfd.engine.holds.reasons import APPROVABLE, HoldReason
from nfd.engine.outputs import OutputId, OutputKind
from nfd.engine.ruleset import compile_rules
from nfd.formats.errors import UserError, did_you_mean, quote
from nfd.formats.selector import parse_selector
from nfd.preview.baselines import with_applied_baselines
from nfd.preview.pods import AffectedPod, affected_pods
from nfd.preview.simulation import Simulation
from nfd.reader.master_inputs import ClusterMaster, applied_rules
from nfd.reader.packed_nodes import PackedNodes
from nfd.reader.reader import NODES, ClusterReader
from nfd.reader.recorded_settings import with_recorded_settings
from nfd.reader.workloads import WorkloadReader


@dataclass
class HeldKey:
    kind: OutputKind
    key: str
    reason: HoldReason
    cause: str = ""
    """What has happened, on the first of the Nodes."""
    nodes: list[str] = field(default_factory=list)
    users: list[str] = field(default_factory=list)
    """The operators and workloads that use the key."""
    pods: list[AffectedPod] = field(default_factory=list)
    """The pods that the change would affect if it were approved."""


class HeldKeys:
    """Collects the holds of many Nodes by key and reason."""

    def __init__(self) -> None:
        self._keys: dict[tuple[OutputId, HoldReason], HeldKey] = {}
        self._users: dict[tuple[OutputId, HoldReason], set[str]] = {}

    def add(self, node: str, hold: Hold) -> HeldKey:
        identity = hold.change.output, hold.reason
        held = self._keys.setdefault(identity, HeldKey(*hold.change.output, hold.reason, hold.cause))
        held.nodes.append(node)
        self._users.setdefault(identity, set()).update(hold.users)
        return held

    def sorted(self) -> list[HeldKey]:
        """Returns those that wait for a person first."""
        for identity, held in self._keys.items():
            held.nodes.sort()
            held.users = sorted(self._users[identity])
        return sorted(self._keys.values(), key=lambda held: (held.reason not in APPROVABLE, held.reason, held.key))


class HoldFinder:
    def __init__(self, cluster: ClusterReader, master: ClusterMaster) -> None:
        self._cluster = cluster
        self._master = with_applied_baselines(master, cluster, must_read=True)
        self._workloads = WorkloadReader(cluster, must_read=True)
        self._notes: list[str] = []

    @property
    def notes(self) -> list[str]:
        """Returns what could not be checked."""
        return [*self._master.caveats, *self._notes, *self._workloads.notes]

    def decisions(self, selector: str = "") -> Iterator[tuple[Node, Decision]]:
        """Yields the master's decision about each Node that matches the selector."""
        applied, self._notes = applied_rules(self._cluster)
        rules = compile_rules(applied.values(), self._master.settings)
        nodes = PackedNodes(self._cluster.objects(NODES, Node))
        selects = parse_selector(selector).matches
        self._master = with_recorded_settings(self._master, rules, nodes.metadata())
        simulation = Simulation(self._master, rules, self._workloads, nodes.metadata, is_at_rest=True)
        return ((node, decision) for node, decision in simulation.decide_all(nodes) if selects(node.metadata.labels))

    def held_keys(self, selector: str = "") -> list[HeldKey]:
        found = HeldKeys()
        for node, decision in self.decisions(selector):
            by_key = {hold.change.key: found.add(node.metadata.name, hold) for hold in decision.holds.values()}
            approvable = [hold.change for hold in decision.holds.values() if hold.reason in APPROVABLE]
            for pod in affected_pods(node.metadata, approvable, self._master.settings, self._workloads):
                by_key[pod.key].pods.append(pod)
        return found.sorted()

    def approvals(self, patterns: Sequence[str], selector: str = "") -> dict[str, dict[str, str]]:
        """Returns, by Node, the annotation that approves the held keys which the patterns name."""
        annotations = {}
        unused = set(patterns)
        known = set()
        for node, decision in self.decisions(selector):
            held = [hold.change.key for hold in decision.holds.values() if hold.reason in APPROVABLE]
            known.update(held)
            named = [(key, pattern) for key in held for pattern in patterns if is_named_by(key, pattern)]
            unused -= {pattern for _, pattern in named}
            if named:
                instance = self._master.settings.instance
                approved = {*listed_in(node.metadata.annotations, instance, "approved"), *(key for key, _ in named)}
                annotations[node.metadata.name] = {annotation_name(instance, "approved"): ",".join(sorted(approved))}
        for pattern in sorted(unused):
            hint = did_you_mean(pattern, known) or '; "nfd holds" lists the holds, and says which an approval ends'
            what = "no hold" if pattern == "*" else f"no hold of {quote(pattern)}"
            raise UserError(f"{what} waits for an approval on the selected Nodes{hint}")
        return annotations
