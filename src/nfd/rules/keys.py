"""Finds the keys that a rule can set from its text, without evaluating it."""

import functools
from collections.abc import Iterable

from nfd.api.names import FEATURE_PREFIX
from nfd.api.rules import GroupRule, Rule
from nfd.rules.template import TemplateError, syntax
from nfd.rules.template.parser import parse

ANY_TEXT = "\0"


def may_output(rule: GroupRule, name: str) -> bool:
    """Returns whether a match of the rule may put that name into `rule.matched`."""
    as_label = isinstance(rule, Rule) and (name in rule.labels or _may_print(rule.labels_template, name))
    return as_label or name in rule.vars or _may_print(rule.vars_template, name)


def may_print_label(rule: Rule, key: str) -> bool:
    return any(_may_print(rule.labels_template, form) for form in (key, key.removeprefix(FEATURE_PREFIX)))


def key_patterns(template: str) -> list[str]:
    """Returns the keys that a template prints, with * for the parts that it computes."""
    return [key.replace(ANY_TEXT, "*") for key in _keys(template)]


def matches_pattern(key: str, pattern: str) -> bool:
    """Returns whether the key fits the pattern, in which * stands for any text."""
    if "*" not in pattern:
        return key == pattern
    first, *middle, last = pattern.split("*")
    position, end = len(first), len(key) - len(last)
    for part in middle:
        if (position := key.find(part, position, end)) < 0:
            return False
        position += len(part)
    return position <= end and key.startswith(first) and key.endswith(last)


@functools.lru_cache(maxsize=256)
def output_lines(template: str) -> tuple[str, ...]:
    """Returns the lines that a template prints, with ANY_TEXT for computed parts. An invalid one prints none."""
    try:
        return tuple(filter(None, map(str.strip, _outline(parse(template)[0]).split("\n"))))
    except TemplateError:
        return ()


def _keys(template: str) -> Iterable[str]:
    return dict.fromkeys(line.partition("=")[0] for line in output_lines(template))


def _may_print(template: str, key: str) -> bool:
    return any(matches_pattern(key, pattern) for pattern in key_patterns(template))


def _outline(statements: list[syntax.Statement]) -> str:
    parts = []
    for statement in statements:
        match statement:
            case syntax.Text(text=text):
                parts.append(text)
            case syntax.Control(branches=branches, otherwise=otherwise):
                bodies = "\n".join(filter(None, map(_outline, (*(each.body for each in branches), otherwise))))
                parts.append(f"{bodies}\n" if "=" in bodies or not bodies.strip() else ANY_TEXT)
            case syntax.Include() | syntax.Action(pipeline=syntax.Pipeline(variables=[])):
                parts.append(ANY_TEXT)
    return "".join(parts)
