"""Expressions that are broken, or that can never hold on what a built-in feature reports."""

import re
from collections.abc import Iterator

from nfd.api.rules import OPERATORS, MatchExpression
from nfd.discovery.catalog import FEATURES, ElementDefinition, FeatureDefinition, ValueFormat
from nfd.formats.errors import nearest, quote
from nfd.formats.yaml import Tree
from nfd.lint.finding import Mistake, at, entries, write
from nfd.lint.names import check_element_name, check_feature_name
from nfd.rules.expression import CompiledExpression
from nfd.rules.term import CompiledTerm

_COMPARISONS = ("Gt", "Ge", "Lt", "Le", "GtLt", "GeLe")
_OTHER_WORDS = {
    "equal": "In",
    "equals": "In",
    "eq": "In",
    "notequal": "NotIn",
    "ne": "NotIn",
    "notexists": "DoesNotExist",
}
_OTHER_WORDS |= {"gte": "Ge", "lte": "Le", "regexp": "InRegexp", "regex": "InRegexp"}
_DIGITS = {ValueFormat.HEX2: 2, ValueFormat.HEX4: 4}
_VERSIONS = {("kernel.version", "full"), ("system.osrelease", "VERSION_ID")}
_OPTION_VALUES = {"true": "y", "yes": "y", "Y": "y", "M": "m"}
_AS_ABSENT = "write {op: DoesNotExist}"


def check_term(term: CompiledTerm, tree: Tree) -> Iterator[Mistake]:
    if mistake := check_feature_name(term.feature, at(tree, "feature")):
        yield mistake
    entry, expressions = FEATURES.get(term.feature), entries(at(tree, "matchExpressions"))
    for name, test in term.all_tests():
        key, place = (tree, at(tree, "matchName")) if name is None else expressions[name]
        if entry and name is not None and (mistake := check_element_name(entry, name, key)):
            yield mistake
        if test.problem:
            yield _broken(test, place)
        elif test.expression.type and test.expression.op not in _COMPARISONS:
            yield Mistake(at(place, "type"), f"{test.expression.op} ignores type", "remove it, or use GeLe", "warning")
        elif entry and name is None and test.expression.op == "In":
            values = enumerate(test.expression.value)
            yield from filter(None, (check_element_name(entry, each, at(place, "value", n)) for n, each in values))
        elif entry and name is not None and (element := entry.element(name)):
            yield from _check_fit(entry, name, element, test.expression, place)


def _broken(test: CompiledExpression, place: Tree) -> Mistake:
    expression, problem = test.expression, str(test.problem)
    op, values = expression.op, expression.value
    if op and op not in OPERATORS:
        guess = _OTHER_WORDS.get(op.lower()) or nearest(op, OPERATORS)
        return Mistake(at(place, "op"), problem, write(guess) or f"there are {', '.join(OPERATORS)}")
    if op in _COMPARISONS and expression.type not in ("", "version"):
        return Mistake(at(place, "type"), problem, write("version"))
    if (
        op in _COMPARISONS
        and any("." in each for each in values)
        and not CompiledExpression(MatchExpression(op, values, "version")).problem
    ):
        return Mistake(at(place, "value", 0), problem, "add type: version")
    if op in _COMPARISONS and not CompiledExpression(MatchExpression(op, values[::-1], expression.type)).problem:
        return Mistake(at(place, "value"), problem, write(*values[::-1]))
    if not CompiledExpression(MatchExpression(op)).problem:
        return Mistake(at(place, "value"), problem, "remove value, or write op: In")
    for index, pattern in enumerate(values) if op == "InRegexp" else ():
        if quote(pattern) in problem:
            as_glob = f".{pattern}" if pattern.startswith("*") else None
            return Mistake(at(place, "value", index), problem, write(as_glob) or "patterns have the syntax of RE2")
    return Mistake(at(place, "value"), problem)


