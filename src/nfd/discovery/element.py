"""Definitions of the elements of a feature, which `nfd lint` and the feature reference use."""

import enum
import re
from dataclasses import dataclass
from functools import partial


class ValueFormat(enum.Enum):
    """The format of an element's value, as a description and a pattern."""

    FLAG = "no value", ""
    BOOLEAN = "boolean", "true|false"
    INTEGER = "integer", "-?[0-9]+"
    HEX2 = "2 lower-case hex digits", "[0-9a-f]{2}"
    HEX4 = "4 lower-case hex digits", "[0-9a-f]{4}"
    CHOICE = "one of a list", ".*"
    TEXT = "text", ".*"

    def __init__(self, description: str, pattern: str) -> None:
        self.description = description
        self.pattern = re.compile(pattern, re.DOTALL)


@dataclass(frozen=True)
class ElementDefinition:
    form: ValueFormat
    name: str
    about: str = ""
    choices: tuple[str, ...] = ()
    """If not empty, these are the only possible values."""
    may_be_empty: bool = False

    def can_be(self, value: str) -> bool:
        if not value and self.may_be_empty:
            return True
        return value in self.choices if self.choices else bool(self.form.pattern.fullmatch(value))


flag = partial(ElementDefinition, ValueFormat.FLAG)
boolean = partial(ElementDefinition, ValueFormat.BOOLEAN)
true_or_absent = partial(boolean, choices=("true",))
integer = partial(ElementDefinition, ValueFormat.INTEGER)
hex2 = partial(ElementDefinition, ValueFormat.HEX2)
hex4 = partial(ElementDefinition, ValueFormat.HEX4)
choice = partial(ElementDefinition, ValueFormat.CHOICE)
text = partial(ElementDefinition, ValueFormat.TEXT)
