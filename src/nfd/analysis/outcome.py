"""What the master makes of one node, with everything that it drops, and the words for who asked for a mark."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nfd.api.node import Node
from nfd.api.rules import NodeFeatureRule
from nfd.engine.config import MasterSettings
from nfd.engine.desired import DesiredState, Origin, Rejection
from nfd.engine.outputs import OUTPUT_KINDS, OutputKind, Outputs
from nfd.engine.patch import Change, compute_patch
from nfd.engine.ruleset import ActiveRule, RuleSet
from nfd.engine.validation import RejectionReason, disabled_by


@dataclass(frozen=True)
class NodeOutcome:
    wanted: DesiredState
    outputs: Outputs
    """Those that pass every filter and that the Node can take."""
    dropped: list[Rejection]
    changes: list[Change]


def outcome_on(node: Node, wanted: DesiredState, settings: MasterSettings) -> NodeOutcome:
    update = compute_patch(node, wanted, settings)
    marks = {kind: dict(wanted.outputs[kind]) for kind in OUTPUT_KINDS}
    for each in update.rejections:
        del marks[each.kind][each.key]
    switched_off = {
        (kind, key): Rejection(kind, key, value, RejectionReason("policy", cause), origin)
        for origin, offered in wanted.candidates
        for kind, entries in offered.items()
        if (cause := disabled_by(kind, settings))
        for key, value in entries.items()
    }
    return NodeOutcome(wanted, marks, [*wanted.rejections, *update.rejections, *switched_off.values()], update.changes)


def in_order(objects: Iterable[NodeFeatureRule], settings: MasterSettings) -> Sequence[ActiveRule]:
    """The rules as written, with no earlier revision held. In files, objects may share a name or have none."""
    by_name = sorted(objects, key=lambda each: each.metadata.name)
    return [rule for each in by_name for rule in RuleSet(settings, [each]).active]


def describe_origin(origin: Origin | None) -> str:
    if isinstance(origin, ActiveRule):
        return f'rule "{origin.name}"' + (origin.object_name and f" of {origin.object_name}")
    return f"NodeFeature {origin.key.removeprefix('/')}" if origin else ""


def spell_mark(kind: OutputKind, key: str, value: str | None) -> str:
    """As kubectl writes it: key=value, and for a taint key=value:Effect."""
    if kind == "taint":
        name, _, effect = key.rpartition(":")
        return f"{name}={value}:{effect}" if value else key
    return key if value is None else f"{key}={value}"
