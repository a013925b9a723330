"""Finds the outputs that the master would drop."""

import re
from collections.abc import Iterator

from nfd.api.names import FEATURE_PREFIX
from nfd.api.rules import Rule, Taint
from nfd.checks.finding import Finding, at, entries, suggest
from nfd.checks.names import check_element_name, check_feature_name
from nfd.discovery.catalog import FEATURES, ValueFormat
from nfd.engine.config import MasterConfig, MasterSettings
from nfd.engine.outputs import NOUNS, OutputKind, prefixed, taint_key
from nfd.engine.validation import (
    TAINT_EFFECTS,
    RejectionReason,
    disabled_by,
    is_reference,
    parse_reference,
    validate_output,
)
from nfd.formats.errors import FormatError, nearest, quote
from nfd.formats.yaml import Tree
from nfd.rules.keys import ANY_TEXT, output_lines

DEFAULT_SETTINGS = MasterSettings(MasterConfig(enable_taints=True))
"""The settings that are assumed for an unknown master."""


def check_outputs(rule: Rule, tree: Tree, settings: MasterSettings) -> Iterator[Finding]:
    written: dict[OutputKind, dict[str, str]] = {
        "label": rule.labels,
        "annotation": rule.annotations,
        "extendedResource": rule.extended_resources,
    }
    for kind, outputs in written.items():
        places = entries(at(tree, f"{kind}s"))
        for key, value in outputs.items():
            key_place, value_place = places[key]
            if is_reference(kind, value):
                yield from _check_reference(value, value_place)
                value = "0"
            elif value.startswith(tuple(f"@{feature}." for feature in FEATURES)):
                yield Finding(value_place, "an annotation's value stays as it is written", "use a label", "warning")
            if rejection := rejection_of(kind, key, value, settings):
                place = value_place if rejection.part in ("value", "length") else key_place
                yield dropped(kind, key, value, rejection, place)
    for index, taint in enumerate(rule.taints):
        yield from check_taint(taint, at(tree, "taints", index), settings)


def check_printed_labels(template: str, place: Tree, settings: MasterSettings) -> Iterator[Finding]:
    """Checks the labels of a labelsTemplate, as far as they can be seen from its text."""
    for line in output_lines(template):
        key, equals, value = line.partition("=")
        if not equals or key.startswith(ANY_TEXT):
            continue
        value = "0" if is_reference("label", value) else value.replace(ANY_TEXT, "0")
        rejection = rejection_of("label", key.replace(ANY_TEXT, "0"), value, settings)
        if rejection and (ANY_TEXT not in key or rejection.part != "policy"):
            yield dropped("label", key.replace(ANY_TEXT, "X"), value, rejection, place)


def check_taint(taint: Taint, tree: Tree, settings: MasterSettings) -> Iterator[Finding]:
    if rejection := rejection_of("taint", taint_key(taint), taint.value, settings):
        place = at(tree, rejection.part if rejection.part in ("effect", "value") else "key")
        yield dropped("taint", taint.key, taint.effect if rejection.part == "effect" else taint.value, rejection, place)


def rejection_of(kind: OutputKind, key: str, value: str, settings: MasterSettings) -> RejectionReason | None:
    """Returns why the master would drop an output, whose key is given as the rule writes it."""
    (full_key,) = [key] if kind == "taint" else prefixed({key: value}, settings)
    cause = disabled_by(kind, settings)
    return validate_output(kind, full_key, value, settings) or (RejectionReason("policy", cause) if cause else None)


def dropped(kind: OutputKind, key: str, value: str, rejection: RejectionReason, place: Tree) -> Finding:
    namespace, slash, name = key.rpartition("/")
    suggestion = None
    match rejection.part:
        case "namespace" | "unprefixed":
            suggestion = f"{suggest(FEATURE_PREFIX + name)}, or use a domain of your own"
        case "effect":
            suggestion = suggest(nearest(value, TAINT_EFFECTS))
        case "key":
            suggestion = suggest(f"{_as_name(namespace, 253).lower().replace('_', '-')}{slash}{_as_name(name)}")
        case "value" if kind != "extendedResource":
            suggestion = suggest(_as_name(value))
    return Finding(place, f"the master drops the {NOUNS[kind]} {quote(key)}: {rejection.cause}", suggestion)


def _as_name(text: str, longest: int = 63) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).lstrip("-_.")[:longest].rstrip("-_.")


def _check_reference(value: str, place: Tree) -> Iterator[Finding]:
    try:
        feature, name = parse_reference(value)
    except FormatError:
        yield Finding(place, f"{quote(value)} names no element", "write @domain.feature.element")
        return
    if (entry := FEATURES.get(feature)) is None:
        yield from filter(None, [check_feature_name(feature, place)])
    elif finding := check_element_name(entry, name, place):
        yield finding
    elif "attribute" not in entry.kinds or ((element := entry.element(name)) and element.form is ValueFormat.FLAG):
        message = f"only attributes can be read with @, and {name} of {feature} is none"
        yield Finding(place, message, "match the feature, and print the value with labelsTemplate")
