"""Finds the taints that would keep off a Node the very pods that could end them: the worker, or a driver."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from nfd.api.names import FEATURE_PREFIX
from nfd.api.rules import Taint
from nfd.api.workloads import Placement, Workload
from nfd.doctor.facts import Facts
from nfd.doctor.finding import Finding, NotApplicable
from nfd.formats.selector import Selector


class _Barrier(NamedTuple):
    """A taint that lasts until something on the Node has done its work."""

    taint: Taint
    about: str
    nodes: Selector | None = None
    stops_drivers: bool = True


def check_taints(facts: Facts) -> Iterator[Finding]:
    barriers = list(_barriers(facts))
    if not barriers:
        raise NotApplicable("there is no startup taint, and no baseline can taint")
    workers = facts.own_daemon_sets
    all_workers = {str(worker) for worker in facts.worker_daemon_sets}
    others = (found for found in facts.workloads.templates("DaemonSet") if str(found) not in all_workers)
    drivers = [daemon_set for daemon_set in others if _selects_a_discovered_label(daemon_set.placement, facts)]
    for barrier in barriers:
        taint = barrier.taint
        candidates = [*workers, *drivers] if barrier.stops_drivers else workers
        repelled = [daemon_set for daemon_set in candidates if daemon_set.placement.repelling([taint])]
        for daemon_set, nodes in _on_nodes(repelled, barrier.nodes, facts):
            toleration = f"{{key: {taint.key}, operator: Exists}}"
            message = f"the {daemon_set} does not tolerate {taint.key}:{taint.effect}, {barrier.about}"
            if daemon_set in workers:
                message += ", so nothing would report the state that lifts it"
                yield Finding("taint-blocks-repair", "error", message, f"add {toleration} to worker.tolerations", nodes)
            else:
                message += ", so it could not set such a Node up"
                remedy = f"add {toleration} to the DaemonSet's tolerations"
                yield Finding("taint-blocks-repair", "warning", message, remedy, nodes)


def _barriers(facts: Facts) -> Iterator[_Barrier]:
    config = facts.master.settings.config
    startup_taints = list(_startup_taints(config.startup_taints, facts))
    is_held = False
    for name, baseline in facts.master.inputs.baselines.items():
        spec = baseline.compiled.spec
        if baseline.problem:
            continue
        if spec.taint and spec.taint.effect != "PreferNoSchedule" and config.enable_taints:
            yield _Barrier(spec.taint, f"which the NodeBaseline {name} can set", spec.node_selector)
        if spec.hold_startup_taints:
            is_held = True
            for taint in startup_taints:
                yield _Barrier(taint, f"a startup taint that the NodeBaseline {name} holds", spec.node_selector)
    if not is_held:
        yield from (_Barrier(taint, "a startup taint", stops_drivers=False) for taint in startup_taints)


def _startup_taints(keys: Sequence[str], facts: Facts) -> Iterator[Taint]:
    """The config names only keys. The rest is as on a starting Node, or as the worker expects it, or as is usual."""
    if not keys:
        return
    seen = {taint.key: taint for node in facts.nodes for taint in node.spec.taints}
    tolerations = (toleration for worker in facts.own_daemon_sets for toleration in worker.placement.tolerations)
    expected = {toleration.key: toleration for toleration in tolerations}
    for key in keys:
        if key in seen:
            yield seen[key]
        elif key in expected:
            yield Taint(key=key, value=expected[key].value, effect=expected[key].effect or "NoSchedule")
        else:
            yield Taint(key=key, effect="NoSchedule")


def _selects_a_discovered_label(placement: Placement, facts: Facts) -> bool:
    """A label that an operator derives from a discovered one counts too, since NVIDIA's driver selects only those."""
    operators = facts.master.settings.config.safety.operator_labels
    derived = [pattern for operator in operators for pattern in operator.derives]
    return any(
        need.key.startswith(FEATURE_PREFIX)
        or facts.rules.givers_of(("label", need.key))
        or any(fnmatchcase(need.key, pattern) for pattern in derived)
        for need in placement.needs()
        if need.kind == "label" and need.operator not in ("NotIn", "DoesNotExist")
    )


def _on_nodes(
    daemon_sets: Sequence[Workload], selector: Selector | None, facts: Facts
) -> Iterator[tuple[Workload, list[str]]]:
    """Yields each DaemonSet with those of the selected Nodes that it is for. One for other pools is left out."""
    if not daemon_sets:
        return
    nodes: list[list[str]] = [[] for _ in daemon_sets]
    is_pool_empty = True
    for node in facts.nodes.metadata():
        if selector and not selector.matches(node.labels):
            continue
        is_pool_empty = False
        for daemon_set, names in zip(daemon_sets, nodes, strict=True):
            if daemon_set.placement.matches(node.name, node.labels):
                names.append(node.name)
    for daemon_set, names in zip(daemon_sets, nodes, strict=True):
        if names or is_pool_empty:
            yield daemon_set, names
