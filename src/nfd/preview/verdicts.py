"""Asks the master's decision how each Node stands with its baselines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from nfd.api.baseline import NodeBaseline
from nfd.api.meta import ObjectMeta
from nfd.api.node import Node
from nfd.engine.baselines import ActiveBaseline, deviations_text, with_baselines
from nfd.engine.fitness import Verdict
from nfd.engine.ruleset import RuleSet, compile_rules
from nfd.hardware.bring_up import facts_of
from nfd.preview.machines import new_node
from nfd.preview.simulation import Simulation
from nfd.reader.master_inputs import ClusterMaster, applied_rules
from nfd.reader.reader import NODES, ClusterReader, Forbidden, KindMissing


class NodeVerdict(NamedTuple):
    node: str
    baseline: str
    verdict: Verdict

    @property
    def why_unknown(self) -> str:
        """Returns the reason for the status Unknown as a clause, or "" for another status."""
        deviations = deviations_text(self.verdict.result)
        match self.verdict.reason:
            case "Cordoned":
                return f"the Node is cordoned ({deviations})"
            case "Settling":
                return f"drivers and device plugins may still be starting ({deviations})"
            case _:
                return self.verdict.result.unknown or ""


class BaselineJudge:
    def __init__(self, cluster: ClusterReader, master: ClusterMaster, baselines: Sequence[NodeBaseline]) -> None:
        self.notes: list[str] = []
        self._cluster = cluster
        # A master with -instance leaves baselines to the one without.
        self._master = replace(master, settings=replace(master.settings, instance=""))
        self._baselines = baselines
        try:
            self._rules = compile_rules(applied_rules(cluster)[0].values(), master.settings)
        except Forbidden:  # Rules matter only for a label that a baseline selects and that the Node has yet to get.
            self._rules = RuleSet()

    def of_fleet(self, selector: str = "") -> list[NodeVerdict]:
        """Returns the verdicts on the selected Nodes, and on machines in a dump that have not joined."""
        new = set(self._master.from_files)
        try:
            if new:
                new -= {node.name for node in self._cluster.metadata(NODES)}
            verdicts = list(self._judge(self._cluster.objects(NODES, Node, selector), self._baselines))
        except KindMissing:
            names = {cached.node for cached in self._master.objects} - new - {""}
            if selector and names:
                raise
            verdicts = list(self._judge((Node(ObjectMeta(name)) for name in sorted(names)), self._baselines))
        return verdicts + self.of_new_machines(new, selector)

    def of_new_machines(self, names: Iterable[str], selector: str) -> list[NodeVerdict]:
        """Returns the verdicts on machines that would have the selector's labels. Without one, all baselines apply."""
        nodes = [new_node(name, selector) for name in sorted(names)]
        if not nodes:
            return []
        return list(self._judge(nodes, [self._before_joining(baseline, selector) for baseline in self._baselines]))

    def _before_joining(self, baseline: NodeBaseline, selector: str) -> NodeBaseline:
        spec = baseline.spec
        name = baseline.metadata.name
        if spec.node_selector and not selector:
            self.notes.append(f"the nodeSelector of {name} is ignored for a machine without a Node; -l gives it labels")
            spec = msgspec.structs.replace(spec, node_selector=None)
        testable = [expectation for expectation in spec.expect if facts_of(expectation.feature) != "advertised"]
        if testable and testable != spec.expect:
            self.notes.append(f"what {name} expects Kubernetes to advertise is left out for a machine without a Node")
            spec = msgspec.structs.replace(spec, expect=testable)
        return msgspec.structs.replace(baseline, spec=spec)

    def _judge(self, nodes: Iterable[Node], baselines: Iterable[NodeBaseline]) -> Iterator[NodeVerdict]:
        master = replace(self._master, baselines=with_baselines({}, map(ActiveBaseline, baselines)))
        simulation = Simulation(master, self._rules)
        for node in nodes:
            for name, verdict in simulation.decide_alone(node).desired.baselines.verdicts.items():
                yield NodeVerdict(node.metadata.name, name, verdict)
