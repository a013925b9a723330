"""The tracking annotations, which list the outputs that the master owns. They have NFD's format."""

import functools
from collections.abc import Mapping

from nfd.api.meta import ObjectMeta
from nfd.api.names import FEATURE_PREFIX, TRACKING_NAMESPACE
from nfd.engine.outputs import OUTPUT_KINDS, OutputId, OutputKeys, OutputKind

_NAMES: dict[OutputKind, str] = {
    "label": "feature-labels",
    "annotation": "feature-annotations",
    "extendedResource": "extended-resources",
    "taint": "taints",
}


def namespace_of(instance: str) -> str:
    return f"{instance}.{TRACKING_NAMESPACE}" if instance else TRACKING_NAMESPACE


def annotation_of(kind: OutputKind, instance: str) -> str:
    return f"{namespace_of(instance)}/{_NAMES[kind]}"


def own_annotations(instance: str) -> OutputId:
    """Returns what stands for all the annotations that the master keeps for itself."""
    return "annotation", f"{namespace_of(instance)}/*"


def obsolete_annotations(instance: str) -> list[str]:
    """Returns the annotations that old NFD releases left on Nodes."""
    return [f"{namespace_of(instance)}/{program}.version" for program in ("master", "worker")]


def owned_keys(annotations: Mapping[str, str], instance: str) -> OutputKeys:
    return {kind: parse(kind, annotations.get(annotation_of(kind, instance), "")) for kind in OUTPUT_KINDS}


def unowned_labels(metadata: ObjectMeta, instance: str) -> dict[str, str]:
    owned = parse("label", metadata.annotations.get(annotation_of("label", instance), ""))
    return {key: value for key, value in metadata.labels.items() if key not in owned}


@functools.lru_cache(maxsize=128)
def parse(kind: OutputKind, text: str) -> frozenset[str]:
    """Returns the keys that an annotation lists. A malformed entry gives a key that no output has."""
    return frozenset(key_of_entry(kind, entry) for entry in text.split(",") if entry)


def key_of_entry(kind: OutputKind, entry: str) -> str:
    if kind == "taint":
        pair, _, effect = entry.rpartition(":")
        return f"{pair.partition('=')[0]}:{effect}"
    return entry.removeprefix("/") if "/" in entry else FEATURE_PREFIX + entry


def entry_of(kind: OutputKind, key: str, value: str) -> str:
    if kind == "taint":
        name, _, effect = key.rpartition(":")
        return f"{name}={value}:{effect}" if value else key
    # A bare key is written as /key. NFD finds no output of that name, so going back to it is safe.
    return key.removeprefix(FEATURE_PREFIX) if "/" in key else f"/{key}"


def text_of(kind: OutputKind, outputs: Mapping[str, str]) -> str:
    if kind == "taint":
        return ",".join(entry_of(kind, key, value) for key, value in outputs.items())
    return _sorted_entries(tuple(outputs))


@functools.lru_cache(maxsize=128)
def _sorted_entries(keys: tuple[str, ...]) -> str:
    return ",".join(sorted(entry_of("label", key, "") for key in keys))
