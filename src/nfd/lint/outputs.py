"""Marks that the master would drop."""

import re
from collections.abc import Iterator

from nfd.api.names import FEATURE_PREFIX
from nfd.api.rules import Rule
from nfd.discovery.catalog import FEATURES, ValueFormat
from nfd.engine.config import MasterConfig, MasterSettings
from nfd.engine.outputs import NOUNS, OutputKind, prefixed, taint_key
from nfd.engine.validation import TAINT_EFFECTS, RejectionReason, disabled_by, validate_output
from nfd.formats.errors import nearest, quote
from nfd.formats.yaml import Tree
from nfd.lint.finding import Mistake, at, entries, write
from nfd.lint.names import check_element_name, check_feature_name

PERMISSIVE = MasterSettings(MasterConfig(enable_taints=True))
"""For a master of which nothing is known."""


def check_outputs(rule: Rule, tree: Tree, settings: MasterSettings) -> Iterator[Mistake]:
    written: dict[OutputKind, dict[str, str]] = {
        "label": rule.labels,
        "annotation": rule.annotations,
        "extendedResource": rule.extended_resources,
    }
    for kind, marks in written.items():
        places = entries(at(tree, f"{kind}s"))
        for key, value in marks.items():
            key_place, value_place = places[key]
            if value.startswith("@") and kind != "annotation":
                yield from _check_reference(value, value_place)
                value = "0"
            elif value.startswith("@") and ".".join(value[1:].split(".")[:2]) in FEATURES:
                yield Mistake(value_place, "an annotation's value stays as it is written", "use a label", "warning")
            if refusal := refusal_for(kind, key, value, settings):
                yield dropped(
                    kind, key, value, refusal, value_place if refusal.part in ("value", "length") else key_place
                )
    for index, taint in enumerate(rule.taints):
        if refusal := refusal_for("taint", taint_key(taint), taint.value, settings):
            place = at(tree, "taints", index, refusal.part if refusal.part in ("effect", "value") else "key")
            yield dropped("taint", taint.key, taint.effect if refusal.part == "effect" else taint.value, refusal, place)


def refusal_for(kind: OutputKind, key: str, value: str, settings: MasterSettings) -> RejectionReason | None:
    """Of a key as the rule writes it."""
    (full_key,) = [key] if kind == "taint" else prefixed({key: value}, settings)
    cause = disabled_by(kind, settings)
    return validate_output(kind, full_key, value, settings) or (RejectionReason("policy", cause) if cause else None)


def dropped(kind: OutputKind, key: str, value: str, refusal: RejectionReason, place: Tree) -> Mistake:
    namespace, slash, name = key.rpartition("/")
    suggestion = None
    match refusal.part:
        case "namespace" | "unprefixed":
            suggestion = f"{write(FEATURE_PREFIX + name)}, or use a domain of your own"
        case "effect":
            suggestion = write(nearest(value, TAINT_EFFECTS))
        case "key":
            suggestion = write(f"{_as_name(namespace, 253).lower().replace('_', '-')}{slash}{_as_name(name)}")
        case "value" if kind != "extendedResource":
            suggestion = write(_as_name(value))
    return Mistake(place, f"the master drops the {NOUNS[kind]} {quote(key)}: {refusal.cause}", suggestion)


def _as_name(text: str, longest: int = 63) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text).lstrip("-_.")[:longest].rstrip("-_.")


def _check_reference(value: str, place: Tree) -> Iterator[Mistake]:
    parts = value[1:].split(".", 2)
    if len(parts) < 3:
        yield Mistake(place, f"{quote(value)} names no element", "write @domain.feature.element")
        return
    feature, name = ".".join(parts[:2]), parts[2]
    if (entry := FEATURES.get(feature)) is None:
        yield from filter(None, [check_feature_name(feature, place)])
    elif mistake := check_element_name(entry, name, place):
        yield mistake
    elif "attribute" not in entry.kinds or ((element := entry.element(name)) and element.form is ValueFormat.FLAG):
        message = f"only attributes can be read with @, and {name} of {feature} is none"
        yield Mistake(place, message, "match the feature, and print the value with labelsTemplate")
