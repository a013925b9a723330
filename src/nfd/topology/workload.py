"""Reads a pod's resource requests from the manifest of a Pod or of a workload with a pod template."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Annotated

import msgspec

from nfd.formats import yaml
from nfd.formats.binding import Note, Read, bind, describe
from nfd.formats.errors import FormatError, InputError, printable, quote
from nfd.formats.quantity import parse_quantity

GUARANTEED, BURSTABLE, BEST_EFFORT = "Guaranteed", "Burstable", "BestEffort"

Requests = Mapping[str, Fraction]

_SPEC_PATHS = {"Pod": "spec", "PodTemplate": "template.spec", "CronJob": "spec.jobTemplate.spec.template.spec"}
_TEMPLATE_SPEC_PATH = "spec.template.spec"
_WORKLOADS = {"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", *_SPEC_PATHS}


@dataclass(frozen=True)
class Container:
    name: str
    requests: Requests
    is_sidecar: bool = False


@dataclass(frozen=True)
class Workload:
    kind: str
    name: str
    qos: str
    containers: list[Container]
    init_containers: list[Container] = field(default_factory=list)
    overhead: Requests = field(default_factory=dict)
    runtime_class: str = ""
    pod_level_requests: Requests = field(default_factory=dict)


def _read_amount(tree: yaml.Tree) -> Fraction:
    if not isinstance(tree, yaml.Scalar):
        raise FormatError(f"expected a quantity, such as 2, 1500m or 4Gi, found {describe(tree)}")
    # The text of a number keeps only seven digits of a float.
    amount = parse_quantity(str(tree.value) if isinstance(tree.value, float) else tree.text)
    if amount < 0:
        raise FormatError(f"{tree.written} is negative")
    return amount


_Amounts = dict[str, Annotated[Fraction, Read(_read_amount)]]


class _Resources(msgspec.Struct):
    requests: _Amounts = {}
    limits: _Amounts = {}
    claims: yaml.Tree | None = None

    def defaulted(self) -> Requests:
        """Returns the requests as the API server defaults them: a missing request equals the limit."""
        return self.limits | self.requests

    def qos(self) -> str:
        pairs = [(self.defaulted().get(name), self.limits.get(name)) for name in ("cpu", "memory")]
        if not any(request or limit for request, limit in pairs):
            return BEST_EFFORT
        return GUARANTEED if all(limit and request == limit for request, limit in pairs) else BURSTABLE


class _Container(msgspec.Struct, rename="camel"):
    name: str = ""
    restart_policy: str = ""
    resources: _Resources = msgspec.field(default_factory=_Resources)


class _Spec(msgspec.Struct, rename="camel"):
    containers: list[_Container] = []
    init_containers: list[_Container] = []
    overhead: _Amounts = {}
    runtime_class_name: str = ""
    resources: _Resources = msgspec.field(default_factory=_Resources)

    def pod_level(self) -> _Resources:
        """Returns the pod's own resources. Given limits, the API server fills in requests from the containers."""
        if not self.resources.limits:
            return self.resources
        totals = {name: total for name in ("cpu", "memory") if (total := self._total_request(name)) is not None}
        return _Resources(totals | self.resources.requests, self.resources.limits)

    def _total_request(self, name: str) -> Fraction | None:
        """Returns the most that the containers request at one time, or None if none of them names the resource."""
        if not any(name in each.resources.defaulted() for each in self.containers + self.init_containers):
            return None
        sidecars = peak = Fraction()
        for each in self.init_containers:
            running = sidecars + each.resources.defaulted().get(name, 0)
            peak = max(peak, running)
            if each.restart_policy == "Always":
                sidecars = running
        return max(peak, sidecars + sum(each.resources.defaulted().get(name, 0) for each in self.containers))

    def qos(self) -> str:
        if (pod_level := self.pod_level().qos()) != BEST_EFFORT:
            return pod_level
        classes = {each.resources.qos() for each in self.containers + self.init_containers}
        return classes.pop() if len(classes) == 1 else BURSTABLE


def only_workload(objects: list[yaml.Mapping], source: str) -> Workload:
    """Returns the only Pod or workload among the objects. Others, such as Services, are ignored."""
    workloads = [tree for tree in objects if tree.text_of("kind") in _WORKLOADS or _at(tree, _TEMPLATE_SPEC_PATH)]
    if not workloads:
        found = f"kind: {quote(objects[0].text_of('kind'))}" if objects else "no object"
        raise InputError(source, f"expected a Pod, or a workload such as a Deployment or a Job, found {found}")
    if len(workloads) > 1:
        first, second = (f"{printable(each.text_of('kind'))} {quote(_name(each))}" for each in workloads[:2])
        raise workloads[1].error(f"{second} follows {first}, but only one workload can be tried at a time")
    return _workload(workloads[0])


def _workload(tree: yaml.Mapping) -> Workload:
    kind = tree.text_of("kind")
    path = _SPEC_PATHS.get(kind, _TEMPLATE_SPEC_PATH)
    notes: list[Note] = []
    spec = bind(found, _Spec, notes=notes, path=path) if (found := _at(tree, path)) else _Spec()
    for note in notes:
        _reject_typo(note)
    if not spec.containers:
        raise tree.error(f"{path}.containers is missing or empty")
    apps = [Container(each.name, each.resources.defaulted()) for each in spec.containers]
    inits = [Container(c.name, c.resources.defaulted(), c.restart_policy == "Always") for c in spec.init_containers]
    qos = _text_at(tree, "status.qosClass") or spec.qos()
    return Workload(
        kind, _name(tree), qos, apps, inits, spec.overhead, spec.runtime_class_name, spec.pod_level().defaulted()
    )


def _reject_typo(note: Note) -> None:
    """Rejects a typo in a pod's resources, with which it would seem to fit anywhere. Other unknown keys are ignored."""
    parent, _, key = note.path.rpartition(".")
    is_misplaced = key in ("limits", "requests", "resource")
    if note.kind == "unknown" and (parent.endswith(".resources") or is_misplaced):
        raise note.tree.error(note.message + (f"; did you mean {quote(note.suggestion)}?" if note.suggestion else ""))


def _name(tree: yaml.Tree) -> str:
    return _text_at(tree, "metadata.name") or _text_at(tree, "metadata.generateName")


def _text_at(tree: yaml.Tree, path: str) -> str:
    return found.text if isinstance(found := _at(tree, path), yaml.Scalar) else ""


def _at(tree: yaml.Tree | None, path: str) -> yaml.Tree | None:
    for key in path.split("."):
        tree = tree.get(key) if isinstance(tree, yaml.Mapping) else None
    return tree
