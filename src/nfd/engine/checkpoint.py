"""The guard annotations keep on a Node what the next leader could not derive again, so that holds outlast a restart.

`guard-sources` lists the NodeFeatures that pods own and that the next leader must wait for. `guard-holds` has the
holds, as JSON. `guard-approved` is written by `nfd holds approve`, and lists the keys that may pass the budget.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from nfd.engine import ownership
from nfd.engine.dependencies import dependent_keys
from nfd.engine.desired import DesiredState
from nfd.engine.holds import Hold, HoldReason
from nfd.engine.inputs import NodeInputs
from nfd.engine.outputs import OUTPUT_KINDS, KeyPatterns, OutputId, OutputKind, output_ids

MAX_BYTES = 8 * 1024  # For each of the master's two annotations.


class StoredHold(msgspec.Struct, omit_defaults=True):
    reason: HoldReason
    source: str = ""
    keys: dict[OutputKind, list[str]] = {}


def annotation_name(instance: str, suffix: str) -> str:
    return f"{ownership.namespace_of(instance)}/guard-{suffix}"


def stored_holds(annotations: Mapping[str, str], instance: str) -> list[StoredHold]:
    """Returns the Node's stored holds. A damaged annotation counts as empty, and the next write replaces it."""
    if not (text := annotations.get(annotation_name(instance, "holds"))):
        return []
    try:
        return msgspec.json.decode(text, type=list[StoredHold])
    except msgspec.DecodeError:
        return []


def approved_keys(annotations: Mapping[str, str], instance: str) -> KeyPatterns:
    return KeyPatterns((kind, key) for key in _listed(annotations, instance, "approved") for kind in OUTPUT_KINDS)


def stored_sources(annotations: Mapping[str, str], instance: str) -> set[str]:
    return set(_listed(annotations, instance, "sources"))


def guard_annotations(inputs: NodeInputs, desired: DesiredState, holds: Sequence[Hold]) -> dict[str, str | None]:
    """Returns the master's two guard annotations for a Node with these lasting holds. None means no annotation."""
    sources = ",".join(sorted(set(_sources(inputs, desired, holds))))
    keys: dict[tuple[HoldReason, str], set[OutputId]] = (
        {("crd_deleted", ""): set()} if inputs.health.is_crd_deleted else {}
    )
    for hold in holds:
        if hold.since is None:
            keys.setdefault((hold.reason, hold.source), set()).update(hold.keys)
    lacks_features = inputs.health.is_crd_deleted or any(hold.reason in ("start", "feature_lost") for hold in holds)
    for rule in inputs.active.on_last_valid_revision:
        given = [outputs for origin, outputs in desired.candidates if origin is rule]
        if given or lacks_features:
            possible = set(rule.effective.possible_keys)
            dependent = set(dependent_keys(inputs.active.rules, {rule})) - possible
            own = output_ids(given[0]) if given else possible
            keys.setdefault(("broken_rule", rule.object_name), set()).update(own, dependent)
    text = _encode(keys) if keys else ""
    if len(text) > MAX_BYTES:
        text = _encode({hold: {(kind, "*") for kind, _ in outputs} for hold, outputs in keys.items()})
    texts = {"sources": sources, "holds": text}
    instance = inputs.settings.instance
    return {
        annotation_name(instance, name): text if 0 < len(text) <= MAX_BYTES else None for name, text in texts.items()
    }


def _sources(inputs: NodeInputs, desired: DesiredState, holds: Iterable[Hold]) -> Iterator[str]:
    yield from (hold.source for hold in holds if hold.reason == "feature_lost")
    if inputs.settings.config.safety.grace_period <= 0:
        return
    for each in inputs.features.objects:
        if not each.is_pod_owned:
            continue
        # A new leader waits for the worker's object anyway, but only on a Node that has outputs.
        is_lost = inputs.live_features is not None and each not in inputs.live_features.objects
        if not each.is_from_worker(inputs.settings.namespace) or (is_lost and not any(desired.outputs.values())):
            yield each.key


def _encode(keys: Mapping[tuple[HoldReason, str], Iterable[OutputId]]) -> str:
    stored = [StoredHold(*hold) for hold in sorted(keys)]
    for each in stored:
        for kind, key in sorted(keys[each.reason, each.source]):
            each.keys.setdefault(kind, []).append(key)
    return msgspec.json.encode(stored).decode()


def _listed(annotations: Mapping[str, str], instance: str, suffix: str) -> list[str]:
    return [each for each in annotations.get(annotation_name(instance, suffix), "").split(",") if each]
