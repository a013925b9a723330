"""Finds what the master holds, or would hold after a change of rules, by deciding as a new leader would."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from nfd.api.names import FEATURE_PREFIX
from nfd.api.node import Node
from nfd.api.pod import Pod
from nfd.api.rules import NodeFeatureRule
from nfd.engine.checkpoint import annotation_name, stored_holds
from nfd.engine.decision import decide
from nfd.engine.holds import HoldReason
from nfd.engine.outputs import Change, OutputId, OutputKind, output_ids
from nfd.engine.ownership import owned_keys
from nfd.engine.patch import outputs_on
from nfd.engine.ruleset import RuleSet
from nfd.engine.steps import run_to_end
from nfd.engine.store.objects import MergedFeatures
from nfd.engine.takeover import Takeover
from nfd.engine.typos import Fleet
from nfd.formats.errors import UserError, did_you_mean, quote
from nfd.formats.selector import parse_selector
from nfd.lint.objects import errors_in_rule
from nfd.preview.baselines import with_applied_baselines
from nfd.preview.pods import AffectedPod, can_affect_pods, effects_on
from nfd.reader.master_inputs import ClusterMaster, MasterOptions, applied_rules, read_master
from nfd.reader.reader import NODES, PODS, ClusterReader, KindMissing, Unavailable

_HOLDS_SUFFIX = annotation_name("", "holds")


class PackedNodes:
    """The Nodes of a cluster, kept as MessagePack so that a large fleet can be read several times."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._packed = [bytes(memoryview(msgspec.msgpack.encode(node))) for node in nodes]

    def __iter__(self) -> Iterator[Node]:
        return (msgspec.msgpack.decode(each, type=Node) for each in self._packed)


class LabelGuard:
    """The holds of a master that takes over the cluster as it is, and is then given a change of rules."""

    def __init__(self, master: ClusterMaster, applied: Mapping[str, NodeFeatureRule], nodes: Iterable[Node]) -> None:
        """`nodes` is read several times."""
        self._master, self._nodes = master, nodes
        self._inputs = copy.copy(master.inputs)
        self.rules = self._inputs.rules = RuleSet(master.settings, applied.values(), errors_in_rule)
        self._takeover = Takeover(self.rules.active, (), master.settings)
        for node in nodes:
            self._takeover.add(node)
        gave_output = self._takeover.rules_that_gave_output()
        for name in {object_name for object_name, _, _ in gave_output}:
            run_to_end(self.rules.put(applied[name], Fleet(self._all_features), gave_output=gave_output))
        self._applied = applied

    def apply(self, proposed: Iterable[NodeFeatureRule], deleted: Iterable[str]) -> None:
        for each in proposed:
            stored = self._applied.get(each.metadata.name)
            edited = NodeFeatureRule(metadata=(stored or each).metadata, spec=each.spec)
            run_to_end(self.rules.put(edited, Fleet(self._all_features), is_created=not stored))
        for name in deleted:
            self.rules.remove(name)

    def held_on(self, node: Node) -> dict[OutputId, HoldReason]:
        """Returns the outputs that stay as they are only because of a hold, each with the reason."""
        inputs = self._inputs.of_node(node)
        decision = run_to_end(decide(node, inputs, self._takeover.holds_for(node, inputs, 0), now=0))
        # Whether the worker's object went before or after the master's start cannot be seen from outside.
        held: dict[OutputId, HoldReason] = {
            output: "feature_lost" if reason == "start" else reason for output, reason in decision.held.items()
        }
        return held | {change.output: reason for reason, change in stored_changes(node)}

    def _all_features(self, with_labels: bool) -> Iterator[MergedFeatures]:
        return map(self._master.features_of, self._nodes)


@dataclass
class HeldKey:
    kind: OutputKind
    key: str
    reason: HoldReason
    nodes: list[str] = field(default_factory=list)
    pods: list[AffectedPod] = field(default_factory=list)
    """The pods that the change would affect if it were approved."""


