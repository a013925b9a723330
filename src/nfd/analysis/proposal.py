"""Merges rule objects that are not applied yet with those that are, and notes where the master would hold outputs."""

from collections.abc import Iterable, Mapping, Sequence

from nfd.analysis.outcome import describe_origin
from nfd.api.files import Warn, read_objects
from nfd.api.rules import NodeFeatureRule
from nfd.engine.config import MasterSettings
from nfd.engine.revision import ActiveRule
from nfd.formats.errors import InputError, UserError, did_you_mean, quote

RuleObjects = Mapping[str, NodeFeatureRule]


def read_proposed(paths: Iterable[str], warn: Warn) -> RuleObjects:
    """Returns the files' rule objects by name. As with `kubectl apply`, a later one replaces an earlier one."""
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
            raise UserError(f"there is no NodeFeatureRule {quote(name)} to delete{did_you_mean(name, applied)}")
    return [each for name, each in {**applied, **proposed}.items() if name not in deleted]


def broken_rule_notes(rules: Iterable[ActiveRule], settings: MasterSettings) -> list[str]:
    hold = " The master holds its outputs until it is fixed or deleted; this shows the state without that hold."
    suffix = hold if settings.config.safety.hold_broken_rules else ""
    return [f"The {describe_origin(rule)} is invalid: {rule.problem}.{suffix}" for rule in rules if rule.problem]


def lacks_worker_note(nodes: str) -> str:
    return (
        f"There is no NodeFeature from nfd-worker for {nodes}. "
        "The master holds the outputs of such a Node for a while; this shows the state after that hold."
    )
