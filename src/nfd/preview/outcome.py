"""The outcome of the rules on one node: its outputs, those that are dropped, and the changes to the Node."""

from dataclasses import dataclass

from nfd.api.rules import Taint
from nfd.engine.config import MasterSettings
from nfd.engine.decide import Decision
from nfd.engine.desired import DesiredState, Origin, Rejection
from nfd.engine.fitness import UnmetBaseline
from nfd.engine.outputs import OUTPUT_KINDS, Change, OutputKind, Outputs
from nfd.engine.ownership import entry_of
from nfd.engine.revision import ActiveRule
from nfd.engine.validation import RejectionReason, disabled_by


@dataclass(frozen=True)
class NodeOutcome:
    desired: DesiredState
    outputs: Outputs
    """The outputs that pass validation and that the Node can take."""
    dropped: list[Rejection]
    changes: list[Change]


def outcome_of(decision: Decision, settings: MasterSettings) -> NodeOutcome:
    """Returns the state after any hold has ended."""
    desired = decision.desired
    patch = decision.patch
    outputs = {kind: dict(desired.outputs[kind]) for kind in OUTPUT_KINDS}
    for each in patch.rejections:
        del outputs[each.kind][each.key]
    disabled = {
        (kind, key): Rejection(kind, key, value, RejectionReason("policy", cause), origin)
        for origin, candidates in desired.candidates
        for kind, entries in candidates.items()
        if (cause := disabled_by(kind, settings))
        for key, value in entries.items()
    }
    dropped = [*desired.rejections, *patch.rejections, *disabled.values()]
    return NodeOutcome(desired, outputs, dropped, list(decision.causes))


def describe_origin(origin: Origin | None) -> str:
    if isinstance(origin, ActiveRule):
        return f'rule "{origin.name}"' + (origin.object_name and f" of {origin.object_name}")
    if isinstance(origin, UnmetBaseline):
        return origin.key
    return f"NodeFeature {origin.key.removeprefix('/')}" if origin else ""


def format_output(kind: OutputKind, key: str, value: str | None) -> str:
    """Returns an output as kubectl writes it: key=value, and for a taint key=value:Effect."""
    if kind == "taint":
        return entry_of(kind, key, value or "")
    return key if value is None else f"{key}={value}"


def taints_of(outputs: Outputs) -> list[Taint]:
    """Returns the taints as a Node lists them."""
    taints = ((key.rpartition(":"), value) for key, value in outputs["taint"].items())
    return [Taint(key, value, effect) for (key, _, effect), value in taints]
