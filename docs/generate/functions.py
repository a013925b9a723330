"""The page on template functions, from the tables and the signatures that check their calls."""

import inspect

from docs.generate.markdown import codes, document, table
from nfd.rules.template.functions import FUNCTIONS, MODULES
from nfd.rules.template.sprig.logic import UNAVAILABLE


def page() -> str:
    unavailable = {name for names in UNAVAILABLE.values() for name in names.split()}
    rows = []
    for module in MODULES:
        calls = [_call(name) for name in module.FUNCTIONS if name not in unavailable]
        rows.append((module.__name__.rpartition(".")[2], codes(calls)))
    return document(
        "Template functions",
        "These are the functions of [templates](templates.md), each with its arguments.",
        table(("Group", "Functions"), rows),
        "## Not available",
        table(("Group", "Functions"), [(group, codes(names.split())) for group, names in UNAVAILABLE.items()]),
    )


def _call(name: str) -> str:
    words = [name]
    for parameter in inspect.signature(FUNCTIONS[name]).parameters.values():
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            words.append(parameter.name)
        elif parameter.kind is parameter.VAR_POSITIONAL:
            words.append(f"{parameter.name}...")
    return " ".join(words)
