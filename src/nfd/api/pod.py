"""The fields of pods and their workloads that the commands read to find a daemon, its settings and its state."""

import msgspec

from nfd.api.meta import PartialObjectMetadata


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
    service_account_name: str = ""
    containers: list[Container] = []
    volumes: list[Volume] = []
    template: "Pod | None" = None


class PodCondition(msgspec.Struct):
    type: str = ""
    status: str = ""


class PodStatus(msgspec.Struct, rename="camel"):
    """The status of a Pod, or with `ready_replicas` that of a Deployment."""

    conditions: list[PodCondition] | None = None
    ready_replicas: int = 0

    @property
    def is_ready(self) -> bool:
        return self.ready_replicas > 0 or PodCondition("Ready", "True") in (self.conditions or ())


class Pod(PartialObjectMetadata):
    spec: PodSpec = msgspec.field(default_factory=PodSpec)
    status: PodStatus = msgspec.field(default_factory=PodStatus)


class ConfigMap(PartialObjectMetadata):
    data: dict[str, str] = {}
