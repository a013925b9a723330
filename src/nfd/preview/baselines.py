"""Adds the NodeBaselines to what the commands know of a master, so that their taints count like those of rules."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import msgspec

from nfd.api.baseline import NodeBaseline
from nfd.daemon.cache_health import CURRENT, CacheHealth
from nfd.engine import baselines
from nfd.engine.baselines import ActiveBaseline
from nfd.reader.master_inputs import ClusterMaster
from nfd.reader.reader import BASELINES, ClusterReader, Forbidden, KindMissing


def with_applied_baselines(master: ClusterMaster, cluster: ClusterReader, *, must_read: bool = False) -> ClusterMaster:
    """Returns the master with the cluster's baselines. If they cannot be read, they are unknown, as they are to it."""
    try:
        applied = list(cluster.objects(BASELINES, NodeBaseline))
    except KindMissing:
        return replace(master, baselines_health=CacheHealth(None, is_crd_missing=True))
    except Forbidden as error:
        if must_read:
            raise
        caveats = [*master.caveats, f"NodeBaselines are not taken into account: {error}"]
        return replace(master, baselines_health=CacheHealth(None, is_forbidden=True), caveats=caveats)
    return _with_baselines(master, applied)


def with_proposed_baselines(master: ClusterMaster, proposed: Sequence[NodeBaseline]) -> ClusterMaster:
    """Returns the master once those baselines have been applied for so long that no taint waits for `for`."""
    edited = []
    for baseline in proposed:
        applied = master.baselines.get(baseline.metadata.name)
        if not (applied and applied.compiled.spec == baseline.spec):
            is_valid = not ActiveBaseline(baseline).problem
            spec = msgspec.structs.replace(baseline.spec, pending_for="0s") if is_valid else baseline.spec
            edited.append(NodeBaseline(metadata=baseline.metadata, spec=spec))
    return _with_baselines(replace(master, baselines_health=CURRENT), edited) if edited else master


def without_baselines(master: ClusterMaster, names: Sequence[str]) -> ClusterMaster:
    kept = {name: baseline for name, baseline in master.baselines.items() if name not in names}
    return replace(master, baselines=kept) if names else master


def _with_baselines(master: ClusterMaster, objects: Iterable[NodeBaseline]) -> ClusterMaster:
    added = list(map(ActiveBaseline, objects))
    caveats = [
        f"The NodeBaseline {baseline.compiled.name} is invalid, and changes no Node: {baseline.problem}"
        for baseline in added
        if baseline.problem
    ]
    active = baselines.with_baselines(master.baselines, added)
    return replace(master, baselines=active, caveats=[*master.caveats, *caveats])
