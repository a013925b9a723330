"""A whole discovery: run the sources, and make the labels."""

from collections.abc import Callable, Collection, Container, Iterable, Iterator
from dataclasses import dataclass

from nfd.api.features import Features
from nfd.discovery.catalog import SOURCES
from nfd.discovery.feature import Kind, Labels
from nfd.discovery.labels import USER_SOURCES, full_name, label_problem
from nfd.discovery.probe import Probe
from nfd.discovery.reading import FeatureResult, features_of, read
from nfd.discovery.settings import DiscoverySettings
from nfd.discovery.sources.custom import Custom
from nfd.formats.errors import nearest, quote
from nfd.host.machine import Host

_LABEL_SOURCES = [*(name for name in SOURCES if name not in USER_SOURCES), *USER_SOURCES]


@dataclass(frozen=True)
class DiscoveryProblem:
    source: str
    message: str


@dataclass(frozen=True)
class DiscoveryResult:
    features: Features
    labels: Labels
    """Sorted. Those of `local` and `custom` are as written, so they may lack a namespace."""
    problems: list[DiscoveryProblem]
    failed_sources: dict[str, str]
    """The cause, for each source that lost a whole feature to something other than a missing file."""


def discover(host: Host, settings: DiscoverySettings | None = None) -> DiscoveryResult:
    survey = Discoverer(settings or DiscoverySettings())
    survey.discover(host)
    return survey.result(host)


class Discoverer:
    """Keeps the latest reading of each feature, so that one source can be run again alone.

    Each reading goes through `steady`, which may put an earlier one in its place.
    """

    def __init__(
        self, settings: DiscoverySettings, steady: Callable[[FeatureResult], FeatureResult] = lambda reading: reading
    ) -> None:
        """Raises InputError for a faulty rule in the settings."""
        self._settings, self._steady = settings, steady
        self._custom = Custom(settings.sources.custom)
        self._readings: dict[tuple[str, Kind], FeatureResult] = {}
        self.feature_sources = select(settings.feature_sources, SOURCES)
        self.label_sources = select(settings.label_sources, _LABEL_SOURCES)
        self._unknown_sources = [
            *_unknown("featureSources", settings.feature_sources, SOURCES),
            *_unknown("labelSources", settings.label_sources, _LABEL_SOURCES),
        ]

    def discover(self, host: Host, only: Container[str] = SOURCES) -> None:
        for source in self.feature_sources:
            for feature in SOURCES[source] if source in only else ():
                reading = read(feature, Probe(host, self._settings.sources))
                self._readings[feature.name, feature.kind] = self._steady(reading)

    def result(self, host: Host) -> DiscoveryResult:
        readings = list(self._readings.values())
        features = features_of(readings)
        readings.append(FeatureResult("fake", None, labels=self._settings.sources.fake.labels))
        if "custom" in self.label_sources:
            readings.append(self._custom.read(Probe(host, self._settings.sources), features))
        labels, dropped = self._labels(readings)
        met = [
            DiscoveryProblem(each.source, message) for each in readings for message in (*each.failures, *each.mistakes)
        ]
        failed = {each.source: each.failures[-1] for each in readings if each.lost}
        return DiscoveryResult(features, labels, list(dict.fromkeys([*self._unknown_sources, *met, *dropped])), failed)

    def _labels(self, readings: list[FeatureResult]) -> tuple[Labels, list[DiscoveryProblem]]:
        labels, dropped, pattern = {}, [], self._settings.label_pattern
        for source in self.label_sources:
            for name, value in (pair for each in readings if each.source == source for pair in each.labels.items()):
                name = full_name(source, name)
                if problem := label_problem(name, value):
                    dropped.append(DiscoveryProblem(source, problem))
                elif pattern is None or pattern.search(name.rpartition("/")[2]):
                    labels[name] = value
        return dict(sorted(labels.items())), dropped


def select(words: Iterable[str], known: Collection[str]) -> list[str]:
    """From left to right, `all` adds every source but fake, a name adds it, and `-name` removes it."""
    chosen: set[str] = set()
    for word in words:
        if word.startswith("-"):
            chosen.discard(word[1:])
        else:
            chosen |= set(known) - {"fake"} if word == "all" else {word}
    return [name for name in known if name in chosen]


def _unknown(setting: str, words: Iterable[str], known: Collection[str]) -> Iterator[DiscoveryProblem]:
    for word in words:
        if word != "all" and (name := word.removeprefix("-")) not in known:
            hint = (
                f"did you mean {quote(meant)}?" if (meant := nearest(name, known)) else f"there are {', '.join(known)}"
            )
            yield DiscoveryProblem("core", f"{setting}: the unknown source {quote(name)} is ignored; {hint}")
