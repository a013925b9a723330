"""The node types of a parsed template."""

from dataclasses import dataclass


@dataclass(slots=True)
class Literal:
    value: bool | int | float | str | None


@dataclass(slots=True)
class Dot:
    pass


@dataclass(slots=True)
class Variable:
    name: str


@dataclass(slots=True)
class Function:
    name: str


@dataclass(slots=True)
class Fields:
    subject: "Operand"
    names: list[str]


@dataclass(slots=True)
class Pipeline:
    commands: list[list["Operand"]]
    variables: list[str]
    assigns: bool  # True for "=", and False for ":=".


Operand = Literal | Dot | Variable | Function | Fields | Pipeline


@dataclass(slots=True)
class Text:
    line: int
    text: str


@dataclass(slots=True)
class Action:
    line: int
    pipeline: Pipeline


@dataclass(slots=True)
class Branch:
    line: int
    pipeline: Pipeline
    body: list["Statement"]


@dataclass(slots=True)
class Control:
    """An if, with or range. Each `else if` or `else with` is a further branch, so a long chain is not deep."""

    line: int
    keyword: str
    branches: list[Branch]
    otherwise: list["Statement"]


@dataclass(slots=True)
class Jump:
    line: int
    keyword: str  # break or continue


@dataclass(slots=True)
class Include:
    line: int
    name: str
    pipeline: Pipeline | None


Statement = Text | Action | Control | Jump | Include
