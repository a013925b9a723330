"""Compiles statements to closures. Each is charged before it runs, and adds its line number to errors."""

from collections.abc import Callable, Iterable

from nfd.formats.errors import quote
from nfd.rules.template import syntax
from nfd.rules.template.expressions import UNSET, Expression, Expressions
from nfd.rules.template.runtime import (
    BYTES_PER_STEP,
    COPIES_PER_STEP,
    MAX_DEPTH,
    OUT_OF_STEPS,
    Failure,
    Run,
    TemplateError,
)
from nfd.rules.template.values import Value, entries, noun, to_text

Statement = Callable[[Value, Run], str | None]  # Returns "break" or "continue" to the enclosing range.


def compile_body(body: list[syntax.Statement], templates: dict[str, Statement]) -> Statement:
    """Compiles one template with its own variables. `templates` is read at run time, so it may be filled later."""
    compiler = _Compiler(templates)
    block, slots = compiler.block(body), compiler.expressions.slots

    def template(dot: Value, run: Run) -> None:
        outer, run.variables = run.variables, [UNSET] * slots
        run.variables[0] = dot
        run.steps -= slots // COPIES_PER_STEP
        block(dot, run)
        run.variables = outer

    return template


class _Compiler:
    def __init__(self, templates: dict[str, Statement]) -> None:
        self.expressions = Expressions()
        self._templates = templates
        self._nesting = 0

    def block(self, body: list[syntax.Statement]) -> Statement:
        self._nesting += 1
        with self.expressions.inner_scope():
            statements = [(statement.line, *self._statement(statement)) for statement in body]
        self._nesting -= 1

        def block(dot: Value, run: Run) -> str | None:
            for line, statement, steps in statements:
                try:
                    run.steps -= steps
                    if run.steps < 0:
                        raise Failure(OUT_OF_STEPS)
                    if jump := statement(dot, run):
                        return jump
                except (Failure, UnicodeError) as failure:
                    raise TemplateError(line, str(failure)) from None
            return None

        return block

    def _statement(self, statement: syntax.Statement) -> tuple[Statement, int]:
        """Returns the closure, and the steps to charge before it runs."""
        match statement:
            case syntax.Text(_, text):
                return lambda dot, run: run.write(text), 1
            case syntax.Jump(_, keyword):
                return lambda dot, run: keyword, 1
            case syntax.Action(_, pipeline):
                value, steps = self.expressions.compile(pipeline)
                return _discard_result(value) if pipeline.variables else _print(value), steps + 2
            case syntax.Include(_, name, argument):
                value, steps = self.expressions.compile(argument) if argument else (lambda dot, run: None, 0)
                return _include(self._templates, name, value, self._nesting), steps + 4 + len(name) // BYTES_PER_STEP
            case syntax.Control():
                with self.expressions.inner_scope():
                    return self._range(statement) if statement.keyword == "range" else (self._choice(statement), 2)

    def _choice(self, control: syntax.Control) -> Statement:
        branches = [
            (branch.line, *self.expressions.compile(branch.pipeline), self.block(branch.body))
            for branch in control.branches
        ]
        otherwise, moves_dot = self.block(control.otherwise), control.keyword == "with"

        def choose(dot: Value, run: Run) -> str | None:
            for line, condition, steps, body in branches:
                run.steps -= steps
                try:
                    value = condition(dot, run)
                except Failure as failure:
                    raise TemplateError(line, str(failure)) from None
                if value:
                    return body(value if moves_dot else dot, run)
            return otherwise(dot, run)

        return choose

    def _range(self, control: syntax.Control) -> tuple[Statement, int]:
        (branch,) = control.branches
        subject, steps = self.expressions.compile(branch.pipeline)
        # The pipeline fails by itself if one of them is not declared.
        slots = [self.expressions.scope.get(name, 0) for name in branch.pipeline.variables]
        body, otherwise = self.block(branch.body), self.block(control.otherwise)

        def loop(dot: Value, run: Run) -> str | None:
            key = UNSET
            for key, item in _pairs(subject(dot, run), len(slots)):
                run.steps -= 2
                if run.steps < 0:
                    raise Failure(OUT_OF_STEPS)
                if slots:
                    run.variables[slots[0]] = key
                    run.variables[slots[-1]] = item
                if body(item, run) == "break":
                    break
            # As in Go, a break in the else belongs to this range, and a continue to the enclosing one.
            return "continue" if key is UNSET and otherwise(dot, run) == "continue" else None

        return loop, steps + 4


def _pairs(subject: Value, variables: int) -> Iterable[tuple[Value, Value]]:
    if isinstance(subject, dict):
        return entries(subject)
    if subject is None or isinstance(subject, list):
        return enumerate(subject or ())
    if type(subject) is not int:
        raise Failure(f"cannot range over {noun(subject)}")
    if variables > 1:
        raise Failure("a range over an integer takes one variable at most")
    return enumerate(range(subject))


def _discard_result(expression: Expression) -> Statement:
    def evaluate(dot: Value, run: Run) -> None:
        expression(dot, run)

    return evaluate


def _print(expression: Expression) -> Statement:
    def write(dot: Value, run: Run) -> None:
        value = expression(dot, run)
        run.write("<no value>" if value is None else to_text(value))

    return write


def _include(templates: dict[str, Statement], name: str, argument: Expression, nesting: int) -> Statement:
    def include(dot: Value, run: Run) -> None:
        if name not in templates:
            raise Failure(f"template {quote(name)} is not defined")
        run.depth += nesting
        if run.depth > MAX_DEPTH:
            raise Failure(f"templates, with the blocks around their calls, go more than {MAX_DEPTH} levels deep")
        templates[name](argument(dot, run), run)
        run.depth -= nesting

    return include
