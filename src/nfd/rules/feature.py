"""Features as rules read them, including `rule.matched`, which holds the output of earlier rules."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from nfd.api.features import Features
from nfd.api.names import RULE_MATCHED

Element = Mapping[str, str]
TemplateData = dict[str, dict[str, list[Element]]]  # The matched elements, by domain and feature.


class Feature(NamedTuple):
    """The flags, attributes and instances that have one name. An empty set differs from a missing one."""

    flags: Collection[str] | None = None
    attributes: Mapping[str, str] | None = None
    instances: Sequence[Element] | None = None


Lookup = Callable[[str], Feature | None]


def lookup_in(features: Features) -> Lookup:
    def lookup(name: str) -> Feature | None:
        flags = features.flags.get(name)
        attributes = features.attributes.get(name)
        instances = features.instances.get(name)
        if not (flags or attributes or instances):
            return None
        return Feature(
            flags.elements if flags else None,
            attributes.elements if attributes else None,
            [each.attributes for each in instances.elements] if instances else None,
        )

    return lookup


class Scope:
    """One node's features while a series of rules is evaluated."""

    def __init__(self, features: Lookup) -> None:
        self._features = features
        self._published = features(RULE_MATCHED)
        self.matched: dict[str, str] | None = None
        """The attributes of `rule.matched`, which are missing until some rule has ended without an error."""
        if self._published and self._published.attributes is not None:
            self.matched = dict(self._published.attributes)

    def lookup(self, name: str) -> Feature | None:
        if name == RULE_MATCHED and self.matched is not None:
            flags, _, instances = self._published or Feature()
            return Feature(flags, self.matched, instances)
        return self._features(name)

    def record(self, labels: Mapping[str, str], vars: Mapping[str, str]) -> None:
        if self.matched is None:
            self.matched = {}
        self.matched.update(labels)
        self.matched.update(vars)
