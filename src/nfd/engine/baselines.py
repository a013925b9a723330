"""Applies the NodeBaselines to one Node: which it meets, the taints that follow, and those that must stay as they are.

The annotation `guard-baselines` records which baseline gave which taint. So a taint outlasts whatever makes its
baseline unknown, also across a restart: a missing worker, an invalid edit, a failing watch or a deleted CRD.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from nfd.api.baseline import NodeBaseline
from nfd.api.names import NODE_LABEL_FEATURE
from nfd.engine import ownership
from nfd.engine.config import MasterSettings
from nfd.engine.outputs import taint_key
from nfd.engine.steps import Steps
from nfd.engine.store.objects import ANY_FEATURE, MergedFeatures
from nfd.formats.errors import printable, quote
from nfd.hardware.baseline import BaselineResult, CompiledBaseline
from nfd.hardware.history import unpack


@dataclass(frozen=True, eq=False)
class ActiveBaseline:
    compiled: CompiledBaseline
    problem: str | None = None
    """Why the baseline is invalid. It is then not evaluated."""


@dataclass(frozen=True)
class ActiveBaselines:
    by_name: Mapping[str, ActiveBaseline] = field(default_factory=dict)
    is_current: bool = False
    """Whether the baselines have been listed, and their watch works."""
    is_crd_deleted: bool = False

    @property
    def reads_node_labels(self) -> bool:
        return any(NODE_LABEL_FEATURE in each.compiled.features for each in self.by_name.values())

    def with_baseline(self, baseline: NodeBaseline, problem: str | None) -> "ActiveBaselines":
        added = {**self.by_name, baseline.metadata.name: ActiveBaseline(CompiledBaseline(baseline), problem)}
        return dataclasses.replace(self, by_name=dict(sorted(added.items())))

    def without(self, name: str) -> "ActiveBaselines":
        return dataclasses.replace(self, by_name={key: each for key, each in self.by_name.items() if key != name})

    def is_unknown(self, name: str) -> bool:
        """Returns whether nothing can be said of that baseline, not even which Nodes it selects."""
        baseline = self.by_name.get(name)
        return not self.is_current or (baseline.problem is not None if baseline else self.is_crd_deleted)


@dataclass(frozen=True)
class UnmetBaseline:
    """A baseline from which the Node deviates, as the origin of a taint."""

    name: str
    message: str

    @property
    def key(self) -> str:
        return f"NodeBaseline {self.name}"


@dataclass(frozen=True)
class BaselineOutcome:
    results: Mapping[str, BaselineResult] = field(default_factory=dict)
    """The result of each valid baseline that selects the Node."""
    taints: Mapping[UnmetBaseline, Mapping[str, str]] = field(default_factory=dict)
    recorded: Mapping[str, str] = field(default_factory=dict)
    """The key of the taint that each baseline gave earlier."""
    frozen: Mapping[str, str] = field(default_factory=dict)
    """Those of `recorded` whose baseline or result is unknown."""


def annotation_name(instance: str) -> str:
    return f"{ownership.namespace_of(instance)}/guard-baselines"


def deviations_text(result: BaselineResult) -> str:
    return "; ".join(f"{quote(each.expectation)}: {each.message}" for each in result.deviations)


def check_node(baseline: CompiledBaseline, features: MergedFeatures, nfd_namespace: str) -> BaselineResult:
    """Returns the result for a node. It is unknown while the worker's object or a whole source is missing."""
    worker = next((each for each in features.objects if each.is_from_worker(nfd_namespace)), None)
    if not worker:
        return BaselineResult(unknown="the worker's NodeFeature is missing")
    if not features.unresolved.isdisjoint([*baseline.features, ANY_FEATURE]):
        return BaselineResult(unknown="a shared object with the node's features is missing")
    published = {name.partition(".")[0] for name in features.sets}
    if missing := sorted({name.partition(".")[0] for name in baseline.features} - published):
        return BaselineResult(unknown=printable(f"no feature of the source {missing[0]} is published"))
    result = baseline.check(features.lookup)
    if result.deviations and worker.packed_history:
        return baseline.check(features.lookup, unpack(worker.packed_history))
    return result


def evaluate_baselines(
    baselines: ActiveBaselines,
    labels: Mapping[str, str],
    annotations: Mapping[str, str],
    features: MergedFeatures,
    with_lost: MergedFeatures,
    settings: MasterSettings,
) -> Steps[BaselineOutcome]:
    """Checks the live `features`. `with_lost` also has those of NodeFeatures that may return."""
    results, taints = {}, {}
    for name, baseline in baselines.by_name.items():
        compiled = baseline.compiled
        if baselines.is_unknown(name) or not compiled.selects(labels):
            continue
        result = check_node(compiled, features, settings.namespace)
        if not result.unknown and any(
            features.sets.get(each) != with_lost.sets.get(each) for each in compiled.features
        ):
            result = BaselineResult(unknown="a NodeFeature was deleted with its pod, and may return")
        results[name] = result
        if result.deviations and (taint := compiled.spec.taint):
            taints[UnmetBaseline(name, deviations_text(result))] = {taint_key(taint): taint.value}
        yield None
    entries = (each.partition("=") for each in annotations.get(annotation_name(settings.instance), "").split(","))
    recorded = {name: key for name, _, key in entries if key and "*" not in key}
    frozen = {
        name: key
        for name, key in recorded.items()
        if baselines.is_unknown(name) or (name in results and results[name].unknown)
    }
    return BaselineOutcome(results, taints, recorded, frozen)


def record(outcome: BaselineOutcome, taints_after: Iterable[str]) -> str | None:
    """Returns the annotation for a Node that will have those taints. None means no annotation."""
    present = set(taints_after)
    given = {origin.name: key for origin, taints in outcome.taints.items() for key in taints}
    entries = {name: key for each in (outcome.frozen, given) for name, key in each.items() if key in present}
    return ",".join(f"{name}={key}" for name, key in sorted(entries.items())) or None
