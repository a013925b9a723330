"""Reads the guard annotations of a Node: its record, a person's approval, and what version 0.1 wrote instead."""

import contextlib
from collections.abc import Mapping

import msgspec

from nfd.api.meta import ObjectMeta
from nfd.engine import record
from nfd.engine.outputs import OUTPUT_KINDS, KeyPatterns, OutputKind, output_ids
from nfd.engine.ownership import owned_keys
from nfd.engine.record import WORKER, Keys, Record, Source, annotation_name, fingerprint

_EARLIER_FORMAT = "holds", "sources", "baselines"


class _EarlierHold(msgspec.Struct):
    reason: str
    source: str = ""
    keys: dict[OutputKind, list[str]] = {}


def name_in_record(namespace: str, name: str, node: str) -> str:
    """Returns the name of a NodeFeature other than the worker's, without the Node's own name."""
    return f"{namespace}/{name.replace(node, '%') if node else name}"


def record_of(metadata: ObjectMeta, instance: str, namespace: str) -> Record:
    text = metadata.annotations.get(annotation_name(instance))
    stored = record.decode(text) if text else None
    return stored or _first_record(metadata, instance, namespace)


def _first_record(metadata: ObjectMeta, instance: str, namespace: str) -> Record:
    """Returns what is known about a Node that has no record: it is new, or comes from NFD or from version 0.1."""
    annotations = metadata.annotations
    owned = list(output_ids(owned_keys(annotations, instance)))
    sources: dict[Source, Keys] = {}
    awaited = {WORKER: "start"} if owned else {}
    held: dict[str, str] = {}
    for key in _listed(annotations, instance, "sources"):
        its_namespace, _, name = key.partition("/")
        is_worker = (its_namespace, name) == (namespace, metadata.name)
        awaited[WORKER if is_worker else name_in_record(its_namespace, name, metadata.name)] = "feature_lost"
    for entry in _listed(annotations, instance, "baselines"):
        baseline, _, taint = entry.partition("=")
        sources[Source("NodeBaseline", baseline)] = Keys(frozenset([fingerprint(("taint", taint))]))
    for hold in _earlier_holds(annotations, instance):
        patterns = KeyPatterns(output_ids(hold.keys))
        if hold.reason == "budget":
            held |= dict.fromkeys(map(fingerprint, patterns), "budget")
        elif hold.reason == "broken_rule":
            given = frozenset(fingerprint(output) for output in owned if output in patterns)
            sources[Source("NodeFeatureRule", hold.source)] = Keys(given)
        elif hold.reason == "crd_deleted":
            awaited |= dict.fromkeys(("NodeFeature", "NodeFeatureRule"), "crd_deleted")
    return Record(sources, awaited, held, is_first=True)


def instances_with_records(annotations: Mapping[str, str]) -> set[str]:
    """Returns the values of -instance with which masters have left a record on the Node, in either format."""
    suffixes = annotation_name(""), annotation_name("", "holds")
    named = (name.removesuffix(suffix) for name in annotations for suffix in suffixes if name.endswith(suffix))
    return {prefix.removesuffix(".") for prefix in named}


def earlier_annotations(instance: str) -> list[str]:
    """Returns the names of the annotations that the record replaces."""
    return [annotation_name(instance, suffix) for suffix in _EARLIER_FORMAT]


def approved_keys(annotations: Mapping[str, str], instance: str) -> KeyPatterns:
    """Returns the keys that `nfd holds approve` has let go."""
    return KeyPatterns((kind, key) for key in _listed(annotations, instance, "approved") for kind in OUTPUT_KINDS)


def _earlier_holds(annotations: Mapping[str, str], instance: str) -> list[_EarlierHold]:
    if text := annotations.get(annotation_name(instance, "holds")):
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(text, type=list[_EarlierHold])
    return []


def _listed(annotations: Mapping[str, str], instance: str, suffix: str) -> list[str]:
    text = annotations.get(annotation_name(instance, suffix), "")
    return [entry for entry in text.split(",") if entry]
