"""Finds templates that do not compile, never run, or are certain to fail."""

from collections.abc import Iterable, Iterator

from nfd.api.rules import Rule
from nfd.checks.finding import Finding, at, line_within, suggest
from nfd.checks.names import check_element_name
from nfd.discovery.catalog import FEATURES
from nfd.formats.errors import nearest, quote
from nfd.formats.yaml import Tree
from nfd.rules.keys import ANY_TEXT, output_lines
from nfd.rules.rule import CompiledRule
from nfd.rules.template import TemplateError, compile_template, syntax
from nfd.rules.template.parser import parse


def check_templates(rule: CompiledRule, tree: Tree) -> Iterator[Finding]:
    labels_template = rule.source.labels_template if isinstance(rule.source, Rule) else ""
    for field, source in (("labelsTemplate", labels_template), ("varsTemplate", rule.source.vars_template)):
        place = at(tree, field)
        if not source:
            continue
        if field not in rule.templates:
            yield Finding(place, f"{field} never runs in a rule without conditions", "add matchFeatures")
            continue
        try:
            compile_template(source)
        except TemplateError as error:
            cause, _, hint = error.cause.partition("; ")
            yield Finding(line_within(place, error.line), f"{field} does not compile: {cause}", hint or None)
            continue
        yield from _check_data(rule, parse(source)[0], place)
        for line in output_lines(source):
            if "=" not in line and ANY_TEXT not in line:
                message = f'{field} prints the line {quote(line)}, which has no "="'
                yield Finding(place, message, suggest(f"{line}=true"))


def _check_data(rule: CompiledRule, statements: Iterable[syntax.Statement], place: Tree) -> Iterator[Finding]:
    """Checks the features that a template reads. It runs for each matching branch, and sees only that one's."""
    runs = [{term.place_in_template for term in terms} for terms in (*rule.branches, rule.terms) if terms]
    for line, pipeline, body in _always_run(statements):
        for names in (names for names in _fields_of_dot(pipeline) if len(names) >= 2):
            expected, here = (names[0], names[1]), line_within(place, line)
            feature = ".".join(expected)
            if not any(expected in run for run in runs):
                guess = nearest(feature, (".".join(each) for run in runs for each in run))
                fix = suggest(f".{guess}") if guess else f"add a term for {feature}"
                yield Finding(here, f"the template reads .{feature}, but sees only what the rule matches", fix)
            elif not all(expected in run for run in runs):
                message = f"the template also runs for conditions that do not match {feature}, and fails there"
                yield Finding(here, message, f'write (index . "{names[0]}" "{names[1]}"), or split the rule')
            elif len(pipeline.commands) == len(pipeline.commands[0]) == 1 and len(names) == 2:
                yield from _check_elements(feature, body, place)


def _check_elements(feature: str, loop: Iterable[syntax.Statement], place: Tree) -> Iterator[Finding]:
    if entry := FEATURES.get(feature):
        known = ("Name", "Value") if "attribute" in entry.kinds else ("Name",)
        for line, pipeline, _ in _always_run(loop):
            for name, *_ in _fields_of_dot(pipeline):
                if "instance" in entry.kinds:
                    yield from filter(None, [check_element_name(entry, name, line_within(place, line))])
                elif name not in known:
                    message = f"an element of {feature} has no .{name}"
                    yield Finding(line_within(place, line), message, f"write .{' or .'.join(known)}")


def _always_run(
    statements: Iterable[syntax.Statement],
) -> Iterator[tuple[int, syntax.Pipeline, list[syntax.Statement]]]:
    """Yields the pipelines that no condition guards, each with its line and, for a range, its body."""
    for statement in statements:
        if isinstance(statement, syntax.Action):
            yield statement.line, statement.pipeline, []
        elif isinstance(statement, syntax.Control):
            first = statement.branches[0]
            yield first.line, first.pipeline, first.body if statement.keyword == "range" else []


def _fields_of_dot(pipeline: syntax.Pipeline) -> Iterator[list[str]]:
    for command in pipeline.commands:
        is_lazy = command[0] in (syntax.Function("and"), syntax.Function("or"))
        for operand in command[:2] if is_lazy else command:
            if isinstance(operand, syntax.Pipeline):
                yield from _fields_of_dot(operand)
            elif isinstance(operand, syntax.Fields) and isinstance(operand.subject, syntax.Dot):
                yield operand.names