def stored_changes(node: Node) -> Iterator[tuple[HoldReason, Change]]:
    """Yields the holds that a Node's annotations state in full, whatever the master's settings and instance are."""
    actual = outputs_on(node)
    for instance in _instances(node):
        for hold in stored_holds(node.metadata.annotations, instance):
            keys = hold.keys if hold.reason == "budget" else owned_keys(node.metadata.annotations, instance)
            for kind, key in output_ids(keys) if hold.reason != "broken_rule" else ():
                is_new_taint = kind == "taint" and key not in actual[kind]
                yield hold.reason, Change(kind, key, actual[kind].get(key), "" if is_new_taint else None)


def find_holds(
    cluster: ClusterReader, options: MasterOptions, selector: str, master: ClusterMaster | None = None
) -> tuple[list[HeldKey], list[str]]:
    """Returns the held keys of the Nodes that match the selector, and notes on what could not be checked."""
    nodes, guard, notes = PackedNodes(cluster.objects(NODES, Node)), None, []
    try:
        master = with_applied_baselines(master or read_master(cluster, options), cluster)
        guard = LabelGuard(master, applied_rules(cluster)[0], nodes)
    except KindMissing as error:
        notes.append(f"Only the holds that the Nodes record are shown: {error}")
    found: dict[tuple[OutputId, HoldReason], HeldKey] = {}
    exposed: dict[str, tuple[dict[str, str], list[Change]]] = {}
    selects = parse_selector(selector).matches
    for node in (each for each in nodes if selects(each.metadata.labels)):
        stored = list(stored_changes(node))
        held = guard.held_on(node) if guard else {change.output: reason for reason, change in stored}
        for output, reason in held.items():
            found.setdefault((output, reason), HeldKey(*output, reason)).nodes.append(node.metadata.name)
        if harmful := [change for reason, change in stored if reason == "budget" and can_affect_pods(change)]:
            exposed[node.metadata.name] = node.metadata.labels, harmful
    by_key = {each.key: each for each in found.values() if each.reason == "budget" and each.kind != "extendedResource"}
    try:
        for pod in cluster.objects(PODS, Pod) if exposed else ():
            for effect in effects_on(pod, *exposed[pod.spec.node_name]) if pod.spec.node_name in exposed else ():
                if effect.key in by_key:
                    by_key[effect.key].pods.append(effect)
    except Unavailable as error:
        notes.append(f"Pods are not checked: {error}")
    return sorted(found.values(), key=lambda each: (each.reason != "budget", each.reason, each.key)), notes


def approvals(nodes: Iterable[Node], keys: Sequence[str]) -> dict[str, dict[str, str]]:
    """Returns, by Node, the annotations that approve those keys. A key may lack the default prefix, or its effect."""
    result: dict[str, dict[str, str]] = {}
    unused, known = set(keys), set()
    for node in nodes:
        annotations = node.metadata.annotations
        for instance in _instances(node):
            holds = (hold for hold in stored_holds(annotations, instance) if hold.reason == "budget")
            held = {key for hold in holds for _, key in output_ids(hold.keys)}
            known |= held
            if approved := {key for key in held if not _spellings(key).isdisjoint(keys)}:
                unused -= {each for key in approved for each in _spellings(key)}
                name = annotation_name(instance, "approved")
                approved.update(filter(None, annotations.get(name, "").split(",")))
                result.setdefault(node.metadata.name, {})[name] = ",".join(sorted(approved))
    for key in sorted(unused):
        hint = did_you_mean(key, known) or '; "nfd holds" lists the holds, and only the budget\'s need an approval'
        raise UserError(f"the removal budget holds {quote(key)} on none of the selected Nodes{hint}")
    return result


def _spellings(key: str) -> set[str]:
    forms = {key, key.removesuffix(":NoExecute")}
    return forms | {each.removeprefix(FEATURE_PREFIX) for each in forms}


def _instances(node: Node) -> list[str]:
    """Returns the instances of the master that have holds on the Node."""
    names = (name for name in node.metadata.annotations if name.endswith(_HOLDS_SUFFIX))
    return [name.removesuffix(_HOLDS_SUFFIX).removesuffix(".") for name in names]
