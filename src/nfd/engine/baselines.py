"""A NodeBaseline as the engine evaluates it, and its check against a node's features."""

import functools
from collections.abc import Iterable, Mapping

import msgspec

from nfd.api.baseline import NodeBaseline
from nfd.api.names import NODE_DEVICE_FEATURE
from nfd.engine.baseline_check import baseline_problem
from nfd.engine.holds.record import Source
from nfd.engine.outputs import taint_key
from nfd.engine.revision import digest_of
from nfd.engine.store.objects import ANY_FEATURE, MergedFeatures
from nfd.formats.duration import parse_duration
from nfd.formats.errors import printable, quote
from nfd.hardware.baseline import BaselineResult, CompiledBaseline
from nfd.hardware.history import unpack


class ActiveBaseline:
    def __init__(self, baseline: NodeBaseline, problem: str | None = None) -> None:
        spec = baseline.spec
        try:
            self.compiled = CompiledBaseline(baseline)
            problem = problem or baseline_problem(spec)
        except Exception as error:  # Whatever the API server has accepted must cost only itself.
            self.compiled = CompiledBaseline(NodeBaseline(metadata=baseline.metadata))
            problem = printable(f"it cannot be compiled: {error!r}")
        self.problem = problem
        """Why the baseline is invalid. It is then not evaluated."""
        # These fields say nothing of which Nodes deviate, so a fault that waits for them is still an observed one.
        judging = msgspec.structs.replace(spec, max_tainted=0, keep_for="", hold_startup_taints=False)
        self.source = Source("NodeBaseline", self.compiled.name, "", digest_of(judging))
        self.created = baseline.metadata.creation_timestamp or ""
        self.taint_key = taint_key(spec.taint) if spec.taint else None
        requirements = spec.node_selector.requirements() if spec.node_selector else []
        self.selector_keys = [requirement.key for requirement in requirements]

    @functools.cached_property
    def settle_seconds(self) -> float:
        return parse_duration(self.compiled.spec.settle_time)

    @functools.cached_property
    def pending_seconds(self) -> float:
        return parse_duration(self.compiled.spec.pending_for)

    @functools.cached_property
    def keep_seconds(self) -> float:
        return parse_duration(self.compiled.spec.keep_for)


def with_baselines(active: Mapping[str, ActiveBaseline], added: Iterable[ActiveBaseline]) -> dict[str, ActiveBaseline]:
    """Returns the baselines by name, in the order of their evaluation."""
    merged = {**active, **{baseline.compiled.name: baseline for baseline in added}}
    return {name: merged[name] for name in sorted(merged)}


def deviations_text(result: BaselineResult) -> str:
    return "; ".join(f"{quote(deviation.expectation)}: {deviation.message}" for deviation in result.deviations)


def missing_input(baseline: CompiledBaseline, features: MergedFeatures, nfd_namespace: str) -> str | None:
    """Returns what must be published before the baseline can be checked on a node, if anything."""
    if not any(cached.is_from_worker(nfd_namespace) for cached in features.objects):
        return "the worker's NodeFeature is missing"
    unknown = features.unresolved.intersection([*baseline.features, ANY_FEATURE])
    if unknown == {NODE_DEVICE_FEATURE}:
        return "the node's ResourceSlices are incomplete or cannot be read"
    if unknown:
        return "a shared object with the node's features is missing"
    published = {name.partition(".")[0] for name in features.sets}
    if missing := sorted({name.partition(".")[0] for name in baseline.features} - published):
        return printable(f"no feature of the source {missing[0]} is published")
    return None


def check_node(baseline: CompiledBaseline, features: MergedFeatures, nfd_namespace: str) -> BaselineResult:
    """Returns how the node's features compare with the baseline. That is unknown while an input is missing."""
    if missing := missing_input(baseline, features, nfd_namespace):
        return BaselineResult(unknown=missing)
    result = baseline.check(features.lookup)
    worker = next(cached for cached in features.objects if cached.is_from_worker(nfd_namespace))
    if result.deviations and worker.packed_history:
        return baseline.check(features.lookup, unpack(worker.packed_history))
    return result
