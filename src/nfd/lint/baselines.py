"""Checks a NodeBaseline. The master refuses one that has an error, so that a typo taints no Node."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from nfd.api.baseline import Expectation, NodeBaselineSpec
from nfd.discovery.catalog import FEATURES
from nfd.engine.config import MasterSettings
from nfd.formats import yaml
from nfd.formats.binding import bind
from nfd.formats.errors import FormatError, InputError, quote
from nfd.formats.yaml import Tree
from nfd.hardware.baseline import MAX_EXPECTATIONS, compile_expectation
from nfd.lint.finding import Finding, at
from nfd.lint.outputs import DEFAULT_SETTINGS, check_taint
from nfd.lint.terms import check_term
from nfd.rules.budget import RuleBudget


def check_baseline(tree: Tree, settings: MasterSettings) -> Iterator[Finding]:
    """Checks the spec of a baseline, whose shape has been checked."""
    try:
        spec = bind(tree, NodeBaselineSpec)
    except InputError as error:
        yield Finding(Tree(error.source, error.line, error.column), error.cause)
        return
    try:
        if spec.node_selector:
            spec.node_selector.check()
    except FormatError as error:
        yield Finding(at(tree, "nodeSelector"), f"nodeSelector: {error}")
    if not 0 < len(spec.expect) <= MAX_EXPECTATIONS:
        yield Finding(at(tree, "expect"), f"a baseline has from 1 to {MAX_EXPECTATIONS} expectations")
    budget = RuleBudget()
    for index, expectation in enumerate(spec.expect[:MAX_EXPECTATIONS]):
        findings = _check_expectation(expectation, at(tree, "expect", index), budget)
        yield from (replace(each, rule=expectation.name) for each in findings)
    if spec.taint:
        yield from check_taint(spec.taint, at(tree, "taint"), settings)


def _check_expectation(expectation: Expectation, tree: Tree, budget: RuleBudget) -> Iterator[Finding]:
    term = compile_expectation(expectation, budget)
    if not term.feature:
        yield Finding(tree, "the expectation has no feature", "add feature")
    yield from check_term(term, tree)
    count, definition = expectation.count, FEATURES.get(term.feature)
    if count is not None and count < 0:
        yield Finding(at(tree, "count"), "count cannot be negative")
    elif count is not None and count > 1 and definition and "instance" not in definition.kinds:
        yield Finding(at(tree, "count"), f"{term.feature} has no instances to count", "remove count")


def baseline_problem(spec: NodeBaselineSpec) -> str | None:
    """Returns the first error of a baseline that is already decoded, or None if it is valid."""
    try:
        [tree] = yaml.parse(yaml.dump(msgspec.to_builtins(spec)), "the baseline")
    except InputError as error:
        return error.cause
    for finding in check_baseline(tree, DEFAULT_SETTINGS):
        if finding.severity == "error":
            place = f"expectation {quote(finding.rule)}: " if finding.rule else ""
            return place + finding.message + (f"; {finding.suggestion}" if finding.suggestion else "")
    return None
