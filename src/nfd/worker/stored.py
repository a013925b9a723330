"""Splits a stored NodeFeature into the results that made it, which are the last good ones of a new worker."""

from collections.abc import Iterable
from typing import Any

from nfd.api.features import Features, NodeFeatureSpec
from nfd.api.names import FEATURE_PREFIX
from nfd.discovery.catalog import SOURCES
from nfd.discovery.feature import Feature, FeatureResult, Labels


def results_of(spec: NodeFeatureSpec) -> list[FeatureResult]:
    """Returns a result for each feature, with its labels, and one for the custom rules, with all other labels."""
    built_in = [feature for source, features in SOURCES.items() if source != "local" for feature in features]
    results, by_users = [], spec.labels
    for feature in built_in:
        labels = {name: value for name, value in spec.labels.items() if feature.gives(name)}
        prefix = f"{FEATURE_PREFIX}{feature.name.partition('.')[0]}-"
        results.append(_result(feature, spec, {name.removeprefix(prefix): value for name, value in labels.items()}))
        by_users = _without(by_users, labels)
    local_feature, local_label = SOURCES["local"]
    from_files = _value(local_label, spec.features)
    if from_files is None:  # The feature is not published, so each of these labels may come from either source.
        local_labels = custom_labels = by_users
    else:
        custom_labels = _without(by_users, from_files)
        local_labels = {name: value for name, value in spec.labels.items() if name in from_files}
    return [
        *results,
        _result(local_feature, spec, {}),
        _result(local_label, spec, local_labels),
        FeatureResult("custom", None, labels=custom_labels),
    ]


def has_devices(spec: NodeFeatureSpec) -> bool:
    return any(found.elements for name, found in spec.features.instances.items() if not name.startswith("fake."))


def _result(feature: Feature, spec: NodeFeatureSpec, labels: Labels) -> FeatureResult:
    return FeatureResult(feature.name, feature.kind, _value(feature, spec.features), labels)


def _value(feature: Feature, features: Features) -> Any:
    name = feature.name
    if feature.kind == "flag" and name in features.flags:
        return set(features.flags[name].elements)
    if feature.kind == "attribute" and name in features.attributes:
        return features.attributes[name].elements
    if feature.kind == "instance" and name in features.instances:
        return [instance.attributes for instance in features.instances[name].elements]
    return None


def _without(labels: Labels, names: Iterable[str]) -> Labels:
    unwanted = set(names)
    return {name: value for name, value in labels.items() if name not in unwanted}
