"""Reads the workloads of a cluster or a dump, as the master would list them. Nothing is read until it is asked for."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import msgspec

from nfd.api.workloads import PodObject, TemplateObject, Workload
from nfd.engine.usage import WorkloadKind, Workloads
from nfd.reader.reader import DAEMON_SETS, PODS, ClusterReader, Forbidden, KindMissing, ResourceType

T = TypeVar("T")


class WorkloadReader:
    def __init__(self, cluster: ClusterReader, *, must_read: bool = False) -> None:
        """Unless `must_read`, what the user may not read counts as empty, and leaves a note."""
        self.notes: list[str] = []
        self._cluster = cluster
        self._must_read = must_read

    @functools.cached_property
    def daemon_sets(self) -> Sequence[Workload]:
        return [found.workload("DaemonSet") for found in self._objects(DAEMON_SETS, TemplateObject)]

    def pods_on(self, node: str) -> list[Workload]:
        """Returns the pods on a Node that have not finished."""
        return [msgspec.msgpack.decode(packed, type=Workload) for packed in self._packed_pods.get(node, ())]

    def add(self, known: Workloads, kind: WorkloadKind, node: str) -> Workloads:
        """Returns the workloads of a Node with those of one more kind."""
        if kind == "Pod":
            return Workloads(known.daemon_sets, self.pods_on(node))
        return Workloads(self.daemon_sets, known.pods)

    @functools.cached_property
    def _packed_pods(self) -> Mapping[str, Sequence[bytes]]:
        """Returns the pods by Node. They stay packed, since there may be 100,000."""
        pods = defaultdict(list)
        for pod in self._objects(PODS, PodObject):
            if not pod.has_finished:
                pods[pod.spec.node_name].append(bytes(memoryview(msgspec.msgpack.encode(pod.workload()))))
        return pods

    def _objects(self, resource: ResourceType, shape: type[T]) -> Iterator[T]:
        try:
            yield from self._cluster.objects(resource, shape)
        except Forbidden as error:
            if self._must_read:
                raise
            self.notes.append(f"{resource.kind}s are not checked: {error}")
        except KindMissing as error:
            if resource == PODS:  # A DaemonSet's pods show what it needs, so a dump can do without it.
                self.notes.append(f"Pods are not checked: {error}")
