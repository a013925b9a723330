"""Renders an explanation as trees, from key to rule to expression."""

import textwrap
from collections.abc import Hashable, Sequence

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from nfd.api.names import FEATURE_PREFIX
from nfd.cli.output import console, show_footer, text
from nfd.engine.fitness import UnmetBaseline
from nfd.engine.outputs import NOUNS
from nfd.engine.store.objects import CachedNodeFeature
from nfd.formats.errors import quote
from nfd.formats.words import abridged, count
from nfd.preview.explain import Explanation, KeyExplanation, Status
from nfd.preview.outcome import describe_origin, format_output
from nfd.preview.rule_trace import RuleExplanation
from nfd.rules.comparison import Comparison, failed_alternatives, shared_failures
from nfd.rules.keys import key_patterns

_MAX_REFERENCE_DEPTH = 8
_MAX_ALTERNATIVES = 3
_MAX_FAILURES = 8
_STYLES: dict[Status, str] = {"set": "green", "dropped": "yellow", "missing": "red", "unmanaged": "blue"}
_STATES: dict[Status, str] = {"set": "is set", "dropped": "is dropped", "missing": "is missing", "unmanaged": "is set"}
_HEADINGS: dict[Status, str] = {"set": "Set", "dropped": "Dropped", "missing": "Missing"}


def show_explanation(explanation: Explanation, key: str | None) -> None:
    out = console()
    if key is None:
        _show_all(out, explanation)
    else:
        show_keys(out, explanation, key)
    show_footer(out, explanation.settings_origin, explanation.notes)


def show_keys(out: Console, explanation: Explanation, key: str) -> None:
    """Shows every expression behind the keys that `key` names."""
    if not explanation.keys:
        out.print(text(f"{explanation.node} has no {key}, and no rule or NodeFeature would set it."))
        if explanation.nearest_key:
            out.print(text(f"Did you mean {explanation.nearest_key}?"))
    for entry in explanation.keys:
        title = _title(entry, short=False) + text(f" {_STATES[entry.status]} on {explanation.node}") + _pending(entry)
        out.print(_Trees(explanation, in_full=True).of_key(entry, title))


def _show_all(out: Console, explanation: Explanation) -> None:
    trees = _Trees(explanation, in_full=False)
    requested: dict[str, list[KeyExplanation]] = {}
    alike: dict[Status, dict[Hashable, list[KeyExplanation]]] = {status: {} for status in _HEADINGS}
    for entry in explanation.keys:
        if entry.status == "set" and isinstance(entry.origin, CachedNodeFeature) and _has_one_source(entry):
            requested.setdefault(describe_origin(entry.origin), []).append(entry)
        else:
            cause = (
                (describe_origin(entry.origin), entry.reason) if entry.candidates else (*entry.unmatched, *entry.causes)
            )
            is_plain = not entry.candidates or _has_one_source(entry, pending=True)
            alike[entry.status].setdefault(cause if is_plain else (entry.kind, entry.key), []).append(entry)

    out.print(text(f"Node {explanation.node}", "bold") + text(f"  (keys without {FEATURE_PREFIX})", "dim"))
    for origin, keys in requested.items():
        _heading(out, f"{count(len(keys), 'label')} from {origin}")
        words = "  ".join(_title(each, short=True).plain for each in keys)
        for line in textwrap.wrap(words, min(out.width, 120) - 2, break_long_words=False, break_on_hyphens=False):
            out.print(text(f"  {line}"), soft_wrap=True)
    for status, groups in alike.items():
        if groups:
            _heading(out, _HEADINGS[status])
        for keys in groups.values():
            out.print(trees.of_key(keys[0], Text("\n").join(_title(each, True) + _pending(each) for each in keys)))
    if others := [each for each in explanation.rules if each not in trees.shown]:
        _heading(out, "Other rules")
        for explained in others:
            out.print(trees.of_rule(explained, _dynamic_keys(explained)))
    out.print()


def _has_one_source(entry: KeyExplanation, pending: bool = False) -> bool:
    """Returns whether one source asked for the key, and its value was taken as it is."""
    return [value for _, value in entry.candidates] == [entry.value] and (pending or not entry.pending)


def _heading(out: Console, words: str) -> None:
    out.print()
    out.print(text(words, "bold"))


def _title(entry: KeyExplanation, short: bool) -> Text:
    output = format_output(entry.kind, entry.key.removeprefix(FEATURE_PREFIX) if short else entry.key, entry.value)
    kind = "" if short and entry.kind == "label" else f"{NOUNS[entry.kind]} "
    return text(kind) + text(output, f"bold {_STYLES[entry.status]}")


def _pending(entry: KeyExplanation) -> Text:
    if not entry.pending:
        return Text()
    before, after = entry.pending.before, entry.pending.after
    state = "does not have it yet" if before is None else "still has it" if after is None else f"still has {before}"
    return text(f"  (the Node {state})", "yellow")


def _dynamic_keys(explained: RuleExplanation) -> str:
    source = explained.rule.revision.source
    keys = [*source.vars, *key_patterns(source.vars_template), *key_patterns(source.labels_template)]
    return f"  (for {', '.join(keys)})" if keys else ""


