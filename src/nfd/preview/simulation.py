"""Decides about Nodes as the master does, from a cluster or a dump, and writes nothing."""

import copy
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.api.node import Node
from nfd.engine.decide import Decision, decide
from nfd.engine.holds.annotations import instances_with_records, record_of
from nfd.engine.holds.budget import FleetLimits
from nfd.engine.holds.record import fingerprint
from nfd.engine.holds.situation import Context, Question
from nfd.engine.holds.usage import NO_WORKLOADS, Workloads
from nfd.engine.outputs import OutputId
from nfd.engine.ownership import owned_keys
from nfd.engine.patch import outputs_on
from nfd.engine.ruleset import RuleSet
from nfd.engine.steps import run_to_end
from nfd.reader.master_inputs import ClusterMaster
from nfd.reader.workloads import WorkloadReader


class PackedNodes:
    """The Nodes of a cluster, kept as MessagePack so that a large fleet can be read several times."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._packed = {node.metadata.name: bytes(memoryview(msgspec.msgpack.encode(node))) for node in nodes}

    def __iter__(self) -> Iterator[Node]:
        return map(self.__getitem__, self._packed)

    def __getitem__(self, name: str) -> Node:
        return msgspec.msgpack.decode(self._packed[name], type=Node)

    def metadata(self) -> Iterator[ObjectMeta]:
        return (node.metadata for node in self)


def with_recorded_settings(master: ClusterMaster, rules: RuleSet, nodes: Iterable[ObjectMeta]) -> ClusterMaster:
    """Returns a master that was not found in the cluster with the settings that the Nodes' records imply."""
    if master.daemon.origin:
        return master
    settings = master.settings
    baseline_taints = (baseline.taint_key for baseline in master.baselines.values() if baseline.taint_key)
    rule_taints = (key for rule in rules.with_taints for key in rule.revision.named["taint"])
    taints = {fingerprint(("taint", key)) for key in (*rule_taints, *baseline_taints)}
    instances = set()
    has_taints = False
    has_budget = False
    for node in nodes:
        for instance in instances_with_records(node.annotations):
            instances.add(instance)
            record = record_of(node, instance, settings.namespace)
            dormant = (entry.key for entry in record.entries if entry.is_dormant)
            has_taints |= bool(owned_keys(node.annotations, instance)["taint"])
            has_taints |= not taints.isdisjoint([*record.held, *dormant])
            has_budget |= "budget" in record.held.values()
    safety = msgspec.structs.replace(settings.config.safety, removal_budget="100%" if has_budget else "")
    config = msgspec.structs.replace(settings.config, enable_taints=has_taints, safety=safety)
    return replace(master, settings=replace(settings, config=config, instance=min(instances, default="")))


class Simulation:
    def __init__(
        self,
        master: ClusterMaster,
        rules: RuleSet,
        workloads: WorkloadReader | None = None,
        all_nodes: Callable[[], Iterable[ObjectMeta]] = tuple,
        *,
        is_at_rest: bool = False,
    ) -> None:
        """`all_nodes` is called only for a broken rule or a new Node. `is_at_rest` means that no change is proposed."""
        settings = master.settings
        self.inputs = copy.copy(master.inputs_for(rules))
        self.inputs.records = lambda: (record_of(node, settings.instance, settings.namespace) for node in all_nodes())
        self._workloads = workloads
        self._now = time.time()
        self._spares = is_at_rest and settings.config.safety.grace_period <= 0

    def decide_alone(self, node: Node) -> Decision:
        """Returns the decision about one Node. A limit on the fleet holds only what the Node's record says it does."""
        decision = self._decide(node, {})
        open_questions = [(hold.reason, output) for output, hold in decision.holds.items() if hold.is_open]
        return self._decide(node, dict.fromkeys(open_questions, True)) if open_questions else decision

    def decide_all(self, nodes: PackedNodes) -> Iterator[tuple[Node, Decision]]:
        """Yields the decision about each Node. Those that depend on a limit on the fleet come last."""
        nodes_with: Counter[OutputId] = Counter()

        def count_nodes_with(output: OutputId) -> int:
            if output not in nodes_with:
                nodes_with[output] = sum(output[1] in outputs_on(node)[output[0]] for node in nodes)
            return nodes_with[output]

        limits = FleetLimits(self.inputs.settings.config.safety, count_nodes_with)
        asking = []
        for node in nodes:
            decision = self._decide(node, {})
            limits.put(node.metadata.name, decision.claims)
            if decision.claims.questions:
                asking.append(node.metadata.name)
            else:
                yield node, decision
        # An answer of one limit can bring a question to the other.
        while informed := limits.settle(self.inputs.baselines, self._now):
            for name in informed:
                limits.put(name, self._decide(nodes[name], limits.answers_for(name)).claims)
        for name in asking:
            yield nodes[name], self._decide(nodes[name], limits.answers_for(name))

    def _decide(self, node: Node, answers: Mapping[Question, bool | None]) -> Decision:
        inputs = self.inputs.of_node(node)
        workloads = Workloads() if self._workloads else NO_WORKLOADS
        while True:
            context = Context(workloads=workloads, answers=answers, is_spared=self._spares and not inputs.objects)
            decision = run_to_end(decide(node, inputs, context, self._now))
            if not (decision.missing_workloads and self._workloads):
                return decision
            workloads = self._workloads.add(workloads, decision.missing_workloads, node.metadata.name)
