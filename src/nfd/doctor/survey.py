"""Keeps what the checks need of the master's decisions. The decisions themselves are too large for a whole fleet."""

from collections import defaultdict

from nfd.api.node import Node
from nfd.engine.decide import Decision
from nfd.engine.desired import Origin
from nfd.engine.holds.annotations import instances_with_records
from nfd.engine.outputs import OutputId, OutputKind
from nfd.engine.ownership import owned_keys
from nfd.engine.patch import outputs_on
from nfd.engine.revision import ActiveRule
from nfd.preview.holds import HeldKeys
from nfd.reader.master_inputs import ClusterMaster

_SELECTED_KINDS: tuple[OutputKind, ...] = ("label", "extendedResource")


class Survey:
    def __init__(self, master: ClusterMaster) -> None:
        self._master = master
        self.unwritten: dict[str, list[str]] = defaultdict(list)
        """The keys that the master should write now, each with its Nodes."""
        self.held = HeldKeys()
        self.given: dict[OutputId, Origin] = {}
        """The labels and extended resources that some Node is to have, each with one of its sources."""
        self.foreign: dict[OutputId, list[str]] = defaultdict(list)
        """Other writers' labels and extended resources, each with the Nodes on which the master would not give it."""
        self.failures: dict[ActiveRule, dict[str, str]] = defaultdict(dict)
        """The rules that fail, each with the error by Node."""

    def add(self, node: Node, decision: Decision) -> None:
        name = node.metadata.name
        for key in {change.key for change in decision.patch.changes}:
            self.unwritten[key].append(name)
        for hold in decision.holds.values():
            self.held.add(name, hold)
        for rule, error in decision.desired.failures:
            self.failures[rule][name] = error
        for origin, outputs in decision.desired.outputs_by_origin():
            for output in outputs:
                if output[0] in _SELECTED_KINDS:
                    self.given.setdefault(output, origin)
        # Until a Node's features are known, nobody can say that a label is false there.
        if self._master.features.objects_of(name) and not decision.unknowns.whole_node:
            self._add_foreign(node, decision)

    def _add_foreign(self, node: Node, decision: Decision) -> None:
        annotations = node.metadata.annotations
        instances = {"", self._master.settings.instance, *instances_with_records(annotations)}
        tracked = [owned_keys(annotations, instance) for instance in instances]
        undecided = [*decision.unknowns.rules, *(rule for rule, _ in decision.desired.failures)]
        refused = {(rejection.kind, rejection.key): rejection.value for rejection in decision.patch.rejections}
        for kind in _SELECTED_KINDS:
            for key, value in outputs_on(node)[kind].items():
                output = kind, key
                if key in decision.desired.outputs[kind] and refused.get(output, value) == value:
                    continue
                if any(key in owned[kind] for owned in tracked) or (kind == "extendedResource" and value == "0"):
                    continue
                if not any(output in rule.revision.possible_keys for rule in undecided):
                    self.foreign[output].append(node.metadata.name)
