"""Checks which Nodes a NodeBaseline selects, and what it expects of them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from nfd.api.baseline import Expectation, NodeBaselineSpec
from nfd.checks.finding import Finding, at
from nfd.checks.terms import check_term
from nfd.discovery.catalog import FEATURES
from nfd.formats.duration import parse_duration
from nfd.formats.errors import FormatError
from nfd.formats.yaml import Tree
from nfd.hardware.baseline import MAX_EXPECTATIONS, compile_expectation
from nfd.rules.budget import RuleBudget


def check_expectations(spec: NodeBaselineSpec, tree: Tree) -> Iterator[Finding]:
    """Checks all of a baseline but its taint."""
    try:
        if spec.node_selector:
            spec.node_selector.check()
    except FormatError as error:
        yield Finding(at(tree, "nodeSelector"), f"nodeSelector: {error}")
    if not 0 < len(spec.expect) <= MAX_EXPECTATIONS:
        yield Finding(at(tree, "expect"), f"a baseline has from 1 to {MAX_EXPECTATIONS} expectations")
    yield from _check_fitness(spec, tree)
    budget = RuleBudget()
    for index, expectation in enumerate(spec.expect[:MAX_EXPECTATIONS]):
        for finding in _check_expectation(expectation, at(tree, "expect", index), budget):
            yield replace(finding, rule=expectation.name)


def _check_fitness(spec: NodeBaselineSpec, tree: Tree) -> Iterator[Finding]:
    for name, text in {"settleTime": spec.settle_time, "for": spec.pending_for, "keepFor": spec.keep_for}.items():
        try:
            if parse_duration(text) < 0:
                yield Finding(at(tree, name), f"{name} cannot be negative")
        except FormatError as error:
            yield Finding(at(tree, name), f"{name}: {error}")
    if not re.fullmatch("[0-9]{1,9}|[0-9]{1,2}%|100%", str(spec.max_tainted)):
        yield Finding(at(tree, "maxTainted"), "maxTainted is a number of Nodes, or a percentage like 10%")


def _check_expectation(expectation: Expectation, tree: Tree, budget: RuleBudget) -> Iterator[Finding]:
    term = compile_expectation(expectation, budget)
    if not term.feature:
        yield Finding(tree, "the expectation has no feature", "add feature")
    yield from check_term(term, tree)
    count = expectation.count
    definition = FEATURES.get(term.feature)
    if count is not None and count < 0:
        yield Finding(at(tree, "count"), "count cannot be negative")
    elif count is not None and count > 1 and definition and "instance" not in definition.kinds:
        yield Finding(at(tree, "count"), f"{term.feature} has no instances to count", "remove count")
