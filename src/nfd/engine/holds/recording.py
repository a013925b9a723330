"""Adds the next record to a patch, so that it travels with the outputs that it explains."""

import math
from collections.abc import Iterable

from nfd.engine.annotation_limit import has_room_for
from nfd.engine.holds.annotations import OF_VERSION_0_1, annotation_name
from nfd.engine.holds.policy import Holds
from nfd.engine.holds.provenance import sources_after
from nfd.engine.holds.reasons import APPROVABLE
from nfd.engine.holds.record import Record, encode, fingerprint
from nfd.engine.holds.situation import Situation
from nfd.engine.outputs import OutputId
from nfd.engine.patch import NodePatch


def write_record(patch: NodePatch, holds: Holds, situation: Situation) -> Record:
    """Returns the record that the Node has after all writes."""
    node = situation.node
    settings = situation.inputs.settings
    name = annotation_name(settings.instance)

    def text_of(record: Record) -> str | None:
        if settings.config.safety.is_off and not _serves_a_baseline(record):
            return None
        if record == Record() and not patch.owns_keys:
            return None
        text = encode(record)
        fits = text == node.metadata.annotations.get(name) or has_room_for(name, text, node, patch.annotations)
        return text if fits else None

    patch.annotate(node, {annotation_name(settings.instance, suffix): None for suffix in OF_VERSION_0_1})
    unwritten = [*holds.by_key, *((rejection.kind, rejection.key) for rejection in patch.rejections)]
    final = _record_after(unwritten, holds, situation)
    resources = [change.output for change in patch.changes if change.kind == "extendedResource" and change.before]
    if resources and len(patch.patches) > 1:
        # The second write may fail, so until then the record must still explain the old resources.
        patch.annotate(node, {name: text_of(_record_after([*unwritten, *resources], holds, situation))})
        patch.annotate_last({name: text_of(final)})
    else:
        patch.annotate(node, {name: text_of(final)})

    # An approval goes with the last write, so that it still counts if that one fails.
    approval = annotation_name(settings.instance, "approved")
    is_still_needed = situation.unknowns.whole_node or any(output in situation.approved for output in holds.by_key)
    if approval in node.metadata.annotations and not is_still_needed:
        patch.annotate_last({approval: None})
    return final


def _serves_a_baseline(record: Record) -> bool:
    return bool(record.timers) or any(source.kind == "NodeBaseline" for source in record.giver_of.values())


def _record_after(unwritten: Iterable[OutputId], holds: Holds, situation: Situation) -> Record:
    old = situation.record
    inputs = situation.inputs
    safety = inputs.settings.config.safety
    fitness = situation.desired.baselines

    awaited = dict(situation.waiting.features)
    if safety.grace_period > 0:
        awaited |= {name: "feature_lost" for name, cached in inputs.publishers.items() if cached.is_pod_owned}
    crds = situation.waiting.crds & old.crds
    if any(hold.reason == "crd_deleted" for hold in holds.by_key.values()):
        crds |= {kind for kind in situation.waiting.crds if kind != "NodeBaseline" or fitness.is_current}

    held = dict(old.held) if situation.unknowns.whole_node else {}
    for output, hold in holds.by_key.items():
        key = fingerprint(output)
        if hold.reason in APPROVABLE and not hold.is_open:
            held[key] = hold.reason
        elif key in old.held:
            held[key] = old.held[key]

    spent = {key: time for key, time in old.spent.items() if time > situation.now - safety.removal_window}
    for limit, output in holds.questions:
        if limit == "budget" and output not in holds.by_key:
            spent[fingerprint(output)] = math.ceil(situation.now)

    timers = {name: timer for name, timer in old.timers.items() if fitness.is_unknown(name)}
    timers |= {name: verdict.timer for name, verdict in fitness.verdicts.items() if verdict.timer}
    return Record(sources_after(situation, unwritten), awaited, crds, held, spent, timers)
