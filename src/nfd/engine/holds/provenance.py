"""Computes the sources that a Node's record lists after a decision.

A key is attributed to the source that gives it now, unless its change is held or its old source is unknown. Then the
record goes on naming the old source, so that the next decision finds the same cause.
"""

from collections.abc import Iterable, Iterator

from nfd.engine.desired import SharedSources
from nfd.engine.holds.dormant import dormant_sources, unconfirmed_keys
from nfd.engine.holds.record import Entry, Group, fingerprint, grouped
from nfd.engine.holds.situation import Situation
from nfd.engine.holds.sources import source_of
from nfd.engine.holds.unknowns import Unknowns
from nfd.engine.outputs import OutputId

_FAILS = fingerprint(("error", ""))
"""The dormant key of a rule that was broken all along, so that it is not taken for another rule's successor."""


def sources_after(situation: Situation, unwritten: Iterable[OutputId]) -> list[Group]:
    """Returns the sources for a Node that gets all desired changes but those of the `unwritten` keys."""
    record = situation.record
    pending = {*map(fingerprint, unwritten), *unconfirmed_keys(situation)}
    depends_on_old_record = pending or situation.unknowns != Unknowns() or _FAILS in record.dormant_keys
    if (shared := situation.desired.shared_sources) and not depends_on_old_record:
        return _shared_groups(shared, situation)
    entries = _entries_after(situation, pending)
    is_worth_a_write = not entries <= record.entries or any(key != _FAILS for _, key, _ in record.entries - entries)
    return grouped(entries) if is_worth_a_write else record.groups


def _shared_groups(shared: SharedSources, situation: Situation) -> list[Group]:
    fitness = situation.desired.baselines
    baselines_key = *situation.inputs.baselines.values(), fitness.is_current, tuple(fitness.verdicts), *fitness.taints
    if shared.baselines_key != baselines_key:
        shared.groups = grouped(_entries_after(situation, set()))
        shared.baselines_key = baselines_key
    return shared.groups


def _entries_after(situation: Situation, pending: set[str]) -> set[Entry]:
    inputs = situation.inputs
    unknowns = situation.unknowns
    unknown = situation.record.sources if unknowns.whole_node else unknowns.sources
    entries = {entry for entry in situation.record.entries if entry.key in pending or entry.source in unknown}
    given = {entry.key for entry in entries if not entry.is_dormant}
    for entry in _entries_now(situation):
        if entry.key not in pending and (entry.is_dormant or entry.key not in given):
            entries.add(entry)
    listed = {entry.source.object for entry in entries if entry.source.kind == "NodeFeatureRule"}
    for rule in (*inputs.rules.with_errors, *(rule for rule, _ in situation.desired.failures)):
        if rule.revision.has_hidden_keys and rule.object_name in listed and unknowns.is_known(rule):
            entries.add(Entry(source_of(rule, inputs), _FAILS, is_dormant=True))
    return entries


def _entries_now(situation: Situation) -> Iterator[Entry]:
    """Yields what the sources do on the Node. Of an unknown source only the outputs that it gives count."""
    inputs = situation.inputs
    unknowns = situation.unknowns
    # If a broken rule were recorded, the next decision would take its error for an old one.
    broken = [rule for rule in unknowns.broken_edits if rule in unknowns.rules]
    for origin, outputs in situation.desired.outputs_by_origin():
        if origin not in broken:
            source = source_of(origin, inputs)
            yield from (Entry(source, fingerprint(output)) for output in outputs)
    for giver, output in dormant_sources(situation):
        if unknowns.is_known(giver):
            yield Entry(source_of(giver, inputs), fingerprint(output), is_dormant=True)
    names_read = inputs.rules.names_read
    for rule, result in situation.desired.matches.items():
        for name in (*result.labels, *result.vars):
            if (names_read is None or name in names_read) and unknowns.is_known(rule):
                yield Entry(source_of(rule, inputs), fingerprint(("var", name)))
