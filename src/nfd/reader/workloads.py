"""Reads the workloads of a cluster or a dump. Nothing is read until it is asked for."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import msgspec

from nfd.api.workloads import PodObject, RuntimeClass, TemplateObject, Workload
from nfd.engine.holds.usage import WorkloadKind, Workloads
from nfd.reader.reader import (
    DAEMON_SETS,
    DEPLOYMENTS,
    PODS,
    RUNTIME_CLASSES,
    ClusterReader,
    Forbidden,
    KindMissing,
    ResourceType,
)

T = TypeVar("T")

_WITH_TEMPLATES = (
    DAEMON_SETS,
    DEPLOYMENTS,
    ResourceType("StatefulSet", "/apis/apps/v1/statefulsets"),
    ResourceType("Job", "/apis/batch/v1/jobs"),
    ResourceType("CronJob", "/apis/batch/v1/cronjobs"),
)


class WorkloadReader:
    def __init__(self, cluster: ClusterReader, *, must_read: bool = False) -> None:
        """Unless `must_read`, what the user may not read counts as empty, and leaves a note."""
        self.notes: list[str] = []
        self._cluster = cluster
        self._must_read = must_read

    def __iter__(self) -> Iterator[Workload]:
        """Yields every workload, the templates first. Each pass reads them again, and keeps none."""
        yield from self.templates()
        yield from self.pods()

    def templates(self, *kinds: str) -> Iterator[Workload]:
        """Yields what can still make pods, by default of all kinds, with what its RuntimeClass would add to them."""
        for resource in _WITH_TEMPLATES:
            if kinds and resource.kind not in kinds:
                continue
            for found in self._objects(resource, TemplateObject):
                if not found.has_finished:
                    yield self._admitted(found.workload(resource.kind))

    def pods(self) -> Iterator[Workload]:
        """Yields the pods that have not finished. One that waits for a Node has no `placement.node_name`."""
        return (pod.workload() for pod in self._objects(PODS, PodObject) if not pod.has_finished)

    @functools.cached_property
    def daemon_sets(self) -> Sequence[Workload]:
        """Returns the DaemonSets as the master sees them, which does not read RuntimeClasses."""
        return [found.workload("DaemonSet") for found in self._objects(DAEMON_SETS, TemplateObject)]

    def pods_on(self, node: str) -> list[Workload]:
        """Returns the pods on a Node that have not finished."""
        return [msgspec.msgpack.decode(packed, type=Workload) for packed in self._packed_pods.get(node, ())]

    def add(self, known: Workloads, kind: WorkloadKind, node: str) -> Workloads:
        """Returns the workloads of a Node with those of one more kind."""
        return {**known, kind: self.pods_on(node) if kind == "Pod" else self.daemon_sets}

    @functools.cached_property
    def _packed_pods(self) -> Mapping[str, Sequence[bytes]]:
        """Returns the pods by Node. They stay packed, since there may be 100,000."""
        pods = defaultdict(list)
        for pod in self.pods():
            pods[pod.placement.node_name].append(bytes(memoryview(msgspec.msgpack.encode(pod))))
        return pods

    @functools.cached_property
    def _runtime_classes(self) -> Mapping[str, RuntimeClass]:
        return {found.metadata.name: found for found in self._objects(RUNTIME_CLASSES, RuntimeClass)}

    def _admitted(self, template: Workload) -> Workload:
        name = template.placement.runtime_class_name
        if not name or name not in self._runtime_classes:
            return template
        return msgspec.structs.replace(template, placement=self._runtime_classes[name].admit(template.placement))

    def _objects(self, resource: ResourceType, shape: type[T]) -> Iterator[T]:
        try:
            yield from self._cluster.objects(resource, shape)
        except Forbidden as error:
            if self._must_read:
                raise
            self._note(resource, error)
        except KindMissing as error:
            if resource in (PODS, RUNTIME_CLASSES):  # Many clusters have no object of one of the other kinds.
                self._note(resource, error)

    def _note(self, resource: ResourceType, error: Exception) -> None:
        plural = resource.kind + resource.plural[len(resource.kind) :]
        note = f"{plural} are not checked: {error}"
        if note not in self.notes:
            self.notes.append(note)
