"""A feature as rules see it, and the feature `rule.matched`, through which rules see each other."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from nfd.api.features import Features
from nfd.api.names import RULE_MATCHED

Element = Mapping[str, str]


class Feature(NamedTuple):
    """One name may stand for up to three sets. An empty set is not a missing one."""

    flags: Collection[str] | None = None
    attributes: Mapping[str, str] | None = None
    instances: Sequence[Element] | None = None


Lookup = Callable[[str], Feature | None]


def lookup_in(features: Features) -> Lookup:
    def lookup(name: str) -> Feature | None:
        flags, attributes, instances = (
            features.flags.get(name),
            features.attributes.get(name),
            features.instances.get(name),
        )
        if not (flags or attributes or instances):
            return None
        return Feature(
            flags.elements if flags else None,
            attributes.elements if attributes else None,
            [each.attributes for each in instances.elements] if instances else None,
        )

    return lookup


class Scope:
    """One node's features during one run of rules."""

    def __init__(self, features: Lookup) -> None:
        self._features = features
        self._supplied = features(RULE_MATCHED)
        self.matched: dict[str, str] | None = None
        """The attributes of `rule.matched`, which are missing until some rule has ended without an error."""
        if self._supplied and self._supplied.attributes is not None:
            self.matched = dict(self._supplied.attributes)

    def lookup(self, name: str) -> Feature | None:
        if name == RULE_MATCHED and self.matched is not None:
            return (self._supplied or Feature())._replace(attributes=self.matched)
        return self._features(name)

    def record(self, labels: Mapping[str, str], vars: Mapping[str, str]) -> None:
        if self.matched is None:
            self.matched = {}
        self.matched.update(labels)
        self.matched.update(vars)
