"""Everything that the built-in sources can report, for `nfd lint` and the feature reference. Cheap to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nfd.discovery.feature import ElementDefinition, Feature, Kind, ValueFormat
from nfd.discovery.sources import cpu, fake, kernel, local, memory, network, pci, storage, system, usb

__all__ = ["FEATURES", "SOURCES", "ElementDefinition", "FeatureDefinition", "Kind", "ValueFormat"]

SOURCES: Mapping[str, Sequence[Feature]] = {
    source.FEATURES[0].source: source.FEATURES
    for source in (cpu, fake, kernel, local, memory, network, pci, storage, system, usb)
}
"""The sources of features, in the order in which they run."""


@dataclass(frozen=True)
class FeatureDefinition:
    """A feature as a rule sees it, which is under one name even if it has two kinds, as cpu.cpuid does."""

    name: str
    kinds: frozenset[Kind]
    about: str
    elements: Mapping[str, ElementDefinition]
    """For an instance feature, the attributes of an instance."""
    unlisted: ElementDefinition | None
    """None if `elements` is all there is. Else it stands for any other name."""

    def element(self, name: str) -> ElementDefinition | None:
        return self.elements.get(name, self.unlisted)


def _entry(parts: Sequence[Feature]) -> FeatureDefinition:
    elements = {element.name: element for part in parts for element in part.elements}
    first = parts[0]
    return FeatureDefinition(first.name, frozenset(part.kind for part in parts), first.about, elements, first.unlisted)


FEATURES: Mapping[str, FeatureDefinition] = {
    feature.name: _entry([part for part in features if part.name == feature.name])
    for features in SOURCES.values()
    for feature in features
}
