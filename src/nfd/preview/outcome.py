"""The outcome of the rules on one node: its outputs, those that are dropped, and the changes to the Node."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nfd.api.node import Node
from nfd.api.rules import NodeFeatureRule
from nfd.engine.baselines import UnmetBaseline
from nfd.engine.config import MasterSettings
from nfd.engine.desired import DesiredState, Origin, Rejection
from nfd.engine.outputs import OUTPUT_KINDS, Change, OutputKind, Outputs
from nfd.engine.ownership import entry_of
from nfd.engine.patch import compute_patch
from nfd.engine.revision import ActiveRule
from nfd.engine.ruleset import RuleSet
from nfd.engine.store.objects import CachedNodeFeature
from nfd.engine.validation import RejectionReason, disabled_by


@dataclass(frozen=True)
class NodeOutcome:
    desired: DesiredState
    outputs: Outputs
    """The outputs that pass validation and that the Node can take."""
    dropped: list[Rejection]
    changes: list[Change]


def outcome_on(node: Node, desired: DesiredState, settings: MasterSettings) -> NodeOutcome:
    objects = (origin for origin, _ in desired.candidates if isinstance(origin, CachedNodeFeature))
    worker_has_published = any(each.is_from_worker(settings.namespace) for each in objects)
    patch = compute_patch(node, desired, settings, worker_has_published=worker_has_published)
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
    return NodeOutcome(desired, outputs, [*desired.rejections, *patch.rejections, *disabled.values()], patch.changes)


def compile_rules(objects: Iterable[NodeFeatureRule], settings: MasterSettings) -> Sequence[ActiveRule]:
    """Returns the rules in evaluation order, with no revision held. In files, objects may share a name or lack one."""
    by_name = sorted(objects, key=lambda each: each.metadata.name)
    return [rule for each in by_name for rule in RuleSet(settings, [each]).active]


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