def _tick(passed: bool) -> Text:
    return text("✓ ", "green") if passed else text("✗ ", "red")


class _Trees:
    def __init__(self, explanation: Explanation, in_full: bool) -> None:
        """Unless `in_full` is set, a rule that fails shows only its first failure."""
        self._explanation, self._in_full = explanation, in_full
        self._by_rule = {each.rule: each for each in explanation.rules}
        self.shown: set[RuleExplanation] = set()
        self._causes_shown: set[str] = set()

    def of_key(self, entry: KeyExplanation, title: Text) -> Tree:
        self._causes_shown.clear()
        tree = Tree(title, guide_style="dim")
        if entry.reason:
            tree.add(_tick(False) + text(entry.reason))
        for position, (origin, value) in enumerate(reversed(entry.candidates)):
            remark = f"  asks for {value}" if value != entry.value else ""
            if position:
                remark = f"  asks for {value}, and is overridden"
            if isinstance(origin, CachedNodeFeature):
                tree.add(_tick(True) + text(describe_origin(origin)) + text(remark, "dim"))
            elif isinstance(origin, UnmetBaseline):
                unmet = text(f"{describe_origin(origin)} is not met", "cyan") + text(remark, "dim")
                tree.add(_tick(True) + unmet).add(text(origin.message))
            else:
                tree.children.append(self.of_rule(self._by_rule[origin], remark))
        for cause in entry.causes:
            tree.add(_tick(False) + text(cause))
        if self._in_full or not entry.candidates:
            self._add_unmatched(tree, entry.unmatched)
        if entry.status == "unmanaged":
            tree.add(text("by another writer: this master does not own it"))
        elif not tree.children:
            tree.add(text("no rule or NodeFeature sets it any more"))
        return tree

    def of_rule(self, explained: RuleExplanation, remark: str = "", depth: int = 0) -> Tree:
        label = _tick(explained.result.matched) + text(describe_origin(explained.rule), "cyan") + text(remark, "dim")
        tree = Tree(label, guide_style="dim")
        if depth and (explained in self.shown or depth > _MAX_REFERENCE_DEPTH):
            return tree
        self.shown.add(explained)
        if explained.result.error is not None:
            tree.add(text("error: ", "bold red") + text(explained.result.error))
        matching = [all(each.passed for each in branch) for branch in explained.branches]
        shows_all = self._in_full and len(matching) <= _MAX_ALTERNATIVES
        if self._in_full or explained.result.matched:
            for number, (branch, passed) in enumerate(zip(explained.branches, matching, strict=True), 1):
                if passed or shows_all:
                    self._add(tree.add(_tick(passed) + text(f"matchAny, branch {number}")), branch, explained, depth)
            if matching and not any(matching) and not shows_all:
                title = _tick(False) + text(f"matchAny, all {len(matching):,} branches")
                self._add_some(tree.add(title), explained.failed, explained, depth)
            self._add(tree, explained.terms, explained, depth)
        elif explained.result.error is None:
            self._add_some(tree, explained.failed, explained, depth)
        return tree

    def _add_unmatched(self, tree: Tree, rules: Sequence[RuleExplanation]) -> None:
        """Adds each rule, or for many that simply do not match, the failures that they share."""
        plain = [each for each in rules if not each.result.matched and each.result.error is None]
        if len(plain) <= _MAX_ALTERNATIVES:
            plain = []
        for each in rules:
            if each not in plain:
                tree.children.append(
                    self.of_rule(each, "  matches, but does not print it" if each.result.matched else "")
                )
        if plain:
            self.shown.update(plain)
            names = abridged([quote(each.rule.name) for each in plain], _MAX_ALTERNATIVES)
            branch = tree.add(_tick(False) + text(f"{count(len(plain), 'rule')}: {names}", "cyan"))
            failures = shared_failures(
                [part for each in plain for part in failed_alternatives(each.branches, each.terms)]
            )
            self._add_some(branch, failures, plain[-1], 0)

    def _add_some(self, tree: Tree, failures: Sequence[Comparison], explained: RuleExplanation, depth: int) -> None:
        self._add(tree, failures[:_MAX_FAILURES], explained, depth)
        if len(failures) > _MAX_FAILURES:
            tree.add(text(f"and {len(failures) - _MAX_FAILURES:,} more; -o json lists them", "dim"))

    def _add(self, tree: Tree, comparisons: Sequence[Comparison], explained: RuleExplanation, depth: int) -> None:
        for each in comparisons:
            expected = text(f"{each.subject}: ") + text("expected ", "dim") + text(each.expected, "bold")
            found = text(", found ", "dim") + text(each.found, "green" if each.passed else "bold red")
            branch = tree.add(_tick(each.passed) + expected + found)
            for cause in each.causes:
                if cause not in self._causes_shown:
                    self._causes_shown.add(cause)
                    branch.add(text(cause, "yellow"))
            sources = self._explanation.sources_of(explained, each.reference) if each.reference else []
            branch.children += (self.of_rule(source, depth=depth + 1) for source in sources)
