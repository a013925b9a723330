"""Runs all checks on NodeFeatureRules, NodeFeatureGroups and NodeBaselines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, ClassVar

import msgspec

from nfd.api.baseline import NodeBaselineSpec
from nfd.api.files import is_kindless_object
from nfd.api.meta import Schema
from nfd.api.names import API_VERSION, BASELINE_API_VERSION, BASELINE_GROUP, GROUP, OPENSHIFT_API_VERSION
from nfd.api.rules import GroupRule, Rule
from nfd.checks.baselines import check_expectations
from nfd.checks.finding import Finding, at, first_at_each_place, suggest
from nfd.checks.templates import check_templates
from nfd.checks.terms import check_term
from nfd.engine.config import MasterSettings
from nfd.formats import yaml
from nfd.formats.binding import bind
from nfd.formats.errors import InputError, quote
from nfd.formats.names import is_dns_subdomain
from nfd.formats.yaml import Tree
from nfd.lint.outputs import check_outputs, check_printed_labels, check_taint
from nfd.lint.references import check_references
from nfd.lint.shape import check_shape
from nfd.rules.rule import CompiledRule

_REQUIRED = Schema(required=True)


class _Envelope(msgspec.Struct, rename="camel"):
    api_version: Annotated[str, _REQUIRED]
    kind: Annotated[str, _REQUIRED]
    metadata: Annotated[Tree, _REQUIRED]
    spec: Annotated[Tree, _REQUIRED]
    status: Tree

    key_advice: ClassVar = {"rules featuregrouprules": "indent it under spec", "name": "indent it under metadata"}


class _RuleSpec(msgspec.Struct):
    rules: Annotated[list[Tree], _REQUIRED]


class _GroupSpec(msgspec.Struct, rename="camel"):
    feature_group_rules: Annotated[list[Tree], _REQUIRED]


_KINDS: dict[str, tuple[type, str, type[GroupRule]]] = {
    "NodeFeatureRule": (_RuleSpec, "rules", Rule),
    "NodeFeatureGroup": (_GroupSpec, "featureGroupRules", GroupRule),
}
_BASELINE = "NodeBaseline"


def lint_objects(trees: Iterable[yaml.Mapping], settings: MasterSettings) -> list[Finding]:
    """Returns the findings in rule objects that are applied together, in order of line."""
    objects = [(kind, tree) for tree in trees if (kind := kind_of(tree))]
    findings: list[Finding] = []
    shared: list[tuple[CompiledRule, Tree]] = []  # All NodeFeatureRules are evaluated as one series.
    for kind, tree in sorted(objects, key=lambda each: _name_of(at(each[1], "metadata"))):
        findings += _check_object(kind, tree)
        if kind == _BASELINE:
            findings += _check_baseline(tree, settings)
            continue
        series = shared if kind == "NodeFeatureRule" else []
        for item in _rule_trees(kind, tree):
            rule, found = check_rule(item, _KINDS[kind][2], settings)
            findings += (replace(each, rule=_name_of(item)) for each in found)
            if rule:
                series.append((rule, item))
        if series is not shared:
            findings += check_references(series, is_group=True)
    findings += (*check_references(shared, is_group=False), *_repeated_objects(objects))
    return first_at_each_place(findings)


def errors_in_rule(rule: Rule, settings: MasterSettings) -> list[str]:
    """Returns the errors in one rule that the API server has stored, each with its suggestion."""
    _, findings = check_rule(yaml.tree_of(rule), Rule, settings)
    return [finding.full_message for finding in findings if finding.severity == "error"]


def count_rules(tree: yaml.Mapping) -> int:
    return len(_rule_trees(kind, tree)) if (kind := kind_of(tree)) else 0


def _rule_trees(kind: str, tree: Tree) -> Sequence[Tree]:
    listed = at(tree, "spec", "expect" if kind == _BASELINE else _KINDS[kind][1])
    return listed.items if isinstance(listed, yaml.Sequence) else ()


def kind_of(tree: yaml.Mapping) -> str | None:
    """Returns the kind that the object is meant to be, or None for another program's object."""
    kind = tree.text_of("kind")
    version = tree.text_of("apiVersion")
    if kind.lower().removesuffix("s") == _BASELINE.lower() or version.startswith(BASELINE_GROUP):
        return _BASELINE
    is_nfd = (kind != "NodeFeature" and version.startswith(GROUP)) or is_kindless_object(tree)
    if kind not in _KINDS and (is_nfd or any(kind.lower().removesuffix("s") == each.lower() for each in _KINDS)):
        return "NodeFeatureGroup" if "group" in kind.lower() else "NodeFeatureRule"
    return kind if kind in _KINDS else None


