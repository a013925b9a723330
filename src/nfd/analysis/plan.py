"""What the master would change on every Node, and which pods that would hit.

Nodes and pods pass through one at a time. What stays is the changes, of which equal ones are one object.
"""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from nfd.analysis.outcome import NodeOutcome, describe_origin, in_order, outcome_on
from nfd.analysis.pods import Hit, Pod, can_hit, hits_on
from nfd.analysis.proposal import RuleObjects, after_change, broken_rule_notes, lacks_worker_note
from nfd.api.node import Node
from nfd.cluster.master_inputs import MasterHints, MasterView, applied_rules, view_master
from nfd.cluster.reader import NODES, PODS, Source, Unavailable
from nfd.engine.desired import compute_desired
from nfd.engine.outputs import NOUNS, OUTPUT_KINDS
from nfd.engine.patch import Change
from nfd.engine.ruleset import ActiveRule

_MOST_TROUBLES = 10
_MOST_NAMES = 3


@dataclass(frozen=True)
class Step:
    """One change, on all the Nodes where it is the same."""

    change: Change
    is_due_anyway: bool
    """The applied rules call for it too: the Node is behind them."""


@dataclass
class Plan:
    settings_origin: str
    notes: list[str]
    nodes: int = 0
    steps: dict[Step, list[str]] = field(default_factory=dict)
    """With their Nodes. Removals come first, since they are what can hurt."""
    hits: list[Hit] = field(default_factory=list)


def make_plan(source: Source, hints: MasterHints, proposed: RuleObjects, deleted: Sequence[str]) -> Plan:
    applied, notes = applied_rules(source)
    objects = after_change(applied, proposed, deleted)
    master = view_master(source, hints)
    rules = in_order(objects, master.settings)
    rules_now = in_order(applied.values(), master.settings) if proposed or deleted else None
    plan = Plan(master.settings_origin, [*notes, *master.notes, *broken_rule_notes(rules, master.settings)])

    exposed: dict[str, tuple[dict[str, str], list[Change]]] = {}
    shared: dict[Change, Change] = {}
    troubles: Counter[str] = Counter()
    without_worker = []
    for node in source.objects(NODES, Node):
        name, outcome = node.metadata.name, _outcome(node, master, rules)
        plan.nodes += 1
        troubles.update(set(_troubles(outcome, proposed)))
        if not outcome.changes:
            continue
        changes = [shared.setdefault(each, each) for each in outcome.changes]
        due = set(_outcome(node, master, rules_now).changes) if rules_now is not None else set()
        for change in changes:
            plan.steps.setdefault(Step(change, change in due), []).append(name)
        if harmful := list(filter(can_hit, changes)):
            exposed[name] = {sys.intern(key): sys.intern(value) for key, value in node.metadata.labels.items()}, harmful
        if not master.has_workers_object(name):
            without_worker.append(name)

    plan.steps = dict(sorted(plan.steps.items(), key=lambda item: _rank(item[0], len(item[1]))))
    plan.notes += _notes(master, without_worker, troubles)
    try:
        for pod in source.objects(PODS, Pod) if exposed else ():
            if pod.spec.node_name in exposed:
                plan.hits += hits_on(pod, *exposed[pod.spec.node_name])
    except Unavailable as error:
        plan.notes.append(f"Pods are not checked: {error}")
    return plan


def _outcome(node: Node, master: MasterView, rules: Sequence[ActiveRule]) -> NodeOutcome:
    wanted = compute_desired(master.features.merged(node.metadata.name), rules, master.settings)
    return outcome_on(node, wanted, master.settings)


def _troubles(outcome: NodeOutcome, proposed: RuleObjects) -> Iterator[str]:
    """Why new rules may do less than their author expects."""
    for rule, error in outcome.wanted.failures:
        if rule.object_name in proposed and not rule.problem:
            yield f"the {describe_origin(rule)} fails: {error}"
    for each in outcome.dropped:
        if isinstance(each.origin, ActiveRule) and each.origin.object_name in proposed:
            yield f"the {NOUNS[each.kind]} {each.key} is dropped: {each.reason.cause}"


def _rank(step: Step, nodes: int) -> tuple[object, ...]:
    change = step.change
    harm = 0 if change.after is None else 1 if change.before is not None else 2
    return step.is_due_anyway, harm, OUTPUT_KINDS.index(change.kind), change.key, -nodes, change.before, change.after


def _notes(master: MasterView, without_worker: list[str], troubles: Counter[str]) -> Iterator[str]:
    for trouble, nodes in troubles.most_common(_MOST_TROUBLES):
        yield f"On {nodes:,} {'node' if nodes == 1 else 'nodes'}, {trouble}"
    if len(troubles) > _MOST_TROUBLES:
        yield f'{len(troubles) - _MOST_TROUBLES:,} more errors and dropped keys; "nfd explain NODE -f" shows them'
    if without_worker:
        more = len(without_worker) - _MOST_NAMES
        yield lacks_worker_note(", ".join(without_worker[:_MOST_NAMES]) + f" and {more:,} more" * (more > 0))
    if master.settings.config.no_publish:
        yield "The master runs with noPublish, so it writes none of this."
