"""Runs the passes of discovery. It falls back on last good values, and logs each problem once."""

import asyncio
import dataclasses
import time
from pathlib import Path

import msgspec
from prometheus_client import CollectorRegistry, Histogram

from nfd.api.features import NodeFeatureSpec
from nfd.daemon import log
from nfd.discovery.discoverer import Discoverer, DiscoveryResult
from nfd.discovery.feature import read_feature
from nfd.discovery.sources import local
from nfd.host.files import LocalFiles
from nfd.host.machine import Host
from nfd.worker.config import WorkerConfig
from nfd.worker.last_good import LastGoodCache
from nfd.worker.last_good_files import LastGoodFiles, OpenFiles
from nfd.worker.unpublished import drop_unpublished


class DiscoveryRunner:
    def __init__(self, host: Host, config: WorkerConfig, registry: CollectorRegistry) -> None:
        cache = LastGoodCache(time.monotonic)  # The event loop's clock.
        self.next_expiry = cache.next_expiry
        self._discoverer = Discoverer(config.discovery, lambda *arguments: cache.or_last_good(read_feature(*arguments)))
        self._unpublished = config.core.no_publish_features
        is_watched = "local" in self._discoverer.feature_sources and isinstance(host.files, LocalFiles)
        self.directory = Path(host.files.locate(local.DIRECTORY)) if is_watched else None
        """The path of features.d, if it is to be watched."""
        files = LastGoodFiles(host.files, cache, OpenFiles(self.directory) if self.directory else None)
        self._host = dataclasses.replace(host, files=files)
        self._problems = log.TransitionLogger("a problem in discovery", "a problem in discovery has ended")
        self._unused_patterns = log.TransitionLogger("a pattern of core.noPublishFeatures matches no feature", "")
        self._durations = Histogram(
            "nfd_worker_feature_discovery_duration_seconds",
            "Time that a full pass spends in the feature sources.",
            ["node"],
            buckets=(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1),
            registry=registry,
        )

    async def run_pass(self, *, only_local: bool = False) -> NodeFeatureSpec:
        # In a thread, because a driver can keep a read of sysfs waiting, and /healthz must not wait with it.
        return await asyncio.to_thread(self._run_pass, only_local)

    def _run_pass(self, only_local: bool) -> NodeFeatureSpec:
        if only_local:
            self._discoverer.discover(self._host, ["local"])
        else:
            start = time.monotonic()
            self._discoverer.discover(self._host)
            self._durations.labels(self._host.node_name).observe(seconds := time.monotonic() - start)
            log.verbose(2, "feature discovery completed", seconds=round(seconds, 4))
        found = self._discoverer.result(self._host)
        self._log(found)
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
