"""What the master makes of one node, with everything that it drops, and the words for who asked for a mark."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from nfd.api.node import Node
from nfd.api.rules import NodeFeatureRule
from nfd.marks.filters import Refusal, disabled_by
from nfd.marks.kinds import KINDS, Kind, Marks
from nfd.marks.rule_book import RuleBook, RuleInForce
from nfd.marks.settings import Settings
from nfd.marks.update import Change, plan_update
from nfd.marks.wanted import Origin, Rejection, Wanted

NOUNS: dict[Kind, str] = {
    "label": "label",
    "annotation": "annotation",
    "extendedResource": "extended resource",
    "taint": "taint",
}


@dataclass(frozen=True)
class NodeOutcome:
    wanted: Wanted
    marks: Marks
    """Those that pass every filter and that the Node can take."""
    dropped: list[Rejection]
    changes: list[Change]


def outcome_on(node: Node, wanted: Wanted, settings: Settings) -> NodeOutcome:
    update = plan_update(node, wanted, settings)
    marks = {kind: dict(wanted.marks[kind]) for kind in KINDS}
    for each in update.rejections:
        del marks[each.kind][each.key]
    switched_off = {
        (kind, key): Rejection(kind, key, value, Refusal("policy", cause), origin)
        for origin, offered in wanted.offers
        for kind, entries in offered.items()
        if (cause := disabled_by(kind, settings))
        for key, value in entries.items()
    }
    return NodeOutcome(wanted, marks, [*wanted.rejections, *update.rejections, *switched_off.values()], update.changes)


def in_order(objects: Iterable[NodeFeatureRule], settings: Settings) -> Sequence[RuleInForce]:
    """The rules as written, with no earlier revision held. In files, objects may share a name or have none."""
    by_name = sorted(objects, key=lambda each: each.metadata.name)
    return [rule for each in by_name for rule in RuleBook(settings, [each]).in_force]


def describe_origin(origin: Origin | None) -> str:
    if isinstance(origin, RuleInForce):
        return f'rule "{origin.name}"' + (origin.object_name and f" of {origin.object_name}")
    return f"NodeFeature {origin.key.removeprefix('/')}" if origin else ""


def spell_mark(kind: Kind, key: str, value: str | None) -> str:
    """As kubectl writes it: key=value, and for a taint key=value:Effect."""
    if kind == "taint":
        name, _, effect = key.rpartition(":")
        return f"{name}={value}:{effect}" if value else key
    return key if value is None else f"{key}={value}"
