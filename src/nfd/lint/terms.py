"""Finds expressions that are invalid, or that can never match what a built-in feature reports."""

import re
from collections.abc import Iterator

from nfd.api.rules import OPERATORS, MatchExpression
from nfd.discovery.catalog import FEATURES, ElementDefinition, FeatureDefinition, ValueFormat
from nfd.formats.errors import nearest, quote
from nfd.formats.yaml import Tree
from nfd.lint.finding import Finding, at, entries, suggest
from nfd.lint.names import check_element_name, check_feature_name
from nfd.rules.expression import CompiledExpression
from nfd.rules.term import CompiledTerm

_COMPARISONS = ("Gt", "Ge", "Lt", "Le", "GtLt", "GeLe")
_OPERATOR_SYNONYMS = {"equal": "In", "equals": "In", "eq": "In", "notequal": "NotIn", "ne": "NotIn", "gte": "Ge"}
_OPERATOR_SYNONYMS |= {"lte": "Le", "regexp": "InRegexp", "regex": "InRegexp", "notexists": "DoesNotExist"}
_DIGITS = {ValueFormat.HEX2: 2, ValueFormat.HEX4: 4}
_VERSIONS = {("kernel.version", "full"), ("system.osrelease", "VERSION_ID")}
_OPTION_VALUES = {"true": "y", "yes": "y", "Y": "y", "M": "m"}
_HEX_PATTERN = re.compile(r"[\^$()|.*0-9a-fA-Fx]*")
_AS_ABSENT = "write {op: DoesNotExist}"


def check_term(term: CompiledTerm, tree: Tree) -> Iterator[Finding]:
    if finding := check_feature_name(term.feature, at(tree, "feature")):
        yield finding
    entry, expressions = FEATURES.get(term.feature), entries(at(tree, "matchExpressions"))
    for name, test in term.all_tests():
        key, place = (tree, at(tree, "matchName")) if name is None else expressions[name]
        if entry and name is not None and (finding := check_element_name(entry, name, key)):
            yield finding
        if test.problem:
            yield _invalid_expression(test, place)
        elif test.expression.type and test.expression.op not in _COMPARISONS:
            yield Finding(at(place, "type"), f"{test.expression.op} ignores type", "remove it, or use GeLe", "warning")
        elif entry and name is None and test.expression.op == "In":
            values = enumerate(test.expression.value)
            yield from filter(None, (check_element_name(entry, each, at(place, "value", n)) for n, each in values))
        elif entry and name is not None and (element := entry.element(name)):
            yield from _check_against_element(entry, name, element, test.expression, place)


def _invalid_expression(test: CompiledExpression, place: Tree) -> Finding:
    expression, problem = test.expression, str(test.problem)
    op, values = expression.op, expression.value
    if op and op not in OPERATORS:
        guess = _OPERATOR_SYNONYMS.get(op.lower()) or nearest(op, OPERATORS)
        return Finding(at(place, "op"), problem, suggest(guess) or f"there are {', '.join(OPERATORS)}")
    if op in _COMPARISONS:
        if expression.type not in ("", "version"):
            return Finding(at(place, "type"), problem, suggest("version"))
        if any("." in each for each in values) and _is_valid(MatchExpression(op, values, "version")):
            return Finding(at(place, "value", 0), problem, "add type: version")
        if _is_valid(MatchExpression(op, values[::-1], expression.type)):
            return Finding(at(place, "value"), problem, suggest(*values[::-1]))
    if _is_valid(MatchExpression(op)):
        return Finding(at(place, "value"), problem, "remove value, or write op: In")
    for index, pattern in enumerate(values) if op == "InRegexp" else ():
        if quote(pattern) in problem:
            as_glob = f".{pattern}" if pattern.startswith("*") else None
            return Finding(at(place, "value", index), problem, suggest(as_glob) or "patterns have the syntax of RE2")
    return Finding(at(place, "value"), problem)


def _is_valid(expression: MatchExpression) -> bool:
    return not CompiledExpression(expression).problem


def _check_against_element(
    entry: FeatureDefinition, name: str, element: ElementDefinition, expression: MatchExpression, place: Tree
) -> Iterator[Finding]:
    op, subject = expression.op, f"{name} of {entry.name}"
    is_option = entry.name == "kernel.config"
    if op in ("", "Exists", "DoesNotExist"):
        return
    if element.form is ValueFormat.FLAG:
        fix = _AS_ABSENT if op in ("IsFalse", "NotIn") or expression.value == ["false"] else "write {op: Exists}"
        yield Finding(at(place, "op"), f"{subject} is a flag, which has no value, so {op} never matches", fix)
    elif op in ("IsTrue", "IsFalse"):
        if is_option or not element.can_be(op[2:].lower()):
            can_be_absent = op == "IsFalse" and (is_option or element.form is ValueFormat.BOOLEAN)
            near = '"y", "m"' if is_option else f'"{int(op == "IsTrue")}"' if element.can_be("1") else "..."
            fix = _AS_ABSENT if can_be_absent else f"write {{op: In, value: [{near}]}}"
            yield Finding(at(place, "op"), f"{subject} is never {op[2:].lower()}, so {op} never matches", fix)
    elif op in _COMPARISONS:
        if (entry.name, name) in _VERSIONS and not expression.type:
            is_certain = entry.name == "kernel.version"
            message = f"{subject} is a version, so {op} fails on it" + ("" if is_certain else " wherever it has a dot")
            yield Finding(at(place, "op"), message, "add type: version", "error" if is_certain else "warning")
        elif element.form in (*_DIGITS, ValueFormat.BOOLEAN) or not all(map(str.isdigit, element.choices)):
            yield Finding(at(place, "op"), f"{subject} is {_form(element)}, so {op} fails on it", "use In or InRegexp")
    else:
        for index, value in enumerate(expression.value):
            tree = at(place, "value", index)
            if op == "InRegexp":
                if element.form in _DIGITS and _HEX_PATTERN.fullmatch(value) and _as_hex(value) != value:
                    message = f"{subject} is {_form(element)}, which {quote(value)} misses"
                    yield Finding(tree, message, suggest(_as_hex(value)))
            elif is_option and (value in _OPTION_VALUES or value == "n"):
                message = f"a kernel option is y, m or left out, and never {quote(value)}"
                yield Finding(tree, message, suggest(_OPTION_VALUES.get(value)) or _AS_ABSENT)
            elif not element.can_be(value):
                yield Finding(
                    tree, f"{subject} is {_form(element)}, and never {quote(value)}", _suggest_value(element, value)
                )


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


def _suggest_value(element: ElementDefinition, value: str) -> str | None:
    if element.choices == ("true",) and value.lower() == "false":
        return _AS_ABSENT
    if element.form is ValueFormat.CHOICE:
        within = next((each for each in element.choices if each.lower() in value.lower()), None)
        return suggest(within or nearest(value, element.choices)) or f"there are {', '.join(element.choices)}"
    parts = [_as_hex(part.strip()) for part in value.split(",")]
    if digits := _DIGITS.get(element.form):
        # A PCI class is often copied with its programming interface, as 0x030200.
        parts = [part[:digits] if element.name == "class" and len(part) == 6 else part.zfill(digits) for part in parts]
    if all(map(element.can_be, parts)):
        return suggest(*parts)
    return "for a pattern, write op: InRegexp" if set(value) & set("^$*|[") else element.about.replace("`", "") or None
