"""Loads the custom source's rules, which have fewer fields than a NodeFeatureRule's and can use shorthand.

Shorthand is expanded on the YAML tree, so the result is an ordinary rule and errors keep their line numbers.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from nfd.api.rules import MatchExpression, Rule
from nfd.formats.binding import Note, advise, bind, describe
from nfd.formats.errors import printable, quote
from nfd.formats.yaml import Mapping, Scalar, Sequence, Tree
from nfd.rules.rule import CompiledRule

_MASTER_ONLY_FIELDS = "annotations", "taints", "extendedresources"


class LoadedRules(NamedTuple):
    rules: list[tuple[str, CompiledRule]]
    """Each rule comes with its file and line."""
    warnings: list[str]


def load_rules(trees: Iterable[Tree], *, strict: bool) -> LoadedRules:
    """Raises InputError for an invalid expression and, if `strict`, for an unknown or repeated key."""
    rules = []
    notes: list[Note] = []
    for tree in trees:
        expanded = expand_shorthand(tree, notes)
        rule = CompiledRule(bind(expanded, Rule, notes=notes))
        for problem in rule.problems:
            if problem.path[0] in ("matchFeatures", "matchAny"):  # An invalid template affects only its rule.
                raise _subtree(expanded, problem.path).error(f"rule {quote(rule.source.name)}: {problem}")
        rules.append((printable(f"{tree.source}:{tree.line}"), rule))
    warnings = []
    for note in notes:
        error = note.tree.error(note.full_message)
        if strict and note.kind in ("unknown", "repeated"):
            raise error
        if not (note.kind == "retyped" and isinstance(note.tree, Scalar) and note.tree.text == note.tree.written):
            warnings.append(str(error))
    return LoadedRules(rules, warnings)


def _subtree(tree: Tree, path: Iterable[str | int]) -> Tree:
    for step in path:
        if isinstance(tree, Sequence) and isinstance(step, int):
            tree = tree.items[step]
        elif isinstance(tree, Mapping):
            tree = tree.get(str(step)) or tree
    return tree


def expand_shorthand(rule: Tree, notes: list[Note]) -> Tree:
    """Returns the rule in its long form. Raises InputError."""
    return _ShorthandExpander(notes).rule(rule)


class _ShorthandExpander:
    """Rewrites shorthand in the long form. Values of the wrong type are left for `bind` to reject."""

    def __init__(self, notes: list[Note]) -> None:
        self._notes = notes

    def rule(self, tree: Tree) -> Tree:
        if not isinstance(tree, Mapping):
            return tree
        for key, _ in tree.pairs:
            if key.text.lower() in _MASTER_ONLY_FIELDS:
                self._notes.append(Note("unknown", key, key.text, f"{key.text} works only in a NodeFeatureRule"))
        branches = _map_items(lambda branch: _map_fields(branch, matchfeatures=self._terms))
        return _map_fields(
            tree, matchfeatures=self._terms, matchany=branches, labels=_nulls_to_empty, vars=_nulls_to_empty
        )

    def _terms(self, tree: Tree) -> Tree:
        return _map_items(lambda term: _map_fields(term, matchexpressions=self._expressions, matchname=self._name))(
            tree
        )

    def _name(self, tree: Tree) -> Tree:
        return tree if tree.is_null else self._expression(tree)

    def _expressions(self, tree: Tree) -> Tree:
        if isinstance(tree, Sequence):
            pairs = {}
            for item in tree.items:
                name, equals, value = _require_string(item).partition("=")
                op, operands = ("In", [value]) if equals else ("Exists", [])
                pairs[name] = _text(item, name), _expression_tree(item, op, _list(item, *operands))
            return Mapping(tree.source, tree.line, tree.column, list(pairs.values()))
        return _map_values(tree, self._expression)

    def _expression(self, tree: Tree) -> Tree:
        if isinstance(tree, Mapping):
            known = [pair for pair in tree.pairs if pair[0].text.lower() in ("op", "value", "type")]
            for key in (key for key, _ in tree.pairs if key.text.lower() not in ("op", "value", "type")):
                advice = advise(key.text, MatchExpression, MatchExpression)
                self._notes.append(Note("ignored", key, key.text, f"unknown key {quote(key.text)}", *advice))
            return _map_fields(replace(tree, pairs=known), value=self._operands)
        return _expression_tree(tree, "Exists") if tree.is_null else _expression_tree(tree, "In", self._operands(tree))

    def _operands(self, tree: Tree) -> Tree:
        if isinstance(tree, Sequence):
            return _list(tree, *map(_require_string, tree.items))
        if not isinstance(tree, Scalar) or tree.is_null:
            raise tree.error(f"expected a value or a list of values, found {describe(tree)}")
        text = f"{Decimal(repr(tree.value)).normalize():f}" if isinstance(tree.value, float) else tree.text
        if text != tree.written:
            message = f"unquoted {tree.written} is read as {quote(text)}"
            self._notes.append(
                Note("retyped", Tree(tree.source, tree.line, tree.column), "", message, quote(tree.written))
            )
        return _list(tree, text)


def _require_string(item: Tree) -> str:
    if isinstance(item, Scalar) and isinstance(item.value, str):
        return item.value
    raise item.error(f"expected text in this list, found {describe(item)}; put it in quotes")


def _map_fields(tree: Tree, **changes: Callable[[Tree], Tree]) -> Tree:
    if not isinstance(tree, Mapping):
        return tree
    pairs = [(key, changes.get(key.text.lower(), lambda same: same)(value)) for key, value in tree.pairs]
    return replace(tree, pairs=pairs)


def _map_values(tree: Tree, change: Callable[[Tree], Tree]) -> Tree:
    if not isinstance(tree, Mapping):
        return tree
    return replace(tree, pairs=[(key, change(value)) for key, value in tree.pairs])


def _map_items(change: Callable[[Tree], Tree]) -> Callable[[Tree], Tree]:
    return lambda tree: replace(tree, items=list(map(change, tree.items))) if isinstance(tree, Sequence) else tree


def _nulls_to_empty(tree: Tree) -> Tree:
    return _map_values(tree, lambda value: _text(value, "") if value.is_null else value)


def _text(at: Tree, text: str) -> Scalar:
    return Scalar(at.source, at.line, at.column, text, text)


def _list(at: Tree, *texts: str) -> Sequence:
    return Sequence(at.source, at.line, at.column, [_text(at, text) for text in texts])


def _expression_tree(at: Tree, op: str, operands: Tree | None = None) -> Mapping:
    pairs = [(_text(at, "op"), _text(at, op)), (_text(at, "value"), operands or _list(at))]
    return Mapping(at.source, at.line, at.column, pairs)
