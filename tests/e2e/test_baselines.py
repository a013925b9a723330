"""NodeBaselines and the history, from a worker's host to the Node, on a real API server."""

from nfd.api.names import BASELINE_CONDITION, NODE_BASELINES, NODES
from tests.e2e.rig import NFD_MASTER_ROLE, eventually
from tests.hardware.samples import FOUR_GPUS, GPUS, PASSTHROUGH, TAINT, baseline
from tests.hosts import SERVER, function, write_tree

READY = {"type": "Ready", "status": "True", "reason": "KubeletReady"}


def conditions(cluster, name="n1"):
    return {each["type"]: each for each in cluster.get(f"{NODES}/{name}")["status"].get("conditions", [])}


def events(cluster, reason):
    return [each["message"] for each in cluster.get(f"/api/v1/events?fieldSelector=reason={reason}")["items"]]


def test_a_baseline_follows_the_hardware_and_leaves_all_else_alone(cluster, rig, proxy, tmp_path):
    def state():
        return conditions(cluster).get(BASELINE_CONDITION, {}).get("status"), rig.marks("n1").get("taint off-baseline")

    def publish():
        worker = cluster.start("nfd-worker", "-config=", "-oneshot", f"-host-root={tmp_path}", env={"NODE_NAME": "n1"})
        assert worker.process.wait(60) == 0

    write_tree(tmp_path, SERVER)
    for address in GPUS:
        write_tree(tmp_path, function(address, "0302", "0a11", "0001", "rocket"))
    rig.node("n1", "other")
    cluster.patch(f"{NODES}/n1", {"metadata": {"labels": {"pool": "a"}}})
    ready = cluster.patch(f"{NODES}/n1/status", {"status": {"conditions": [READY]}})["status"]["conditions"]
    cluster.put(NODE_BASELINES, baseline(FOUR_GPUS, PASSTHROUGH, taint=TAINT))
    first = rig.master()
    eventually(state, ("Unknown", None))
    publish()
    eventually(state, ("True", None))

    (tmp_path / f"sys/bus/pci/devices/{GPUS[1]}").rename(tmp_path / "link")
    publish()
    eventually(state, ("False", "NoSchedule"))
    lost = f"lost the Acme Accelerators Rocket 80GB at {GPUS[1]}"
    assert (
        f'"rockets" is not met: "four GPUs": expected 4, found 3: {lost}'
        in conditions(cluster)[BASELINE_CONDITION]["message"]
    )
    eventually(
        lambda: [lost in each and each.endswith("and is tainted") for each in events(cluster, "HardwareChanged")],
        [True],
    )
    eventually(
        lambda: cluster.kubectl("get", "nodebaselines", "--no-headers").split()[:5],
        ["rockets", "True", "1", "1", '["n1"]'],
    )

    first.process.terminate()
    first.process.wait(30)
    second = rig.master(kubeconfig=proxy.kubeconfig())
    rig.settle()
    assert not [target for _, target in proxy.seen if target.startswith(f"{NODES}/n1")]
    (tmp_path / "link").rename(tmp_path / f"sys/bus/pci/devices/{GPUS[1]}")
    publish()
    eventually(state, ("True", None))
    eventually(lambda: sorted(each.split()[1] for each in events(cluster, "HardwareChanged")), ["gained", "lost"])
    assert (conditions(cluster)["Ready"], conditions(cluster, "other")) == (ready[0], {})
    assert "cannot record Events" not in second.log

    second.process.terminate()
    second.process.wait(30)
    assert cluster.start("nfd-master", "-config=", "-prune").process.wait(60) == 0
    assert list(conditions(cluster).values()) == ready


def test_without_the_permission_the_master_runs_as_before(cluster, rig):
    rig.node("n1")
    cluster.put(NODE_BASELINES, baseline(nodeSelector=None))
    master = rig.master(kubeconfig=cluster.account("nfd-master", NFD_MASTER_ROLE))
    rig.feature("n1", {"a": "b"})
    rig.expect("n1", {"label a": "b"})
    assert conditions(cluster) == {} and master.log.count("NodeBaselines cannot be read") == 1
