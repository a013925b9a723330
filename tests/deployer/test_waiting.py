import pytest

from nfd.deployer.waiting import pod_blocker, rollout_state

TWO_READY = {"desiredNumberScheduled": 2, "numberReady": 2, "observedGeneration": 2}
TWO_AVAILABLE = {"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2, "observedGeneration": 2}


@pytest.mark.parametrize(
    ("kind", "status", "state"),
    [
        ("DaemonSet", {"desiredNumberScheduled": 0}, "its controller has not observed the change"),
        ("DaemonSet", {"desiredNumberScheduled": 0, "observedGeneration": 2}, "no node is to run a pod"),
        ("DaemonSet", TWO_READY | {"observedGeneration": 1}, "its controller has not observed the change"),
        ("DaemonSet", TWO_READY | {"numberReady": 1}, "1 of 2 pods are ready"),
        ("DaemonSet", TWO_READY, "old pods are being replaced"),
        ("DaemonSet", TWO_READY | {"updatedNumberScheduled": 2}, ""),
        ("Deployment", {}, "0 of 2 pods are ready"),
        ("Deployment", TWO_AVAILABLE | {"replicas": 3}, "old pods are being replaced"),
        ("Deployment", TWO_AVAILABLE, ""),
    ],
)
def test_rollout_state(kind, status, state):
    workload = {"kind": kind, "metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status}
    assert rollout_state(workload) == state


@pytest.mark.parametrize(
    ("status", "blocker"),
    [
        (
            {"conditions": [{"type": "PodScheduled", "reason": "Unschedulable", "message": "0/3 nodes"}]},
            "pod a: Unschedulable: 0/3 nodes",
        ),
        ({"containerStatuses": [{"state": {"waiting": {"reason": "ErrImagePull"}}}]}, "pod a: ErrImagePull"),
        ({"conditions": [{"type": "PodScheduled"}], "containerStatuses": [{"state": {"running": {}}}]}, ""),
    ],
)
def test_pod_blocker(status, blocker):
    assert pod_blocker({"metadata": {"name": "a"}, "status": status}) == blocker
