"""Checks the rules of an image's compatibility spec."""

from dataclasses import replace

from nfd.api.compat import Spec
from nfd.api.rules import GroupRule
from nfd.checks.finding import Finding, at, first_at_each_place
from nfd.engine.config import MasterSettings
from nfd.formats.yaml import Mapping, Sequence, Tree
from nfd.lint.objects import check_rule
from nfd.lint.shape import check_shape


def is_compat_spec(tree: Mapping) -> bool:
    return bool(tree.get("compatibilities")) and not tree.get("kind")


def rules_of_spec(spec: Mapping) -> list[Tree]:
    return [rule for entry in _items(at(spec, "compatibilities")) for rule in _items(at(entry, "rules"))]


def lint_compat_spec(spec: Mapping, settings: MasterSettings) -> list[Finding]:
    """Returns the findings. No API server stores a spec, so what only that would refuse is none."""
    findings: list[Finding] = []
    for rule in rules_of_spec(spec):
        name = rule.text_of("name") if isinstance(rule, Mapping) else ""
        _, found = check_rule(rule, GroupRule, settings, is_stored=False)
        findings += (replace(finding, rule=name) for finding in found)
    findings += (finding for finding in check_shape(spec, Spec, "the spec") if not finding.only_if_stored)
    return first_at_each_place(findings)


def _items(tree: Tree) -> list[Tree]:
    return tree.items if isinstance(tree, Sequence) else []
