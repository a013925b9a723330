"""Checks labelWhiteList, which is matched against a label's name without its namespace."""

import re
from collections.abc import Iterator

from nfd.checks.finding import Finding, suggest
from nfd.formats.errors import quote
from nfd.formats.yaml import Scalar, Tree

_MAX_LENGTH = 2000
_NAMESPACE = re.compile(r"(feature|profile)\\?\.node\\?\.kubernetes\\?\.io")
_ESCAPE_OR_CLASS = re.compile(r"\\[^/]|\[\^?\]?(?:\\.|[^\]\\])*\]")
_OPTIONAL_SLASH = re.compile(r"/(?:[?*]|\{0)")
_INNERMOST_GROUP = re.compile(r"\(([^()]*)\)")


def check_whitelist(place: Tree) -> Iterator[Finding]:
    if not isinstance(place, Scalar) or len(place.text) > _MAX_LENGTH:
        return
    pattern = place.text
    hopeless = ["/" in alternative for alternative in _outline(pattern).split("|")]
    cause = "labelWhiteList is matched against a name without its namespace"
    if all(hopeless):
        name = pattern.rpartition("/")[2] if "/" in pattern and not set(pattern) & set("(|[") else ""
        fix = suggest(name and f"^{name}") or "leave the namespace out"
        yield Finding(place, f"{cause}, so {quote(pattern)} drops every label", fix)
    elif any(hopeless):
        yield Finding(place, f"{cause}, so a part of {quote(pattern)} never matches", "leave it out", "warning")


def _outline(pattern: str) -> str:
    """Returns the pattern without groups, and with a slash only where a match must have a namespace."""
    outline = _ESCAPE_OR_CLASS.sub("x", _NAMESPACE.sub("/", pattern))
    while group := _INNERMOST_GROUP.search(outline := _OPTIONAL_SLASH.sub("x", outline)):
        needs_slash = all("/" in alternative for alternative in group[1].split("|"))
        outline = outline[: group.start()] + ("/" if needs_slash else "x") + outline[group.end() :]
    return outline
