"""Parses tokens into a tree. It rejects only what Go's parser rejects, since other errors may be in dead code."""

from collections.abc import Iterator
from contextlib import contextmanager

from nfd.formats.errors import nearest, quote
from nfd.formats.scalars import SPACES
from nfd.rules.template import syntax
from nfd.rules.template.functions import FUNCTIONS
from nfd.rules.template.lexer import END, Token, tokenize
from nfd.rules.template.literals import parse_character, parse_number, parse_string
from nfd.rules.template.runtime import MAX_NESTING, TOO_NESTED, Failure, TemplateError
from nfd.rules.template.syntax import Operand, Pipeline, Statement
from nfd.rules.template.values import Table

_CONSTANTS = {"true": True, "false": False, "nil": None}
_LITERALS: Table = {"string": parse_string, "character": parse_character, "number": parse_number}
_KEYWORDS = {"block", "break", "continue", "define", "else", "end", "if", "range", "template", "with"}


def parse(source: str) -> tuple[list[Statement], dict[str, list[Statement]]]:
    """Returns the template's own statements, and the named templates that it defines."""
    parser = _Parser(list(tokenize(source)))
    try:
        body, stop = parser.statements()
        if stop != END:
            raise Failure(f"{{{{ {stop} }}}} has no if, range or with to belong to")
    except Failure as failure:
        raise TemplateError(parser.line, str(failure)) from None
    return body, parser.definitions


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self.definitions: dict[str, list[Statement]] = {}
        self.line = 1
        self._tokens = tokens[::-1]
        self._variables = ["$"]
        self._loops = 0
        self._nesting = 0

    def statements(self) -> tuple[list[Statement], str]:
        """Returns the statements up to an `else`, an `end` or the end of the input, and which of those it was."""
        body: list[Statement] = []
        while (token := self._take()).kind != END:
            if token.kind == "text":
                body.append(syntax.Text(token.line, token.text))
            elif self._next.text not in _KEYWORDS:
                body.append(syntax.Action(token.line, self._pipeline()))
            elif (keyword := self._take().text) in ("else", "end"):
                return body, keyword
            elif keyword == "define" and not self._nesting:
                name = self._name()
                self._expect("close")
                self._define(name)
            else:
                body.append(self._statement(keyword))
        return body, END

    def _statement(self, keyword: str) -> Statement:
        line = self.line
        if keyword == "define":
            raise Failure("define is only allowed at the top level")
        if keyword in ("break", "continue"):
            if not self._loops:
                raise Failure(f"{keyword} is outside of a range")
            self._expect("close")
            return syntax.Jump(line, keyword)
        if keyword in ("template", "block"):
            name = self._name()
            argument = None if keyword == "template" and self._accept("close") else self._pipeline()
            if keyword == "block":
                self._define(name)
            return syntax.Include(line, name, argument)
        return self._control(keyword)

    def _control(self, keyword: str) -> syntax.Control:
        control = syntax.Control(self.line, keyword, [], [])
        outer_variables, outer_loops, is_loop = len(self._variables), self._loops, keyword == "range"
        with self._nested():
            while True:
                line, pipeline = self.line, self._pipeline(max_variables=2 if is_loop else 1)
                self._loops += 1 if is_loop else 0
                body, stop = self.statements()
                self._loops = outer_loops
                control.branches.append(syntax.Branch(line, pipeline, body))
                if stop != "else" or is_loop or self._next.text != keyword:
                    break
                self._take()
            if stop == "else":
                self._expect("close")
                control.otherwise, stop = self.statements()
        self._end(stop, keyword, control.line)
        del self._variables[outer_variables:]
        return control

    def _define(self, name: str) -> None:
        line, outer = self.line, (self._variables, self._loops)
        self._variables, self._loops = ["$"], 0
        with self._nested():
            body, stop = self.statements()
        self._end(stop, f"template {quote(name)}", line)
        self._variables, self._loops = outer
        if _is_blank(self.definitions.get(name, [])):
            self.definitions[name] = body
        elif not _is_blank(body):
            raise TemplateError(line, f"template {quote(name)} is defined twice")

    def _end(self, stop: str, what: str, line: int) -> None:
        if stop == END:
            raise TemplateError(line, f"{what} has no {{{{ end }}}}")
        if stop == "else":
            raise Failure(f"unexpected else in the {what} of line {line}")
        self._expect("close")

    def _name(self) -> str:
        return parse_string(self._expect("string").text)

    def _pipeline(self, closer: str = "close", max_variables: int = 1) -> Pipeline:
        pipeline = Pipeline([], [], assigns=False)
        if self._next.kind == "variable" and self._tokens[-2].kind in (":=", "=", ","):
            pipeline.variables.append(self._take().text)
            if max_variables > 1 and self._accept(","):
                pipeline.variables.append(self._expect("variable").text)
            pipeline.assigns = self._accept("=")
            if not pipeline.assigns:
                self._expect(":=")
            self._variables += pipeline.variables
        while not self._accept(closer):
            command = [self._operand()]
            while self._next.kind not in ("|", closer):
                if not self._next.spaced:
                    raise _unexpected(self._take())
                command.append(self._operand())
            if pipeline.commands and isinstance(command[0], syntax.Literal | syntax.Dot):
                raise Failure("a function must follow |")
            pipeline.commands.append(command)
            self._accept("|")
        if not pipeline.commands:
            raise Failure("a value is missing")
        return pipeline

    def _operand(self) -> Operand:
        starts_with_field = self._next.kind == "field" and self._next.text != "."
        names = [self._take().text[1:]] if starts_with_field else []
        subject = syntax.Dot() if starts_with_field else self._term()
        while self._next.kind == "field" and self._next.text != "." and not self._next.spaced:
            names.append(self._take().text[1:])
        if names and not starts_with_field and isinstance(subject, syntax.Literal | syntax.Dot):
            raise Failure(f"unexpected {quote('.' + names[0])} after a literal or a dot")
        return syntax.Fields(subject, names) if names else subject

    def _term(self) -> Operand:
        token = self._take()
        if token.kind in _LITERALS:
            return syntax.Literal(_LITERALS[token.kind](token.text))
        if token.kind == "field":
            return syntax.Dot()
        if token.kind == "variable":
            if token.text not in self._variables:
                raise Failure(f"the variable {quote(token.text)} is not declared")
            return syntax.Variable(token.text)
        if token.kind == "(":
            with self._nested():
                return self._pipeline(")")
        if token.kind != "word" or token.text in _KEYWORDS:
            raise _unexpected(token)
        if token.text in _CONSTANTS:
            return syntax.Literal(_CONSTANTS[token.text])
        if token.text not in FUNCTIONS:
            hint = f"; did you mean {meant}?" if (meant := nearest(token.text, FUNCTIONS)) else ""
            raise Failure(f"unknown function {quote(token.text)}{hint}")
        return syntax.Function(token.text)

    @contextmanager
    def _nested(self) -> Iterator[None]:
        if self._nesting == MAX_NESTING:
            raise Failure(f"blocks and parentheses are {TOO_NESTED}")
        self._nesting += 1
        yield
        self._nesting -= 1

    @property
    def _next(self) -> Token:
        return self._tokens[-1]

    def _take(self) -> Token:
        token = self._tokens.pop()
        self.line = token.line
        return token

    def _accept(self, kind: str) -> bool:
        return self._next.kind == kind and bool(self._take())

    def _expect(self, kind: str) -> Token:
        if (token := self._take()).kind != kind:
            raise _unexpected(token)
        return token


def _unexpected(token: Token) -> Failure:
    if token.kind == "close":
        return Failure("( is never closed, or a name is missing")
    return Failure(f"unexpected {quote(token.text)}")


def _is_blank(body: list[Statement]) -> bool:
    return all(isinstance(statement, syntax.Text) and not statement.text.strip(SPACES) for statement in body)
