"""Runs the passes of discovery. It falls back on last good values, and logs each problem once."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

from prometheus_client import CollectorRegistry, Histogram

from nfd.api.rules import GroupRule
from nfd.api.shared import References
from nfd.daemon import log
from nfd.daemon.readiness import Readiness
from nfd.discovery.discoverer import Discoverer, select_sources
from nfd.discovery.feature import Feature, FeatureKey, FeatureResult
from nfd.discovery.settings_digest import settings_digest
from nfd.discovery.sources import local
from nfd.discovery.worker_config import WorkerConfig, is_unpublished
from nfd.host.files import Files, LocalFiles
from nfd.host.locate import root_problem
from nfd.host.machine import Host
from nfd.worker import kernel_config, stored
from nfd.worker.assembly import SpecAssembler
from nfd.worker.last_good import LastGoodCache, LastGoodResults
from nfd.worker.last_good_files import LastGoodFiles
from nfd.worker.memo import ResultMemos
from nfd.worker.open_files import OpenFiles
from nfd.worker.publication import Publication
from nfd.worker.schedule import EVERYTHING
from nfd.worker.timed_reads import TimedReads

_CUSTOM: FeatureKey = "custom", None
_UNREADY_AFTER_SECONDS = 300
_RETRY_SECONDS = 60


class _SysfsMount:
    """No real host has an empty /sys, so that is a lost mount. So is a missing one that is known to have existed."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self.had_content = False
        self.problem = f"{files.locate('sys')} is empty, so its mount is lost"

    def is_lost(self) -> bool:
        with contextlib.suppress(OSError):
            is_empty = not self._files.entries("sys")
            self.had_content |= not is_empty
            return is_empty
        return self.had_content


