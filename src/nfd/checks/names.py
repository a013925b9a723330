"""Checks the names of features and elements against the built-in sources. Other programs' names are left alone."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import replace

from nfd.api.names import NODE_FEATURE_NAMES, NODE_LABEL_FEATURE, RULE_MATCHED
from nfd.checks.finding import Finding, suggest
from nfd.discovery.catalog import FEATURES, FeatureDefinition
from nfd.formats.advice import intended
from nfd.formats.errors import quote
from nfd.formats.words import abridged
from nfd.formats.yaml import Tree

_KNOWN = [*FEATURES, RULE_MATCHED]
_MAX_LISTED = 16
_SYNONYMS = {
    "cpu.flags": "cpu.cpuid",
    "cpu.features": "cpu.cpuid",
    "cpu.vendor": "cpu.model",
    "cpu.sgx": "cpu.security",
}
_SYNONYMS |= {"cpu.se": "cpu.security", "system.os": "system.osrelease", "system.hostname": "system.name"}
_SYNONYMS |= {"system.dmi": "system.dmiid", "kernel.kconfig": "kernel.config", "kernel.release": "kernel.version"}
_SYNONYMS |= {"kernel.module": "kernel.loadedmodule", "kernel.modules": "kernel.loadedmodule"}
_SYNONYMS |= {"network.interface": "network.device", "storage.device": "storage.block", "storage.disk": "storage.block"}
_ELEMENT_SYNONYMS = {"cpu.model": {"model": "id", "vendor": "vendor_id"}, "system.name": {"hostname": "nodename"}}
_ELEMENT_SYNONYMS |= {bus: {"product": "device", "id": "device"} for bus in ("pci.device", "usb.device")}
_CPUINFO_NAMES = {
    "sse41": "SSE4",
    "pni": "SSE3",
    "fma": "FMA3",
    "shani": "SHA",
    "pclmulqdq": "CLMUL",
    "abm": "LZCNT",
    "lahflm": "LAHF",
    "cx8": "CMPXCHG8",
    "ht": "HTT",
}
"""The CPU flags that /proc/cpuinfo calls by another name, without its underscores."""
_NODE_NAME = ("nodename", "hostname", "kubernetesiohostname")
_NODE_DOMAINS = ("node", "host", "kubernetes", "k8s", "metadata")
USE_SYSTEM_NAME = "the node's name is nodename of system.name"


def check_feature_name(name: str, tree: Tree, elements: Iterable[str] = ()) -> Finding | None:
    """Checks the name of a feature. The elements that are sought in it may show what was meant."""
    if name in _KNOWN or name in NODE_FEATURE_NAMES:
        return None
    finding = _check_spelling(name, tree)
    domain, _, rest = name.partition(".")
    is_about_node = domain in _NODE_DOMAINS
    seeks_name = any(_bare(word) in _NODE_NAME for word in (name, rest, *elements)) or (
        is_about_node and rest == "name"
    )
    if seeks_name and finding:
        is_label = finding.suggestion == suggest(NODE_LABEL_FEATURE)
        return finding if is_label or name in _SYNONYMS else replace(finding, suggestion=USE_SYSTEM_NAME)
    if seeks_name and (is_about_node or not rest):
        return Finding(tree, f"{quote(name)} is not a built-in feature", USE_SYSTEM_NAME, "warning")
    return finding


def _check_spelling(name: str, tree: Tree) -> Finding | None:
    domain, _, rest = name.partition(".")
    if domain == "node":  # Other programs may publish other features in this domain.
        meant = intended(rest, sorted(known.removeprefix("node.") for known in NODE_FEATURE_NAMES))
        return Finding(tree, f"there is no feature {quote(name)}", suggest(f"node.{meant}")) if meant else None
    if siblings := [each for each in _KNOWN if each.startswith(f"{domain}.")]:
        guess = _SYNONYMS.get(name) or next((each for each in siblings if name.startswith(f"{each}.")), None)
        close = intended(rest, (each.partition(".")[2] for each in siblings))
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
        guess = respelt(entry.name, name, entry.elements) or _ELEMENT_SYNONYMS.get(entry.name, {}).get(name)
        guess = guess or intended(name, entry.elements)
        others = [each.name for each in FEATURES.values() if name in each.elements]
        if not guess and 0 < len(others) <= 2:
            return Finding(
                tree, f"{entry.name} has no element {quote(name)}", f"it is an element of {' and '.join(others)}"
            )
        longer = [each for each in entry.elements if each.lower().startswith(name.lower())]
        if len(longer) > 1 and not respelt(entry.name, name, entry.elements):
            return Finding(tree, f"{entry.name} has no element {quote(name)}", f"there are {abridged(longer, 8)}")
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
            return _huge_pages(name) or intended(name, entry.elements) or "hugepages-SIZE"
    return respelt(entry.name, name, entry.elements) or name


def _huge_pages(name: str) -> str | None:
    """Returns the element for a size in any spelling, such as 2048kB or 1G."""
    if not (found := re.fullmatch(r"(?:hugepages?[-_.]?)?([0-9]{1,9})([kmg])i?b?", name.lower())):
        return None
    size, unit = int(found[1]), "kmg".index(found[2])
    while size and size % 1024 == 0 and unit < 2:
        size, unit = size // 1024, unit + 1
    return f"hugepages-{size}{'KMG'[unit]}i"


def respelt(feature: str, name: str, known: Iterable[str]) -> str | None:
    """Returns the known element that the name stands for, in another case or as another tool spells it."""
    spellings = {_bare(name), _bare(name.removesuffix(".ko"))}
    if feature == "kernel.config":
        spellings.add(_bare(name.upper().removeprefix("CONFIG_")))
    elif feature == "cpu.cpuid":
        spellings.add(_bare(_CPUINFO_NAMES.get(_bare(name), name)))
    return next((element for element in known if _bare(element) in spellings), None)


def _bare(name: str) -> str:
    return re.sub(r"[-_./ ]", "", name.lower())
