"""A rule's template, whose output is lines of key=value."""

from collections.abc import Mapping

from nfd.formats.errors import FormatError, quote
from nfd.formats.scalars import SPACES
from nfd.rules.budget import RuleBudget
from nfd.rules.template import Template, TemplateError, compile_template


class OutputTemplate:
    def __init__(self, field: str, source: str) -> None:
        self._field = field
        self._template: Template | None = None
        self.problem: str | None = None
        """Why it does not compile. That is an error only once it is to run."""
        self.problem_line = 0
        try:
            self._template = compile_template(source)
        except TemplateError as error:
            self.problem, self.problem_line = str(error), error.line

    def pairs(self, data: dict[str, dict[str, list[Mapping[str, str]]]], allowance: RuleBudget) -> dict[str, str]:
        if not self._template:
            raise FormatError(f"{self._field}: {self.problem}")
        try:
            text = self._template.render(data, allowance)
        except TemplateError as error:
            raise FormatError(f"{self._field}: {error}") from None
        pairs = {}
        for line in filter(None, (line.strip(SPACES) for line in text.split("\n"))):
            key, equals, value = line.partition("=")
            if not equals:
                raise FormatError(f'{self._field}: the output line {quote(line)} has no "="')
            pairs[key] = value
        return pairs
