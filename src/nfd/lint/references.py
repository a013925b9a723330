"""Back-references that cannot find what they seek. A name that no file here knows may come from another object."""

import difflib
from collections.abc import Iterator, Sequence

from nfd.api.names import FEATURE_PREFIX, RULE_MATCHED
from nfd.api.rules import Rule
from nfd.formats.errors import quote
from nfd.formats.yaml import Tree
from nfd.lint.finding import Mistake, at, entries, write
from nfd.lint.rule_keys import feeds_back
from nfd.rules.rule import CompiledRule

_ORDER = "rules run in the order of their objects' names, then from top to bottom"


class References:
    """Of one series of rules, in the order of evaluation."""

    def __init__(self, rules: Sequence[CompiledRule], is_complete: bool) -> None:
        """A group's rules are complete: they see no others."""
        self._sources, self._is_complete = [each.source for each in rules], is_complete
        self._templated = [position for position, each in enumerate(rules) if each.templates]
        self._first_giver: dict[str, int] = {}
        self._never_fed_back: set[str] = set()
        for position, source in enumerate(self._sources):
            for name in (*source.vars, *(source.labels if isinstance(source, Rule) else ())):
                self._first_giver.setdefault(name, position)
            if isinstance(source, Rule):
                self._never_fed_back |= {*source.annotations, *source.extended_resources}

    def check(self, position: int, rule: CompiledRule, tree: Tree) -> Iterator[Mistake]:
        for path, term in rule.all_terms():
            if term.feature == RULE_MATCHED:
                places = entries(at(tree, *path, "matchExpressions"))
                yield from filter(None, (self._check(position, name, places[name][0]) for name, _ in term.tests or ()))

    def _check(self, position: int, name: str, place: Tree) -> Mistake | None:
        never = len(self._sources)
        giver = self._first_giver.get(name, never)
        if giver >= position:
            giver = next((n for n in self._templated if n < giver and feeds_back(self._sources[n], name)), giver)
        if giver < position:
            return None
        if giver == position:
            return Mistake(place, f"{quote(name)} comes from this very rule, which cannot see its own output")
        if giver < never:
            message = f"{quote(name)} comes from the rule {quote(self._sources[giver].name)}, which runs later"
            return Mistake(place, message, f"move that rule before this one: {_ORDER}")
        for form in (name.removeprefix(FEATURE_PREFIX), FEATURE_PREFIX + name):
            if form in self._first_giver:
                return Mistake(place, "rule.matched has keys exactly as their rules write them", write(form))
        if name in self._never_fed_back:
            return Mistake(place, f"{quote(name)} is no label or var, so rule.matched lacks it", "give it as a var too")
        earlier = [each for each, first in self._first_giver.items() if first < position]
        guess = write(*difflib.get_close_matches(name[:100], earlier, n=1, cutoff=0.6 if self._is_complete else 0.85))
        if self._is_complete:
            return Mistake(place, f"no earlier rule of the group gives {quote(name)}", guess)
        return (
            Mistake(place, f"no earlier rule in these files gives {quote(name)}", guess, "warning") if guess else None
        )
