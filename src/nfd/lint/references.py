"""Checks back-references. A name that no linted rule sets may come from another object, so it is no finding."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from nfd.api.names import FEATURE_PREFIX, RULE_MATCHED
from nfd.api.rules import Rule
from nfd.checks.finding import Finding, at, entries, suggest
from nfd.formats.errors import quote
from nfd.formats.yaml import Tree
from nfd.rules.keys import may_output
from nfd.rules.rule import CompiledRule

_ORDER = "rules run in the order of their objects' names, then from top to bottom"


def check_references(series: Sequence[tuple[CompiledRule, Tree]], is_group: bool) -> Iterator[Finding]:
    """Checks rules that are in the order of evaluation. The rules of a group see no others."""
    references = _References([rule for rule, _ in series], is_group)
    for position, (rule, tree) in enumerate(series):
        for path, term in rule.all_terms():
            if term.feature == RULE_MATCHED:
                for name, (place, _) in entries(at(tree, *path, "matchExpressions")).items():
                    if finding := references.check(position, name, place):
                        yield replace(finding, rule=rule.source.name)


class _References:
    def __init__(self, rules: Sequence[CompiledRule], is_group: bool) -> None:
        self._sources, self._is_group = [each.source for each in rules], is_group
        self._templated = [position for position, each in enumerate(rules) if each.templates]
        self._first_source: dict[str, int] = {}
        self._never_fed_back: set[str] = set()
        for position, source in enumerate(self._sources):
            for name in (*source.vars, *(source.labels if isinstance(source, Rule) else ())):
                self._first_source.setdefault(name, position)
            if isinstance(source, Rule):
                self._never_fed_back |= {*source.annotations, *source.extended_resources}

    def check(self, position: int, name: str, place: Tree) -> Finding | None:
        never = len(self._sources)
        source_at = self._first_source.get(name, never)
        if source_at >= position:
            source_at = next(
                (n for n in self._templated if n < source_at and may_output(self._sources[n], name)), source_at
            )
        if source_at < position:
            return None
        if source_at == position:
            return Finding(place, f"{quote(name)} comes from this very rule, which cannot see its own output")
        if source_at < never:
            message = f"{quote(name)} comes from the rule {quote(self._sources[source_at].name)}, which runs later"
            return Finding(place, message, f"move that rule before this one: {_ORDER}")
        for form in (name.removeprefix(FEATURE_PREFIX), FEATURE_PREFIX + name):
            if form in self._first_source:
                return Finding(place, "rule.matched has keys exactly as their rules write them", suggest(form))
        if name in self._never_fed_back:
            return Finding(place, f"{quote(name)} is no label or var, so rule.matched lacks it", "set it as a var too")
        earlier = [each for each, first in self._first_source.items() if first < position]
        guess = suggest(*difflib.get_close_matches(name[:100], earlier, n=1, cutoff=0.6 if self._is_group else 0.85))
        if self._is_group:
            return Finding(place, f"no earlier rule of the group sets {quote(name)}", guess)
        message = f"no earlier rule in these files sets {quote(name)}"
        return Finding(place, message, guess, "warning") if guess else None
