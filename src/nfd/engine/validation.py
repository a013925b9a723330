"""Validates outputs. The API server would reject a whole patch for one invalid key, so that key is dropped here."""

import functools
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from nfd.api.names import FEATURE_NAMESPACE, PROFILE_NAMESPACE
from nfd.engine.config import MasterSettings
from nfd.engine.outputs import OutputKind
from nfd.formats.errors import FormatError, printable, quote
from nfd.formats.names import is_under, label_value_problem, qualified_name_problem
from nfd.formats.quantity import parse_quantity
from nfd.formats.regexp import compile_regexp
from nfd.rules.feature import Lookup

MAX_ANNOTATION_BYTES = 1024
TAINT_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")

_LONGEST_CACHED, _MAX_CACHED = 400, 2048


@dataclass(frozen=True)
class RejectionReason:
    part: Literal["key", "namespace", "unprefixed", "value", "length", "effect", "reference", "policy", "size"]
    """What is at fault. "policy" means the master's settings, and "size" a limit on the Node as a whole."""
    cause: str


def disabled_by(kind: OutputKind, settings: MasterSettings) -> str | None:
    """Returns the setting that disables a whole kind of output, if one does."""
    config = settings.config
    match kind:
        case "label" if config.restrictions.disable_labels:
            return "restrictions.disableLabels is set"
        case "annotation" if config.restrictions.disable_annotations:
            return "restrictions.disableAnnotations is set"
        case "extendedResource" if config.restrictions.disable_extended_resources:
            return "restrictions.disableExtendedResources is set"
        case "taint" if not config.enable_taints:
            return "enableTaints is not set"
    return None


def is_reference(kind: OutputKind, value: str) -> bool:
    """Returns whether the value stands for an attribute. Only labels and extended resources can refer to one."""
    return value.startswith("@") and kind in ("label", "extendedResource")


def parse_reference(value: str) -> tuple[str, str]:
    """Returns the feature and the element of `@domain.feature.element`. Raises FormatError."""
    parts = value.removeprefix("@").split(".", 2)
    if len(parts) < 3:
        raise FormatError(f"value {value} is not in the form of '@domain.feature.element'")
    return f"{parts[0]}.{parts[1]}", parts[2]


def resolve(value: str, lookup: Lookup) -> str:
    """Returns the attribute that a reference names. Raises FormatError."""
    name, element = parse_reference(value)
    feature = lookup(name)
    if feature is None or feature.attributes is None:
        raise FormatError(f"feature {name} not found")
    if element not in feature.attributes:
        raise FormatError(f"element {element} not found on feature {name}")
    return feature.attributes[element]


def resolve_and_validate(
    kind: OutputKind, key: str, value: str, lookup: Lookup, settings: MasterSettings
) -> str | tuple[str, RejectionReason]:
    """Returns the output's final value if it is valid, and otherwise that value with the reason."""
    if value.startswith("@") and kind in ("label", "extendedResource"):
        try:
            value = resolve(value, lookup)
        except FormatError as error:
            return value, RejectionReason("reference", printable(str(error)))
    reason = validate_output(kind, key, value, settings)
    return (value, reason) if reason else value


def validate_output(kind: OutputKind, key: str, value: str, settings: MasterSettings) -> RejectionReason | None:
    """Returns why an output, given with its full key and resolved value, may not be set."""
    known = known_valid(kind, settings)
    if (key, value) in known:
        return None
    reason = _validate(kind, key, value, settings)
    if not reason and len(key) + len(value) <= _LONGEST_CACHED:
        if len(known) >= _MAX_CACHED:
            known.clear()
        known.add((key, value))
    return reason


@functools.lru_cache(maxsize=16)
def known_valid(kind: OutputKind, settings: MasterSettings) -> set[tuple[str, str]]:
    """Returns the cache of keys and values that have passed validation."""
    return set()


def _validate(kind: OutputKind, key: str, value: str, settings: MasterSettings) -> RejectionReason | None:
    match kind:
        case "label":
            return _label(key, value, settings)
        case "annotation":
            return _key(key) or _reserved(key) or _annotation_value(value)
        case "extendedResource":
            return _key(key) or _reserved(key) or _resource(key, value)
        case "taint":
            return _taint(key, value)


def _key(key: str) -> RejectionReason | None:
    problem = qualified_name_problem(key)
    return RejectionReason("key", problem) if problem else None


def _reserved(key: str, *also_allowed: str) -> RejectionReason | None:
    namespace = key.rpartition("/")[0]
    allowed = (FEATURE_NAMESPACE, *also_allowed)
    if is_under(namespace, "kubernetes.io") and not any(is_under(namespace, each) for each in allowed):
        return RejectionReason("namespace", f"the namespace {namespace} is reserved for Kubernetes")
    return None


def _label_value(value: str) -> RejectionReason | None:
    problem = label_value_problem(value)
    return RejectionReason("value", f"the value {problem}") if problem else None


def _label(key: str, value: str, settings: MasterSettings) -> RejectionReason | None:
    config = settings.config
    namespace, slash, name = key.rpartition("/")
    if reason := _key(key):
        return reason
    if not slash or namespace not in config.extra_label_ns:
        if reason := _reserved(key, PROFILE_NAMESPACE):
            return reason
        for denied in config.deny_label_ns:
            if denied == namespace or (denied.startswith("*") and namespace.endswith(denied.lstrip("*"))):
                return RejectionReason("policy", f"denyLabelNs has {quote(denied)}")
    if config.label_white_list and not compile_regexp(config.label_white_list).search(name):
        return RejectionReason("policy", f"labelWhiteList {quote(config.label_white_list)} does not match the name")
    return _label_value(value)


def _annotation_value(value: str) -> RejectionReason | None:
    size = len(value.encode())
    too_long = RejectionReason("length", f"the value has {size} bytes, and may have {MAX_ANNOTATION_BYTES}")
    return too_long if size > MAX_ANNOTATION_BYTES else None


def is_core_resource(key: str) -> bool:
    return key in ("cpu", "memory", "pods", "ephemeral-storage") or (key.startswith("hugepages-") and "/" not in key)


def stored_quantity(text: str) -> Fraction:
    """Returns the quantity as a Node stores it, rounded up to thousandths. Raises FormatError."""
    return Fraction(math.ceil(parse_quantity(text) * 1000), 1000)


def _resource(key: str, value: str) -> RejectionReason | None:
    if is_core_resource(key):
        return RejectionReason("key", "the kubelet owns this resource")
    try:
        if parse_quantity(value) < 0:
            return RejectionReason("value", "the quantity is negative")
        if stored_quantity(value).denominator != 1 and "kubernetes.io/" not in key:
            return RejectionReason("value", "the quantity must be a whole number under a vendor's name")
    except FormatError as error:
        return RejectionReason("value", str(error))
    return None


def _taint(key_and_effect: str, value: str) -> RejectionReason | None:
    key, _, effect = key_and_effect.rpartition(":")
    if "/" not in key:
        return RejectionReason("unprefixed", "a taint's key needs a namespace, and none is added")
    if effect not in TAINT_EFFECTS:
        return _reserved(key) or RejectionReason("effect", f"the effect must be one of {', '.join(TAINT_EFFECTS)}")
    return _reserved(key) or _key(key) or _label_value(value)
