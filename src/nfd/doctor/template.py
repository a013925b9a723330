"""Compares the autoscalers' node templates with what the rules give, and with what workloads select."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain

from nfd.api.names import FEATURE_PREFIX
from nfd.api.workloads import Placement
from nfd.doctor.facts import Facts
from nfd.doctor.finding import Finding, NotApplicable
from nfd.engine.holds.causes import Unknown
from nfd.formats.selector import Requirement
from nfd.formats.words import abridged
from nfd.preview.node_template import PoolOutputs
from nfd.reader.node_pools import NODE_POOL_LABEL, Pool, cluster_name_of, pool_of, read_pools

_MAX_NAMES = 3

IsDiscovered = Callable[[str], bool]


def check_template(facts: Facts) -> Iterator[Finding]:
    pools = _pools_of_this_cluster(facts)
    if not pools:
        raise NotApplicable("there is no NodePool or MachineDeployment")
    given = facts.survey.given
    outputs = _outputs_by_pool(facts, pools)

    def is_discovered(key: str) -> bool:
        return key.startswith(FEATURE_PREFIX) or ("label", key) in given or bool(facts.rules.givers_of(("label", key)))

    for pool in pools:
        yield from _false_promises(pool, outputs[pool], is_discovered)
    yield from _unpromised_labels(facts, pools, is_discovered)


def _outputs_by_pool(facts: Facts, pools: Sequence[Pool]) -> Mapping[Pool, PoolOutputs]:
    """Leaves out the Nodes whose labels are not known, which the checks `workers` and `rules` report."""
    outputs = {pool: PoolOutputs() for pool in pools}
    try:
        for count, node in enumerate(facts.nodes, 1):
            facts.cluster.progress(f"Comparing nodes with their templates: {count:,}")
            pool = pool_of(node.metadata, pools)
            if pool and facts.master.has_worker_object(node.metadata.name):
                decision = facts.simulation.decide_alone(node)
                if not any(isinstance(cause, Unknown) for cause in decision.causes.values()):
                    outputs[pool].add(node.metadata.name, decision.desired.outputs)
    finally:
        facts.cluster.progress("")
    return outputs


def _pools_of_this_cluster(facts: Facts) -> list[Pool]:
    """Leaves out the MachineDeployments that a management cluster has for other clusters."""
    pools = read_pools(facts.cluster)
    names = {cluster_name_of(node) for node in facts.nodes.metadata()} - {""} if pools else set()
    return [pool for pool in pools if not (names and pool.cluster_name) or pool.cluster_name in names]


def _false_promises(pool: Pool, outputs: PoolOutputs, is_discovered: IsDiscovered) -> Iterator[Finding]:
    if pool.kind == "NodePool":
        command = f"nfd autoscaler template -l {NODE_POOL_LABEL}={pool.name} --for karpenter"
    else:
        command = "nfd autoscaler template -l SELECTOR --for cluster-api"
    for key, promised in sorted(pool.labels.items()):
        if not is_discovered(key):
            continue
        others = {value: nodes for value, nodes in outputs.values_of(("label", key)).items() if value not in promised}
        if others:
            found = abridged(["no such label" if value is None else f"{key}={value}" for value in others], _MAX_NAMES)
            message = f"the {pool} promises {key}={' or '.join(promised)}, but the rules give {found}"
            remedy = f"repair those nodes, or take the label out of the template and run: {command}"
            yield Finding("template", "error", message, remedy, sorted(chain.from_iterable(others.values())))


def _unpromised_labels(facts: Facts, pools: Sequence[Pool], is_discovered: IsDiscovered) -> Iterator[Finding]:
    promised: dict[str, set[str]] = defaultdict(set)
    for pool in pools:
        for key, values in pool.labels.items():
            promised[key].update(values)
    users: dict[str, list[str]] = defaultdict(list)
    for workload in facts.workloads:
        if workload.kind != "DaemonSet" and not workload.daemon_set:  # No autoscaler adds a node for those.
            for label in _missing_labels(workload.placement, promised, is_discovered):
                users[label].append(str(workload))
    for label, workloads in sorted(users.items()):
        message = f"no template has {label}, so no empty pool is woken for {abridged(workloads, _MAX_NAMES)}"
        yield Finding("template", "warning", message, "nfd autoscaler template -l SELECTOR --for AUTOSCALER")


def _missing_labels(placement: Placement, promised: Mapping[str, set[str]], is_discovered: IsDiscovered) -> set[str]:
    """Returns the discovered labels that it needs and that no template has, for its nearest alternative."""

    def missing(requirements: Sequence[Requirement]) -> set[str]:
        return {
            _describe(needed)
            for needed in requirements
            if is_discovered(needed.key)
            and not needed.matches({})
            and not any(needed.matches({needed.key: value}) for value in promised.get(needed.key, ()))
        }

    selected = [Requirement(key, "In", [value]) for key, value in placement.node_selector.items()]
    alternatives = [missing(term.match_expressions) for term in placement.required_terms or []]
    return missing(selected) | min(alternatives, key=len, default=set())


def _describe(needed: Requirement) -> str:
    sign = {"In": "=", "Gt": " > ", "Lt": " < "}.get(needed.operator, "")
    return needed.key + sign + " or ".join(needed.values)
