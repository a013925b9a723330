import msgspec
import pytest

from nfd.deployer.validation import Kubelet, findings

GOOD = {
    "cpuManagerPolicy": "static",
    "cpuManagerReconcilePeriod": "10s",
    "reservedSystemCPUs": "0",
    "memoryManagerPolicy": "Static",
    "reservedMemory": [{"numaNode": 0}],
    "topologyManagerPolicy": "single-numa-node",
}


def kubelet(**changes):
    return msgspec.convert(GOOD | changes, Kubelet)


def rows(version="v1.34.3", **kubelets):
    return [msgspec.structs.astuple(each) for each in findings(version, kubelets)]


@pytest.mark.parametrize("version", ["v1.21.0", "v1.30.4-eks-a737599", "v1.33.1+k3s1", "v1.34.0-master+$Format:%H$"])
def test_a_good_cluster(version):
    assert rows(version, a=kubelet(), b=kubelet(cpuManagerReconcilePeriod="1s")) == []


def test_every_finding_in_order():
    assert rows("v1.20.1", b=Kubelet(cpu_manager_policy="none", cpu_manager_reconcile_period="90s")) == [
        ("", "cluster", "API Version", "", "1.21", "v1.20.1"),
        ("b", "kubelet", "CPU manager", "policy", "static", "none"),
        ("b", "kubelet", "CPU manager", "reconcile period", "in range [1s, 10s]", "1m30s"),
        ("b", "kubelet", "configuration", "CPU", "reserved some CPU cores", "no reserved CPU cores"),
        ("b", "kubelet", "memory manager", "policy", "Static", ""),
        ("b", "kubelet", "configuration", "memory", "reserved memory blocks", "no reserved memory blocks"),
        ("b", "kubelet", "topology manager", "policy", "single-numa-node", ""),
    ]


def test_an_unreachable_node_is_a_finding_beside_a_good_one():
    assert rows(a=kubelet(), b="timeout") == [
        ("b", "kubelet", "configuration", "", "a readable configuration", "timeout")
    ]


def test_the_wording():
    assert list(map(str, findings("v1.20.1", {"b": kubelet(cpuManagerPolicy="none")}))) == [
        'Incorrect configuration of cluster: component "API Version" setting "": expected "1.21" detected "v1.20.1"',
        'Incorrect configuration of node "b" area "kubelet" component "CPU manager" setting "policy": '
        'expected "static" detected "none"',
    ]
