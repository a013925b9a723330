"""Where a Node's marks come from, and why others are missing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from nfd.analysis.outcome import NodeOutcome, in_order, outcome_on
from nfd.analysis.proposal import RuleObjects, after_change, broken_rule_notes, lacks_worker_note
from nfd.analysis.rule_trace import Verdict, compare_terms
from nfd.api.names import FEATURE_PREFIX
from nfd.api.node import Node
from nfd.cluster.master_inputs import MasterHints, applied_rules, view_master
from nfd.cluster.reader import Source
from nfd.engine.config import MasterSettings
from nfd.engine.desired import DesiredState, Evaluator, Origin
from nfd.engine.outputs import OUTPUT_KINDS, OutputKind
from nfd.engine.patch import Change, outputs_on
from nfd.engine.ruleset import ActiveRule
from nfd.features.objects import MergedFeatures
from nfd.formats.errors import nearest
from nfd.lint.rule_keys import feeds_back, may_print_label

Fate = Literal["set", "dropped", "missing", "foreign"]


@dataclass
class Story:
    """Of one mark."""

    kind: OutputKind
    key: str
    fate: Fate = "missing"
    value: str | None = None
    reason: str = ""
    candidates: list[tuple[Origin, str]] = field(default_factory=list)
    """Who asked for which value. The last overrides the others."""
    unmatched: list[Verdict] = field(default_factory=list)
    """Rules that would give it if they matched."""
    pending: Change | None = None
    """How the Node has yet to change."""

    @property
    def origin(self) -> Origin | None:
        return self.candidates[-1][0] if self.candidates else None


@dataclass(frozen=True)
class Explanation:
    node: str
    stories: list[Story]
    verdicts: list[Verdict]
    """Of all rules, in the order of evaluation."""
    nearest_key: str | None
    """Offered when nothing is known of the key that was asked about."""
    settings_origin: str
    notes: list[str]

    def suppliers(self, verdict: Verdict, name: str) -> list[Verdict]:
        """The rules behind a back-reference: the last that set it, else all earlier ones that could have."""
        earlier = self.verdicts[: self.verdicts.index(verdict)]
        setters = [each for each in earlier if name in each.outcome.labels or name in each.outcome.vars]
        return setters[-1:] or [each for each in earlier if feeds_back(each.rule.effective.source, name)]

    def bearing_on_stories(self) -> list[Verdict]:
        """The rules that give or could give these marks, and those behind their back-references."""
        givers = {origin for story in self.stories for origin, _ in story.candidates if isinstance(origin, ActiveRule)}
        found = {each for story in self.stories for each in story.unmatched}
        for verdict in reversed(self.verdicts):
            if verdict in found or verdict.rule in givers:
                names = verdict.rule.effective.results.references
                found |= {verdict, *(each for name in names for each in self.suppliers(verdict, name))}
        return [each for each in self.verdicts if each in found]


def explain(source: Source, hints: MasterHints, name: str, key: str | None, proposed: RuleObjects) -> Explanation:
    node = source.decode(source.node(name), Node)
    master = view_master(source, hints, name)
    applied, notes = applied_rules(source)
    rules = in_order(after_change(applied, proposed), master.settings)
    verdicts, wanted = _judge(master.features.merged(name), rules, master.settings)
    stories = _stories(verdicts, outcome_on(node, wanted, master.settings))
    guess = None
    if key is not None:
        asked, known = key.partition("=")[0], [each.key for each in stories]
        stories = _about(asked, stories, verdicts, node)
        guess = None if stories else _nearest_key(asked, known)
    notes += (*master.notes, *broken_rule_notes(rules, master.settings))
    if not master.has_workers_object(name):
        notes.append(lacks_worker_note(name))
    return Explanation(name, stories, verdicts, guess, master.settings_origin, notes)


def _nearest_key(asked: str, known: Sequence[str]) -> str | None:
    """By the names alone, since a long namespace makes all its keys look alike."""
    by_name = {key.rpartition("/")[2]: key.removeprefix(FEATURE_PREFIX) for key in known}
    return by_name.get(nearest(asked.rpartition("/")[2], by_name) or "")


def _judge(
    features: MergedFeatures, rules: Sequence[ActiveRule], settings: MasterSettings
) -> tuple[list[Verdict], DesiredState]:
    evaluation, verdicts = Evaluator(features, settings), []
    for rule in rules:
        compiled = rule.effective.compiled
        # Before the rule runs: afterwards, rule.matched has its own output too.
        *branches, terms = (
            compare_terms(each, evaluation.scope.lookup) for each in (*compiled.branches, compiled.terms)
        )
        verdicts.append(Verdict(rule, evaluation.apply(rule), branches, terms))
    return verdicts, evaluation.finish()


def _stories(verdicts: Sequence[Verdict], outcome: NodeOutcome) -> list[Story]:
    stories: dict[tuple[OutputKind, str], Story] = {}

    def story(kind: OutputKind, key: str) -> Story:
        return stories.setdefault((kind, key), Story(kind, key))

    for origin, marks in outcome.wanted.candidates:
        for kind, entries in marks.items():
            for key, value in entries.items():
                story(kind, key).candidates.append((origin, value))
    for verdict in verdicts:
        for kind, keys in verdict.rule.effective.named_keys.items() if not verdict.outcome.matched else ():
            for key in keys:
                story(kind, key).unmatched.append(verdict)
    for kind, entries in outcome.outputs.items():
        for key, value in entries.items():
            story(kind, key).fate, story(kind, key).value = "set", value
    for rejection in outcome.dropped:
        dropped = story(rejection.kind, rejection.key)
        dropped.fate, dropped.value, dropped.reason = "dropped", rejection.value, rejection.reason.cause
    for change in outcome.changes:
        story(change.kind, change.key).pending = change
    return sorted(stories.values(), key=lambda each: (OUTPUT_KINDS.index(each.kind), each.key))


def _about(asked: str, stories: Sequence[Story], verdicts: Sequence[Verdict], node: Node) -> list[Story]:
    """The key may lack the default prefix, and a taint's its effect."""

    def is_meant(kind: OutputKind, key: str) -> bool:
        return not {key, key.rpartition(":")[0] if kind == "taint" else key}.isdisjoint({asked, FEATURE_PREFIX + asked})

    found = {(each.kind, each.key): each for each in stories if is_meant(each.kind, each.key)}
    for kind, entries in outputs_on(node).items():
        for key, value in entries.items():
            if is_meant(kind, key) and (ours := found.setdefault((kind, key), Story(kind, key))).fate == "missing":
                ours.fate, ours.value = ("missing", None) if ours.pending else ("foreign", value)
    label = asked if "/" in asked else FEATURE_PREFIX + asked
    printing = [each for each in verdicts if may_print_label(each.rule.effective.source, label)]
    if printing and not found:
        found["label", label] = Story("label", label)
    if (story := found.get(("label", label))) and story.fate == "missing":
        story.unmatched += (each for each in printing if each not in story.unmatched)
    return list(found.values())
