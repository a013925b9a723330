"""Computes what the master would put on a Node, from files alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from nfd.api.features import NodeFeature
from nfd.api.files import Warn, read_objects
from nfd.api.meta import ObjectMeta
from nfd.api.node import Node
from nfd.api.rules import NodeFeatureRule
from nfd.engine.outputs import NOUNS
from nfd.engine.ruleset import RuleSet, compile_rules
from nfd.engine.store.shared import cache_all
from nfd.formats.errors import InputError, quote
from nfd.preview.outcome import NodeOutcome, describe_origin, outcome_of
from nfd.preview.simulation import Simulation
from nfd.reader.daemons import Daemon
from nfd.reader.master_inputs import ClusterMaster, read_settings, workers_namespace


class FileInputs(NamedTuple):
    node: Node
    master: ClusterMaster
    rules: RuleSet
    errors: list[str]
    """A message for each object that is left out."""


def inputs_from(
    features: Sequence[NodeFeature], rules: Sequence[NodeFeatureRule], config_file: str | None
) -> FileInputs:
    """Returns what a master would decide from, for the node of the first object that names one."""
    objects = cache_all(features)
    node = next((each.node for each in objects if each.node), "(unnamed)")
    errors = [
        f"{describe_origin(each)} is left out: it is another node's" for each in objects if each.node not in (node, "")
    ]
    own = [replace(each, node=node) for each in objects if each.node in (node, "")]
    settings = read_settings(
        config_file, workers_namespace(own) if any(each.name == node for each in own) else own[0].namespace
    )
    settings.config.restrictions.node_feature_namespace_selector = None  # Files say nothing of namespaces' labels.
    # Objects in files may share a name or have none, and all of them count.
    repeats = Counter[str]()
    for position, each in enumerate(own):
        own[position] = replace(each, name=f"{each.name} ({repeats[each.key] + 1})") if repeats[each.key] else each
        repeats[each.key] += 1

    by_name: dict[str | int, NodeFeatureRule] = {}
    for rule in rules:
        if (name := rule.metadata.name) in by_name:
            errors.append(f"there are two NodeFeatureRules {quote(name)}, and the later replaces the earlier")
        by_name[name or len(by_name)] = rule
    master = ClusterMaster(Daemon(config_source=config_file or ""), settings, own)
    return FileInputs(Node(metadata=ObjectMeta(node)), master, compile_rules(by_name.values(), settings), errors)


def read_features(paths: Sequence[str], warn: Warn) -> list[NodeFeature]:
    if not (features := read_objects(paths, NodeFeature, warn)):
        raise InputError(", ".join(paths), 'there is no NodeFeature in it; "nfd discover -o json" prints one')
    return features


def evaluate_files(
    feature_files: Sequence[str], rule_files: Sequence[str], config_file: str | None, warn: Warn
) -> tuple[NodeOutcome, list[str]]:
    """Returns the outcome, and a message for each failed rule, dropped output and ignored object."""
    features = read_features(feature_files, warn)
    node, master, rules, errors = inputs_from(features, read_objects(rule_files, NodeFeatureRule, warn), config_file)
    outcome = outcome_of(Simulation(master, rules).decide_alone(node), master.settings)
    errors += (f"{describe_origin(rule)} fails: {error}" for rule, error in outcome.desired.failures)
    errors += (
        f"{NOUNS[each.kind]} {quote(each.key)} from {describe_origin(each.origin)} is dropped: {each.reason.cause}"
        for each in outcome.dropped
    )
    return outcome, errors
