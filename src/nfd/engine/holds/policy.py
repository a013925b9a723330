"""Decides which changes of a Node wait. This is the only place where a change is held.

Three holds concern any cause. A baseline's taint waits while too many of its Nodes have it. A key that another writer
keeps undoing waits for an hour. And without a grace period, a Node that had no NodeFeature at the master's start loses
nothing until it gets one, a rule changes or the master resyncs, as in NFD. An approval ends the `APPROVABLE` holds.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from nfd.engine.fitness import UnmetBaseline
from nfd.engine.holds.causes import Cause, Declared, Unknown
from nfd.engine.holds.reasons import HoldReason
from nfd.engine.holds.record import fingerprint
from nfd.engine.holds.situation import Question, Situation
from nfd.engine.holds.usage import USAGE_CHECK_SECONDS, WorkloadKind, find_usage, labels_after, may_be_in_use
from nfd.engine.outputs import Change, OutputId
from nfd.engine.ownership import own_annotations


@dataclass(frozen=True, slots=True)
class Hold:
    change: Change
    reason: HoldReason
    cause: str = ""
    """What has happened, in words."""
    users: Sequence[str] = ()
    is_open: bool = False
    """Whether the change only waits for a list of workloads, or for the answer to a question."""


@dataclass
class Holds:
    by_key: dict[OutputId, Hold] = field(default_factory=dict)
    missing_workloads: WorkloadKind | None = None
    questions: set[Question] = field(default_factory=set)
    unused_since: dict[Hashable, float] = field(default_factory=dict)


def find_holds(causes: Mapping[Change, Cause], situation: Situation) -> Holds:
    holds = Holds()
    context = situation.context
    safety = situation.inputs.settings.config.safety
    if (own := own_annotations(situation.inputs.settings.instance)) in context.contested:
        holds.by_key[own] = Hold(Change(*own, None, None), "conflict")
    declared = []
    for change, cause in causes.items():
        if isinstance(cause, Unknown):
            holds.by_key[change.output] = Hold(change, cause.reason, cause.why)
        elif context.is_spared and change.after is None and fingerprint(change.output) not in situation.record.held:
            holds.by_key[change.output] = Hold(change, "start")
        elif change.output in context.contested:
            holds.by_key[change.output] = Hold(change, "conflict")
        elif isinstance(cause, Declared) and may_be_in_use(change) and not safety.allows_removal(change.key):
            declared.append(change)
    declared = [change for change in declared if change.output not in situation.approved]

    if declared and safety.hold_in_use:
        _hold_in_use(declared, causes, holds, situation)
    if situation.desired.baselines.taints and not situation.is_behind_startup_taint:
        for change, cause in causes.items():
            is_by_baseline = isinstance(situation.desired.origin_of(*change.output), UnmetBaseline)
            if is_by_baseline and change.before is None and change.output not in situation.approved:
                _hold_unless_allowed("max_tainted", change, cause, holds, situation)
    if safety.removal_budget:
        for change in declared:
            _hold_unless_allowed("budget", change, causes[change], holds, situation)
    return holds


def _hold_in_use(
    declared: Sequence[Change], causes: Mapping[Change, Cause], holds: Holds, situation: Situation
) -> None:
    """Holds the changes that a workload would notice, once those that pass anyway are made."""
    node = situation.node.metadata
    in_question = {*holds.by_key, *(change.output for change in declared)}
    labels = labels_after(node.labels, (change for change in causes if change.output not in in_question))
    operators = situation.inputs.settings.config.safety.operator_labels
    users, holds.missing_workloads = find_usage(node.name, labels, declared, operators, situation.context.workloads)
    for change in declared:
        output = change.output
        was_in_use = situation.record.held.get(fingerprint(output)) == "in_use"
        if output in users:
            holds.by_key[output] = Hold(change, "in_use", causes[change].why, users[output])
        elif holds.missing_workloads:
            holds.by_key[output] = Hold(change, "in_use", causes[change].why, is_open=not was_in_use)
        elif was_in_use:
            # A workload that is being replaced is gone for a moment, so it takes two checks to find a key unused.
            holds.unused_since[output] = situation.context.noticed.get(output, situation.now)
            if situation.now < holds.unused_since[output] + USAGE_CHECK_SECONDS:
                holds.by_key[output] = Hold(change, "in_use", causes[change].why)


def _hold_unless_allowed(limit: HoldReason, change: Change, cause: Cause, holds: Holds, situation: Situation) -> None:
    """Asks a limit about a change that nothing else holds. The budget is not asked again about what it has refused."""
    output = change.output
    if output in holds.by_key:
        return
    was_refused = situation.record.held.get(fingerprint(output)) == limit
    answer: bool | None = False
    if not (was_refused and limit == "budget"):
        holds.questions.add((limit, output))
        answer = situation.context.answers.get((limit, output))
    if not answer:
        holds.by_key[output] = Hold(change, limit, cause.why, is_open=answer is None and not was_refused)