def _check_fit(
    entry: FeatureDefinition, name: str, element: ElementDefinition, expression: MatchExpression, place: Tree
) -> Iterator[Mistake]:
    op, subject = expression.op, f"{name} of {entry.name}"
    is_option = entry.name == "kernel.config"
    if op in ("", "Exists", "DoesNotExist"):
        return
    if element.form is ValueFormat.FLAG:
        fix = _AS_ABSENT if op in ("IsFalse", "NotIn") or expression.value == ["false"] else "write {op: Exists}"
        yield Mistake(at(place, "op"), f"{subject} is a flag, which has no value, so {op} never holds", fix)
    elif op in ("IsTrue", "IsFalse"):
        if is_option or not element.can_be(op[2:].lower()):
            can_be_absent = op == "IsFalse" and (is_option or element.form is ValueFormat.BOOLEAN)
            near = '"y", "m"' if is_option else f'"{int(op == "IsTrue")}"' if element.can_be("1") else "..."
            fix = _AS_ABSENT if can_be_absent else f"write {{op: In, value: [{near}]}}"
            yield Mistake(at(place, "op"), f"{subject} is never {op[2:].lower()}, so {op} never holds", fix)
    elif op in _COMPARISONS:
        if (entry.name, name) in _VERSIONS and not expression.type:
            is_certain = entry.name == "kernel.version"
            message = f"{subject} is a version, so {op} fails on it" + ("" if is_certain else " wherever it has a dot")
            yield Mistake(at(place, "op"), message, "add type: version", "error" if is_certain else "warning")
        elif (
            element.form in _DIGITS or element.form is ValueFormat.BOOLEAN or not all(map(str.isdigit, element.choices))
        ):
            message = f"{subject} is {_form(element)}, so {op} fails on it"
            yield Mistake(at(place, "op"), message, "use In or InRegexp")
    else:
        for index, value in enumerate(expression.value):
            tree = at(place, "value", index)
            if op == "InRegexp":
                if (
                    element.form in _DIGITS
                    and re.fullmatch(r"[\^$()|.*0-9a-fA-Fx]*", value)
                    and _as_hex(value) != value
                ):
                    message = f"{subject} is {_form(element)}, which {quote(value)} misses"
                    yield Mistake(tree, message, write(_as_hex(value)))
            elif is_option and (value in _OPTION_VALUES or value == "n"):
                message = f"a kernel option is y, m or left out, and never {quote(value)}"
                yield Mistake(tree, message, write(_OPTION_VALUES.get(value)) or _AS_ABSENT)
            elif not element.can_be(value):
                yield Mistake(tree, f"{subject} is {_form(element)}, and never {quote(value)}", _meant(element, value))


def _form(element: ElementDefinition) -> str:
    if element.choices == ("true",):
        return "true or left out"
    words = {
        ValueFormat.BOOLEAN: "true or false",
        ValueFormat.INTEGER: "an integer",
        ValueFormat.CHOICE: "one of a fixed list",
    }
    return words.get(element.form, element.form.description)


def _as_hex(text: str) -> str:
    return text.lower().replace("0x", "")


def _meant(element: ElementDefinition, value: str) -> str | None:
    if element.choices == ("true",) and value.lower() == "false":
        return _AS_ABSENT
    if element.form is ValueFormat.CHOICE:
        within = next((each for each in element.choices if each.lower() in value.lower()), None)
        return write(within or nearest(value, element.choices)) or f"there are {', '.join(element.choices)}"
    parts = [_as_hex(part.strip()) for part in value.split(",")]
    if digits := _DIGITS.get(element.form):
        # A PCI class is often copied with its programming interface, as 0x030200.
        parts = [part[:digits] if element.name == "class" and len(part) == 6 else part.zfill(digits) for part in parts]
    if all(map(element.can_be, parts)):
        return write(*parts)
    return "for a pattern, write op: InRegexp" if set(value) & set("^$*|[") else element.about.replace("`", "") or None
