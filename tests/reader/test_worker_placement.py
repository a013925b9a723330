import msgspec
import pytest

from nfd.api.node import Node
from nfd.cli.options import open_cluster
from nfd.reader.worker_placement import why_no_worker
from tests.fleet.samples import save

TAINTS = [
    {"key": "a.io/gpu", "value": "true", "effect": "NoSchedule"},
    {"key": "a.io/soft", "effect": "PreferNoSchedule"},
    {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"},
]
NODE = msgspec.convert({"metadata": {"name": "n1", "labels": {"os": "linux"}}, "spec": {"taints": TAINTS}}, Node)
TOLERANT = {"tolerations": [{"key": "a.io/gpu", "operator": "Exists"}]}


def sentences(folder, *specs):
    daemon_sets = [
        {
            "apiVersion": "apps/v1",
            "kind": "DaemonSet",
            "metadata": {"name": f"w{number}", "namespace": "nfd"},
            "spec": {"template": {"spec": spec | {"containers": [{"command": ["nfd-worker"]}]}}},
        }
        for number, spec in enumerate(specs)
    ]
    with open_cluster(None, dumps=[str(save(folder / "dump.json", daemon_sets))]) as cluster:
        return why_no_worker(cluster, NODE, "nfd")


def affinity(*values):
    terms = [{"matchExpressions": [{"key": "os", "operator": "In", "values": [value]}]} for value in values]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return TOLERANT | {"affinity": {"nodeAffinity": required}}


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (
            {"tolerations": [{"key": "a.io/gpu", "value": "yes"}]},
            "it does not tolerate the taint a.io/gpu=true:NoSchedule",
        ),
        (TOLERANT | {"nodeSelector": {"os": "linux", "pool": "a"}}, "its nodeSelector needs pool=a"),
        (affinity("aix", "bsd"), "its node affinity needs os In aix, or os In bsd"),
    ],
)
def test_the_one_obstacle_is_named(spec, cause, tmp_path):
    [sentence] = sentences(tmp_path, spec)
    assert sentence.rpartition(" (see ")[0] == f"The DaemonSet nfd/w0 is kept off n1: {cause}"


def test_nothing_is_said_if_some_daemon_set_may_run_there(tmp_path):
    assert sentences(tmp_path, {}, affinity("aix", "linux")) == []
