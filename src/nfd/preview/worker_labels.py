"""Computes what a worker with another config would publish, from the features that it publishes today."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from nfd.discovery.catalog import SOURCES
from nfd.discovery.discoverer import LABEL_SOURCES, Discoverer, select_sources
from nfd.discovery.feature import Feature, FeatureResult, Labels
from nfd.discovery.settings_digest import settings_digest
from nfd.discovery.worker_config import WorkerConfig, is_unpublished
from nfd.engine.store.interning import intern
from nfd.engine.store.objects import CachedNodeFeature, merge
from nfd.formats.words import abridged, count
from nfd.host.machine import Host
from nfd.host.processor import CpuidDump
from nfd.host.recording import RecordedFiles, Recording

_EMPTY_HOST = Host(RecordedFiles({}, Recording()), CpuidDump({}))
_CONFIGURABLE = ("cpu.cpuid", "hardware.neighbor", "kernel.config", "pci.device", "usb.device")
"""The features whose labels depend on `sources.*`. Those of the others are published as they would be again."""


def feature_behind(label: str) -> Feature | None:
    """Returns the feature from which a built-in source makes that label."""
    return next((feature for features in SOURCES.values() for feature in features if feature.gives(label)), None)


def labels_from(published: CachedNodeFeature, config: WorkerConfig) -> Labels:
    """Runs the worker's own code for labels on the published features, in place of the host's files."""
    features, discoverer = merge([published]), Discoverer(_EMPTY_HOST, config.discovery)

    def read(definition: Feature) -> FeatureResult:
        if definition.name.startswith("fake."):
            return discoverer.read(definition)
        if (found := features.lookup(definition.name)) is None:
            return FeatureResult(definition.name, definition.kind)
        value: Any = getattr(found, f"{definition.kind}s")
        value = set(value) if definition.kind == "flag" and value is not None else value
        return discoverer.read(dataclasses.replace(definition, read=lambda _: value))

    results = list(map(read, discoverer.features))
    return discoverer.combine([*results, discoverer.run_custom_rules(results)]).labels


class WorkerPreview:
    """Applies a new config to workers' objects, and counts what cannot be known from them."""

    def __init__(self, config: WorkerConfig, running: WorkerConfig | None) -> None:
        self._config, self._running = config, running
        self._feature_sources = select_sources(config.core.feature_sources, SOURCES)
        self._label_sources = select_sources(config.core.label_sources, LABEL_SOURCES)
        self._settings = settings_digest(config)
        self._silent_sources: Counter[str] = Counter()
        self._unpublished: set[str] = set()
        self._kept: set[str] = set()

    def apply(self, published: CachedNodeFeature) -> CachedNodeFeature:
        labels = labels_from(published, self._config)
        # Only today's config can tell the labels of its own custom rules from those of custom.d.
        explained = labels_from(published, self._running) if self._running and self._running.sources.custom else {}
        for key, value in (published.labels.decode() or {}).items():
            if key not in labels and self._stays(key, published, key in explained):
                labels[key] = value
        present = {name.partition(".")[0] for name in published.features}
        self._silent_sources.update(set(self._feature_sources) - present - {"fake"})
        features = {
            name: sets
            for name, sets in published.features.items()
            if (name.partition(".")[0] in self._feature_sources or name.partition(".")[0] not in SOURCES)
            and not is_unpublished(name, self._config.core.no_publish_features)
        }
        interned = intern("labels", msgspec.Raw(msgspec.json.encode(labels, order="sorted")))
        return dataclasses.replace(published, features=features, labels=interned, worker_settings=self._settings)

    def _stays(self, key: str, published: CachedNodeFeature, is_explained: bool) -> bool:
        """Returns whether a published label stays, although the published features do not give it again."""
        pattern = self._config.core.label_white_list
        if pattern is not None and not pattern.search(key.rpartition("/")[2]):
            return False
        if feature := feature_behind(key):
            source = feature.name.partition(".")[0]
            if source not in self._feature_sources or source not in self._label_sources or source == "fake":
                return False
            if feature.name in _CONFIGURABLE and feature.name not in published.features:
                self._unpublished.add(feature.name)
                return True
            return feature.name not in _CONFIGURABLE
        local = merge([published]).lookup("local.label")
        if is_explained or (local and key in (local.attributes or {})):
            return False
        may_be_local = local is None and "local" in self._label_sources and "local" in self._feature_sources
        if stays := "custom" in self._label_sources or may_be_local:
            self._kept.add(key)
        return stays

    def unknowns(self) -> Iterator[str]:
        """Yields what the preview cannot know, after it has seen all objects."""
        running, new = self._running or WorkerConfig(), self._config
        if self._silent_sources:
            sources = ", ".join(
                f"{name} ({count(nodes, 'node')})" for name, nodes in sorted(self._silent_sources.items())
            )
            yield f"These sources are off today or publish nothing, so what they would add is not known: {sources}"
        hidden = [each for each in running.core.no_publish_features if each not in self._unpublished]
        if unpublished := sorted({*self._unpublished, *hidden}):
            yield f"What follows from these unpublished features is not known: {', '.join(unpublished)}"
        if self._kept:
            labels = abridged(sorted(self._kept), 3)
            yield f"These labels are taken to stay, since files on the nodes, as in custom.d, may set them: {labels}"
        if new.sources.kernel.kconfig_file != running.sources.kernel.kconfig_file:
            yield "The content of kconfigFile is not known; the kernel config that is published today stands in"
        if new.core.no_publish:
            yield "With core.noPublish the workers stop updating their objects, so none of their changes would be made"
