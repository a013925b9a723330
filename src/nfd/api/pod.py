"""The fields of pods and their workloads that the commands read: placement, command lines and mounted ConfigMaps."""

from typing import Any

import msgspec

from nfd.api.meta import PartialObjectMetadata
from nfd.formats.selector import Requirement


class NodeSelectorTerm(msgspec.Struct, rename="camel"):
    match_expressions: list[Requirement] = []
    match_fields: list[Requirement] = []


class NodeSelector(msgspec.Struct, rename="camel"):
    node_selector_terms: list[NodeSelectorTerm] = []


class NodeAffinity(msgspec.Struct):
    required: NodeSelector | None = msgspec.field(default=None, name="requiredDuringSchedulingIgnoredDuringExecution")


class Affinity(msgspec.Struct, rename="camel"):
    node_affinity: NodeAffinity | None = None


class Toleration(msgspec.Struct, rename="camel"):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None


class EnvVar(msgspec.Struct):
    name: str = ""
    value: str | None = None


class VolumeMount(msgspec.Struct, rename="camel"):
    name: str = ""
    mount_path: str = ""
    sub_path: str = ""


class Resources(msgspec.Struct):
    limits: dict[str, Any] = {}
    requests: dict[str, Any] = {}


class Container(msgspec.Struct, rename="camel"):
    command: list[str] = []
    args: list[str] = []
    env: list[EnvVar] = []
    volume_mounts: list[VolumeMount] = []
    resources: Resources = msgspec.field(default_factory=Resources)


class KeyToPath(msgspec.Struct):
    key: str = ""
    path: str = ""


class ConfigMapVolume(msgspec.Struct):
    name: str = ""
    items: list[KeyToPath] = []


class Volume(msgspec.Struct, rename="camel"):
    name: str = ""
    config_map: ConfigMapVolume | None = None


class PodSpec(msgspec.Struct, rename="camel"):
    """The spec of a Pod, or with `template` that of a Deployment or DaemonSet."""

    node_name: str = ""
    node_selector: dict[str, str] = {}
    affinity: Affinity | None = None
    tolerations: list[Toleration] = []
    init_containers: list[Container] = []
    containers: list[Container] = []
    volumes: list[Volume] = []
    template: "Pod | None" = None


class PodStatus(msgspec.Struct):
    phase: str = ""


class Pod(PartialObjectMetadata):
    spec: PodSpec = msgspec.field(default_factory=PodSpec)
    status: PodStatus = msgspec.field(default_factory=PodStatus)


class ConfigMap(PartialObjectMetadata):
    data: dict[str, str] = {}


class Overhead(msgspec.Struct, rename="camel"):
    pod_fixed: dict[str, str | float] = {}


class RuntimeClass(PartialObjectMetadata):
    overhead: Overhead = msgspec.field(default_factory=Overhead)
