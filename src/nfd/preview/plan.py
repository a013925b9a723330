"""Computes what the master would change on every Node, and which pods that would affect.

Nodes are kept packed, and pods are read one at a time. Equal changes share one object.
"""

import contextlib
import functools
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from nfd.api.node import Node
from nfd.api.pod import Pod
from nfd.checks.finding import Finding
from nfd.engine.budget import allowance
from nfd.engine.desired import compute_desired
from nfd.engine.holds import HoldReason
from nfd.engine.outputs import NOUNS, OUTPUT_KINDS, Change, OutputId
from nfd.engine.patch import compute_prune_patch, outputs_on
from nfd.engine.revision import ActiveRule
from nfd.formats import yaml
from nfd.formats.errors import UserError
from nfd.formats.words import abridged, count
from nfd.lint.files import lint_manifests
from nfd.preview.baselines import add_baseline_taints, with_applied_baselines
from nfd.preview.holds import LabelGuard, PackedNodes
from nfd.preview.outcome import NodeOutcome, compile_rules, describe_origin, outcome_on
from nfd.preview.pods import AffectedPod, can_affect_pods, effects_on
from nfd.preview.proposal import Proposal, RuleObjects, after_change, broken_rule_notes, lacks_worker_note
from nfd.preview.worker_labels import WorkerPreview
from nfd.reader.configs import daemon_from_file
from nfd.reader.daemons import WORKER, Daemon, find_workers
from nfd.reader.master_inputs import ClusterMaster, MasterOptions, applied_rules, find_master, read_master
from nfd.reader.reader import NODES, PODS, ClusterReader, Unavailable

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
    holds: dict[tuple[OutputId, HoldReason], list[str]] = field(default_factory=dict)
    """The Nodes on which the master would hold one of the changes, by key and reason."""
    findings: list[Finding] = field(default_factory=list)
    """What lint finds in the proposed files."""


def make_plan(
    cluster: ClusterReader,
    options: MasterOptions,
    proposal: Proposal,
    deleted: Sequence[str],
    worker_config: str | None,
) -> Plan:
    applied, notes = applied_rules(cluster)
    objects = after_change(applied, proposal.rules, deleted)
    running = with_applied_baselines(read_master(cluster, options), cluster)
    master = _with_worker_config(cluster, proposal.applied_to(running, cluster), proposal, worker_config)
    rules, rules_now = compile_rules(objects, master.settings), compile_rules(applied.values(), running.settings)
    plan = Plan(master.settings_origin, [*notes, *master.notes, *broken_rule_notes(rules, master.settings)])
    plan.findings = lint_manifests(proposal.manifests, master.settings).findings
    is_preview = bool(proposal.manifests or deleted or worker_config)
    warnings: Counter[str] = Counter()
    without_worker = []
    nodes = PackedNodes(cluster.objects(NODES, Node))
    guard = LabelGuard(master, applied, nodes)
    guard.apply(proposal.rules.values(), deleted)
    budgeted: dict[OutputId, list[str]] = {}

    def changes_of(node: Node) -> list[PlannedChange]:
        outcome = _outcome(node, master, rules)
        warnings.update(set(_warnings(outcome, proposal.rules)))
        if not outcome.changes:
            return []
        if not master.has_worker_object(node.metadata.name):
            without_worker.append(node.metadata.name)
        held = guard.held_on(node) if any(each.is_disruptive for each in outcome.changes) else {}
        for change in outcome.changes:
            if change.output in held and change.is_disruptive:
                plan.holds.setdefault((change.output, held[change.output]), []).append(node.metadata.name)
            elif change.is_budgeted:
                budgeted.setdefault(change.output, []).append(node.metadata.name)
        due = set(_outcome(node, running, rules_now).changes) if is_preview else set()
        return [PlannedChange(each, each in due) for each in outcome.changes]

    _add_changes(plan, cluster, nodes, changes_of)
    _add_budget_holds(plan, budgeted, nodes, master.settings.config.safety.removal_budget)
    plan.notes += _notes(master, without_worker, warnings)
    if proposal.unused and not plan.changes:  # "No changes" would be taken to cover those files too.
        raise UserError("\n".join([*proposal.unused, "the other files change nothing"]))
    return plan


