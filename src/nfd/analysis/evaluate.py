"""Computes what the master would put on a Node, from files alone."""

from collections.abc import Sequence

from nfd.analysis.outcome import NodeOutcome, compile_rules, describe_origin, outcome_on
from nfd.api.features import NodeFeature
from nfd.api.files import Warn, read_objects
from nfd.api.node import Node
from nfd.api.rules import NodeFeatureRule
from nfd.cluster.master_inputs import read_settings
from nfd.engine.desired import compute_desired
from nfd.engine.outputs import NOUNS
from nfd.features.objects import cache_node_feature, in_merge_order, merge
from nfd.formats.errors import InputError, quote


def evaluate_files(
    features_file: str, rule_files: Sequence[str], config_file: str | None, warn: Warn
) -> tuple[NodeOutcome, list[str]]:
    """Returns the outcome, and a message for each failed rule, dropped output and ignored object."""
    objects = [cache_node_feature(each) for each in read_objects(features_file, NodeFeature, warn)]
    if not objects:
        raise InputError(features_file, 'there is no NodeFeature in it; "nfd discover -o json" prints one')
    settings, node = read_settings(config_file, objects[0].namespace), objects[0].node
    own = [each for each in objects if each.node in (node, "")]
    errors = [f"{describe_origin(each)} is left out: it is another node's" for each in objects if each not in own]

    rules: dict[str | int, NodeFeatureRule] = {}
    for each in (each for path in rule_files for each in read_objects(path, NodeFeatureRule, warn)):
        if (name := each.metadata.name) in rules:
            errors.append(f"there are two NodeFeatureRules {quote(name)}, and the later replaces the earlier")
        rules[name or len(rules)] = each

    features = merge(in_merge_order(own, settings.namespace))
    desired = compute_desired(features, compile_rules(rules.values(), settings), settings)
    outcome = outcome_on(Node(), desired, settings)
    errors += (f"{describe_origin(rule)} fails: {error}" for rule, error in desired.failures)
    errors += (
        f"{NOUNS[each.kind]} {quote(each.key)} from {describe_origin(each.origin)} is dropped: {each.reason.cause}"
        for each in outcome.dropped
    )
    return outcome, errors
