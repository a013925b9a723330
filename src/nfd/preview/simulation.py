"""Decides about Nodes as the master does, from a cluster or a dump, and writes nothing."""

import copy
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping

from nfd.api.meta import ObjectMeta
from nfd.api.node import Node
from nfd.engine.decide import Decision, decide
from nfd.engine.holds.annotations import record_of
from nfd.engine.holds.budget import FleetLimits
from nfd.engine.holds.situation import Context, Question
from nfd.engine.holds.usage import NO_WORKLOADS
from nfd.engine.outputs import OutputId
from nfd.engine.patch import outputs_on
from nfd.engine.ruleset import RuleSet
from nfd.engine.steps import run_to_end
from nfd.reader.master_inputs import ClusterMaster
from nfd.reader.packed_nodes import PackedNodes
from nfd.reader.workloads import WorkloadReader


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
        workloads = {} if self._workloads else NO_WORKLOADS
        while True:
            context = Context(workloads=workloads, answers=answers, is_spared=self._spares and not inputs.objects)
            decision = run_to_end(decide(node, inputs, context, self._now))
            if not (decision.missing_workloads and self._workloads):
                return decision
            workloads = self._workloads.add(workloads, decision.missing_workloads, node.metadata.name)
