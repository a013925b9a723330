"""Runs the enabled sources, and combines their results into features and labels."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from nfd.api.features import AttributeSet, Features, FlagSet, Instance, InstanceSet, Nil
from nfd.api.names import FEATURE_PREFIX
from nfd.discovery.catalog import SOURCES
from nfd.discovery.feature import Feature, FeatureResult, Labels, label_problem, read_feature
from nfd.discovery.reader import HostReader
from nfd.discovery.settings import DiscoverySettings
from nfd.discovery.sources.custom import CustomSource
from nfd.formats.errors import nearest, quote
from nfd.host.machine import Host

USER_SOURCES = "custom", "local"
"""Users name the labels of these sources, which override the others in this order."""
LABEL_SOURCES = [*(name for name in SOURCES if name not in USER_SOURCES), *USER_SOURCES]


@dataclass(frozen=True)
class DiscoveryProblem:
    source: str
    message: str


@dataclass(frozen=True)
class DiscoveryResult:
    features: Features
    labels: Labels
    """The labels are sorted. Those of `local` and `custom` may lack a namespace."""
    problems: list[DiscoveryProblem]
    failed_sources: dict[str, str]
    """Has the error of each source of which a whole feature could not be read."""


def discover(host: Host, settings: DiscoverySettings | None = None) -> DiscoveryResult:
    discoverer = Discoverer(host, settings or DiscoverySettings())
    results = [discoverer.read(feature) for feature in discoverer.features]
    return discoverer.combine([*results, discoverer.run_custom_rules(results)])


class Discoverer:
    """The steps of discovery. The worker takes them one by one, to limit their time and to replace failed results."""

    def __init__(self, host: Host, settings: DiscoverySettings) -> None:
        """Raises InputError if a custom rule in the settings is invalid."""
        self._host = host
        self._settings = settings
        self._memory: dict[str, object] = {}
        self._custom = CustomSource(settings.sources.custom)
        self.features = [
            feature for name in select_sources(settings.feature_sources, SOURCES) for feature in SOURCES[name]
        ]
        self._label_sources = select_sources(settings.label_sources, LABEL_SOURCES)
        self._unknown_sources = [
            *_unknown_sources("featureSources", settings.feature_sources, SOURCES),
            *_unknown_sources("labelSources", settings.label_sources, LABEL_SOURCES),
        ]

    def read(self, feature: Feature, last_value: object = None, host: Host | None = None) -> FeatureResult:
        """`host` is another view of the same host, such as one that records what is read."""
        return read_feature(feature, HostReader(host or self._host, self._settings.sources, last_value, self._memory))

    def run_custom_rules(self, results: Iterable[FeatureResult], host: Host | None = None) -> FeatureResult:
        if "custom" not in self._label_sources:
            return FeatureResult("custom", None)
        return self._custom.read(HostReader(host or self._host, self._settings.sources), _to_features(results))

    def combine(self, results: Sequence[FeatureResult]) -> DiscoveryResult:
        features = _to_features(results)
        absent = [result for result in results if result.kind and result.value is None]
        failed = {result.source: result.errors[-1] for result in absent if result.errors}
        results = [*results, FeatureResult("fake", None, labels=self._settings.sources.fake.labels)]
        labels, dropped = self._labels(results)
        reported = [
            DiscoveryProblem(result.source, text) for result in results for text in result.errors + result.warnings
        ]
        problems = list(dict.fromkeys(self._unknown_sources + reported + dropped))
        return DiscoveryResult(features, labels, problems, failed)

    def _labels(self, results: list[FeatureResult]) -> tuple[Labels, list[DiscoveryProblem]]:
        labels = {}
        dropped = []
        pattern = self._settings.label_pattern
        for source in self._label_sources:
            given = [label for result in results if result.source == source for label in result.labels.items()]
            for name, value in given:
                if "/" not in name and source not in USER_SOURCES:
                    name = f"{FEATURE_PREFIX}{source}-{name}"
                if problem := label_problem(name, value):
                    dropped.append(DiscoveryProblem(source, problem))
                elif pattern is None or pattern.search(name.rpartition("/")[2]):
                    labels[name] = value
        return dict(sorted(labels.items())), dropped


def _to_features(results: Iterable[FeatureResult]) -> Features:
    features = Features()
    for result in results:
        if result.value is None:
            continue
        if result.kind == "flag":
            features.flags[result.feature] = FlagSet(dict.fromkeys(sorted(result.value), Nil()))
        elif result.kind == "attribute":
            features.attributes[result.feature] = AttributeSet(result.value)
        else:
            features.instances[result.feature] = InstanceSet([Instance(elements) for elements in result.value])
    return features


def select_sources(entries: Iterable[str], known: Collection[str]) -> list[str]:
    """Returns the enabled sources. In order, `all` adds every one but fake, `name` adds one and `-name` removes one."""
    enabled: set[str] = set()
    for entry in entries:
        if entry == "all":
            enabled |= set(known) - {"fake"}
        elif entry.startswith("-"):
            enabled.discard(entry[1:])
        else:
            enabled.add(entry)
    return [name for name in known if name in enabled]


def _unknown_sources(setting: str, entries: Iterable[str], known: Collection[str]) -> Iterator[DiscoveryProblem]:
    for entry in entries:
        if entry != "all" and (name := entry.removeprefix("-")) not in known:
            suggestion = nearest(name, known)
            hint = f"did you mean {quote(suggestion)}?" if suggestion else f"the sources are {', '.join(known)}"
            yield DiscoveryProblem("core", f"{setting}: the unknown source {quote(name)} is ignored; {hint}")
