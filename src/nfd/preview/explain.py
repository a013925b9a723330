"""Explains where a Node's labels, annotations, extended resources and taints come from, and why others are missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from nfd.api.names import FEATURE_PREFIX
from nfd.api.node import Node
from nfd.engine.baselines import ActiveBaseline
from nfd.engine.condition import describe_verdict
from nfd.engine.config import MasterSettings
from nfd.engine.decide import Decision
from nfd.engine.desired import Evaluator, Origin
from nfd.engine.holds.reasons import WHY_HELD, HoldReason
from nfd.engine.outputs import OUTPUT_KINDS, Change, OutputId, OutputKind
from nfd.engine.patch import outputs_on
from nfd.engine.revision import ActiveRule
from nfd.engine.ruleset import RuleSet, compile_rules
from nfd.engine.store.objects import MergedFeatures
from nfd.formats.errors import nearest
from nfd.formats.words import abridged
from nfd.preview.baselines import with_applied_baselines
from nfd.preview.causes import NodeCauses
from nfd.preview.outcome import NodeOutcome, describe_origin, outcome_of
from nfd.preview.proposal import Proposal, after_change, broken_rule_notes, lacks_worker_note
from nfd.preview.rule_trace import RuleExplanation
from nfd.preview.simulation import Simulation
from nfd.reader.configs import daemon_from_file
from nfd.reader.daemons import WORKER, Daemon, find_workers
from nfd.reader.master_inputs import ClusterMaster, MasterOptions, applied_rules, read_master
from nfd.reader.reader import NODES, ClusterReader
from nfd.reader.recorded_settings import with_recorded_settings
from nfd.reader.worker_placement import why_no_worker
from nfd.reader.workloads import WorkloadReader
from nfd.rules.comparison import compare_terms
from nfd.rules.keys import may_output, may_print_label

Status = Literal["set", "dropped", "missing", "unmanaged"]


@dataclass
class KeyExplanation:
    """Why one key is set, dropped or missing."""

    kind: OutputKind
    key: str
    status: Status = "missing"
    value: str | None = None
    reason: str = ""
    candidates: list[tuple[Origin, str]] = field(default_factory=list)
    """Each source with the value that it asks for. The last overrides the others."""
    unmatched: list[RuleExplanation] = field(default_factory=list)
    """The rules that would set the key if they matched."""
    pending: Change | None = None
    """The change that the master has yet to write."""
    causes: list[str] = field(default_factory=list)
    """Why no NodeFeature asks for a missing label, or no baseline for a missing taint."""

    @property
    def origin(self) -> Origin | None:
        return self.candidates[-1][0] if self.candidates else None

    def is_named(self, asked: str) -> bool:
        """Returns whether a user's spelling means this key. It may lack the default prefix, and a taint's effect."""
        spellings = (asked, FEATURE_PREFIX + asked)
        return self.key in spellings or (self.kind == "taint" and self.key.rpartition(":")[0] in spellings)


@dataclass(frozen=True)
class Explanation:
    node: str
    keys: list[KeyExplanation]
    rules: list[RuleExplanation]
    """All rules, in the order of evaluation."""
    nearest_key: str | None
    """The most similar key, if nothing is known of the one that was asked about."""
    settings_origin: str
    notes: list[str]
    holds: Mapping[OutputId, HoldReason] = field(default_factory=dict)
    """The Node's keys that the master holds now."""

    def sources_of(self, explained: RuleExplanation, name: str) -> list[RuleExplanation]:
        """Returns the last earlier rule that set a back-reference, or else all earlier rules that could have."""
        earlier = self.rules[: self.rules.index(explained)]
        setters = [each for each in earlier if name in each.result.labels or name in each.result.vars]
        return setters[-1:] or [each for each in earlier if may_output(each.rule.revision.source, name)]

    def relevant_rules(self) -> list[RuleExplanation]:
        """Returns the rules that set or could set the keys, and those behind their back-references."""
        origins = {origin for entry in self.keys for origin, _ in entry.candidates if isinstance(origin, ActiveRule)}
        found = {each for entry in self.keys for each in entry.unmatched}
        for explained in reversed(self.rules):
            if explained in found or explained.rule in origins:
                names = explained.rule.revision.results.references
                found |= {explained, *(each for name in names for each in self.sources_of(explained, name))}
        return [each for each in self.rules if each in found]


