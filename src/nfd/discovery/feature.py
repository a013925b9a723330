"""The terms in which a source declares a feature: one declaration serves discovery, `nfd lint` and the manual."""

import enum
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from nfd.discovery.probe import Probe

Kind = Literal["flag", "attribute", "instance"]

Flags = set[str]
Attributes = dict[str, str]
Instances = list[Attributes]
Labels = dict[str, str]


class ValueFormat(enum.Enum):
    """What an element's value looks like."""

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
    name: str
    form: ValueFormat
    about: str = ""
    choices: tuple[str, ...] = ()
    """If given, the only values that there are. A boolean that is true or else left out has ("true",)."""
    may_be_empty: bool = False

    def can_be(self, value: str) -> bool:
        if not value and self.may_be_empty:
            return True
        return value in self.choices if self.choices else bool(self.form.pattern.fullmatch(value))


def true_or_absent(name: str, about: str) -> ElementDefinition:
    return ElementDefinition(name, ValueFormat.BOOLEAN, about, ("true",))


def no_labels(probe: Probe, value: object) -> Labels:
    return {}


def each_element(prefix: str, *, but: Sequence[str] = ()) -> Callable[[Probe, Attributes], Labels]:
    return lambda _, found: {prefix + name: value for name, value in found.items() if name not in but}


def where(conditions: Mapping[str, object]) -> dict[str, str]:
    """Each name whose condition holds, as "true"."""
    return {name: "true" for name, holds in conditions.items() if holds}


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Kind
    about: str
    read: Callable[[Probe], Flags | Attributes | Instances | None]
    """The feature is absent if this gives None or raises Unreadable."""
    elements: Sequence[ElementDefinition] = ()
    unlisted: ElementDefinition | None = None
    """Stands for all further elements of an open list; `elements` are then only the well-known ones."""
    labels: Callable[[Probe, Any], Labels] = no_labels
    """From what `read` gave, without the prefix of the source."""
    labels_about: Mapping[str, str] = field(default_factory=dict)
    """By full name, with <placeholders>: when the label is set."""

    @property
    def source(self) -> str:
        return self.name.partition(".")[0]
