"""Computes what the master would change on every Node, and which pods that would affect.

Nodes and pods are read one at a time. Only the changes are kept, and equal ones share one object.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from nfd.analysis.outcome import NodeOutcome, compile_rules, describe_origin, outcome_on
from nfd.analysis.pods import AffectedPod, can_affect_pods, effects_on
from nfd.analysis.proposal import RuleObjects, after_change, broken_rule_notes, lacks_worker_note
from nfd.api.node import Node
from nfd.api.pod import Pod
from nfd.cluster.master_inputs import ClusterMaster, MasterOptions, applied_rules, read_master
from nfd.cluster.reader import NODES, PODS, ClusterReader, Unavailable
from nfd.engine.desired import compute_desired
from nfd.engine.outputs import NOUNS, OUTPUT_KINDS, Change
from nfd.engine.revision import ActiveRule
from nfd.formats.words import abridged, count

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


def make_plan(cluster: ClusterReader, options: MasterOptions, proposed: RuleObjects, deleted: Sequence[str]) -> Plan:
    applied, notes = applied_rules(cluster)
    objects = after_change(applied, proposed, deleted)
    master = read_master(cluster, options)
    rules = compile_rules(objects, master.settings)
    rules_now = compile_rules(applied.values(), master.settings) if proposed or deleted else None
    plan = Plan(master.settings_origin, [*notes, *master.notes, *broken_rule_notes(rules, master.settings)])

    exposed: dict[str, tuple[dict[str, str], list[Change]]] = {}
    shared: dict[Change, Change] = {}
    warnings: Counter[str] = Counter()
    without_worker = []
    for node in cluster.objects(NODES, Node):
        name, outcome = node.metadata.name, _outcome(node, master, rules)
        plan.nodes += 1
        warnings.update(set(_warnings(outcome, proposed)))
        if not outcome.changes:
            continue
        changes = [shared.setdefault(each, each) for each in outcome.changes]
        due = set(_outcome(node, master, rules_now).changes) if rules_now is not None else set()
        for change in changes:
            plan.changes.setdefault(PlannedChange(change, change in due), []).append(name)
        if harmful := list(filter(can_affect_pods, changes)):
            exposed[name] = {sys.intern(key): sys.intern(value) for key, value in node.metadata.labels.items()}, harmful
        if not master.has_worker_object(name):
            without_worker.append(name)

    plan.changes = dict(sorted(plan.changes.items(), key=lambda item: _rank(item[0], len(item[1]))))
    plan.notes += _notes(master, without_worker, warnings)
    try:
        for pod in cluster.objects(PODS, Pod) if exposed else ():
            if pod.spec.node_name in exposed:
                plan.pods += effects_on(pod, *exposed[pod.spec.node_name])
    except Unavailable as error:
        plan.notes.append(f"Pods are not checked: {error}")
    return plan


def _outcome(node: Node, master: ClusterMaster, rules: Sequence[ActiveRule]) -> NodeOutcome:
    desired = compute_desired(master.features.merged(node.metadata.name), rules, master.settings)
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
