"""Rule objects that are not applied yet, laid over those that are; and where the label guard would act first."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from nfd.analysis.outcome import describe_origin
from nfd.api.files import Warn, read_objects
from nfd.api.rules import NodeFeatureRule
from nfd.engine.config import MasterSettings
from nfd.engine.ruleset import ActiveRule
from nfd.formats.errors import InputError, UserError, nearest, quote

RuleObjects = Mapping[str, NodeFeatureRule]


def read_proposed(paths: Iterable[str], warn: Warn) -> RuleObjects:
    """As with `kubectl apply`, the later of two objects of one name counts."""
    proposed: dict[str, NodeFeatureRule] = {}
    for path in paths:
        if not (objects := read_objects(path, NodeFeatureRule, warn)):
            raise InputError(path, "there is no NodeFeatureRule in it")
        if not all(each.metadata.name for each in objects):
            raise InputError(path, "a NodeFeatureRule has no metadata.name, which decides what it replaces")
        proposed |= {each.metadata.name: each for each in objects}
    return proposed


def after_change(applied: RuleObjects, proposed: RuleObjects, deleted: Sequence[str] = ()) -> list[NodeFeatureRule]:
    for name in deleted:
        if name in proposed:
            raise UserError(f"the NodeFeatureRule {quote(name)} cannot be both applied and deleted")
        if name not in applied:
            hint = f"; did you mean {quote(guess)}?" if (guess := nearest(name, applied)) else ""
            raise UserError(f"there is no NodeFeatureRule {quote(name)} to delete{hint}")
    return [each for name, each in {**applied, **proposed}.items() if name not in deleted]


def broken_rule_notes(rules: Iterable[ActiveRule], settings: MasterSettings) -> Iterator[str]:
    held = " The master holds its marks until it is mended or deleted; this shows the state without that hold."
    for rule in rules:
        if rule.problem:
            yield (
                f"The {describe_origin(rule)} is broken: {rule.problem}."
                + held * settings.config.safety.hold_broken_rules
            )


def lacks_worker_note(nodes: str) -> str:
    return (
        f"There is no NodeFeature from nfd-worker for {nodes}. "
        "The master holds the marks of such a Node for a while; this shows the state after that hold."
    )