def make_prune_plan(cluster: ClusterReader, options: MasterOptions) -> Plan:
    """Returns what `nfd-master -prune` would remove, as it does at the end of an uninstall."""
    master = find_master(cluster, options)
    plan = Plan(master.settings_origin, master.notes)

    def changes_of(node: Node) -> list[PlannedChange]:
        return [PlannedChange(each, False) for each in compute_prune_patch(node, master.settings).changes]

    _add_changes(plan, cluster, cluster.objects(NODES, Node), changes_of)
    return plan


def _with_worker_config(
    cluster: ClusterReader, master: ClusterMaster, proposal: Proposal, path: str | None
) -> ClusterMaster:
    """Returns the master with the NodeFeatures that the workers would publish."""
    if not path and not proposal.workloads and not proposal.config_maps:
        return master
    namespace, caveats = master.settings.namespace, list(master.caveats)
    workers = find_workers(cluster, namespace)
    running = workers[0] if len(workers) == 1 else Daemon()
    proposed = proposal.daemon(WORKER, running, cluster)
    if path:
        given = daemon_from_file(path, WORKER)
        proposed = replace(proposed or running, config_source=given.config_source, config=given.config, error="")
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


def _add_budget_holds(plan: Plan, budgeted: dict[OutputId, list[str]], nodes: Iterable[Node], budget: str) -> None:
    """Adds a hold for each key that would exceed a budget of which nothing is spent yet, or has tripped it already."""
    nodes_with: Counter[OutputId] = Counter()
    for outputs in map(outputs_on, nodes) if budget.endswith("%") else ():
        nodes_with.update((kind, key) for kind, key in budgeted if key in outputs[kind])
    for output, names in budgeted.items() if budget else ():
        if (output, "budget") in plan.holds or len(names) > allowance(
            budget, functools.partial(nodes_with.__getitem__, output)
        ):
            plan.holds.setdefault((output, "budget"), []).extend(names)


def _add_changes(
    plan: Plan, cluster: ClusterReader, nodes: Iterable[Node], changes_of: Callable[[Node], list[PlannedChange]]
) -> None:
    """Adds the changes of every Node to the plan, and then the pods that they affect."""
    exposed: dict[str, tuple[dict[str, str], list[Change]]] = {}
    shared: dict[Change, Change] = {}
    for node in nodes:
        plan.nodes += 1
        name, planned = node.metadata.name, changes_of(node)
        for each in planned:
            plan.changes.setdefault(each, []).append(name)
        if harmful := [shared.setdefault(change, change) for change, _ in planned if can_affect_pods(change)]:
            exposed[name] = {sys.intern(key): sys.intern(value) for key, value in node.metadata.labels.items()}, harmful
    plan.changes = dict(sorted(plan.changes.items(), key=lambda item: _rank(item[0], len(item[1]))))
    try:
        for pod in cluster.objects(PODS, Pod) if exposed else ():
            if pod.spec.node_name in exposed:
                plan.pods += effects_on(pod, *exposed[pod.spec.node_name])
    except Unavailable as error:
        plan.notes.append(f"Pods are not checked: {error}")


def _outcome(node: Node, master: ClusterMaster, rules: Sequence[ActiveRule]) -> NodeOutcome:
    desired = compute_desired(master.features_of(node), rules, master.settings)
    add_baseline_taints(desired, node, master)
    return outcome_on(node, desired, master.settings)


def _warnings(outcome: NodeOutcome, proposed: RuleObjects) -> Iterator[str]:
    """Yields the reasons why the proposed rules may do less than their author expects."""
    for rule, error in outcome.desired.failures:
        if rule.object_name in proposed and not rule.problem:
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
