"""Runs the passes of discovery. It falls back on last good values, and logs each problem once."""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import msgspec
from prometheus_client import CollectorRegistry, Histogram

from nfd.api.features import NodeFeatureSpec
from nfd.daemon import log
from nfd.discovery.discoverer import Discoverer, DiscoveryResult, select_sources
from nfd.discovery.feature import Feature, FeatureKey, FeatureResult
from nfd.discovery.settings_digest import settings_digest
from nfd.discovery.sources import local
from nfd.discovery.worker_config import WorkerConfig, drop_unpublished
from nfd.host.files import Files, LocalFiles
from nfd.host.locate import root_problem
from nfd.host.machine import Host
from nfd.worker import size_limit, stored
from nfd.worker.last_good import LastGoodCache, LastGoodResults
from nfd.worker.last_good_files import LastGoodFiles
from nfd.worker.open_files import OpenFiles
from nfd.worker.publisher import Publication
from nfd.worker.timed_reads import TimedReads, in_daemon_thread


class _SysfsMount:
    """Tells a lost mount from a host without devices: an empty /sys is lost if it is known to have had content."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self.had_content = False

    def is_lost(self) -> bool:
        with contextlib.suppress(OSError):
            if self._files.entries("sys"):
                self.had_content = True
                return False
        return self.had_content


class DiscoveryRunner:
    def __init__(
        self,
        host: Host,
        config: WorkerConfig,
        registry: CollectorRegistry,
        clock: Callable[[], float] = time.monotonic,  # The event loop's clock.
        reads: TimedReads | None = None,
    ) -> None:
        self._config = config
        cache = LastGoodCache(clock)
        self.next_expiry = cache.next_expiry
        is_watched = select_sources(config.core.feature_sources, ["local"]) and isinstance(host.files, LocalFiles)
        self.directory = Path(host.files.locate(local.DIRECTORY)) if is_watched else None
        """The path of features.d, if it is to be watched."""
        files = LastGoodFiles(host.files, cache, OpenFiles(self.directory) if self.directory else None)
        self._host = dataclasses.replace(host, files=files)
        self._discoverer = Discoverer(self._host, config.discovery)
        self._last_good, self._reads = LastGoodResults(cache), reads or TimedReads()
        self._sysfs = _SysfsMount(host.files)
        self._results: dict[FeatureKey, FeatureResult] = {}
        if problem := root_problem(host):
            log.warning("the host root is suspect", err=problem)
        self._unpublished = config.core.no_publish_features
        self._problems = log.TransitionLogger("a problem in discovery", "a problem in discovery has ended")
        self._unused_patterns = log.TransitionLogger("a pattern of core.noPublishFeatures matches no feature", "")
        self._durations = Histogram(
            "nfd_worker_feature_discovery_duration_seconds",
            "Time that a full pass spends in the feature sources.",
            ["node"],
            buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1),
            registry=registry,
        )

    def seed(self, spec: NodeFeatureSpec) -> None:
        """Takes the stored object's values as the last good ones. Call it before the first pass."""
        self._last_good.seed(stored.results_of(spec))
        self._sysfs.had_content = stored.has_devices(spec)

    async def run_pass(self, *, only_local: bool = False) -> Publication:
        features = [each for each in self._discoverer.features if not only_local or each.name.startswith("local.")]
        start = time.monotonic()
        self._results |= await self._run({(each.name, each.kind): partial(self._read, each) for each in features})
        if not only_local:
            self._durations.labels(self._host.node_name).observe(seconds := time.monotonic() - start)
            log.verbose(2, "feature discovery completed", seconds=round(seconds, 4))
        results = list(self._results.values())
        custom = await self._run({("custom", None): partial(self._discoverer.run_custom_rules, results)})
        # In a thread, because a large features.d takes seconds, and /healthz must not wait for that.
        spec = await in_daemon_thread(partial(self._combine, [*results, *custom.values()]))
        return Publication(spec, settings_digest(self._config, custom["custom", None].drop_in_rules))

    def _read(self, feature: Feature) -> FeatureResult | None:
        """Returns None if the feature depends on /sys, and that is not mounted."""
        was_lost = self._sysfs.is_lost()
        result = self._discoverer.read(feature, self._last_good.last_value((feature.name, feature.kind)))
        return None if result.uses_sysfs and (was_lost or self._sysfs.is_lost()) else result

    async def _run(
        self, reads: Mapping[FeatureKey, Callable[[], FeatureResult | None]]
    ) -> dict[FeatureKey, FeatureResult]:
        """Returns the result of each read, or the last good one in its place."""
        finished, results = await self._reads.run(reads), {}
        for key in reads:
            timed_out = _abandoned(key, f"reading {key[0]} did not finish within {self._reads.seconds:g} s")
            if result := finished.get(key, timed_out):
                results[key] = self._last_good.or_last_good(result)
            else:
                cause = f"{self._host.files.locate('sys')} is empty, so its mount is lost; the last values are kept"
                results[key] = self._last_good.last_good(_abandoned(key, cause))
        return results

    def _combine(self, results: Sequence[FeatureResult]) -> NodeFeatureSpec:
        found = self._discoverer.combine(results)
        if size_limit.stored_size(self._to_spec(found)) > size_limit.MAX_SPEC_BYTES:
            results = size_limit.fit(results, lambda results: self._to_spec(self._discoverer.combine(results)))
            found = self._discoverer.combine(results)
        self._log(found)
        return self._to_spec(found)

    def _to_spec(self, found: DiscoveryResult) -> NodeFeatureSpec:
        return NodeFeatureSpec(drop_unpublished(found.features, self._unpublished), found.labels)

    def _log(self, found: DiscoveryResult) -> None:
        self._problems.replace({each: {"source": each.source, "err": each.message} for each in found.problems})
        for pattern in self._unpublished:
            if drop_unpublished(found.features, [pattern]) == found.features:
                self._unused_patterns.start(pattern, pattern=pattern)
        log.verbose(1, "labels", labels=found.labels)
        for kind, features in msgspec.to_builtins(found.features).items() if log.enabled(3) else ():
            for name, feature in features.items():
                log.verbose(3, "feature", name=name, kind=kind, elements=feature["elements"])


def _abandoned(key: FeatureKey, cause: str) -> FeatureResult:
    return FeatureResult(*key, errors=(cause,), is_abandoned=True)
