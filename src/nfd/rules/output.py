"""A rule's template, whose output is lines of key=value."""

from collections.abc import Mapping

from nfd.formats.errors import FormatError, quote
from nfd.rules.template import Template, TemplateError, compile_template

# Go's white space. Python's also has U+001C to U+001F.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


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

    def pairs(self, data: dict[str, dict[str, list[Mapping[str, str]]]]) -> dict[str, str]:
        if not self._template:
            raise FormatError(f"{self._field}: {self.problem}")
        try:
            text = self._template.render(data)
        except TemplateError as error:
            raise FormatError(f"{self._field}: {error}") from None
        pairs = {}
        for line in filter(None, (line.strip(_SPACE) for line in text.split("\n"))):
            key, equals, value = line.partition("=")
            if not equals:
                raise FormatError(f'{self._field}: the output line {quote(line)} has no "="')
            pairs[key] = value
        return pairs
