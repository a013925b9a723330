import contextlib
import json

import pytest

from nfd.api.workloads import Need
from nfd.reader.dump import DumpReader
from nfd.reader.workloads import WorkloadReader

VERSIONS = {"Pod": "v1", "Job": "batch/v1", "CronJob": "batch/v1", "RuntimeClass": "node.k8s.io/v1"}


def an(kind, name, **fields):
    return {"apiVersion": VERSIONS.get(kind, "apps/v1"), "kind": kind, "metadata": {"name": name}, **fields}


@pytest.fixture
def read(tmp_path):
    with contextlib.ExitStack() as stack:

        def read(*items):
            path = tmp_path / "dump.json"
            path.write_text(json.dumps({"kind": "List", "items": items}))
            return WorkloadReader(stack.enter_context(contextlib.closing(DumpReader([str(path)], lambda _: None))))

        yield read


def test_everything_that_has_or_can_make_a_pod_is_read(read):
    workloads = read(
        an("DaemonSet", "agent"),
        an("Deployment", "off", spec={"replicas": 0}),
        an("StatefulSet", "on", spec={"replicas": 2}),
        an("Job", "done", status={"conditions": [{"type": "Complete", "status": "True"}]}),
        an("Job", "queued", spec={"suspend": True}),
        an("CronJob", "nightly", spec={"jobTemplate": {"spec": {}}}),
        an("Pod", "ended", status={"phase": "Failed"}),
        an("Pod", "pending", status={"phase": "Pending"}),
    )
    idle = {workload.name: workload.is_idle for workload in workloads}
    assert idle == {"agent": False, "off": True, "on": False, "queued": True, "nightly": True, "pending": False}


def test_a_template_needs_what_its_runtime_class_adds(read):
    terms = [{"matchExpressions": [{"key": "a.io/cores", "operator": "Gt", "values": ["8"]}]}]
    pod = {
        "runtimeClassName": "kata",
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}},
        "containers": [{"resources": {"limits": {"cpu": 1, "a.io/gpu": 2}}}],
    }
    workloads = read(
        an("RuntimeClass", "kata", overhead={"podFixed": {"a.io/id": "1"}}, scheduling={"nodeSelector": {"vm": "y"}}),
        an("CronJob", "nightly", spec={"jobTemplate": {"spec": {"template": {"spec": pod}}}}),
    )
    [cron_job] = workloads.templates()
    assert cron_job.placement.needs() == [
        Need("label", "vm", "In", ("y",)),
        Need("label", "a.io/cores", "Gt", ("8",)),
        Need("extendedResource", "a.io/id", "Requests", ("1",)),
        Need("extendedResource", "a.io/gpu", "Requests", ("2",)),
    ]


def test_a_dump_without_pods_is_noted_once(read):
    workloads = read(an("DaemonSet", "agent"))
    assert len([*workloads, *workloads]) == 2
    assert [note.partition(":")[0] for note in workloads.notes] == ["Pods are not checked"]
