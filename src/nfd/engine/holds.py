"""Decides which changes of a Node wait. This is the only place where a change of a key is held.

A change is disruptive if it removes a key, changes a value or adds a taint. Each has one of three causes:

    Cause      Meaning                                         Held
    Observed   Its source is as it was, and the node differs   Never, since the old value is false
    Unknown    Something that it may depend on is missing      Always, until that is back or its grace period ends
    Declared   A rule, a baseline or settings were changed     While a workload uses the key, or beyond the budget

The record on the Node names each key's source. For a new taint it names the sources that lay dormant (dormant.py).

Apart from that, a baseline's taint waits while too many of its Nodes have it, and a key waits while another writer
contests it. A person's approval ends any hold but those for an unknown cause and for a conflict.
"""

from collections.abc import Hashable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from nfd.engine.causes import Cause, Declared, Unknown
from nfd.engine.fitness import UnmetBaseline
from nfd.engine.outputs import Change, KeyPatterns, OutputId
from nfd.engine.provenance import Situation
from nfd.engine.reasons import HoldReason
from nfd.engine.record import fingerprint
from nfd.engine.usage import Usage, WorkloadKind, Workloads, find_usage, labels_after, may_be_in_use

USAGE_CHECK_SECONDS = 20

Question = tuple[HoldReason, OutputId]
"""Asks whether a limit on the whole fleet lets a key change: the budget, or a baseline's maxTainted."""


@dataclass(frozen=True)
class Context:
    """What a decision needs besides the Node and its inputs. A new leader starts with none of it."""

    noticed: Mapping[Hashable, float] = field(default_factory=dict)
    """Since when something has been missing, or a held key unused, as the last decision returned it."""
    workloads: Workloads = field(default_factory=Workloads)
    answers: Mapping[Question, bool] = field(default_factory=dict)
    contested: Set[OutputId] | None = None
    """The keys that another writer keeps undoing. It is empty if that concerns only the master's own annotations."""
    is_spared: bool = False
    """Whether NFD would remove nothing, because the Node has had no NodeFeature since the master's start."""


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


def find_holds(
    causes: Mapping[Change, Cause], situation: Situation, approved: KeyPatterns, context: Context, now: float
) -> Holds:
    holds = Holds()
    safety = situation.inputs.settings.config.safety
    declared = []
    for change, cause in causes.items():
        if isinstance(cause, Unknown):
            holds.by_key[change.output] = Hold(change, cause.reason, cause.why)
        elif context.is_spared and change.after is None and fingerprint(change.output) not in situation.record.held:
            holds.by_key[change.output] = Hold(change, "start")
        elif context.contested and change.output in context.contested:
            holds.by_key[change.output] = Hold(change, "conflict")
        elif isinstance(cause, Declared) and change.output not in approved and not safety.allows_removal(change.key):
            declared.append(change)

    if safety.hold_in_use and (exposed := list(filter(may_be_in_use, declared))):
        usage = _usage_of(exposed, causes, holds, situation, context)
        holds.missing_workloads = usage.missing
        for change in exposed:
            _hold_if_in_use(change, causes[change].why, usage, holds, situation, context, now)
    for change, cause in causes.items():
        if _is_baseline_taint(change, situation) and change.output not in approved:
            _ask("max_tainted", change, cause.why, holds, situation, context)
    if safety.removal_budget:
        for change in filter(may_be_in_use, declared):
            _ask("budget", change, causes[change].why, holds, situation, context)
    return holds


def _usage_of(
    exposed: Sequence[Change], causes: Mapping[Change, Cause], holds: Holds, situation: Situation, context: Context
) -> Usage:
    """Returns the users on the Node as it is once the changes that pass anyway are made."""
    node = situation.node.metadata
    in_question = {*holds.by_key, *(change.output for change in exposed)}
    labels = labels_after(node.labels, (change for change in causes if change.output not in in_question))
    operators = situation.inputs.settings.config.safety.operator_labels
    return find_usage(node.name, labels, exposed, operators, context.workloads)


def _hold_if_in_use(
    change: Change, why: str, usage: Usage, holds: Holds, situation: Situation, context: Context, now: float
) -> None:
    output = change.output
    was_in_use = situation.record.held.get(fingerprint(output)) == "in_use"
    if users := usage.users.get(output):
        holds.by_key[output] = Hold(change, "in_use", why, users)
    elif usage.missing:
        holds.by_key[output] = Hold(change, "in_use", why, is_open=not was_in_use)
    elif was_in_use:
        # A workload that is being replaced is gone for a moment, so it takes two checks to find a key unused.
        holds.unused_since[output] = context.noticed.get(output, now)
        if now < holds.unused_since[output] + USAGE_CHECK_SECONDS:
            holds.by_key[output] = Hold(change, "in_use", why)


def _is_baseline_taint(change: Change, situation: Situation) -> bool:
    """Returns whether the change taints a Node that is in service for a baseline."""
    if change.kind != "taint" or change.before is not None or situation.is_behind_startup_taint:
        return False
    return isinstance(situation.desired.origin_of("taint", change.key), UnmetBaseline)


def _ask(limit: HoldReason, change: Change, why: str, holds: Holds, situation: Situation, context: Context) -> None:
    """Holds a change unless the limit has allowed it. A key that the budget has refused once is not asked for again."""
    output = change.output
    if output in holds.by_key:
        return
    was_refused = situation.record.held.get(fingerprint(output)) == limit
    answer: bool | None = False
    if not (was_refused and limit == "budget"):
        holds.questions.add((limit, output))
        answer = context.answers.get((limit, output))
    if not answer:
        holds.by_key[output] = Hold(change, limit, why, is_open=answer is None and not was_refused)
