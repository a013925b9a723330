"""One look at one feature: what it showed, and what went wrong."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from nfd.api.features import AttributeSet, Features, FlagSet, Instance, InstanceSet, Nil
from nfd.discovery.feature import Feature, Kind, Labels
from nfd.discovery.probe import Probe
from nfd.formats.errors import printable

_NIL = Nil()


@dataclass(frozen=True)
class FeatureResult:
    """Values are shared between passes: never change one."""

    feature: str
    kind: Kind | None
    """None for a source that gives labels alone; `feature` is then its name."""
    value: Any = None
    """Flags, Attributes or Instances, by `kind`. None if the feature is absent."""
    labels: Labels = field(default_factory=dict)
    failures: tuple[str, ...] = ()
    mistakes: tuple[str, ...] = ()

    @property
    def source(self) -> str:
        return self.feature.partition(".")[0]

    @property
    def lost(self) -> bool:
        """Whether a feature is absent because of a failure."""
        return bool(self.kind and self.failures and self.value is None)


def read(feature: Feature, probe: Probe) -> FeatureResult:
    value, labels = None, {}
    try:
        with probe.attempt():
            value = feature.read(probe)
            labels = {} if value is None else feature.labels(probe, value)
    except Exception as error:  # Whatever a strange host provokes, it costs this feature alone.
        probe.failures.append(printable(f"cannot make sense of {feature.name}: {type(error).__name__}: {error}"))
    return FeatureResult(feature.name, feature.kind, value, labels, tuple(probe.failures), tuple(probe.mistakes))


def features_of(readings: Iterable[FeatureResult]) -> Features:
    features = Features()
    for reading in readings:
        if reading.value is None:
            continue
        if reading.kind == "flag":
            features.flags[reading.feature] = FlagSet(dict.fromkeys(sorted(reading.value), _NIL))
        elif reading.kind == "attribute":
            features.attributes[reading.feature] = AttributeSet(reading.value)
        elif reading.kind == "instance":
            features.instances[reading.feature] = InstanceSet([Instance(each) for each in reading.value])
    return features
