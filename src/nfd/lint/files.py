"""From files to findings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated

import msgspec

from nfd.api.files import object_trees
from nfd.api.meta import Schema
from nfd.api.names import API_VERSION, GROUP
from nfd.api.rules import GroupRule, Rule
from nfd.engine.config import MasterSettings
from nfd.formats import yaml
from nfd.formats.binding import bind
from nfd.formats.errors import InputError, UserError, quote
from nfd.formats.names import is_dns_subdomain
from nfd.formats.yaml import Tree
from nfd.lint.finding import Mistake, Severity, at, write
from nfd.lint.outputs import check_outputs
from nfd.lint.references import References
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


@dataclass(frozen=True)
class Finding:
    file: str
    line: int
    column: int
    """0 for the whole line."""
    rule: str | None
    severity: Severity
    message: str
    suggestion: str | None


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    rules: int = 0
    contents: dict[str, bytes] = field(default_factory=dict)
    """By file, for showing the lines: a pipe cannot be read twice."""


def lint_files(paths: Iterable[str], settings: MasterSettings) -> Report:
    report = Report(contents={path: yaml.read_file(path) for path in paths})
    trees = [tree for path, content in report.contents.items() for tree in object_trees(content, path)]
    objects = [(kind, tree) for tree in trees if (kind := _kind_of(tree))]
    if trees and not objects:
        raise UserError(f"there is no NodeFeatureRule or NodeFeatureGroup in {', '.join(report.contents)}")

    found: list[tuple[str | None, Mistake]] = []
    series: list[list[tuple[CompiledRule, Tree]]] = [[]]  # That of all NodeFeatureRules, then one for each group.
    for kind, tree in sorted(objects, key=lambda each: _name_of(at(each[1], "metadata"))):
        found += ((None, mistake) for mistake in _check_object(kind, tree))
        _, list_name, rule_type = _KINDS[kind]
        series += [[]] * (rule_type is GroupRule)
        listed = at(tree, "spec", list_name)
        for item in listed.items if isinstance(listed, yaml.Sequence) else ():
            rule, mistakes = _check_rule(item, rule_type, settings)
            report.rules += 1
            found += ((_name_of(item), mistake) for mistake in mistakes)
            series[-1 if rule_type is GroupRule else 0] += [(rule, item)] if rule else []
    for number, rules in enumerate(series):
        references = References([rule for rule, _ in rules], is_complete=number > 0)
        for position, (rule, item) in enumerate(rules):
            found += ((rule.source.name, mistake) for mistake in references.check(position, rule, item))
    report.findings = _as_findings(
        [*found, *((None, each) for each in _repeated_objects(objects))], list(report.contents)
    )
    return report


def _kind_of(tree: yaml.Mapping) -> str | None:
    """What it is meant to be. Objects of other kinds may share the file."""
    kind = tree.text_of("kind")
    is_ours = not kind or (kind != "NodeFeature" and tree.text_of("apiVersion").startswith(GROUP))
    if kind not in _KINDS and (is_ours or any(kind.lower().removesuffix("s") == each.lower() for each in _KINDS)):
        return "NodeFeatureGroup" if "group" in kind.lower() else "NodeFeatureRule"
    return kind if kind in _KINDS else None


def _name_of(tree: Tree) -> str:
    return tree.text_of("name") if isinstance(tree, yaml.Mapping) else ""


def _check_object(kind: str, tree: yaml.Mapping) -> Iterator[Mistake]:
    yield from check_shape(tree, _Envelope, "the object")
    for name, right in (("apiVersion", API_VERSION), ("kind", kind)):
        if (written := tree.text_of(name)) not in ("", right):
            yield Mistake(at(tree, name), f"the API server does not know the {name} {quote(written)}", write(right))
    if (metadata := tree.get("metadata")) and not is_dns_subdomain(_name_of(metadata)):
        rule = 'give it a name of lower-case letters, digits, "-" and "."'
        yield Mistake(at(metadata, "name"), f"the API server refuses the name {quote(_name_of(metadata))}", rule)
    if spec := tree.get("spec"):
        yield from check_shape(spec, _KINDS[kind][0], "spec")


def _repeated_objects(objects: Iterable[tuple[str, Tree]]) -> Iterator[Mistake]:
    seen: dict[tuple[str, ...], Tree] = {}
    for kind, tree in objects:
        name, namespace = at(tree, "metadata", "name"), at(tree, "metadata", "namespace")
        if isinstance(name, yaml.Scalar):
            scope = namespace.text if isinstance(namespace, yaml.Scalar) and kind == "NodeFeatureGroup" else ""
            if (first := seen.setdefault((tree.source, kind, scope, name.text), name)) is not name:
                yield Mistake(name, f"this object replaces the one of the same name in line {first.line}", "rename one")


def _check_rule(
    tree: Tree, kind: type[GroupRule], settings: MasterSettings
) -> tuple[CompiledRule | None, list[Mistake]]:
    mistakes = list(check_shape(tree, kind, "the rule"))
    try:
        rule = CompiledRule(bind(tree, kind))
    except InputError as error:
        return None, mistakes or [Mistake(Tree(error.source, error.line, error.column), error.cause)]
    # What is misspelt is missing too, and saying that as well would only distract.
    is_whole = not any(each.leaves_a_gap for each in mistakes)
    source = rule.source
    for path, term in rule.all_terms():
        if is_whole or not any(test.problem for _, test in term.all_tests()):
            mistakes += check_term(term, at(tree, *path))
    if is_whole:
        mistakes += check_templates(rule, tree, settings)
    if isinstance(source, Rule):
        mistakes += check_outputs(source, tree, settings)
        marks = source.labels, source.labels_template, source.annotations, source.extended_resources, source.taints
        if is_whole and not any((*marks, source.vars, source.vars_template)):
            mistakes.append(Mistake(tree, "the rule gives nothing", "add labels or vars", "warning"))
    return rule, mistakes


def _as_findings(mistakes: Iterable[tuple[str | None, Mistake]], files: Sequence[str]) -> list[Finding]:
    """One for each place: the first is the cause, and the others follow from it."""
    by_place: dict[tuple[int, int, int], Finding] = {}
    order = {file: position for position, file in enumerate(files)}
    for rule, each in mistakes:
        file, line, column = each.tree.source, each.tree.line, each.tree.column
        finding = Finding(file, line, column, rule, each.severity, each.message, each.suggestion)
        by_place.setdefault((order[file], line, column), finding)
    return [by_place[place] for place in sorted(by_place)]
