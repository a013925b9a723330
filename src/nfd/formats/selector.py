"""Parses and evaluates label selectors, both as objects and in the text form of `kubectl -l`."""

import re
from collections.abc import Mapping

import msgspec

from nfd.formats.errors import FormatError, quote
from nfd.formats.names import label_value_problem, qualified_name_problem


class Requirement(msgspec.Struct):
    key: str = ""
    operator: str = ""
    values: list[str] = []

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt":  # Only node affinity has these two.
                numbers = [int(each) for each in (value or "", *self.values) if re.fullmatch(r"[+-]?[0-9]+", each)]
                if len(numbers) != 2 or len(self.values) != 1:
                    return False
                return numbers[0] > numbers[1] if self.operator == "Gt" else numbers[0] < numbers[1]
        return False

    def check(self) -> None:
        if self.operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
            raise FormatError(f"{quote(self.operator)} is not one of In, NotIn, Exists and DoesNotExist")
        if bool(self.values) != (self.operator in ("In", "NotIn")):
            raise FormatError(f"{self.operator} {'takes no' if self.values else 'needs'} values")
        if problem := qualified_name_problem(self.key):
            raise FormatError(f"invalid key {quote(self.key)}: {problem}")
        for value in self.values:
            if problem := label_value_problem(value):
                raise FormatError(f"the value {quote(value)} {problem}")


class Selector(msgspec.Struct, rename="camel"):
    match_labels: dict[str, str] = {}
    match_expressions: list[Requirement] = []

    def requirements(self) -> list[Requirement]:
        return [*(Requirement(key, "In", [value]) for key, value in self.match_labels.items()), *self.match_expressions]

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(each.matches(labels) for each in self.requirements())

    def check(self) -> None:
        for each in self.requirements():
            each.check()


_WORD = r"[^\s,()=!]"
_REQUIREMENT = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_WORD}+)|(?P<key>{_WORD}+)"
    rf"(?:\s*(?P<sign>==?|!=)\s*(?P<value>{_WORD}*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?)\s*(?:,|\Z)"
)


def parse_selector(text: str) -> Selector:
    requirements, position = [], 0
    while text[position:].strip():
        if not (found := _REQUIREMENT.match(text, position)):
            raise FormatError(f"{quote(text)} is not a selector, such as a=b,c!=d,e in (f,g),!h")
        position = found.end()
        if found["sign"]:
            operator, values = "NotIn" if found["sign"] == "!=" else "In", [found["value"]]
        elif found["word"]:
            operator = "NotIn" if found["word"] == "notin" else "In"
            values = [each.strip() for each in found["values"].split(",")]
        else:
            operator, values = "DoesNotExist" if found["absent"] else "Exists", []
        requirements.append(Requirement(found["key"] or found["absent"], operator, values))
    selector = Selector(match_expressions=requirements)
    selector.check()
    return selector
