"""Computes the sources that a Node's record lists after a decision.

A key is attributed to the source that gives it now, unless its change is held or its old source is unknown. Then the
record goes on naming the old source, so that the next decision finds the same cause.
"""

from collections.abc import Iterable

from nfd.engine.holds.dormant import dormant_sources, unconfirmed_keys
from nfd.engine.holds.record import Entry, Group, fingerprint, grouped
from nfd.engine.holds.situation import Situation
from nfd.engine.holds.sources import Giver, source_of
from nfd.engine.holds.unknowns import Unknowns
from nfd.engine.outputs import OutputId

_FAILS = fingerprint(("error", ""))


def sources_after(situation: Situation, unwritten: Iterable[OutputId]) -> list[Group]:
    """Returns the sources for a Node that gets all desired changes but those of the `unwritten` keys."""
    unknowns = situation.unknowns
    pending = {*map(fingerprint, unwritten), *unconfirmed_keys(situation)}
    machine = situation.desired.machine
    if machine and not (pending or situation.inputs.baselines) and unknowns == Unknowns():
        machine.sources = machine.sources or grouped(_entries_now(situation))
        return machine.sources
    old = situation.record.entries
    kept = [entry for entry in old if entry.key in pending or unknowns.whole_node or entry.source in unknowns.sources]
    given = {entry.key for entry in kept if not entry.is_dormant}
    new = [entry for entry in _entries_now(situation) if entry.is_dormant or entry.key not in given]
    return grouped([*kept, *(entry for entry in new if entry.key not in pending)])


def _entries_now(situation: Situation) -> list[Entry]:
    """Returns what the sources do on the Node. Of an unknown rule only the keys that it gives count."""
    inputs = situation.inputs
    desired = situation.desired
    unknowns = situation.unknowns
    # If a broken rule were recorded, the next decision would take its error for an old one.
    broken = [rule for rule in unknowns.broken_edits if rule in unknowns.rules]
    entries: list[Entry] = []
    for origin, outputs in desired.outputs_by_origin():
        if origin not in broken:
            source = source_of(origin, inputs)
            entries += (Entry(source, fingerprint(output)) for output in outputs)
    if unknowns.whole_node:
        return entries

    def add(giver: Giver, key: str, *, is_dormant: bool) -> None:
        if giver not in unknowns.rules and giver not in unknowns.broken_edits:
            entries.append(Entry(source_of(giver, inputs), key, is_dormant))

    for giver, output in dormant_sources(situation):
        add(giver, fingerprint(output), is_dormant=True)
    names_read = inputs.rules.names_read
    for rule, result in desired.matches.items():
        for name in (*result.labels, *result.vars):
            if names_read is None or name in names_read:
                add(rule, fingerprint(("var", name)), is_dormant=False)
    # A rule that was broken all along must not be taken for the successor of another rule of its object.
    listed = {entry.source.object for entry in entries if entry.source.kind == "NodeFeatureRule"}
    for rule in (*inputs.rules.with_errors, *(rule for rule, _ in desired.failures)):
        if rule.revision.has_hidden_keys and rule.object_name in listed:
            add(rule, _FAILS, is_dormant=True)
    return entries
