"""Checks the names of features and elements against the built-in sources. Other programs' names are left alone."""

import difflib
import re
from collections.abc import Iterable

from nfd.api.names import RULE_MATCHED
from nfd.discovery.catalog import FEATURES, FeatureDefinition
from nfd.formats.errors import nearest, quote
from nfd.formats.yaml import Tree
from nfd.lint.finding import Finding, suggest

_KNOWN = [*FEATURES, RULE_MATCHED]
_MAX_LISTED = 16
_HUGE_PAGES = {"2048kb": "2Mi", "1048576kb": "1Gi", "2m": "2Mi", "2mb": "2Mi", "1g": "1Gi", "1gb": "1Gi"}


def check_feature_name(name: str, tree: Tree) -> Finding | None:
    if name in _KNOWN:
        return None
    domain, _, rest = name.partition(".")
    if siblings := [each for each in _KNOWN if each.startswith(f"{domain}.")]:
        guess = next((each for each in siblings if name.startswith(f"{each}.")), None)
        close = nearest(rest, (each.partition(".")[2] for each in siblings))
        guess = guess or (close and f"{domain}.{close}") or (siblings[0] if len(siblings) == 1 else None)
        return Finding(tree, f"there is no feature {quote(name)}", suggest(guess) or f"there are {', '.join(siblings)}")
    for known in _KNOWN:
        known_domain, _, known_rest = known.partition(".")
        if _bare(name) == _bare(known) or (rest == known_rest and _is_typo(domain, known_domain)):
            return Finding(
                tree, f"{quote(name)} is not a built-in feature, but looks like one", suggest(known), "warning"
            )
    return None


def check_element_name(entry: FeatureDefinition, name: str, tree: Tree) -> Finding | None:
    if name in entry.elements:
        return None
    if entry.unlisted is None:
        guess = _respelt(name, entry.elements) or nearest(name, entry.elements)
        listed = f"there are {', '.join(entry.elements)}" if len(entry.elements) <= _MAX_LISTED else None
        return Finding(tree, f"{entry.name} has no element {quote(name)}", suggest(guess) or listed)
    if (right := _as_reported(entry, name)) != name:
        return Finding(tree, f"{entry.name} never spells an element as {quote(name)}", suggest(right))
    return None


def _is_typo(written: str, known: str) -> bool:
    """Returns whether two names are so similar that one is hardly meant as another name."""
    similarity = difflib.SequenceMatcher(None, written[:100].lower(), known[:100].lower()).ratio()
    return sorted(written) == sorted(known) or similarity > 0.8


def _as_reported(entry: FeatureDefinition, name: str) -> str:
    match entry.name:
        case "kernel.config":
            return (name.upper() if name.islower() else name).removeprefix("CONFIG_")
        case "kernel.loadedmodule":
            return name.removesuffix(".ko").replace("-", "_")
        case "kernel.enabledmodule":  # A module that is built in may have a dash.
            return name.removesuffix(".ko")
        case "hardware.boot":
            return name.replace("-", "_")
        case "memory.hugepages" if not re.fullmatch(r"hugepages-[0-9]+[KMGT]i", name):
            size = _HUGE_PAGES.get(name.lower().removeprefix("hugepages-"))
            return f"hugepages-{size}" if size else nearest(name, entry.elements) or "hugepages-2Mi"
    return _respelt(name, entry.elements) or name


def _respelt(name: str, known: Iterable[str]) -> str | None:
    bare = _bare(name)
    return next((each for each in known if _bare(each) == bare), None)


def _bare(name: str) -> str:
    return re.sub(r"[-_./ ]", "", name.lower())
