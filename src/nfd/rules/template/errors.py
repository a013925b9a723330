"""How a template fails: with a cause where it happens, and with a line by the time that the caller sees it."""

from nfd.formats.errors import UserError


class TemplateError(UserError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line, self.cause = line, cause

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}"


class Failure(Exception):
    """Raised by code that does not know its line. The statement around it makes a TemplateError of it."""
