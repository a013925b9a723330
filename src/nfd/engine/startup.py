"""A Node that registers with a startup taint loses it once its labels are there, and all that may taint it is known."""

from nfd.engine.holds.policy import Holds
from nfd.engine.holds.record import WORKER
from nfd.engine.holds.situation import Situation


def may_serve(situation: Situation, holds: Holds) -> bool:
    inputs = situation.inputs
    unknowns = situation.unknowns
    worker = inputs.publishers.get(WORKER)
    if not worker or worker.references or unknowns.whole_node or situation.desired.baselines.keeps_startup_taints:
        return False
    if any(hold.change.kind == "taint" and hold.change.before is None for hold in holds.by_key.values()):
        return False
    baselines = inputs.health["NodeBaseline"]
    has_no_baselines = (baselines.is_forbidden or baselines.is_crd_missing) and not inputs.baselines
    if not (baselines.is_current or has_no_baselines):
        return False
    if "NodeBaseline" in situation.waiting.crds:
        recorded = (source.object for source in inputs.sources_on_any_node() if source.kind == "NodeBaseline")
        if any(name not in inputs.baselines for name in recorded):
            return False
    if not inputs.settings.config.enable_taints:
        return True
    return "NodeFeatureRule" not in situation.waiting.crds and not any(
        rule.revision.source.taints for rule in unknowns.rules
    )
