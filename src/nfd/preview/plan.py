"""Computes what the master would change on every Node, and which pods that would affect.

Nodes and pods are kept packed, and equal changes share one entry.
"""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from nfd.api.meta import ObjectMeta
from nfd.api.node import Node
from nfd.checks.finding import Finding
from nfd.engine.config import MasterSettings
from nfd.engine.holds.usage import Workloads
from nfd.engine.outputs import NOUNS, OUTPUT_KINDS, Change
from nfd.engine.prune import decide_pruning
from nfd.engine.revision import ActiveRule
from nfd.engine.ruleset import compile_rules
from nfd.formats import yaml
from nfd.formats.errors import UserError
from nfd.formats.words import abridged, count
from nfd.lint.files import lint_manifests
from nfd.preview.baselines import with_applied_baselines, without_baselines
from nfd.preview.holds import HeldKey, HeldKeys
from nfd.preview.outcome import NodeOutcome, describe_origin, outcome_of
from nfd.preview.pods import AffectedPod, AffectedWorkload, IdleWorkloads, affected_pods
from nfd.preview.proposal import (
    Deletions,
    Proposal,
    RuleObjects,
    after_change,
    broken_rule_notes,
    find_absent,
    find_deletions,
    lacks_worker_note,
)
from nfd.preview.simulation import Simulation
from nfd.preview.worker_labels import WorkerPreview
from nfd.reader.configs import daemon_from_file
from nfd.reader.daemons import WORKER, Daemon, find_workers
from nfd.reader.master_inputs import ClusterMaster, MasterOptions, applied_rules, find_master, read_master
from nfd.reader.packed_nodes import PackedNodes
from nfd.reader.reader import NODES, ClusterReader
from nfd.reader.recorded_settings import with_recorded_settings
from nfd.reader.workloads import WorkloadReader

_MAX_WARNINGS = 10
_MAX_NAMES = 3


class PlannedChange(NamedTuple):
    """One change, which may be the same on many Nodes."""

    change: Change
    is_due_anyway: bool
    """Whether the applied rules call for it too, because the Node is behind them."""


@dataclass
class Plan:
    settings_origin: str
    notes: list[str]
    nodes: int = 0
    changes: dict[PlannedChange, list[str]] = field(default_factory=dict)
    """The Nodes of each change. Removals come first, because they can do harm."""
    pods: list[AffectedPod] = field(default_factory=list)
    workloads: list[AffectedWorkload] = field(default_factory=list)
    """What needs a changed key, and has no pod now."""
    pruned: Deletions = field(default_factory=Deletions)
    """The objects that a sync deletes, because the files lack them."""
    holds: list[HeldKey] = field(default_factory=list)
    """The changes that the master would hold."""
    findings: list[Finding] = field(default_factory=list)
    """What lint finds in the proposed files."""


class _PlanBuilder:
    def __init__(self, cluster: ClusterReader, plan: Plan, settings: MasterSettings) -> None:
        self.plan = plan
        self.workloads = WorkloadReader(cluster)
        self.held = HeldKeys()
        self._settings = settings
        self._idle = IdleWorkloads(settings, self.workloads)

    def add(self, node: ObjectMeta, changes: Iterable[Change], due_anyway: Iterable[Change] = ()) -> None:
        changes = list(changes)
        due = set(due_anyway)
        self.plan.nodes += 1
        for change in changes:
            self.plan.changes.setdefault(PlannedChange(change, change in due), []).append(node.name)
        self.plan.pods += affected_pods(node, changes, self._settings, self.workloads)
        self._idle.add(node, changes)

    def finish(self) -> Plan:
        plan = self.plan
        ranked = sorted(plan.changes.items(), key=lambda item: _rank(item[0], len(item[1])))
        plan.changes = {planned: sorted(nodes) for planned, nodes in ranked}
        plan.pods.sort(key=lambda pod: (pod.namespace, pod.name))
        plan.workloads = sorted(self._idle.affected)
        plan.holds = self.held.sorted()
        plan.notes += self.workloads.notes
        return plan


