"""The fields of pods and pod templates that decide where they may run. Decoding skips all others."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from nfd.api.rules import Taint
from nfd.formats.selector import Requirement


class NodeSelectorTerm(msgspec.Struct, rename="camel", omit_defaults=True):
    match_expressions: list[Requirement] = []
    match_fields: list[Requirement] = []

    def matches(self, node: str, labels: Mapping[str, str]) -> bool:
        """Returns whether the Node satisfies the term. As in the scheduler, an empty term matches nothing."""
        return bool(self.match_expressions or self.match_fields) and not self.unmet(node, labels)

    def unmet(self, node: str, labels: Mapping[str, str]) -> list[Requirement]:
        unmet = [requirement for requirement in self.match_expressions if not requirement.matches(labels)]
        unmet += (requirement for requirement in self.match_fields if not requirement.matches({"metadata.name": node}))
        return unmet


class NodeSelector(msgspec.Struct, rename="camel", omit_defaults=True):
    node_selector_terms: list[NodeSelectorTerm] = []


class NodeAffinity(msgspec.Struct):
    required: NodeSelector | None = msgspec.field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")


class Affinity(msgspec.Struct, rename="camel", omit_defaults=True):
    node_affinity: NodeAffinity | None = None


class Toleration(msgspec.Struct, rename="camel", omit_defaults=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None

    def tolerates(self, key: str, value: str, effect: str) -> bool:
        applies = self.effect in ("", effect) and self.key in ("", key)
        return applies and (self.operator == "Exists" or self.value == value)


class Resources(msgspec.Struct, omit_defaults=True):
    limits: dict[str, Any] = {}
    requests: dict[str, Any] = {}


class _Container(msgspec.Struct, rename="camel", omit_defaults=True):
    resources: Resources | None = None
    restart_policy: str = ""


class Need(NamedTuple):
    """One thing that a workload asks of a Node. A `nodeSelector` has the operator "In", and a resource "Requests"."""

    kind: Literal["label", "extendedResource"]
    key: str
    operator: str
    values: tuple[str, ...]


class Placement(msgspec.Struct, rename="camel", omit_defaults=True):
    """What a pod's spec asks of a Node."""

    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: list[Toleration] = []
    init_containers: list[_Container] = []
    containers: list[_Container] = []
    overhead: dict[str, Any] = {}
    runtime_class_name: str = ""

    @property
    def required_terms(self) -> list[NodeSelectorTerm] | None:
        """Returns the alternatives of its required node affinity, if it has one."""
        required = self.affinity and self.affinity.node_affinity and self.affinity.node_affinity.required
        return required.node_selector_terms if required else None

    def matches(self, node: str, labels: Mapping[str, str]) -> bool:
        if any(labels.get(key) != value for key, value in self.node_selector.items()):
            return False
        terms = self.required_terms
        return terms is None or any(term.matches(node, labels) for term in terms)

    def requests(self) -> Iterator[tuple[str, str]]:
        """Yields the resource and the quantity of each request, the overhead included."""
        amounts = [self.overhead]
        for container in (*self.init_containers, *self.containers):
            if container.resources:
                amounts.append(container.resources.limits | container.resources.requests)
        return ((name, str(quantity)) for amount in amounts for name, quantity in amount.items())

    def needs(self) -> list[Need]:
        """Returns the labels that it selects, in any alternative, and the extended resources that it requests."""
        needs = [Need("label", key, "In", (value,)) for key, value in self.node_selector.items()]
        for term in self.required_terms or []:
            for requirement in term.match_expressions:
                needs.append(Need("label", requirement.key, requirement.operator, tuple(requirement.values)))
        for name, quantity in self.requests():
            if "/" in name:  # The kubelet's own resources, such as cpu, have no domain.
                needs.append(Need("extendedResource", name, "Requests", (quantity,)))
        return list(dict.fromkeys(needs))

    def toleration_of(self, key: str, value: str, effect: str) -> Toleration | None:
        return next((toleration for toleration in self.tolerations if toleration.tolerates(key, value, effect)), None)

    def repelling(self, taints: Iterable[Taint]) -> list[Taint]:
        """Returns those of the taints that keep a new pod off their Node."""
        strict = (taint for taint in taints if taint.effect != "PreferNoSchedule")
        return [taint for taint in strict if not self.toleration_of(taint.key, taint.value, taint.effect)]


class Workload(msgspec.Struct, array_like=True):
    """A pod, or an object that makes pods from a template."""

    kind: str
    namespace: str
    name: str
    placement: Placement
    daemon_set: str | None = None
    """The DaemonSet that owns the pod."""
    is_idle: bool = False
    """Whether it is a template that makes no pod now: a CronJob, or one that is suspended or scaled to zero."""

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class _Owner(msgspec.Struct):
    kind: str = ""
    name: str = ""


class _Metadata(msgspec.Struct, rename="camel", omit_defaults=True):
    name: str = ""
    namespace: str = ""
    owner_references: list[_Owner] = []


class _PodStatus(msgspec.Struct):
    phase: str = ""


class PodObject(msgspec.Struct):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    spec: Placement = msgspec.field(default_factory=Placement)
    status: _PodStatus = msgspec.field(default_factory=_PodStatus)

    @property
    def has_finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    def workload(self) -> Workload:
        owners = self.metadata.owner_references
        daemon_set = next((owner.name for owner in owners if owner.kind == "DaemonSet"), None)
        return Workload("Pod", self.metadata.namespace, self.metadata.name, self.spec, daemon_set)


class _Template(msgspec.Struct):
    spec: Placement = msgspec.field(default_factory=Placement)


class _TemplateSpec(msgspec.Struct, rename="camel"):
    template: _Template = msgspec.field(default_factory=_Template)
    job_template: "TemplateObject | None" = None
    replicas: int | None = None
    parallelism: int | None = None
    suspend: bool | None = None


class _Condition(msgspec.Struct):
    type: str = ""
    status: str = ""


class _TemplateStatus(msgspec.Struct):
    conditions: list[_Condition] | None = None


class TemplateObject(msgspec.Struct):
    """An object with a pod template: a DaemonSet, Deployment, StatefulSet, Job or CronJob."""

    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    spec: _TemplateSpec = msgspec.field(default_factory=_TemplateSpec)
    status: _TemplateStatus = msgspec.field(default_factory=_TemplateStatus)

    @property
    def has_finished(self) -> bool:
        """Returns whether it is a Job that will make no more pods."""
        conditions = self.status.conditions or []
        return any(condition.type in ("Complete", "Failed") and condition.status == "True" for condition in conditions)

    def workload(self, kind: str) -> Workload:
        spec = self.spec
        template = spec.job_template.spec.template if spec.job_template else spec.template
        is_idle = bool(spec.job_template or spec.suspend) or 0 in (spec.replicas, spec.parallelism)
        return Workload(kind, self.metadata.namespace, self.metadata.name, template.spec, is_idle=is_idle)


class _Overhead(msgspec.Struct, rename="camel"):
    pod_fixed: dict[str, Any] = {}


class RuntimeClass(msgspec.Struct):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    overhead: _Overhead = msgspec.field(default_factory=_Overhead)
    scheduling: Placement = msgspec.field(default_factory=Placement)

    def admit(self, placement: Placement) -> Placement:
        """Returns the placement with what the API server adds to a new pod of this class."""
        return msgspec.structs.replace(
            placement,
            node_selector=self.scheduling.node_selector | placement.node_selector,
            tolerations=[*placement.tolerations, *self.scheduling.tolerations],
            overhead=placement.overhead or self.overhead.pod_fixed,
        )
