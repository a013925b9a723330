"""Computes the digest by which the scheduler's cache tells that an object accounts for all of a node's pods."""

from collections.abc import Iterable

from xxhash import xxh64_hexdigest, xxh64_intdigest

from nfd.topology.kubelet import Pod, Resources

ALL_PODS, EXCLUSIVE_PODS = "all", "with-exclusive-resources"
METHODS = ALL_PODS, EXCLUSIVE_PODS


def fingerprint(pods: Iterable[Pod], method: str = ALL_PODS) -> str:
    counted = (pod for pod in pods if method == ALL_PODS or any(map(_is_exclusive, pod.containers)))
    return combine(pod_hash(pod.namespace, pod.name) for pod in counted)


def pod_hash(namespace: str, name: str) -> int:
    return xxh64_intdigest(name.encode(), seed=xxh64_intdigest(namespace.encode()))


def combine(hashes: Iterable[int]) -> str:
    """Returns the fingerprint of the pods that have these hashes."""
    return "pfp0v001" + xxh64_hexdigest(b"".join(each.to_bytes(8, "little") for each in sorted(hashes)))


def _is_exclusive(container: Resources) -> bool:
    """Returns whether the container has CPUs of its own, or memory or a device in a NUMA node."""
    nodes = [node for block in container.memory for node in block.nodes]
    nodes += [node for devices in container.devices if devices.ids for node in devices.nodes]
    return bool(container.cpus) or any(node >= 0 for node in nodes)
