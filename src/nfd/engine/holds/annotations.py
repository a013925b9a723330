"""Reads the guard annotations of a Node: its record, a person's approval, and what version 0.1 wrote instead."""

import contextlib
from collections.abc import Mapping

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.engine.holds.record import WORKER, Entry, Record, Source, decode, fingerprint, grouped
from nfd.engine.outputs import KeyPatterns, OutputKind, output_ids
from nfd.engine.ownership import namespace_of, owned_keys

OF_VERSION_0_1 = "holds", "sources", "baselines"


class _EarlierHold(msgspec.Struct):
    reason: str
    source: str = ""
    keys: dict[OutputKind, list[str]] = {}


def annotation_name(instance: str, suffix: str = "record") -> str:
    return f"{namespace_of(instance)}/guard-{suffix}"


def name_in_record(namespace: str, name: str, node: str, nfd_namespace: str) -> str:
    """Returns what the record calls a NodeFeature, which leaves out the Node's own name."""
    return WORKER if (namespace, name) == (nfd_namespace, node) else f"{namespace}/{name.replace(node, '%')}"


def listed_in(annotations: Mapping[str, str], instance: str, suffix: str) -> list[str]:
    return [entry for entry in annotations.get(annotation_name(instance, suffix), "").split(",") if entry]


def instances_with_records(annotations: Mapping[str, str]) -> set[str]:
    """Returns the values of -instance with which masters have left a record on the Node, in either format."""
    suffixes = annotation_name(""), annotation_name("", "holds")
    named = (name.removesuffix(suffix) for name in annotations for suffix in suffixes if name.endswith(suffix))
    return {prefix.removesuffix(".") for prefix in named}


def record_of(metadata: ObjectMeta, instance: str, nfd_namespace: str) -> Record:
    """Returns the Node's record. For one that is new, or comes from NFD or version 0.1, it returns what is known."""
    annotations = metadata.annotations
    if (text := annotations.get(annotation_name(instance))) and (stored := decode(text)):
        return stored
    owned = list(output_ids(owned_keys(annotations, instance)))
    record = Record(awaited={WORKER: "start"} if owned else {})
    for key in listed_in(annotations, instance, "sources"):
        namespace, _, name = key.partition("/")
        record.awaited[name_in_record(namespace, name, metadata.name, nfd_namespace)] = "feature_lost"
    entries = []
    for listed in listed_in(annotations, instance, "baselines"):
        baseline, _, taint = listed.partition("=")
        entries.append(Entry(Source("NodeBaseline", baseline), fingerprint(("taint", taint))))
    for hold in _earlier_holds(annotations, instance):
        patterns = KeyPatterns(output_ids(hold.keys))
        if hold.reason == "budget":
            record.held.update(dict.fromkeys(map(fingerprint, patterns), "budget"))
        elif hold.reason == "broken_rule":
            source = Source("NodeFeatureRule", hold.source)
            entries += (Entry(source, fingerprint(output)) for output in owned if output in patterns)
        elif hold.reason == "crd_deleted":
            record.crds.update(("NodeFeature", "NodeFeatureRule"))
    return msgspec.structs.replace(record, groups=grouped(entries))


def _earlier_holds(annotations: Mapping[str, str], instance: str) -> list[_EarlierHold]:
    if text := annotations.get(annotation_name(instance, "holds")):
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(text, type=list[_EarlierHold])
    return []
