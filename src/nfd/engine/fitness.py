"""Judges whether a Node is fit to serve, by the baselines that select it.

Drivers and device plugins are absent after every boot and during every upgrade, and a taint would keep away the very
pods that bring them. So a deviation only in such facts counts later, or not at all:

    The Node                                   Verdict              The taint
    is cordoned                                Unknown, Cordoned    goes
    is not Ready, or for less than settleTime  Unknown, Settling    stays as it is
    has lacked only advertised devices, and
      for less than settleTime                 Unknown, Settling    stays as it is
    otherwise, or with any other deviation     False                comes after `for`, and stays for `keepFor`
"""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from nfd.api.node import Node
from nfd.engine.baselines import ActiveBaseline, check_node, deviations_text, missing_input
from nfd.engine.config import MasterSettings
from nfd.engine.holds.record import Record, Timer, fingerprint
from nfd.engine.outputs import taint_key
from nfd.engine.steps import Steps
from nfd.engine.store.objects import MergedFeatures
from nfd.hardware.baseline import BaselineResult

VerdictReason = Literal["BaselineNotMet", "BaselineUnknown", "Cordoned", "Settling", "BaselineMet"]


@dataclass(frozen=True)
class Verdict:
    result: BaselineResult
    reason: VerdictReason
    is_tainted: bool = False
    timer: Timer | None = None
    changes_at: float = math.inf
    """When the verdict changes although nothing else does."""

    @property
    def status(self) -> Literal["True", "False", "Unknown"]:
        return "True" if self.reason == "BaselineMet" else "False" if self.reason == "BaselineNotMet" else "Unknown"


@dataclass(frozen=True)
class UnmetBaseline:
    """A baseline as the origin of a taint."""

    name: str
    message: str

    @property
    def key(self) -> str:
        return f"NodeBaseline {self.name}"


@dataclass
class Fitness:
    is_current: bool = True
    """Whether the baselines could be read. Otherwise none was checked."""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    """The verdict of each valid baseline that selects the Node."""
    taints: dict[UnmetBaseline, Mapping[str, str]] = field(default_factory=dict)
    unknown: set[str] = field(default_factory=set)
    """The baselines that are invalid, or that cannot be checked on this Node."""
    keeps_startup_taints: bool = False

    def is_unknown(self, name: str) -> bool:
        return name in self.unknown or not self.is_current


def judge_node(
    node: Node,
    labels: Mapping[str, str],
    features: MergedFeatures,
    baselines: Mapping[str, ActiveBaseline],
    record: Record,
    settings: MasterSettings,
    now: float,
) -> Steps[Fitness]:
    """Returns the verdicts for a Node with those labels."""
    fitness = Fitness()
    present = set(map(taint_key, node.spec.taints))
    for name, baseline in baselines.items():
        spec = baseline.compiled.spec
        is_selected = baseline.compiled.selects(labels)
        may_taint = bool(spec.taint) and settings.config.enable_taints
        if baseline.problem:
            fitness.unknown.add(name)
            fitness.keeps_startup_taints |= is_selected and (may_taint or spec.hold_startup_taints)
        if baseline.problem or not is_selected:
            continue
        result = check_node(baseline.compiled, features, settings.namespace)
        key = baseline.taint_key
        giver = record.giver_of.get(fingerprint(("taint", key))) if key in present else None
        has_taint = giver is not None and giver.is_of("NodeBaseline", name)
        verdict = fitness.verdicts[name] = judge(baseline, result, node, has_taint, record.timers.get(name), now)
        if result.unknown:
            fitness.unknown.add(name)
            is_unpublished = bool(missing_input(baseline.compiled, features, settings.namespace))
            fitness.keeps_startup_taints |= may_taint and is_unpublished
        fitness.keeps_startup_taints |= spec.hold_startup_taints and verdict.status != "True"
        if key and spec.taint and verdict.is_tainted:
            fitness.taints[UnmetBaseline(name, deviations_text(result))] = {key: spec.taint.value}
        yield None
    return fitness


def judge(
    baseline: ActiveBaseline, result: BaselineResult, node: Node, has_taint: bool, timer: Timer | None, now: float
) -> Verdict:
    """Returns one baseline's verdict. `timer` is that of the last verdict."""

    def running(state: str) -> Timer:
        return timer if timer and timer.state == state else Timer(state, math.ceil(now))

    if result.unknown:
        return Verdict(result, "BaselineUnknown", timer=timer)
    if not result.deviations:
        met = running("met")
        if has_taint and baseline.keep_seconds > 0 and now < met.since + baseline.keep_seconds:
            return Verdict(result, "BaselineMet", True, met, met.since + baseline.keep_seconds)
        return Verdict(result, "BaselineMet")

    facts = {deviation.facts for deviation in result.deviations}
    is_only_withdrawn = facts == {"advertised"} and baseline.settle_seconds > 0
    deviating = running("withdrawn" if is_only_withdrawn else "deviating")
    if "physical" not in facts:
        if node.spec.unschedulable:
            return Verdict(result, "Cordoned")
        settled_at = ready_since(node) + baseline.settle_seconds
        if is_only_withdrawn:
            settled_at = max(settled_at, deviating.since + baseline.settle_seconds)
        if now < settled_at:
            return Verdict(result, "Settling", has_taint, deviating if is_only_withdrawn else None, settled_at)
    if baseline.pending_seconds > 0 and not has_taint and now < deviating.since + baseline.pending_seconds:
        return Verdict(result, "BaselineNotMet", False, deviating, deviating.since + baseline.pending_seconds)
    # The timer stays, because a hold may keep the taint from the Node, and the wait must not begin again.
    needs_timer = is_only_withdrawn or baseline.pending_seconds > 0
    return Verdict(result, "BaselineNotMet", True, deviating if needs_timer else None)


def ready_since(node: Node) -> float:
    """Returns when the Node became Ready, which is in the future if it is not. Without a kubelet it always was."""
    ready = node.status.condition("Ready")
    if ready and ready.status != "True":
        return math.inf
    if ready and ready.last_transition_time:
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat(ready.last_transition_time).timestamp()
    return -math.inf
