"""Finds the rule objects in files, and runs all checks on them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated

import msgspec

from nfd.api.baseline import NodeBaselineSpec
from nfd.api.files import object_trees
from nfd.api.meta import Schema
from nfd.api.names import API_VERSION, BASELINE_API_VERSION, BASELINE_GROUP, GROUP
from nfd.api.rules import GroupRule, Rule
from nfd.engine.config import MasterSettings
from nfd.formats import yaml
from nfd.formats.binding import bind
from nfd.formats.errors import InputError, UserError, quote
from nfd.formats.names import is_dns_subdomain
from nfd.formats.yaml import Tree
from nfd.lint.baselines import check_baseline
from nfd.lint.finding import Finding, at, suggest
from nfd.lint.outputs import check_outputs
from nfd.lint.references import check_references
from nfd.lint.shape import check_shape
from nfd.lint.templates import check_templates
from nfd.lint.terms import check_term
from nfd.rules.rule import CompiledRule

_REQUIRED = Schema(required=True)


class _Envelope(msgspec.Struct, rename="camel"):
    api_version: Annotated[str, _REQUIRED]
    kind: Annotated[str, _REQUIRED]
    metadata: Annotated[Tree, _REQUIRED]
    spec: Annotated[Tree, _REQUIRED]
    status: Tree


class _RuleSpec(msgspec.Struct):
    rules: Annotated[list[Tree], _REQUIRED]


class _GroupSpec(msgspec.Struct, rename="camel"):
    feature_group_rules: Annotated[list[Tree], _REQUIRED]


_KINDS: dict[str, tuple[type, str, type[GroupRule]]] = {
    "NodeFeatureRule": (_RuleSpec, "rules", Rule),
    "NodeFeatureGroup": (_GroupSpec, "featureGroupRules", GroupRule),
}
_BASELINE = "NodeBaseline"


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    rules: int = 0
    contents: dict[str, bytes] = field(default_factory=dict)
    """The content of each file, kept to show its lines because a pipe cannot be read twice."""


def lint_files(paths: Iterable[str], settings: MasterSettings) -> Report:
    report = Report(contents={path: yaml.read_file(path) for path in paths})
    trees = [tree for path, content in report.contents.items() for tree in object_trees(content, path)]
    objects = [(kind, tree) for tree in trees if (kind := _kind_of(tree))]
    if trees and not objects:
        raise UserError(
            f"there is no NodeFeatureRule, NodeFeatureGroup or NodeBaseline in {', '.join(report.contents)}"
        )

    report.findings = lint_objects([tree for _, tree in objects], settings)
    report.findings.sort(key=lambda each: list(report.contents).index(each.tree.source))
    report.rules = sum(len(_rule_trees(kind, tree)) for kind, tree in objects)
    return report


def lint_objects(trees: Iterable[yaml.Mapping], settings: MasterSettings) -> list[Finding]:
    """Returns the findings in rule objects that are applied together, in order of line."""
    objects = [(kind, tree) for tree in trees if (kind := _kind_of(tree))]
    findings: list[Finding] = []
    shared: list[tuple[CompiledRule, Tree]] = []  # All NodeFeatureRules are evaluated as one series.
    for kind, tree in sorted(objects, key=lambda each: _name_of(at(each[1], "metadata"))):
        findings += _check_object(kind, tree)
        if kind == _BASELINE:
            findings += _check_baseline(tree, settings)
            continue
        series = shared if kind == "NodeFeatureRule" else []
        for item in _rule_trees(kind, tree):
            rule, found = _check_rule(item, _KINDS[kind][2], settings)
            findings += (replace(each, rule=_name_of(item)) for each in found)
            if rule:
                series.append((rule, item))
        if series is not shared:
            findings += check_references(series, is_group=True)
    findings += (*check_references(shared, is_group=False), *_repeated_objects(objects))
    # The first finding at a place is the cause, and later ones follow from it.
    by_place = {(each.tree.line, each.tree.column, each.tree.source): each for each in reversed(findings)}
    return [by_place[place] for place in sorted(by_place)]


def errors_in_rule(rule: Rule, settings: MasterSettings) -> list[str]:
    """Returns the errors in one rule that the API server has stored, each with its suggestion."""
    (tree,) = yaml.parse(msgspec.json.encode(rule), "")
    errors = (each for each in _check_rule(tree, Rule, settings)[1] if each.severity == "error")
    return [each.message + (f"; {each.suggestion}" if each.suggestion else "") for each in errors]


def _rule_trees(kind: str, tree: Tree) -> Sequence[Tree]:
    listed = at(tree, "spec", "expect" if kind == _BASELINE else _KINDS[kind][1])
    return listed.items if isinstance(listed, yaml.Sequence) else ()


def _kind_of(tree: yaml.Mapping) -> str | None:
    """Returns the kind that the object is meant to be, or None for another program's object."""
    kind = tree.text_of("kind")
    if kind.lower().removesuffix("s") == _BASELINE.lower() or tree.text_of("apiVersion").startswith(BASELINE_GROUP):
        return _BASELINE
    is_nfd = not kind or (kind != "NodeFeature" and tree.text_of("apiVersion").startswith(GROUP))
    if kind not in _KINDS and (is_nfd or any(kind.lower().removesuffix("s") == each.lower() for each in _KINDS)):
        return "NodeFeatureGroup" if "group" in kind.lower() else "NodeFeatureRule"
    return kind if kind in _KINDS else None