def make_plan(
    cluster: ClusterReader,
    options: MasterOptions,
    proposal: Proposal,
    deleted: Sequence[str],
    worker_config: str | None,
    *,
    sync: bool = False,
) -> Plan:
    """With `sync`, the applied rules and baselines that the proposal lacks are deleted."""
    applied, notes = applied_rules(cluster)
    running = with_applied_baselines(read_master(cluster, options), cluster, must_read=sync)
    deletions = find_deletions(deleted, applied, running, proposal)
    if sync:
        deletions = find_absent(applied, running, proposal)
    master = without_baselines(proposal.applied_to(running, cluster), deletions.baselines)
    master = _with_worker_config(cluster, master, proposal, worker_config)
    rules = compile_rules(after_change(applied, proposal.rules, deletions.rules), master.settings)
    nodes = PackedNodes(cluster.objects(NODES, Node))
    running = with_recorded_settings(running, rules, nodes.metadata())
    master = with_recorded_settings(master, rules, nodes.metadata())
    plan = Plan(master.settings_origin, [*notes, *master.notes, *broken_rule_notes(rules, master.settings)])
    plan.findings = lint_manifests(proposal.manifests, master.settings).findings
    if sync:
        plan.pruned = deletions
    builder = _PlanBuilder(cluster, plan, master.settings)
    is_preview = bool(proposal.manifests or deleted or worker_config or sync)
    today = Simulation(running, compile_rules(applied.values(), running.settings)) if is_preview else None
    warnings: Counter[str] = Counter()
    without_worker = []
    for node, decision in Simulation(master, rules, builder.workloads, nodes.metadata).decide_all(nodes):
        name = node.metadata.name
        outcome = outcome_of(decision, master.settings)
        warnings.update(set(_warnings(outcome, proposal.rules)))
        builder.add(
            node.metadata, outcome.changes, today.decide_alone(node).causes if today and outcome.changes else ()
        )
        for hold in decision.holds.values():
            builder.held.add(name, hold)
        if outcome.changes and not master.has_worker_object(name):
            without_worker.append(name)
    builder.finish()
    plan.notes += _notes(master, without_worker, warnings)
    if proposal.unused and not plan.changes:  # "No changes" would be taken to cover those files too.
        raise UserError("\n".join([*proposal.unused, "the other files change nothing"]))
    return plan


def make_prune_plan(cluster: ClusterReader, options: MasterOptions) -> Plan:
    """Returns what `nfd-master -prune -force` would remove. What `-prune` alone leaves shows as held."""
    master = find_master(cluster, options)
    builder = _PlanBuilder(cluster, Plan(master.settings_origin, master.notes), master.settings)
    for node in cluster.objects(NODES, Node):
        name = node.metadata.name
        workloads: Workloads = {}
        while (pruning := decide_pruning(node, master.settings, workloads)).missing_workloads:
            workloads = builder.workloads.add(workloads, pruning.missing_workloads, name)
        builder.add(node.metadata, [*pruning.patch.changes, *(hold.change for hold in pruning.holds.values())])
        for hold in pruning.holds.values():
            builder.held.add(name, hold)
    return builder.finish()


def _with_worker_config(
    cluster: ClusterReader, master: ClusterMaster, proposal: Proposal, path: str | None
) -> ClusterMaster:
    """Returns the master with the NodeFeatures that the workers would publish."""
    if not path and not proposal.workloads and not proposal.configs:
        return master
    namespace = master.settings.namespace
    caveats = list(master.caveats)
    workers = find_workers(cluster, namespace)
    running = workers[0] if len(workers) == 1 else Daemon()
    proposed = proposal.daemon(WORKER, running, cluster)
    if path:
        given = daemon_from_file(path, WORKER)
        started = proposed or running
        proposed = replace(given, workload=started.workload, arguments=given.arguments or started.arguments)
    if proposed is None or (
        running.origin and (proposed.arguments, proposed.config) == (running.arguments, running.config)
    ):
        return master
    if path and not yaml.parse(proposed.config, path):
        caveats.append(f"{path} is empty, so the worker's defaults are tried")
    if proposed.error:
        return replace(master, caveats=[*caveats, f"Changes of {proposed.workload} are left out: {proposed.error}"])
    if len(workers) > 1:
        caveats.append(f"The workers have {len(workers)} different configs today; the new one is tried on all nodes")
    today = None
    with contextlib.suppress(UserError):  # The new config may be the fix of an invalid one.
        today = running.worker_config() if running.origin else None
    preview = WorkerPreview(proposed.worker_config(), today)
    objects = [preview.apply(each) if each.is_from_worker(namespace) else each for each in master.objects]
    return replace(master, objects=objects, caveats=[*caveats, *preview.unknowns()])


def _warnings(outcome: NodeOutcome, proposed: RuleObjects) -> Iterator[str]:
    """Yields the reasons why the proposed rules may do less than their author expects."""
    for rule, error in outcome.desired.failures:
        if rule.object_name in proposed and not rule.revision.problem:
            yield f"the {describe_origin(rule)} fails: {error}"
    for each in outcome.dropped:
        if isinstance(each.origin, ActiveRule) and each.origin.object_name in proposed:
            yield f"the {NOUNS[each.kind]} {each.key} is dropped: {each.reason.cause}"


def _rank(planned: PlannedChange, nodes: int) -> tuple[object, ...]:
    change = planned.change
    harm = 0 if change.after is None else 1 if change.before is not None else 2
    return planned.is_due_anyway, harm, OUTPUT_KINDS.index(change.kind), change.key, -nodes, change.before, change.after


def _notes(master: ClusterMaster, without_worker: list[str], warnings: Counter[str]) -> Iterator[str]:
    for warning, nodes in warnings.most_common(_MAX_WARNINGS):
        yield f"On {count(nodes, 'node')}, {warning}"
    if len(warnings) > _MAX_WARNINGS:
        yield f'{len(warnings) - _MAX_WARNINGS:,} more errors and dropped keys; "nfd explain NODE -f" shows them'
    if without_worker:
        yield lacks_worker_note(abridged(without_worker, _MAX_NAMES))
    if master.settings.config.no_publish:
        yield "The master runs with noPublish, so it writes none of this."
