"""Determines the cluster's platform and version, from the command line or by detection."""

import re
from dataclasses import dataclass

from nfd.api.names import CONTROL_PLANE_LABELS
from nfd.deployer.cluster import Cluster
from nfd.formats.errors import FormatError, UserError, quote
from nfd.kube.errors import ApiError

KUBERNETES, OPENSHIFT, HYPERSHIFT = "Kubernetes", "OpenShift", "HyperShift"
CONTROL_PLANE_LABEL, OLD_CONTROL_PLANE_LABEL = CONTROL_PLANE_LABELS

_OPENSHIFT_CONFIG = "/apis/config.openshift.io/v1"
_VERSION = re.compile(r"v?([0-9]{1,9})\.([0-9]{1,9})(?:\.[0-9]+)?(?:[-+][-+.\w]*)?")


@dataclass(frozen=True)
class Platform:
    kind: str
    version: str

    @property
    def kubernetes_release(self) -> tuple[int, int]:
        major, minor = release(self.version)
        return (1, minor + 13) if self.kind != KUBERNETES and major == 4 else (major, minor)  # 4.21 has 1.34.


def release(version: str) -> tuple[int, int]:
    """Returns the major and minor version, ignoring a distribution's suffix."""
    if not (found := _VERSION.match(version)):
        raise FormatError(f"{quote(version)} is not a version, such as v1.34 or 4.18.3")
    return int(found[1]), int(found[2])


def parse_platform(text: str) -> Platform:
    kinds = {kind.lower(): kind for kind in (KUBERNETES, OPENSHIFT, HYPERSHIFT)}
    kind, colon, version = text.partition(":")
    if not colon or kind.lower() not in kinds or not _VERSION.fullmatch(version):
        expected = f"KIND:VERSION, such as kubernetes:v1.34; the kinds are {', '.join(kinds)}"
        raise FormatError(f"unsupported platform spec: {quote(text)}; expected {expected}")
    return Platform(kinds[kind.lower()], version)


async def detect(cluster: Cluster) -> Platform:
    try:
        kind = await _detect_kind(cluster)
    except ApiError as error:
        raise UserError(f"cannot autodetect the platform, and no platform given: {error}") from None
    try:
        version = await (server_version(cluster) if kind == KUBERNETES else _openshift_version(cluster))
    except UserError as error:
        raise UserError(f"cannot autodetect the platform version, and no version given: {error}") from None
    return Platform(kind, version)


async def server_version(cluster: Cluster) -> str:
    return str((await cluster.read("/version"))["gitVersion"])


async def count_control_plane_nodes(cluster: Cluster) -> int:
    return len(await cluster.node_names(f"{CONTROL_PLANE_LABEL}="))


async def _detect_kind(cluster: Cluster) -> str:
    if not await cluster.items(f"{_OPENSHIFT_CONFIG}/clusterversions"):
        return KUBERNETES
    infrastructure = await cluster.read(f"{_OPENSHIFT_CONFIG}/infrastructures/cluster")
    return HYPERSHIFT if infrastructure.get("status", {}).get("controlPlaneTopology") == "External" else OPENSHIFT


async def _openshift_version(cluster: Cluster) -> str:
    operator = await cluster.read(f"{_OPENSHIFT_CONFIG}/clusteroperators/openshift-apiserver")
    if not (versions := operator.get("status", {}).get("versions")):
        raise UserError("the cluster operator openshift-apiserver reports no version")
    return str(versions[0]["version"])
