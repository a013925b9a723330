"""Says what the author of an unknown key probably meant, and what in a file's text keeps it from being read."""

import difflib
import re
from collections.abc import Iterable

from nfd.formats.errors import nearest

# Names that differ in one of these words look alike, but mean the opposite.
_POLAR = re.compile(
    r"no|not|non|none|all|any|allow|deny|enabled?|disabled?|(white|black|block|allow|deny)(list)?|exclude"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

_HELM = re.compile(r"\{\{[^}\n]{0,200}?(\.(Values|Release|Chart|Capabilities|Files)\b|\b(include|toYaml|tpl) )")
_LOOKALIKES = {
    "\u00a0\u202f\u2007": "a no-break space; type a plain space",
    "\u2002\u2003\u2009\u3000": "a typographic space; type a plain space",
    "\u200b\u200c\u200d\u2060\ufeff": "an invisible character; delete it",
    "\u2018\u2019\u201c\u201d": "a typographic quotation mark; type a plain one",
    "\u2010\u2011\u2013\u2014\u2212": "a typographic dash; type a hyphen",
    "\uff1a": "a full-width colon; type a plain one",
}


def intended(word: str, known: Iterable[str]) -> str | None:
    """Returns the known name of which the word is a misspelling, but never one that means the opposite."""
    guess = nearest(word, known)
    if guess is None or guess.lower() == word.lower():
        return guess
    similarity = difflib.SequenceMatcher(None, word[:100].lower(), guess.lower()).ratio()
    if similarity >= 0.85 and abs(len(word) - len(guess)) <= 1:
        return guess
    differing = {each.lower() for each in _WORD.findall(word[:100])} ^ {each.lower() for each in _WORD.findall(guess)}
    return guess if similarity >= 0.7 and not any(map(_POLAR.fullmatch, differing)) else None


def lookalike_in(text: str) -> str | None:
    """Describes a character that a word processor or a web page puts in place of a plain one, if the text has any."""
    for characters, description in _LOOKALIKES.items():
        for each in characters:
            if each in text:
                return f"U+{ord(each):04X}, {description}"
    return None


def cause_in_text(content: bytes, line: int) -> str | None:
    """Returns the likely cause of an error that YAML reports in that line, or that was made just before it."""
    text = content.decode("utf-8-sig", errors="replace")
    lines = text.split("\n")
    if _HELM.search(text) or any(each.startswith("{{") for each in lines[max(0, line - 2) : line]):
        return 'this looks like a Helm template; render it first, with "helm template"'
    if any(each.startswith("```") for each in lines[line - 1 : line]):
        return "remove the ``` lines of Markdown"
    if re.search(r"^<{7} ", text, re.MULTILINE):
        return "the file has the markers of an unresolved merge conflict"
    for number in range(min(line, len(lines)), max(0, line - 10), -1):
        if found := lookalike_in(lines[number - 1].partition("#")[0]):
            return f"line {number} has {found}"
    return None
