"""The worker's node and pod, which determine the name and the owners of its NodeFeature."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote as url_quote

import msgspec

from nfd import VERSION
from nfd.api import names
from nfd.api.meta import ObjectMeta, OwnerReference, PartialObjectMetadata
from nfd.daemon import log
from nfd.discovery.text import valid_utf8
from nfd.formats.errors import UserError, quote
from nfd.formats.names import is_dns_subdomain
from nfd.kube.client import Client, metadata_only
from nfd.kube.config import own_namespace
from nfd.kube.errors import ApiError


@dataclass(frozen=True)
class Identity:
    node: str
    namespace: str = ""
    pod: str = ""
    pod_uid: str = ""

    def metadata(self, owners: Sequence[OwnerReference] = ()) -> ObjectMeta:
        annotations = {names.WORKER_VERSION_ANNOTATION: VERSION}
        if self.pod_uid:
            annotations[names.WORKER_POD_UID_ANNOTATION] = self.pod_uid
        if owners:
            # The garbage collector removes an owner that is gone, and the master must know that there was one.
            annotations[names.WORKER_OWNERS_ANNOTATION] = ",".join(_KINDS[owner.kind] for owner in owners)
        labels = {names.NODE_NAME_LABEL: self.node}
        return ObjectMeta(self.node, self.namespace, labels=labels, annotations=annotations, owner_references=[*owners])


def from_environment() -> Identity:
    node, pod, pod_uid = (valid_utf8(os.environ.get(name, "")) for name in ("NODE_NAME", "POD_NAME", "POD_UID"))
    if not node:
        raise UserError("NODE_NAME is not set, and the NodeFeature is named after it")
    if len(node) > 63 or not is_dns_subdomain(node):
        raise UserError(f"NODE_NAME {quote(node)} must be a lower-case DNS name that fits in a label (63 characters)")
    if not is_dns_subdomain(namespace := own_namespace()):
        raise UserError(f"not running in a pod, and KUBERNETES_NAMESPACE is {quote(namespace)}; set it to a namespace")
    return Identity(node, namespace, pod, pod_uid)


async def find_owners(client: Client, identity: Identity, kinds: Sequence[str]) -> list[OwnerReference]:
    owners = []
    if "node" in kinds:
        node = await _metadata(client, f"{names.NODES}/{identity.node}")
        owners.append(OwnerReference("v1", "Node", node.name, node.uid))
    if "pod" in kinds and identity.pod and identity.pod_uid:
        owners.append(OwnerReference("v1", "Pod", identity.pod, identity.pod_uid))
    if "ds" in kinds and identity.pod:
        pod = await _metadata(client, f"{names.NAMESPACES}/{identity.namespace}/pods/{url_quote(identity.pod, '')}")
        sets = [owner for owner in pod.owner_references if (owner.api_version, owner.kind) == ("apps/v1", "DaemonSet")]
        if len(sets) > 1:
            raise UserError(f"the Pod {quote(identity.pod)} belongs to {len(sets)} DaemonSets, and may belong to one")
        owners += sets
    found = {_KINDS[owner.kind] for owner in owners}
    for kind in (kind for kind in kinds if kind not in found):
        log.info("leaving out an owner of the NodeFeature", owner=kind, needs=_NEEDS[kind])
    # Blocking an owner's deletion needs a permission on that owner, which the worker's role lacks.
    return [msgspec.structs.replace(owner, block_owner_deletion=False) for owner in owners]


_KINDS = {"Node": "node", "Pod": "pod", "DaemonSet": "ds"}
_NEEDS = {"pod": "POD_NAME and POD_UID", "ds": "POD_NAME, naming a Pod of a DaemonSet"}


async def _metadata(client: Client, path: str) -> ObjectMeta:
    content = await client.request("GET", path, accept=metadata_only("PartialObjectMetadata"))
    try:
        return msgspec.json.decode(content, type=PartialObjectMetadata).metadata
    except msgspec.DecodeError as error:
        raise ApiError(0, f"the reply of {client.server} for {path} is not an object: {error}") from None
