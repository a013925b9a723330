"""The custom source's dialect of rules: fewer fields than a NodeFeatureRule's, and short forms that it lacks.

The short forms are spelt out on the YAML tree, so the result is an ordinary rule, and errors keep their lines.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from nfd.api.rules import Rule
from nfd.formats.binding import Note, bind, describe
from nfd.formats.errors import printable, quote
from nfd.formats.yaml import Mapping, Scalar, Sequence, Tree
from nfd.rules.rule import CompiledRule

_ONLY_FOR_THE_MASTER = "annotations", "taints", "extendedresources"


class Loaded(NamedTuple):
    rules: list[tuple[str, CompiledRule]]
    """Each with its file and line."""
    warnings: list[str]


def load_rules(trees: Iterable[Tree], *, strict: bool) -> Loaded:
    """Raises InputError for a faulty expression and, if `strict`, for an unknown or repeated key."""
    rules = []
    notes: list[Note] = []
    for tree in trees:
        long_form = _Speller(notes).rule(tree)
        rule = CompiledRule(bind(long_form, Rule, notes=notes))
        for problem in rule.problems:
            if problem.path[0] in ("matchFeatures", "matchAny"):  # A broken template costs only its own rule.
                raise _descend(long_form, problem.path).error(f"rule {quote(rule.source.name)}: {problem}")
        rules.append((printable(f"{tree.source}:{tree.line}"), rule))
    warnings = []
    for note in notes:
        hint = f"; did you mean {note.suggestion}?" if note.suggestion else ""
        error = note.tree.error(note.message + hint)
        if strict and note.kind in ("unknown", "repeated"):
            raise error
        if not (note.kind == "retyped" and isinstance(note.tree, Scalar) and note.tree.text == note.tree.written):
            warnings.append(str(error))
    return Loaded(rules, warnings)


def _descend(tree: Tree, path: Iterable[str | int]) -> Tree:
    for step in path:
        if isinstance(tree, Sequence) and isinstance(step, int):
            tree = tree.items[step]
        elif isinstance(tree, Mapping):
            tree = tree.get(str(step)) or tree
    return tree


class _Speller:
    """What has the wrong shape is left as it is, for `bind` to refuse."""

    def __init__(self, notes: list[Note]) -> None:
        self._notes = notes

    def rule(self, tree: Tree) -> Tree:
        for key, _ in tree.pairs if isinstance(tree, Mapping) else ():
            if key.text.lower() in _ONLY_FOR_THE_MASTER:
                self._notes.append(Note("unknown", key, key.text, f"{key.text} works only in a NodeFeatureRule"))
        branches = _items(lambda branch: _fields(branch, matchfeatures=self._terms))
        return _fields(tree, matchfeatures=self._terms, matchany=branches, labels=_texts, vars=_texts)

    def _terms(self, tree: Tree) -> Tree:
        def name_test(tree: Tree) -> Tree:
            return tree if tree.is_null else self._expression(tree)

        return _items(lambda term: _fields(term, matchexpressions=self._expressions, matchname=name_test))(tree)

    def _expressions(self, tree: Tree) -> Tree:
        if isinstance(tree, Sequence):
            pairs = {}
            for item in tree.items:
                name, equals, value = _quoted(item).partition("=")
                pairs[name] = (
                    _text(item, name),
                    _test(item, "In", _list(item, value)) if equals else _test(item, "Exists"),
                )
            return Mapping(tree.source, tree.line, tree.column, list(pairs.values()))
        return _values(tree, self._expression)

    def _expression(self, tree: Tree) -> Tree:
        if isinstance(tree, Mapping):
            known = [pair for pair in tree.pairs if pair[0].text.lower() in ("op", "value", "type")]
            return _fields(replace(tree, pairs=known), value=self._operands)
        return _test(tree, "Exists") if tree.is_null else _test(tree, "In", self._operands(tree))

    def _operands(self, tree: Tree) -> Tree:
        if isinstance(tree, Sequence):
            return _list(tree, *map(_quoted, tree.items))
        if not isinstance(tree, Scalar) or tree.is_null:
            raise tree.error(f"expected a value or a list of values, found {describe(tree)}")
        text = f"{Decimal(repr(tree.value)).normalize():f}" if isinstance(tree.value, float) else tree.text
        if text != tree.written:
            message = f"unquoted {tree.written} is read as {quote(text)}"
            self._notes.append(Note("retyped", _place(tree), "", message, quote(tree.written)))
        return _list(tree, text)


def _quoted(item: Tree) -> str:
    if isinstance(item, Scalar) and isinstance(item.value, str):
        return item.value
    raise item.error(f"expected text in this list, found {describe(item)}; put it in quotes")


def _fields(tree: Tree, **changes: Callable[[Tree], Tree]) -> Tree:
    if not isinstance(tree, Mapping):
        return tree
    named = [(key.text.lower(), key, value) for key, value in tree.pairs]
    return replace(
        tree, pairs=[(key, changes[name](value) if name in changes else value) for name, key, value in named]
    )


def _values(tree: Tree, change: Callable[[Tree], Tree]) -> Tree:
    return (
        replace(tree, pairs=[(key, change(value)) for key, value in tree.pairs]) if isinstance(tree, Mapping) else tree
    )


def _items(change: Callable[[Tree], Tree]) -> Callable[[Tree], Tree]:
    return lambda tree: replace(tree, items=list(map(change, tree.items))) if isinstance(tree, Sequence) else tree


def _texts(tree: Tree) -> Tree:
    return _values(tree, lambda value: _text(value, "") if value.is_null else value)


def _place(at: Tree) -> Tree:
    return Tree(at.source, at.line, at.column)


def _text(at: Tree, text: str) -> Scalar:
    return Scalar(at.source, at.line, at.column, text, text)


def _list(at: Tree, *texts: str) -> Sequence:
    return Sequence(at.source, at.line, at.column, [_text(at, text) for text in texts])


def _test(at: Tree, op: str, operands: Tree | None = None) -> Mapping:
    pairs = [(_text(at, "op"), _text(at, op)), (_text(at, "value"), operands or _list(at))]
    return Mapping(at.source, at.line, at.column, pairs)