class DiscoveryRunner:
    def __init__(
        self,
        host: Host,
        config: WorkerConfig,
        registry: CollectorRegistry,
        readiness: Readiness,
        clock: Callable[[], float] = time.monotonic,  # The event loop's clock.
        reads: TimedReads | None = None,
    ) -> None:
        self._config = config
        self._readiness = readiness
        self._clock = clock
        self._reads = reads or TimedReads()
        self._cache = LastGoodCache(clock)
        self._last_good = LastGoodResults(self._cache)

        is_watched = select_sources(config.core.feature_sources, ["local"]) and isinstance(host.files, LocalFiles)
        self.directory = Path(host.files.locate(local.DIRECTORY)) if is_watched else None
        """The path of features.d, if it is to be watched."""
        files = LastGoodFiles(host.files, self._cache, OpenFiles(self.directory) if self.directory else None)
        self.host = dataclasses.replace(host, files=files)
        self._discoverer = Discoverer(self.host, config.discovery)
        self._memos = ResultMemos(self.host, host.files if isinstance(host.files, LocalFiles) else None, clock)
        self._kernel_config = kernel_config.KernelConfigKeeper(self._discoverer)
        self._assembler = SpecAssembler(self._discoverer, config.core.no_publish_features)
        self.sysfs = _SysfsMount(host.files)

        self._results: dict[FeatureKey, FeatureResult] = {}
        self._suppliers: dict[FeatureKey, Callable[[], FeatureResult]] = {}
        self._stored_settings: str | None = None
        self._latest: Publication | None = None
        self._digest = ""
        self._digested_rules: Sequence[GroupRule] | None = None
        self._is_sysfs_lost = False
        self._unreadable: set[str] = set()
        self._retry_at = math.inf
        self._durations = Histogram(
            "nfd_worker_feature_discovery_duration_seconds",
            "Time that a full pass spends in the feature sources.",
            ["node"],
            buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1),
            registry=registry,
        )
        if problem := root_problem(host):
            log.warning("the host root is suspect", err=problem)

    def seed(self, publication: Publication) -> None:
        """Takes the stored object's values as the last good ones. Call it before the first pass."""
        results = stored.results_of(publication.spec)
        self._last_good.seed(results)
        self._kernel_config.seed(results, is_referenced=kernel_config.FEATURE in publication.unresolved)
        self.sysfs.had_content = stored.has_devices(publication.spec)
        self._stored_settings = publication.settings
        self._latest = publication

    def stored_result(self, feature: Feature) -> FeatureResult | None:
        """Returns the feature and its labels as the stored object has them. Call it before the first pass."""
        return self._last_good.last(feature.key)

    def supply(self, feature: Feature, supplier: Callable[[], FeatureResult]) -> None:
        """Takes a feature from the supplier from now on, and not from the host's files."""
        self._suppliers[feature.key] = supplier

    def next_extra_pass(self) -> float:
        """Returns when a pass is needed, however long the interval is."""
        return min(self._cache.next_expiry(), self._retry_at)

    async def run_pass(self, prefixes: Collection[str] = (EVERYTHING,)) -> Publication | None:
        """Reads the features whose names have one of the prefixes. Returns None if the host is not known at all."""
        features = [feature for feature in self._discoverer.features if feature.name.startswith(tuple(prefixes))]
        reads = {feature.key: partial(self._read, feature) for feature in features}
        fresh = await (self._run_full(reads) if EVERYTHING in prefixes else self._run(reads))
        for key, result in fresh.items():
            self._results[key] = self._or_last_good(result)
        results = list(self._results.values())
        custom = await self._run_custom_rules(results)
        results.append(custom)
        self._report_failures(is_full_pass=EVERYTHING in prefixes)

        spec = await self._assembler.assemble(results)
        settings = self._settings_digest(custom.drop_in_rules)
        if self._is_sysfs_lost and (self._latest is None or self._latest.settings != settings):
            return self._latest  # Other settings may take something out, so they wait for the mount.
        if self._has_labels_of_other_settings(results, settings):
            # The digest must change again when those labels go, or the master would put that down to the hardware.
            settings = f"{int(settings, 16) ^ 1:08x}"
        self._latest = Publication(spec, settings, self._still_unresolved())
        return self._latest

    def _settings_digest(self, drop_in_rules: Sequence[GroupRule]) -> str:
        if drop_in_rules != self._digested_rules:  # Making it compiles the configured rules.
            self._digest = settings_digest(self._config, drop_in_rules)
            self._digested_rules = drop_in_rules
        return self._digest

    def _read(self, feature: Feature) -> FeatureResult:
        if supplier := self._suppliers.get(feature.key):
            return supplier()
        last = self._last_good.last(feature.key)
        result = self._memos.result(feature.key, partial(self._discoverer.read, feature, last.value if last else None))
        return self._kernel_config.or_kept(feature, result) if feature.name == kernel_config.FEATURE else result

    async def _run_full(
        self, reads: Mapping[FeatureKey, Callable[[], FeatureResult]]
    ) -> dict[FeatureKey, FeatureResult]:
        start = time.monotonic()
        was_lost = self.sysfs.is_lost()
        self._memos.start_pass()
        results = await self._run(reads)
        uses_sysfs = any(result.uses_sysfs for result in results.values())
        self._is_sysfs_lost = uses_sysfs and (was_lost or self.sysfs.is_lost())
        seconds = time.monotonic() - start
        self._durations.labels(self.host.node_name).observe(seconds)
        log.verbose(2, "feature discovery completed", seconds=round(seconds, 4))
        return results

    async def _run_custom_rules(self, results: list[FeatureResult]) -> FeatureResult:
        run_rules = partial(self._discoverer.run_custom_rules, list(results))
        finished = await self._run({_CUSTOM: partial(self._memos.result, _CUSTOM, run_rules, list(results))})
        only_labels_stand_in = any(result.value is None and result.labels for result in results)
        if only_labels_stand_in or self._still_unresolved():  # The rules have not seen a feature that the host has.
            return self._last_good.with_last_labels(finished[_CUSTOM])
        return self._or_last_good(finished[_CUSTOM])

    async def _run(self, reads: Mapping[FeatureKey, Callable[[], FeatureResult]]) -> dict[FeatureKey, FeatureResult]:
        """Returns the result of each read, which is a failure if the read has not returned in time."""
        finished = await self._reads.run(reads)
        return {key: finished.get(key) or self._abandoned(key) for key in reads}

    def _abandoned(self, key: FeatureKey) -> FeatureResult:
        cause = f"reading {key[0]} did not finish within {self._reads.seconds:g} s"
        return FeatureResult(*key, errors=(cause,), is_abandoned=True)

    def _or_last_good(self, result: FeatureResult) -> FeatureResult:
        if not self._is_sysfs_lost:
            return self._last_good.or_last_good(result)
        consequence = "nothing is taken out of the NodeFeature" if self._latest else "nothing is published"
        return self._last_good.with_nothing_taken_out(result, f"{self.sysfs.problem}; {consequence}")

    def _report_failures(self, *, is_full_pass: bool) -> None:
        unreadable = self._cache.unreadable()
        for what in self._unreadable - unreadable:
            self._readiness.working(f"reading {what}")
        for what in unreadable:
            self._readiness.failing(f"reading {what}", _UNREADY_AFTER_SECONDS)
        self._unreadable = unreadable
        if self._is_sysfs_lost:
            self._readiness.failing("reading the host's /sys", 0)
        else:
            self._readiness.working("reading the host's /sys")
        if is_full_pass or math.isinf(self._retry_at):
            self._retry_at = self._clock() + _RETRY_SECONDS if unreadable or self._is_sysfs_lost else math.inf

    def _has_labels_of_other_settings(self, results: list[FeatureResult], settings: str) -> bool:
        if self._stored_settings in (None, settings):
            return False
        return any(result.labels and self._last_good.is_from_stored(result.key) for result in results)

    def _still_unresolved(self) -> References:
        """Returns the references to keep. Without one, the master would take an unknown feature for an absent one."""
        if self._latest is None:
            return {}
        unknown = {result.feature for result in self._results.values() if result.value is None and result.errors}
        if self._kernel_config.is_keeping and self._results[kernel_config.FEATURE, "attribute"].value is None:
            unknown.add(kernel_config.FEATURE)
        return {
            feature: name
            for feature, name in self._latest.unresolved.items()
            if feature in unknown and not is_unpublished(feature, self._config.core.no_publish_features)
        }
