"""Finds the sources that lie dormant on a Node: they do not give a taint now, and a change of the node would bring it.

A taint that comes from a dormant source is observed, and evicts pods. Any other is declared. So a source counts as
dormant only once it has been seen to leave the Node alone, and until then the record keeps what it said before.
"""

from collections.abc import Iterator
from dataclasses import replace

from nfd.api.node import Node
from nfd.engine.baselines import ActiveBaseline
from nfd.engine.desired import DesiredState
from nfd.engine.inputs import NodeInputs
from nfd.engine.outputs import OutputId
from nfd.engine.record import WORKER, Keys, Record, Source, fingerprint
from nfd.engine.revision import ActiveRule
from nfd.engine.validation import disabled_by

DormantTaint = tuple[ActiveRule | ActiveBaseline, OutputId]


def absent_taints(inputs: NodeInputs, desired: DesiredState) -> Iterator[DormantTaint]:
    """Yields the taints that a change of the node would bring, as far as their cause decides whether they are held."""
    for giver, taint in _possible_taints(inputs):
        if taint[1] in desired.outputs["taint"]:
            continue
        if isinstance(giver, ActiveRule):
            yield giver, taint
        elif desired.baselines.is_current:
            # A label that makes the baseline select the Node is an observation, unless a rule may have given it.
            is_selected_by_rule = any(inputs.rules.givers_of(("label", label)) for label in giver.selector_keys)
            if giver.compiled.name in desired.baselines.verdicts or (_evicts(taint) and not is_selected_by_rule):
                yield giver, taint


def unconfirmed_keys(record: Record, inputs: NodeInputs, desired: DesiredState) -> Iterator[str]:
    """Yields the fingerprints of the keys whose sources cannot be seen to leave the Node alone just now."""
    if WORKER not in inputs.publishers:
        for source, keys in record.sources.items():
            if WORKER in dict(source.publishers):
                yield from keys.dormant
    for name, verdict in desired.baselines.verdicts.items():
        key = inputs.baselines[name].taint_key
        if key and verdict.status != "True" and not verdict.is_tainted:
            yield fingerprint(("taint", key))


def record_of_newcomer(node: Node, inputs: NodeInputs, empty: Record) -> Record:
    """Returns the record that a new Node starts from, whether or not the master has seen it join.

    The sources that were in force before it joined lie dormant on it, so that a fault which it brings is observed.
    """
    joined = node.metadata.creation_timestamp or ""
    sources: dict[Source, Keys] = {}
    for giver, taint in _possible_taints(inputs):
        source = giver.source if isinstance(giver, ActiveBaseline) else inputs.rules.lineage[giver].source
        if giver.created < joined and source in inputs.sources_on_any_node():
            sources[source] = Keys(dormant=sources.get(source, Keys()).dormant | {fingerprint(taint)})
    return replace(empty, sources=sources)


def _possible_taints(inputs: NodeInputs) -> Iterator[DormantTaint]:
    """Yields the taints whose cause matters: those that evict, and a baseline's, which maxTainted limits."""
    if disabled_by("taint", inputs.settings):
        return
    for rule in inputs.rules.with_taints:
        for key in rule.revision.named["taint"]:
            if _evicts(("taint", key)):
                yield rule, ("taint", key)
    for baseline in inputs.baselines.values():
        if baseline.taint_key and not baseline.problem:
            yield baseline, ("taint", baseline.taint_key)


def _evicts(taint: OutputId) -> bool:
    return taint[1].endswith(":NoExecute")