def _name_of(tree: Tree) -> str:
    return tree.text_of("name") if isinstance(tree, yaml.Mapping) else ""


def _check_object(kind: str, tree: yaml.Mapping) -> Iterator[Finding]:
    yield from check_shape(tree, _Envelope, "the object")
    version, spec_type = (
        (BASELINE_API_VERSION, NodeBaselineSpec) if kind == _BASELINE else (API_VERSION, _KINDS[kind][0])
    )
    for name, right in (("apiVersion", version), ("kind", kind)):
        if (written := tree.text_of(name)) not in ("", right):
            yield Finding(at(tree, name), f"the API server does not know the {name} {quote(written)}", suggest(right))
    if (metadata := tree.get("metadata")) and not is_dns_subdomain(_name_of(metadata)):
        rule = 'give it a name of lower-case letters, digits, "-" and "."'
        yield Finding(at(metadata, "name"), f"the API server refuses the name {quote(_name_of(metadata))}", rule)
    if spec := tree.get("spec"):
        yield from check_shape(spec, spec_type, "spec")


def _check_baseline(tree: yaml.Mapping, settings: MasterSettings) -> Iterator[Finding]:
    spec = tree.get("spec")
    # A misspelt field is also missing, and a second finding about that would only distract.
    if spec and not any(each.omits_field for each in check_shape(spec, NodeBaselineSpec, "spec")):
        yield from check_baseline(spec, settings)


def _repeated_objects(objects: Iterable[tuple[str, Tree]]) -> Iterator[Finding]:
    seen: dict[tuple[str, ...], Tree] = {}
    for kind, tree in objects:
        name, namespace = at(tree, "metadata", "name"), at(tree, "metadata", "namespace")
        if isinstance(name, yaml.Scalar):
            scope = namespace.text if isinstance(namespace, yaml.Scalar) and kind == "NodeFeatureGroup" else ""
            if (first := seen.setdefault((tree.source, kind, scope, name.text), name)) is not name:
                yield Finding(name, f"this object replaces the one of the same name in line {first.line}", "rename one")


def _check_rule(
    tree: Tree, kind: type[GroupRule], settings: MasterSettings
) -> tuple[CompiledRule | None, list[Finding]]:
    findings = list(check_shape(tree, kind, "the rule"))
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
        findings += check_templates(rule, tree, settings)
    if isinstance(source, Rule):
        findings += check_outputs(source, tree, settings)
        outputs = source.labels, source.labels_template, source.annotations, source.extended_resources, source.taints
        if is_complete and not any((*outputs, source.vars, source.vars_template)):
            findings.append(Finding(tree, "the rule has no output", "add labels or vars", "warning"))
    return rule, findings
