"""From what a source calls a label to what a NodeFeature may hold. Nothing is repaired."""

from nfd.api.names import FEATURE_PREFIX
from nfd.formats.errors import quote
from nfd.formats.names import label_value_problem, qualified_name_problem

USER_SOURCES = "custom", "local"
"""The sources whose labels keep their names, in the order in which they override the others."""


def full_name(source: str, name: str) -> str:
    return name if "/" in name or source in USER_SOURCES else f"{FEATURE_PREFIX}{source}-{name}"


def label_problem(name: str, value: str) -> str | None:
    problem = qualified_name_problem(name)
    if not problem and (problem := label_value_problem(value)):
        problem = f"its value {quote(value)} {problem}"
    return problem and f"the label {quote(name)} is dropped: {problem}"