def explain(
    cluster: ClusterReader,
    options: MasterOptions,
    name: str,
    key: str | None,
    proposal: Proposal,
    worker_config: str | None,
) -> Explanation:
    node = cluster.require(NODES, name, Node)
    master = proposal.applied_to(with_applied_baselines(read_master(cluster, options, name), cluster), cluster)
    applied, notes = applied_rules(cluster)
    active = compile_rules(after_change(applied, proposal.rules), master.settings)
    given = daemon_from_file(worker_config, WORKER) if worker_config else None
    if given:
        given.worker_config()  # Errors in a file that the user names are not passed over.

    def find_worker() -> Daemon | None:
        found = [given] if given else find_workers(cluster, master.settings.namespace, name)
        return found[0] if len(found) == 1 else None

    master = with_recorded_settings(master, active, [node.metadata])
    simulation = Simulation(master, active, WorkloadReader(cluster), lambda: cluster.metadata(NODES))
    decision = simulation.decide_alone(node)
    explanation = explain_node(node, master, active, decision, NodeCauses(master, node, find_worker), key)
    notes += (*master.notes, *broken_rule_notes(active, master.settings))
    if not master.has_worker_object(name):
        notes.append(lacks_worker_note(name))
        notes += why_no_worker(cluster, node, master.settings.namespace)
    if doubled := _doubled_features(master, name):
        notes.append(doubled)
    holds = [
        hold
        for output, hold in decision.holds.items()
        if key is None or KeyExplanation(*output).is_named(key.partition("=")[0])
    ]
    verb = "would hold" if proposal.manifests else "holds"
    for reason in sorted({hold.reason for hold in holds}):
        keys = abridged([hold.change.key for hold in holds if hold.reason == reason], 5)
        users = abridged(sorted({user for hold in holds if hold.reason == reason for user in hold.users}), 5)
        notes.append(f"The master {verb} {keys}, because {WHY_HELD[reason]}" + (users and f". Used by {users}"))
    return replace(explanation, notes=notes, holds={hold.change.output: hold.reason for hold in holds})


def explain_node(
    node: Node, master: ClusterMaster, active: RuleSet, decision: Decision, causes: NodeCauses, key: str | None
) -> Explanation:
    name = node.metadata.name
    rules = _explain_rules(master.features_of(node), active.rules, master.settings, causes)
    keys = _explain_keys(rules, outcome_of(decision, master.settings), master.baselines)
    guess = None
    if key is not None:
        asked, known = key.partition("=")[0], [each.key for each in keys]
        keys = _select(asked, keys, rules, node)
        label = asked if "/" in asked else FEATURE_PREFIX + asked
        if not keys and causes.of_label(label):
            keys = [KeyExplanation("label", label)]
        guess = None if keys else _nearest_key(asked, known)
    for entry in keys:
        if entry.kind == "label" and entry.status == "missing":
            entry.causes = causes.of_label(entry.key)
    return Explanation(name, keys, rules, guess, master.settings_origin, [])


def _doubled_features(master: ClusterMaster, node: str) -> str | None:
    """Returns a note if other objects also supply features of the worker's object, as a stale one does."""
    objects = master.features.merged(node).objects
    own = {name for each in objects if each.is_from_worker(master.settings.namespace) for name in each.features}
    others = [
        each for each in objects if not each.is_from_worker(master.settings.namespace) and own & each.features.keys()
    ]
    if not others:
        return None
    names = abridged(sorted({name for each in others for name in own & each.features.keys()}), 3)
    origins = abridged(list(map(describe_origin, others)), 3)
    return f"The worker's {names} also comes from {origins}, whose attributes override and whose instances are added"


