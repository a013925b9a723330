"""The fields of pods and their workloads that the commands read: placement, command lines and mounted ConfigMaps."""

import msgspec

from nfd.api.meta import PartialObjectMetadata
from nfd.api.workloads import Affinity, Resources, Toleration


class EnvVar(msgspec.Struct):
    name: str = ""
    value: str | None = None


class VolumeMount(msgspec.Struct, rename="camel"):
    name: str = ""
    mount_path: str = ""
    sub_path: str = ""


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
