"""The digest of a node's pods, by which the scheduler's cache knows that an object accounts for all that it placed."""

from collections.abc import Iterable

from xxhash import xxh64_hexdigest, xxh64_intdigest

from nfd.topology.kubelet import Pod

_PREFIX = "pfp0v001"


def fingerprint(pods: Iterable[Pod]) -> str:
    hashes = sorted(xxh64_intdigest(pod.name.encode(), seed=xxh64_intdigest(pod.namespace.encode())) for pod in pods)
    return _PREFIX + xxh64_hexdigest(b"".join(each.to_bytes(8, "little") for each in hashes))
