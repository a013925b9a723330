"""Keeps the kernel's config while that kernel runs. Its file goes with a lost mount or an upgrade of the package."""

import dataclasses
from collections.abc import Iterable

from nfd.discovery.catalog import SOURCES
from nfd.discovery.discoverer import Discoverer
from nfd.discovery.feature import Feature, FeatureResult

FEATURE = "kernel.config"

_VERSION = next(feature for feature in SOURCES["kernel"] if feature.name == "kernel.version")
_KEPT = "the kernel's config is gone and the kernel is the same, so kernel.config keeps its value"


class KernelConfigKeeper:
    def __init__(self, discoverer: Discoverer) -> None:
        self._discoverer = discoverer
        self._last: FeatureResult | None = None
        self._release_of_last: str | None = None
        self.is_keeping = False

    def seed(self, stored: Iterable[FeatureResult], *, is_referenced: bool) -> None:
        """`is_referenced` says that the stored object has the config in a shared object that is missing."""
        by_name = {result.feature: result for result in stored}
        config = by_name[FEATURE]
        if config.value is not None or config.labels or is_referenced:
            self._last = config
            self._release_of_last = _release(by_name[_VERSION.name])

    def or_kept(self, feature: Feature, result: FeatureResult) -> FeatureResult:
        """Returns the result of reading kernel.config, or the last one if its file is gone."""
        release = _release(self._discoverer.read(_VERSION))
        if result.value is not None:
            self._last = result
            self._release_of_last = release
        last = self._last
        is_gone = result.value is None and not result.errors
        self.is_keeping = is_gone and last is not None and release in (self._release_of_last, None)
        if not last or not self.is_keeping:
            return result
        if (options := last.value) is not None:  # The labels are made anew, since configOpts may have changed.
            last = self._discoverer.read(dataclasses.replace(feature, read=lambda _: options))
        return dataclasses.replace(last, warnings=(_KEPT,))


def _release(version: FeatureResult) -> str | None:
    """Returns the kernel's release. A stored object may have only the label, or only the feature."""
    return version.labels.get("version.full") or (version.value or {}).get("full")
