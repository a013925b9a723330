"""Which pods a change of their Node's labels or taints would hit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import msgspec

from nfd.api.meta import OwnerReference
from nfd.engine.patch import Change
from nfd.formats.selector import Requirement


class _Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    namespace: str = ""
    owner_references: list[OwnerReference] = []


class _Term(msgspec.Struct, rename="camel"):
    match_expressions: list[Requirement] = []
    match_fields: list[Requirement] = []

    def matches(self, node: str, labels: Mapping[str, str]) -> bool:
        """As in the scheduler, an empty term matches nothing."""
        held = [each.matches(labels) for each in self.match_expressions]
        held += (each.matches({"metadata.name": node}) for each in self.match_fields)
        return bool(held) and all(held)


class _Required(msgspec.Struct, rename="camel"):
    node_selector_terms: list[_Term] = []


class _NodeAffinity(msgspec.Struct):
    required: _Required | None = msgspec.field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")


class _Affinity(msgspec.Struct, rename="camel"):
    node_affinity: _NodeAffinity | None = None


class _Toleration(msgspec.Struct, rename="camel"):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None

    def tolerates(self, key: str, value: str) -> bool:
        """A NoExecute taint."""
        applies = self.effect in ("", "NoExecute") and self.key in ("", key)
        return applies and (self.operator == "Exists" or self.value == value)


class _Spec(msgspec.Struct, rename="camel"):
    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: _Affinity | None = None
    tolerations: list[_Toleration] = []


class _Status(msgspec.Struct):
    phase: str = ""


class Pod(msgspec.Struct):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


@dataclass(frozen=True, slots=True)
class Hit:
    namespace: str
    name: str
    node: str
    key: str
    effect: str


def can_hit(change: Change) -> bool:
    return change.kind == "label" or (change.kind == "taint" and _is_new_eviction(change))


def hits_on(pod: Pod, labels: Mapping[str, str], changes: Sequence[Change]) -> Iterator[Hit]:
    """`labels` are those of the pod's Node before the changes."""
    if pod.status.phase in ("Succeeded", "Failed"):
        return
    meta, node = pod.metadata, pod.spec.node_name
    is_daemon = any(owner.kind == "DaemonSet" for owner in meta.owner_references)
    fate = "its DaemonSet deletes it" if is_daemon else "it runs on, but cannot be scheduled here again"
    for key in _unmet_labels(pod.spec, labels, {each.key: each.after for each in changes if each.kind == "label"}):
        yield Hit(meta.namespace, meta.name, node, key, fate)
    for change in changes:
        if change.kind == "taint" and _is_new_eviction(change) and (eviction := _eviction(pod.spec, change)):
            yield Hit(meta.namespace, meta.name, node, change.key, eviction)


def _is_new_eviction(taint: Change) -> bool:
    return taint.key.endswith(":NoExecute") and taint.after is not None


def _eviction(spec: _Spec, taint: Change) -> str | None:
    key = taint.key.rpartition(":")[0]
    first = next((each for each in spec.tolerations if each.tolerates(key, taint.after or "")), None)
    if first is None:
        return "it is evicted"
    return None if first.toleration_seconds is None else f"it is evicted after {max(0, first.toleration_seconds)} s"


def _unmet_labels(spec: _Spec, before: Mapping[str, str], changed: Mapping[str, str | None]) -> list[str]:
    """The changed keys for which the pod no longer fits."""
    unmet = {key for key, value in spec.node_selector.items() if key in changed and before.get(key) == value}
    required = spec.affinity and spec.affinity.node_affinity and spec.affinity.node_affinity.required
    if required and changed:
        after = {key: value for key, value in {**before, **changed}.items() if value is not None}
        terms = required.node_selector_terms
        if not any(term.matches(spec.node_name, after) for term in terms):
            held = (term for term in terms if term.matches(spec.node_name, before))
            unmet |= {each.key for term in held for each in term.match_expressions if not each.matches(after)}
    return sorted(unmet)
