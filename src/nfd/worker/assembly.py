"""Assembles the results of a pass into the spec to publish, and logs each of their problems once."""

from collections.abc import Collection, Sequence
from functools import partial

import msgspec

from nfd.api.features import NodeFeatureSpec
from nfd.daemon import log
from nfd.discovery.discoverer import Discoverer, DiscoveryResult
from nfd.discovery.feature import FeatureResult
from nfd.discovery.worker_config import drop_unpublished
from nfd.worker import size_limit
from nfd.worker.timed_reads import in_daemon_thread


class SpecAssembler:
    def __init__(self, discoverer: Discoverer, unpublished: Collection[str]) -> None:
        self._discoverer = discoverer
        self._unpublished = unpublished
        self._results: Sequence[FeatureResult] = ()
        self._spec = NodeFeatureSpec()
        self._problems = log.TransitionLogger("a problem in discovery", "a problem in discovery has ended")
        self._unused_patterns = log.TransitionLogger("a pattern of core.noPublishFeatures matches no feature", "")

    async def assemble(self, results: Sequence[FeatureResult]) -> NodeFeatureSpec:
        """Returns the same object for equal results, which makes every later comparison quick."""
        if results != self._results:
            # In a thread, because a large features.d takes seconds, and /healthz must not wait for that.
            self._spec = await in_daemon_thread(partial(self._assemble, results))
        self._results = results
        return self._spec

    def _assemble(self, results: Sequence[FeatureResult]) -> NodeFeatureSpec:
        found = self._discoverer.combine(results)
        if size_limit.stored_size(self._to_spec(found)) > size_limit.MAX_SPEC_BYTES:
            results = size_limit.fit(results, lambda fewer: self._to_spec(self._discoverer.combine(fewer)))
            found = self._discoverer.combine(results)
        self._log(found)
        return self._to_spec(found)

    def _to_spec(self, found: DiscoveryResult) -> NodeFeatureSpec:
        return NodeFeatureSpec(drop_unpublished(found.features, self._unpublished), found.labels)

    def _log(self, found: DiscoveryResult) -> None:
        self._problems.replace(
            {problem: {"source": problem.source, "err": problem.message} for problem in found.problems}
        )
        for pattern in self._unpublished:
            if drop_unpublished(found.features, [pattern]) == found.features:
                self._unused_patterns.start(pattern, pattern=pattern)
        log.verbose(1, "labels", labels=found.labels)
        if log.enabled(3):
            for kind, features in msgspec.to_builtins(found.features).items():
                for name, feature in features.items():
                    log.verbose(3, "feature", name=name, kind=kind, elements=feature["elements"])