def _nearest_key(asked: str, known: Sequence[str]) -> str | None:
    """Returns the key with the most similar name. A long namespace would make all its keys look alike."""
    by_name = {key.rpartition("/")[2]: key.removeprefix(FEATURE_PREFIX) for key in known}
    return by_name.get(nearest(asked.rpartition("/")[2], by_name) or "")


def _explain_rules(
    features: MergedFeatures, active: Sequence[ActiveRule], settings: MasterSettings, causes: NodeCauses
) -> list[RuleExplanation]:
    """Runs the rules once more, to compare each expression with what the rule saw."""
    evaluation = Evaluator(features, settings)
    rules = []
    for rule in active:
        compiled = rule.revision.compiled
        # Before the rule runs: afterwards, rule.matched has its own output too.
        branches = [compare_terms(each, evaluation.scope.lookup, causes.of_comparison) for each in compiled.branches]
        terms = compare_terms(compiled.terms, evaluation.scope.lookup, causes.of_comparison)
        rules.append(RuleExplanation(rule, evaluation.apply(rule), branches, terms))
    return rules


def _explain_keys(
    rules: Sequence[RuleExplanation], outcome: NodeOutcome, baselines: Mapping[str, ActiveBaseline]
) -> list[KeyExplanation]:
    keys: dict[tuple[OutputKind, str], KeyExplanation] = {}

    def entry(kind: OutputKind, key: str) -> KeyExplanation:
        return keys.setdefault((kind, key), KeyExplanation(kind, key))

    for origin, outputs in outcome.desired.candidates:
        for kind, entries in outputs.items():
            for key, value in entries.items():
                entry(kind, key).candidates.append((origin, value))
    for explained in (each for each in rules if not each.result.matched):
        for kind, named in explained.rule.revision.named_keys.items():
            for key in named:
                entry(kind, key).unmatched.append(explained)
    for name, verdict in outcome.desired.baselines.verdicts.items():
        if not verdict.is_tainted and (taint := baselines[name].taint_key):
            result = verdict.result
            state = f"cannot be checked, because {result.unknown}" if result.unknown else "is met"
            cause = describe_verdict(name, verdict) if result.deviations else f"the NodeBaseline {name} {state}"
            entry("taint", taint).causes.append(cause)
    for kind, entries in outcome.outputs.items():
        for key, value in entries.items():
            entry(kind, key).status, entry(kind, key).value = "set", value
    for rejection in outcome.dropped:
        dropped = entry(rejection.kind, rejection.key)
        dropped.status, dropped.value, dropped.reason = "dropped", rejection.value, rejection.reason.cause
    for change in outcome.changes:
        entry(change.kind, change.key).pending = change
    return sorted(keys.values(), key=lambda each: (OUTPUT_KINDS.index(each.kind), each.key))


def _select(
    asked: str, keys: Sequence[KeyExplanation], rules: Sequence[RuleExplanation], node: Node
) -> list[KeyExplanation]:
    """Returns the keys that the user asked about."""
    found = {(each.kind, each.key): each for each in keys if each.is_named(asked)}
    for kind, entries in outputs_on(node).items():
        for key, value in entries.items():
            if KeyExplanation(kind, key).is_named(asked):
                on_node = found.setdefault((kind, key), KeyExplanation(kind, key))
                if on_node.status == "missing" and not on_node.pending:
                    on_node.status, on_node.value = "unmanaged", value
    label = asked if "/" in asked else FEATURE_PREFIX + asked
    printing = [each for each in rules if may_print_label(each.rule.revision.source, label)]
    if printing and not found:
        found["label", label] = KeyExplanation("label", label)
    if (entry := found.get(("label", label))) and entry.status == "missing":
        entry.unmatched += (each for each in printing if each not in entry.unmatched)
    return list(found.values())
