"""An explanation as trees, from mark to rule to expression."""

import textwrap
from collections.abc import Hashable, Sequence

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from nfd.analysis.explain import Explanation, Fate, Story
from nfd.analysis.outcome import describe_origin, spell_mark
from nfd.analysis.rule_trace import Comparison, Verdict
from nfd.api.names import FEATURE_PREFIX
from nfd.cli.answer_text import count, show_footer
from nfd.cli.output import console, text
from nfd.engine.outputs import NOUNS
from nfd.features.objects import CachedNodeFeature
from nfd.lint.rule_keys import key_patterns

_DEEPEST_REFERENCE = 8
_STYLES: dict[Fate, str] = {"set": "green", "dropped": "yellow", "missing": "red", "foreign": "blue"}
_STATES: dict[Fate, str] = {"set": "is set", "dropped": "is dropped", "missing": "is missing", "foreign": "is set"}
_HEADINGS: dict[Fate, str] = {"set": "Set", "dropped": "Dropped", "missing": "Missing"}


def show_explanation(explanation: Explanation, key: str | None) -> None:
    out = console()
    if key is None:
        _show_all(out, explanation)
    elif not explanation.stories:
        out.print(text(f"{explanation.node} has no {key}, and no rule or NodeFeature would give it."))
        if explanation.nearest_key:
            out.print(text(f"Did you mean {explanation.nearest_key}?"))
    for story in explanation.stories if key is not None else ():
        title = _title(story, short=False) + text(f" {_STATES[story.fate]} on {explanation.node}") + _pending(story)
        out.print(_Trees(explanation, in_full=True).of_story(story, title))
    show_footer(out, explanation.settings_origin, explanation.notes)


def _show_all(out: Console, explanation: Explanation) -> None:
    trees = _Trees(explanation, in_full=False)
    requested: dict[str, list[Story]] = {}
    alike: dict[Fate, dict[Hashable, list[Story]]] = {fate: {} for fate in _HEADINGS}
    for story in explanation.stories:
        if story.fate == "set" and isinstance(story.origin, CachedNodeFeature) and _is_as_asked(story):
            requested.setdefault(describe_origin(story.origin), []).append(story)
        else:
            plot = (describe_origin(story.origin), story.reason) if story.candidates else tuple(story.unmatched)
            is_plain = not story.candidates or _is_as_asked(story, pending=True)
            alike[story.fate].setdefault(plot if is_plain else (story.kind, story.key), []).append(story)

    out.print(text(f"Node {explanation.node}", "bold") + text(f"  (keys without {FEATURE_PREFIX})", "dim"))
    for origin, stories in requested.items():
        _heading(out, f"{count(len(stories), 'label')} from {origin}")
        words = "  ".join(_title(each, short=True).plain for each in stories)
        for line in textwrap.wrap(words, min(out.width, 120) - 2, break_long_words=False, break_on_hyphens=False):
            out.print(text(f"  {line}"), soft_wrap=True)
    for fate, groups in alike.items():
        if groups:
            _heading(out, _HEADINGS[fate])
        for stories in groups.values():
            out.print(
                trees.of_story(stories[0], Text("\n").join(_title(each, True) + _pending(each) for each in stories))
            )
    if others := [each for each in explanation.verdicts if each not in trees.shown]:
        _heading(out, "Other rules")
        for verdict in others:
            out.print(trees.of_verdict(verdict, _would_give(verdict)))
    out.print()


def _is_as_asked(story: Story, pending: bool = False) -> bool:
    """Nothing is to be said of it but who asked."""
    return [value for _, value in story.candidates] == [story.value] and (pending or not story.pending)


def _heading(out: Console, words: str) -> None:
    out.print()
    out.print(text(words, "bold"))


def _title(story: Story, short: bool) -> Text:
    mark = spell_mark(story.kind, story.key.removeprefix(FEATURE_PREFIX) if short else story.key, story.value)
    kind = "" if short and story.kind == "label" else f"{NOUNS[story.kind]} "
    return text(kind) + text(mark, f"bold {_STYLES[story.fate]}")


def _pending(story: Story) -> Text:
    if not story.pending:
        return Text()
    before, after = story.pending.before, story.pending.after
    state = "does not have it yet" if before is None else "still has it" if after is None else f"still has {before}"
    return text(f"  (the Node {state})", "yellow")


def _would_give(verdict: Verdict) -> str:
    source = verdict.rule.effective.source
    keys = [*source.vars, *key_patterns(source.vars_template), *key_patterns(source.labels_template)]
    return f"  (for {', '.join(keys)})" if keys else ""


def _tick(held: bool) -> Text:
    return text("✓ ", "green") if held else text("✗ ", "red")


class _Trees:
    def __init__(self, explanation: Explanation, in_full: bool) -> None:
        """Unless `in_full`, a rule that fails shows only its first failure."""
        self._explanation, self._in_full = explanation, in_full
        self._verdicts = {each.rule: each for each in explanation.verdicts}
        self.shown: set[Verdict] = set()

    def of_story(self, story: Story, title: Text) -> Tree:
        tree = Tree(title, guide_style="dim")
        if story.reason:
            tree.add(_tick(False) + text(story.reason))
        for position, (origin, value) in enumerate(reversed(story.candidates)):
            remark = f"  asks for {value}" if value != story.value or position else ""
            remark += ", and is overridden" * bool(position)
            if isinstance(origin, CachedNodeFeature):
                tree.add(_tick(True) + text(describe_origin(origin)) + text(remark, "dim"))
            else:
                tree.children.append(self.of_verdict(self._verdicts[origin], remark))
        for verdict in story.unmatched if self._in_full or not story.candidates else ():
            tree.children.append(self.of_verdict(verdict, "  matches, but does not print it" * verdict.outcome.matched))
        if story.fate == "foreign":
            tree.add(text("by someone else: this master does not track it"))
        elif not tree.children:
            tree.add(text("no rule or NodeFeature gives it any more"))
        return tree

    def of_verdict(self, verdict: Verdict, remark: str = "", depth: int = 0) -> Tree:
        label = _tick(verdict.outcome.matched) + text(describe_origin(verdict.rule), "cyan") + text(remark, "dim")
        tree = Tree(label, guide_style="dim")
        if depth and (verdict in self.shown or depth > _DEEPEST_REFERENCE):
            return tree
        self.shown.add(verdict)
        if verdict.outcome.error is not None:
            tree.add(text("error: ", "bold red") + text(verdict.outcome.error))
        if self._in_full or verdict.outcome.matched:
            for number, branch in enumerate(verdict.branches, 1):
                if (held := all(each.held for each in branch)) or self._in_full:
                    self._add(tree.add(_tick(held) + text(f"matchAny, branch {number}")), branch, verdict, depth)
            self._add(tree, verdict.terms, verdict, depth)
        elif verdict.outcome.error is None:
            self._add(tree, verdict.failed, verdict, depth)
        return tree

    def _add(self, tree: Tree, comparisons: Sequence[Comparison], verdict: Verdict, depth: int) -> None:
        for each in comparisons:
            line = _tick(each.held) + text(f"{each.subject}: ") + text("wanted ", "dim") + text(each.wanted, "bold")
            branch = tree.add(line + text(", found ", "dim") + text(each.found, "green" if each.held else "bold red"))
            suppliers = self._explanation.suppliers(verdict, each.reference) if each.reference else []
            branch.children += (self.of_verdict(supplier, depth=depth + 1) for supplier in suppliers)
