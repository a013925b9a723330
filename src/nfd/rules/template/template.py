"""A compiled template, and one rendering of it."""

from collections.abc import Mapping, Sequence

from nfd.rules.budget import RuleBudget
from nfd.rules.template import budget
from nfd.rules.template.errors import TemplateError
from nfd.rules.template.parser import parse
from nfd.rules.template.run import Run
from nfd.rules.template.statements import Statement, compile_body
from nfd.rules.template.values import Domain, Root, valid_text

Data = Mapping[str, Mapping[str, Sequence[Mapping[str, str]]]]


class Template:
    def __init__(self, main: Statement) -> None:
        self._main = main

    def render(self, data: Data, allowance: RuleBudget | None = None) -> str:
        """`data` is the elements by domain and feature, in plain lists and dicts. It is never changed."""
        allowance, run = allowance or RuleBudget(), Run()
        run.steps = allowance.steps
        if run.steps < 0:
            raise TemplateError(1, budget.OUT_OF_STEPS)
        token = budget.current.set(run)
        try:
            self._main(Root({domain: Domain(features) for domain, features in data.items()}), run)
        except RecursionError:
            raise TemplateError(1, "the template or its data is nested too deeply") from None
        finally:
            budget.current.reset(token)
            run.variables.clear()
        allowance.steps = run.steps - 4 * run.output.count(b"\n") - len(run.output) // budget.BYTES_PER_STEP
        return valid_text(run.output.decode(errors="surrogateescape"))


def compile_template(source: str) -> Template:
    try:
        size = len(source.encode())
    except UnicodeError as error:
        raise TemplateError(1, str(error)) from None
    if size > budget.MAX_SOURCE:
        raise TemplateError(1, f"the template has {size:,} bytes; the limit is {budget.MAX_SOURCE:,}")
    body, definitions = parse(source)
    templates: dict[str, Statement] = {}
    templates.update({name: compile_body(definition, templates) for name, definition in definitions.items()})
    return Template(compile_body(body, templates))
