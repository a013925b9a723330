"""Computes the sources that a Node's record must list after a decision.

A key is attributed to the source that gives it now, unless its change is held or its old source is unknown. Then the
record goes on naming the old source, so that the next decision finds the same cause.
"""

import functools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from nfd.api.names import NODE_FEATURE_NAMES
from nfd.api.node import Node
from nfd.engine.baselines import ActiveBaseline
from nfd.engine.config import MasterSettings
from nfd.engine.desired import DesiredState, Origin
from nfd.engine.dormant import absent_taints, unconfirmed_keys
from nfd.engine.fitness import UnmetBaseline
from nfd.engine.grace import Waiting
from nfd.engine.inputs import NodeInputs
from nfd.engine.outputs import OutputId, output_ids
from nfd.engine.ownership import owned_keys
from nfd.engine.record import WORKER, Keys, Publishers, Record, Source, fingerprint
from nfd.engine.revision import ActiveRule, digest_of
from nfd.engine.ruleset import RuleSet
from nfd.engine.store.objects import CachedNodeFeature
from nfd.engine.unknowns import Unknowns

_NO_KEYS = Keys()
_NOTHING_UNKNOWN = Unknowns()
_MAX_KINDS_OF_NODE = 64
_known_sources: WeakKeyDictionary[RuleSet, dict[Hashable, Mapping[Source, Keys]]] = WeakKeyDictionary()
"""Nodes that are alike have the same sources, and finding them is a quarter of a decision's work."""


@dataclass(frozen=True)
class Situation:
    """All that is known about a Node before any change is held."""

    node: Node
    inputs: NodeInputs
    record: Record
    desired: DesiredState
    waiting: Waiting
    unknowns: Unknowns

    @functools.cached_property
    def owned(self) -> Set[OutputId]:
        return set(output_ids(owned_keys(self.node.metadata.annotations, self.inputs.settings.instance)))

    @functools.cached_property
    def is_behind_startup_taint(self) -> bool:
        return any(taint.key in self.inputs.settings.config.startup_taints for taint in self.node.spec.taints)


def revision_of_object(cached: CachedNodeFeature, settings: MasterSettings) -> str:
    """Returns what is declared about a NodeFeature's labels: its worker's settings, and those of the master."""
    restrictions = settings.config.restrictions
    selector = restrictions.node_feature_namespace_selector
    of_master = restrictions.deny_node_feature_labels, selector, not settings.auto_prefix
    return (cached.worker_settings or "") + (digest_of(of_master) if any(of_master) else "")


def sources_after(situation: Situation, unwritten: Iterable[OutputId]) -> Mapping[Source, Keys]:
    """Returns the sources for a Node that gets all desired changes but those of the `unwritten` keys."""
    unconfirmed = unconfirmed_keys(situation.record, situation.inputs, situation.desired)
    pending = frozenset((*map(fingerprint, unwritten), *unconfirmed))
    if pending or situation.unknowns != _NOTHING_UNKNOWN or situation.desired.remembered:
        return _sources(situation, pending)
    known = _known_sources.setdefault(situation.inputs.rules, {})
    likeness = _likeness(situation)
    if likeness not in known:
        if len(known) >= _MAX_KINDS_OF_NODE:
            known.clear()
        known[likeness] = _sources(situation, pending)
    return known[likeness]


def _likeness(situation: Situation) -> Hashable:
    """Returns all that the sources of a Node depend on, besides the rules, while nothing is unknown or pending."""
    inputs = situation.inputs
    desired = situation.desired
    return (
        inputs.settings,
        tuple((name, cached.worker_settings, *cached.features) for name, cached in inputs.publishers.items()),
        tuple(inputs.features.sets),
        tuple((_giver_of(origin, inputs), *map(tuple, outputs.values())) for origin, outputs in desired.candidates),
        tuple(map(tuple, desired.outputs.values())),
        tuple((*result.labels, *result.vars) for result in desired.matches.values()),
        tuple(rule for rule, _ in desired.failures),
        tuple(absent_taints(inputs, desired)),
    )


def _sources(situation: Situation, pending: frozenset[str]) -> dict[Source, Keys]:
    sources = dict(_kept(situation, pending))
    settled = pending.union(*(keys.given for keys in sources.values()))
    for origin, (given, dormant) in _current(situation).items():
        keys = Keys(frozenset(given) - settled, frozenset(dormant) - pending)
        if keys != _NO_KEYS or not (given or dormant):
            source = _source_of(origin, situation.inputs)
            old = sources.get(source)
            sources[source] = Keys(old.given | keys.given, old.dormant | keys.dormant) if old else keys
    return sources