def _name_of(tree: Tree) -> str:
    return tree.text_of("name") if isinstance(tree, yaml.Mapping) else ""


def _check_object(kind: str, tree: yaml.Mapping) -> Iterator[Finding]:
    yield from check_shape(tree, _Envelope, "the object")
    versions = [BASELINE_API_VERSION] if kind == _BASELINE else [API_VERSION, OPENSHIFT_API_VERSION]
    for name, valid in (("apiVersion", versions), ("kind", [kind])):
        if (written := tree.text_of(name)) not in ("", *valid):
            message = f"the API server does not know the {name} {quote(written)}"
            yield Finding(at(tree, name), message, suggest(valid[0]))
    if (metadata := tree.get("metadata")) and not is_dns_subdomain(_name_of(metadata)):
        rule = 'give it a name of lower-case letters, digits, "-" and "."'
        yield Finding(at(metadata, "name"), f"the API server refuses the name {quote(_name_of(metadata))}", rule)
    if spec := tree.get("spec"):
        yield from check_shape(spec, NodeBaselineSpec if kind == _BASELINE else _KINDS[kind][0], "spec")


def _check_baseline(tree: yaml.Mapping, settings: MasterSettings) -> Iterator[Finding]:
    written = tree.get("spec")
    # A misspelt field is also missing, and a second finding about that would only distract.
    if not written or any(finding.omits_field for finding in check_shape(written, NodeBaselineSpec, "spec")):
        return
    try:
        spec = bind(written, NodeBaselineSpec)
    except InputError as error:
        yield Finding(Tree(error.source, error.line, error.column), error.cause)
        return
    yield from check_expectations(spec, written)
    if spec.taint:
        yield from check_taint(spec.taint, at(written, "taint"), settings)


def _repeated_objects(objects: Iterable[tuple[str, Tree]]) -> Iterator[Finding]:
    seen: dict[tuple[str, ...], Tree] = {}
    for kind, tree in objects:
        name, namespace = at(tree, "metadata", "name"), at(tree, "metadata", "namespace")
        if isinstance(name, yaml.Scalar):
            scope = namespace.text if isinstance(namespace, yaml.Scalar) and kind == "NodeFeatureGroup" else ""
            if (first := seen.setdefault((tree.source, kind, scope, name.text), name)) is not name:
                yield Finding(name, f"this object replaces the one of the same name in line {first.line}", "rename one")


def check_rule(
    tree: Tree, kind: type[GroupRule], settings: MasterSettings, is_stored: bool = True
) -> tuple[CompiledRule | None, list[Finding]]:
    """Returns the compiled rule, if it can be read, and its findings. A worker's own rules are not stored."""
    findings = [each for each in check_shape(tree, kind, "the rule") if is_stored or not each.only_if_stored]
    try:
        rule = CompiledRule(bind(tree, kind))
    except InputError as error:
        return None, findings or [Finding(Tree(error.source, error.line, error.column), error.cause)]
    # A misspelt field is also missing, and a second finding about that would only distract.
    is_complete = not any(each.omits_field for each in findings)
    source = rule.source
    for path, term in rule.all_terms():
        if is_complete or not any(test.problem for _, test in term.all_tests()):
            findings += check_term(term, at(tree, *path))
    if is_complete:
        findings += check_templates(rule, tree)
    if isinstance(source, Rule):
        if is_complete and "labelsTemplate" in rule.templates:
            findings += check_printed_labels(source.labels_template, at(tree, "labelsTemplate"), settings)
        findings += check_outputs(source, tree, settings)
        outputs = source.labels, source.labels_template, source.annotations, source.extended_resources, source.taints
        if is_complete and not any((*outputs, source.vars, source.vars_template)):
            findings.append(Finding(tree, "the rule has no output", "add labels or vars", "warning"))
    return rule, findings
