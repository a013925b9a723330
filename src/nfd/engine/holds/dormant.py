"""Finds the sources that lie dormant on a Node: a change of the node would make them add a taint or change a value.

What comes from a dormant source is observed, and may evict pods. Anything else is declared. So a source counts as
dormant only once it has been seen to leave the Node alone, and until then the record keeps what it said before.
"""

from collections.abc import Iterator

from nfd.api.node import Node
from nfd.engine.baselines import ActiveBaseline
from nfd.engine.holds.record import WORKER, Entry, Record, fingerprint, grouped
from nfd.engine.holds.situation import Situation
from nfd.engine.inputs import NodeInputs
from nfd.engine.outputs import OutputId, output_ids
from nfd.engine.revision import ActiveRule
from nfd.engine.validation import disabled_by

Dormant = tuple[ActiveRule | ActiveBaseline, OutputId]


def dormant_sources(situation: Situation) -> Iterator[Dormant]:
    inputs = situation.inputs
    desired = situation.desired
    for output in output_ids(desired.outputs):
        for rule in reversed(inputs.rules.givers_of(output)):
            if rule is desired.origin_of(*output):
                break
            yield rule, output  # Of several values for a key, the last counts.
    for giver, taint in _possible_taints(inputs):
        if taint[1] in desired.outputs["taint"]:
            continue
        if isinstance(giver, ActiveRule):
            yield giver, taint
        elif desired.baselines.is_current:
            # A label that makes the baseline select the Node is an observation, unless a rule may have given it.
            is_selected_by_rule = any(inputs.rules.givers_of(("label", label)) for label in giver.selector_keys)
            if giver.compiled.name in desired.baselines.verdicts or (_evicts(taint[1]) and not is_selected_by_rule):
                yield giver, taint


def unconfirmed_keys(situation: Situation) -> Iterator[str]:
    """Yields the fingerprints of the keys whose sources cannot be seen to leave the Node alone just now."""
    if WORKER not in situation.inputs.publishers:
        entries = situation.record.entries
        yield from (entry.key for entry in entries if entry.is_dormant and WORKER in dict(entry.source.publishers))
    for name, verdict in situation.desired.baselines.verdicts.items():
        key = situation.inputs.baselines[name].taint_key
        if key and verdict.status != "True" and not verdict.is_tainted:
            yield fingerprint(("taint", key))


def record_of_newcomer(node: Node, inputs: NodeInputs) -> Record:
    """Returns the record that a new Node starts from, whether or not the master has seen it join.

    The sources that were in force before it joined lie dormant on it, so that a fault which it brings is observed.
    """
    joined = node.metadata.creation_timestamp or ""
    entries = []
    for giver, taint in _possible_taints(inputs):
        source = giver.source if isinstance(giver, ActiveBaseline) else inputs.rules.lineage[giver].source
        if giver.created < joined and source in inputs.sources_on_any_node():
            entries.append(Entry(source, fingerprint(taint), is_dormant=True))
    return Record(grouped(entries))


def _possible_taints(inputs: NodeInputs) -> Iterator[Dormant]:
    """Yields the taints whose cause matters: those that evict, and a baseline's, which maxTainted limits."""
    if disabled_by("taint", inputs.settings):
        return
    for rule in inputs.rules.with_taints:
        yield from ((rule, ("taint", key)) for key in rule.revision.named["taint"] if _evicts(key))
    for baseline in inputs.baselines.values():
        if baseline.taint_key and not baseline.problem:
            yield baseline, ("taint", baseline.taint_key)


def _evicts(taint_key: str) -> bool:
    return taint_key.endswith(":NoExecute")