def _kept(situation: Situation, pending: frozenset[str]) -> Iterator[tuple[Source, Keys]]:
    unknowns = situation.unknowns
    if not (pending or unknowns.whole_node or unknowns.sources):
        return
    for source, keys in situation.record.sources.items():
        if unknowns.whole_node or source in unknowns.sources:
            yield source, keys
        elif (rest := Keys(keys.given & pending, keys.dormant & pending)) != _NO_KEYS:
            yield source, rest


_Giver = ActiveRule | ActiveBaseline | str
"""A rule, a baseline, or the name of a NodeFeature."""


def _current(situation: Situation) -> Mapping[_Giver, tuple[list[str], list[str]]]:
    """Returns the given and the dormant keys of each source that has any."""
    desired = situation.desired
    inputs = situation.inputs
    unknowns = situation.unknowns
    keys: defaultdict[_Giver, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    dormant: list[tuple[ActiveRule | ActiveBaseline, OutputId]] = []
    for origin, outputs in desired.outputs_by_origin():
        giver = _giver_of(origin, inputs)
        # If a broken rule were recorded, the next decision would take its error for an old one.
        if not (giver in unknowns.broken_edits and giver in unknowns.rules):
            keys[giver][0].extend(map(fingerprint, outputs))
        for output in outputs:
            if rivals := inputs.rules.givers_of(output):
                later = rivals[rivals.index(giver) + 1 :] if giver in rivals else rivals
                dormant += ((rule, output) for rule in later)
    if unknowns.whole_node:
        return keys

    def is_known(giver: _Giver) -> bool:
        return giver not in unknowns.rules and giver not in unknowns.broken_edits

    for giver, output in (*dormant, *absent_taints(inputs, desired)):
        if is_known(giver):
            keys[giver][1].append(fingerprint(output))
    names_read = inputs.rules.names_read
    for rule, result in desired.matches.items():
        if names_read != frozenset() and is_known(rule):
            names = [name for name in (*result.labels, *result.vars) if names_read is None or name in names_read]
            if names:
                keys[rule][0].extend(fingerprint(("var", name)) for name in names)
    # A rule that was broken all along must not be taken for the successor of another rule of its object.
    for rule in filter(is_known, (*inputs.rules.with_errors, *(rule for rule, _ in desired.failures))):
        has_recorded_sibling = any(other in keys for other in inputs.rules.by_object[rule.object_name])
        if rule not in keys and rule.revision.has_hidden_keys and has_recorded_sibling:
            keys[rule] = [], []
    return keys


def _giver_of(origin: Origin, inputs: NodeInputs) -> _Giver:
    if isinstance(origin, UnmetBaseline):
        return inputs.baselines[origin.name]
    return origin if isinstance(origin, ActiveRule) else inputs.name_of(origin)


def _source_of(giver: _Giver, inputs: NodeInputs) -> Source:
    """Describes a giver for the record, with the NodeFeatures that supply its features on this Node."""
    if isinstance(giver, str):
        return Source("NodeFeature", giver, "", revision_of_object(inputs.publishers[giver], inputs.settings))
    if isinstance(giver, ActiveBaseline):
        publishers = _publishers(inputs, frozenset(giver.compiled.features))
        return giver.source._replace(publishers=publishers)
    if lineage := inputs.rules.lineage.get(giver):
        return Source(*lineage.source[:5], _publishers(inputs, lineage.features))
    replaced = next(source for source, rule in inputs.rules.replaced.items() if rule is giver)
    return replaced._replace(publishers=_publishers(inputs, giver.revision.features_read))


def _publishers(inputs: NodeInputs, features: frozenset[str]) -> Publishers:
    published = inputs.features.sets
    found = []
    for name, cached in inputs.publishers.items():
        # A feature that nobody publishes is the worker's, whose settings may switch it on.
        is_default = name == WORKER and any(
            feature not in published and feature not in NODE_FEATURE_NAMES for feature in features
        )
        if is_default or not features.isdisjoint(cached.features):
            found.append((name, cached.worker_settings or ""))
    return tuple(sorted(found))
