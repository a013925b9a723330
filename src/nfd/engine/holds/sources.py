"""Describes a NodeFeature, a rule or a baseline as a source: for the record, and in words."""

from nfd.api.names import NODE_FEATURE_NAMES
from nfd.engine.baselines import ActiveBaseline
from nfd.engine.desired import Origin
from nfd.engine.fitness import UnmetBaseline
from nfd.engine.holds.record import WORKER, Publishers, Source
from nfd.engine.inputs import NodeInputs
from nfd.engine.revision import ActiveRule, digest_of
from nfd.formats.errors import quote


def source_of(giver: Origin | ActiveBaseline, inputs: NodeInputs) -> Source:
    if isinstance(giver, UnmetBaseline):
        giver = inputs.baselines[giver.name]
    if isinstance(giver, ActiveBaseline):
        return giver.source._replace(publishers=_publishers(frozenset(giver.compiled.features), inputs))
    if isinstance(giver, ActiveRule):
        lineage = inputs.rules.lineage.get(giver) or inputs.rules.replaced[giver]
        return lineage.source._replace(publishers=_publishers(lineage.features, inputs))
    # What is declared about a NodeFeature's labels is in its worker's settings, and in some of the master's.
    settings = inputs.settings
    restrictions = settings.config.restrictions
    selector = restrictions.node_feature_namespace_selector
    of_master = restrictions.deny_node_feature_labels, selector, not settings.auto_prefix
    revision = (giver.worker_settings or "") + (digest_of(of_master) if any(of_master) else "")
    return Source("NodeFeature", inputs.name_of(giver), revision=revision)


def is_source(origin: Origin, recorded: Source, inputs: NodeInputs) -> bool:
    """Returns whether the origin is that source. A rule may have been renamed, and is known by its revision."""
    source = source_of(origin, inputs)
    is_renamed_at_most = source.kind != "NodeFeatureRule" or source.revision == recorded.revision
    return source.is_of(recorded.kind, recorded.object) and is_renamed_at_most


def describe(source: Source) -> str:
    if source.rule:
        return f"the rule {quote(source.rule)} of the NodeFeatureRule {source.object}"
    if source.kind != "NodeFeature":
        return f"the {source.kind} {source.object}"
    namespace = source.object.partition("/")[0]
    return "the worker's NodeFeature" if source.object == WORKER else f"a NodeFeature in the namespace {namespace}"


def describe_origin(origin: Origin) -> str:
    if isinstance(origin, ActiveRule):
        return describe(Source("NodeFeatureRule", origin.object_name, origin.name))
    return f"the {origin.key}" if isinstance(origin, UnmetBaseline) else f"the NodeFeature {origin.key}"


def _publishers(features: frozenset[str], inputs: NodeInputs) -> Publishers:
    # A feature that nobody publishes is the worker's, whose settings may switch it on.
    is_any_unpublished = any(name not in inputs.features.sets and name not in NODE_FEATURE_NAMES for name in features)
    return tuple(
        (name, cached.worker_settings or "")
        for name, cached in sorted(inputs.publishers.items())
        if (name == WORKER and is_any_unpublished) or not features.isdisjoint(cached.features)
    )
