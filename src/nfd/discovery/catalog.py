"""The features that the built-in sources can report. Importing this module does not load the rule engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nfd.discovery.element import ElementDefinition, ValueFormat
from nfd.discovery.feature import Feature, Kind
from nfd.discovery.sources import cpu, fake, hardware, kernel, local, memory, network, pci, storage, system, usb

__all__ = ["FEATURES", "SOURCES", "ElementDefinition", "FeatureDefinition", "Kind", "ValueFormat"]

SOURCES: Mapping[str, Sequence[Feature]] = {
    source.__name__.rpartition(".")[2]: source.FEATURES
    for source in (cpu, fake, hardware, kernel, local, memory, network, pci, storage, system, usb)
}
"""The sources of features, in the order in which they run."""


@dataclass(frozen=True)
class FeatureDefinition:
    """A feature as rules see it. One name can have two kinds: cpu.cpuid has both flags and attributes."""

    name: str
    kinds: frozenset[Kind]
    elements: Mapping[str, ElementDefinition]
    """For an instance feature, these are the attributes of an instance."""
    unlisted: ElementDefinition | None
    """Describes any other element. It is None if `elements` is complete."""

    def element(self, name: str) -> ElementDefinition | None:
        return self.elements.get(name, self.unlisted)


def _combine(parts: Sequence[Feature]) -> FeatureDefinition:
    elements = {element.name: element for part in parts for element in part.elements}
    return FeatureDefinition(parts[0].name, frozenset(part.kind for part in parts), elements, parts[0].unlisted)


FEATURES: Mapping[str, FeatureDefinition] = {
    feature.name: _combine([part for part in features if part.name == feature.name])
    for features in SOURCES.values()
    for feature in features
}
