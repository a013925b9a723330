"""Go's text/template with the Sprig functions, compiled to closures and run under a budget.

`lexer` and `parser` turn the source into the tree of `syntax`. `statements` and `expressions` compile that tree to
closures, which call the functions of `builtins` and `sprig`. `runtime` enforces the limits.
"""

from nfd.rules.budget import RuleBudget
from nfd.rules.feature import TemplateData
from nfd.rules.template.parser import parse
from nfd.rules.template.runtime import BYTES_PER_STEP, MAX_SOURCE, OUT_OF_STEPS, Run, TemplateError, current
from nfd.rules.template.statements import Statement, compile_body
from nfd.rules.template.values import Domain, Root, valid_text

__all__ = ["Template", "TemplateError", "compile_template"]


class Template:
    def __init__(self, main: Statement) -> None:
        self._main = main

    def render(self, data: TemplateData, budget: RuleBudget | None = None) -> str:
        """Returns the output, and charges its steps to the budget. `data` is never changed."""
        budget = budget or RuleBudget()
        run = Run(budget.steps)
        if run.steps < 0:
            raise TemplateError(1, OUT_OF_STEPS)
        token = current.set(run)
        try:
            self._main(Root({domain: Domain(features) for domain, features in data.items()}), run)
        except RecursionError:
            raise TemplateError(1, "the template or its data is nested too deeply") from None
        finally:
            current.reset(token)
            run.variables.clear()
            budget.steps = run.steps - 4 * run.output.count(b"\n") - len(run.output) // BYTES_PER_STEP
        return valid_text(run.output.decode(errors="surrogateescape"))


def compile_template(source: str) -> Template:
    try:
        size = len(source.encode())
    except UnicodeError as error:
        raise TemplateError(1, str(error)) from None
    if size > MAX_SOURCE:
        raise TemplateError(1, f"the template has {size:,} bytes; the limit is {MAX_SOURCE:,}")
    body, definitions = parse(source)
    templates: dict[str, Statement] = {}
    for name, definition in definitions.items():
        templates[name] = compile_body(definition, templates)
    return Template(compile_body(body, templates))
