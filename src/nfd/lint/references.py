"""Checks back-references. A name that no linted rule sets may come from another object, so it is no finding."""

import bisect
import difflib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from nfd.api.names import FEATURE_PREFIX, RULE_MATCHED
from nfd.api.rules import Rule
from nfd.checks.finding import Finding, at, entries, suggest
from nfd.formats.errors import quote
from nfd.formats.yaml import Tree
from nfd.rules.keys import key_patterns, matches_pattern
from nfd.rules.rule import CompiledRule

_ORDER = "rules run in the order of their objects' names, then from top to bottom"
_MAX_CANDIDATES = 40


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
        self._sources = [rule.source for rule in rules]
        self._is_group = is_group
        self._first_source: dict[str, int] = {}
        self._first_printer: dict[str, int] = {}
        """The position of the first rule whose template may print a key of each pattern."""
        self._never_fed_back: set[str] = set()
        for position, rule in enumerate(rules):
            source = rule.source
            names = list(source.vars)
            templates = [source.vars_template]
            if isinstance(source, Rule):
                names += source.labels
                templates.append(source.labels_template)
                self._never_fed_back |= {*source.annotations, *source.extended_resources}
            for name in names:
                self._first_source.setdefault(name, position)
            if rule.templates:
                for pattern in itertools.chain(*map(key_patterns, templates)):
                    self._first_printer.setdefault(pattern, position)
        self._sorted_names = sorted(self._first_source)
        self._wildcards = [pattern for pattern in self._first_printer if "*" in pattern]

    def check(self, position: int, name: str, place: Tree) -> Finding | None:
        never = len(self._sources)
        source_at = min(self._first_source.get(name, never), self._first_printer.get(name, never))
        if source_at >= position:
            printers = (self._first_printer[pattern] for pattern in self._wildcards if matches_pattern(name, pattern))
            source_at = min(source_at, next(printers, never))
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
        earlier = [known for known in self._candidates(name) if self._first_source[known] < position]
        guess = suggest(*difflib.get_close_matches(name[:100], earlier, n=1, cutoff=0.6 if self._is_group else 0.85))
        if self._is_group:
            return Finding(place, f"no earlier rule of the group sets {quote(name)}", guess)
        message = f"no earlier rule in these files sets {quote(name)}"
        return Finding(place, message, guess, "warning") if guess else None

    def _candidates(self, name: str) -> Sequence[str]:
        """Returns the names to look for a typo in. Of very many, only the neighbours in the alphabet are tried."""
        if len(self._sorted_names) <= 10 * _MAX_CANDIDATES:
            return self._sorted_names
        start = max(0, bisect.bisect(self._sorted_names, name) - _MAX_CANDIDATES // 2)
        return self._sorted_names[start : start + _MAX_CANDIDATES]
