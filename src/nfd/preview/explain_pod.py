"""Explains why a pod cannot be placed, as far as labels, extended resources and taints go."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, NamedTuple

from nfd.api.names import CONTROL_PLANE_LABELS
from nfd.api.node import Node
from nfd.api.rules import Taint
from nfd.api.workloads import Placement, PodObject, Workload
from nfd.formats.errors import UserError, did_you_mean, nearest, quote
from nfd.formats.quantity import parse_quantity
from nfd.formats.selector import Requirement
from nfd.formats.words import abridged, count
from nfd.preview.explain import Explanation, KeyExplanation, explain
from nfd.preview.outcome import describe_origin, format_output
from nfd.preview.proposal import Proposal
from nfd.reader.master_inputs import MasterOptions
from nfd.reader.packed_nodes import PackedNodes
from nfd.reader.reader import NODES, PODS, ClusterReader, Unavailable
from nfd.reader.workloads import WorkloadReader

_CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
_MAX_VALUES = 5
_MAX_CAUSES = 3

Amounts = Mapping[str, Fraction]


class Demand(NamedTuple):
    """One thing that the pod asks of a Node. For a taint, that is to be without it."""

    kind: Literal["label", "field", "extendedResource", "taint"]
    key: str
    text: str
    alternative: int = 0
    """The number of its term in the node affinity, if there are several. A Node must meet all of any one."""


@dataclass
class Unmet:
    demand: Demand
    state: str
    """What the Nodes have instead."""
    explanation: Explanation | None = None
    """The key on the Node that comes closest."""

    @property
    def reason(self) -> str:
        if not self.explanation:
            return self.state
        causes = [cause for entry in self.explanation.keys for cause in _causes(entry)]
        found = abridged(causes, _MAX_CAUSES, "; ") or "no rule or NodeFeature would set it"
        return ". ".join([self.state, f"On {self.explanation.node}, {found}", *self.explanation.notes])


@dataclass
class PodExplanation:
    pod: Workload
    nodes: int = 0
    met_by: dict[Demand, int] = field(default_factory=dict)
    fitting: list[str] = field(default_factory=list)
    """The Nodes that meet all demands."""
    unmet: list[Unmet] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Demands:
    """Compares a pod with Nodes."""

    def __init__(self, placement: Placement) -> None:
        self._placement = placement
        self._labels = {
            Demand("label", key, f"label {key}={value}"): value for key, value in placement.node_selector.items()
        }
        self._terms: list[dict[Demand, Requirement]] = []
        terms = placement.required_terms or []
        for number, term in enumerate(terms, 1):
            alternative = number if len(terms) > 1 else 0
            tests = {
                Demand("label", test.key, f"label {_text(test)}", alternative): test for test in term.match_expressions
            }
            tests |= {Demand("field", test.key, _text(test), alternative): test for test in term.match_fields}
            self._terms.append(tests or {Demand("field", "", "an empty term", alternative): Requirement()})
        self.requested = {
            Demand("extendedResource", key, f"{amount} of the extended resource {key}, free"): amount
            for key, amount in extended_requests(placement).items()
        }
        self.listed = [*self._labels, *(demand for term in self._terms for demand in term), *self.requested]

    def failed_on(self, node: Node, used: Amounts) -> set[Demand]:
        labels = node.metadata.labels
        failed = {demand for demand, value in self._labels.items() if labels.get(demand.key) != value}
        for term in self._terms:
            for demand, test in term.items():
                if not test.matches({"metadata.name": node.metadata.name} if demand.kind == "field" else labels):
                    failed.add(demand)
        for demand, amount in self.requested.items():
            if _allocatable(node, demand.key) - used.get(demand.key, 0) < amount:
                failed.add(demand)
        for taint in self._placement.repelling([*node.spec.taints, *([_CORDON] if node.spec.unschedulable else [])]):
            written = format_output("taint", f"{taint.key}:{taint.effect}", taint.value)
            failed.add(Demand("taint", taint.key, f"no taint {written}"))
        return failed

    def decisive(self, failed: set[Demand]) -> set[Demand]:
        """Returns the failures without those of the alternatives that the Node is further from."""
        by_alternative = Counter(demand.alternative for demand in failed)
        closest = min(range(1, len(self._terms) + 1), key=by_alternative.__getitem__, default=0)
        return {demand for demand in failed if demand.alternative in (0, closest)}


def explain_pod(cluster: ClusterReader, options: MasterOptions, namespace: str, name: str) -> PodExplanation:
    pod = _read_pod(cluster, namespace, name)
    demands = _Demands(pod.placement)
    workloads = WorkloadReader(cluster)
    used = _used_by_others(pod, workloads) if demands.requested else {}
    nodes = PackedNodes(cluster.objects(NODES, Node))
    result = PodExplanation(pod, notes=workloads.notes)
    failures: Counter[Demand] = Counter()
    candidates = []
    for node in nodes:
        result.nodes += 1
        failed = demands.failed_on(node, used.get(node.metadata.name, {}))
        failures.update(failed)
        decisive = demands.decisive(failed)
        candidates.append((_distance(node, decisive), node.metadata.name, decisive))
    taints = sorted(demand for demand in failures if demand.kind == "taint")
    result.met_by = {demand: result.nodes - failures[demand] for demand in (*demands.listed, *taints)}
    result.fitting = [node for _, node, failed in candidates if not failed]
    if result.fitting or not candidates:
        return result

    _, closest, failed = min(candidates)
    nowhere = [demand for demand, number in result.met_by.items() if not number and demand.kind != "taint"]
    # A term that no Node meets does not matter while another one can be met.
    if not failed.intersection(demand for demand in nowhere if demand.alternative):
        nowhere = [demand for demand in nowhere if not demand.alternative]
    for demand in nowhere or [demand for demand in result.met_by if demand in failed]:
        unmet = Unmet(demand, _state(demand, result.met_by[demand], nodes, closest, used))
        result.unmet.append(unmet)
        if demand.kind != "field":
            try:
                unmet.explanation = explain(cluster, options, closest, demand.key, Proposal(), None)
            except Unavailable as error:
                result.notes.append(f"{demand.key} is not followed to its cause: {error}")
    return result


def extended_requests(placement: Placement) -> dict[str, Fraction]:
    """Returns what the scheduler reserves: the most that runs at one time, sidecars included, and the overhead."""
    running: dict[str, Fraction] = defaultdict(Fraction)
    peak: dict[str, Fraction] = defaultdict(Fraction)
    stages = [(container, container.restart_policy == "Always") for container in placement.init_containers]
    stages += [(container, True) for container in placement.containers]
    for container, stays in stages:
        asked = container.resources.limits | container.resources.requests if container.resources else {}
        for key, amount in _extended(asked):
            peak[key] = max(peak[key], running[key] + amount)
            if stays:
                running[key] += amount
    for key, amount in _extended(placement.overhead):
        peak[key] += amount
    return {key: amount for key, amount in peak.items() if amount}


def _extended(quantities: Mapping[str, object]) -> Iterator[tuple[str, Fraction]]:
    return ((key, parse_quantity(str(quantity))) for key, quantity in quantities.items() if "/" in key)


def _read_pod(cluster: ClusterReader, namespace: str, name: str) -> Workload:
    if (found := cluster.get(PODS, name, namespace)) is not None:
        return cluster.decode(found, PodObject).workload()
    names = (pod.metadata.name for pod in cluster.objects(PODS, PodObject, namespace=namespace))
    hint = did_you_mean(name, names) or "; -n names another"
    raise UserError(f"there is no Pod {quote(name)} in the namespace {quote(namespace)} of {cluster.name}{hint}")


def _used_by_others(pod: Workload, workloads: WorkloadReader) -> Mapping[str, Amounts]:
    used: dict[str, dict[str, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
    for other in workloads.pods():
        if (other.namespace, other.name) != (pod.namespace, pod.name):
            for key, amount in extended_requests(other.placement).items():
                used[other.placement.node_name][key] += amount
    return used


def _allocatable(node: Node, key: str) -> Fraction:
    """The kubelet copies a new extended resource from the capacity within seconds."""
    return parse_quantity(node.status.allocatable.get(key) or node.status.capacity.get(key, "0"))


def _distance(node: Node, failed: set[Demand]) -> tuple[int, ...]:
    """Ranks a Node by how likely it is to be one that the pod is meant for."""
    taints = sum(demand.kind == "taint" for demand in failed)
    present = {*node.metadata.labels, *node.status.capacity}
    absent = sum(demand.kind != "taint" and demand.key not in present for demand in failed)
    is_control_plane = any(label in node.metadata.labels for label in CONTROL_PLANE_LABELS)
    return len(failed) - taints, absent, is_control_plane, taints


def _state(demand: Demand, met_by: int, nodes: PackedNodes, closest: str, used: Mapping[str, Amounts]) -> str:
    if demand.kind == "taint":
        return f"The pod does not tolerate the {demand.text.removeprefix('no ')} of {closest}, which comes closest"
    if met_by:
        return f"The {demand.text} is met by {count(met_by, 'node')}, where something else is lacking"
    if demand.kind == "field":
        return f"No Node meets {demand.text}"
    if demand.kind == "extendedResource":
        offered = {node.metadata.name: _allocatable(node, demand.key) for node in nodes}
        if most := max(offered.values()):
            free = max(amount - used.get(name, {}).get(demand.key, 0) for name, amount in offered.items())
            return f"Of {demand.key}, a Node has at most {most}, and other pods leave at most {free} free"
        known: Sequence[str] = sorted({key for node in nodes for key in node.status.capacity})
    else:
        values = Counter(node.labels[demand.key] for node in nodes.metadata() if demand.key in node.labels)
        if values:
            found = [f"{quote(value)} on {count(number, 'node')}" for value, number in values.most_common()]
            return f"No Node has the {demand.text}; the value is {abridged(found, _MAX_VALUES)}"
        known = sorted({key for node in nodes.metadata() for key in node.labels})
    # A long namespace would make all its keys look alike.
    by_name = {key.rpartition("/")[2]: key for key in known if key != demand.key}
    similar = by_name.get(nearest(demand.key.rpartition("/")[2], by_name) or "")
    return f"No Node has {demand.key}" + (f", but some have {similar}" if similar else "")


def _causes(entry: KeyExplanation) -> Iterator[str]:
    if entry.status == "unmanaged":
        yield "another writer has set it"
    elif entry.status == "dropped":
        yield f"the master drops it: {entry.reason}"
    elif entry.status == "set":
        unwritten = ", and the master has not written that" if entry.pending else ""
        yield f"{describe_origin(entry.origin)} gives {format_output(entry.kind, entry.key, entry.value)}{unwritten}"
    else:
        yield from entry.causes
        for explained in entry.unmatched:
            verdict = "does not print it" if explained.result.matched else f"does not match: {explained.reason}"
            yield f"{describe_origin(explained.rule)} {verdict}"


def _text(test: Requirement) -> str:
    return f"{test.key} {test.operator} {', '.join(test.values)}".rstrip()
