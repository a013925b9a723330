"""Faults and moved cables, from the history to the Events of a real API server."""

from datetime import UTC, datetime

import msgspec

from nfd.api.features import NodeFeature
from nfd.api.names import HISTORY_ANNOTATION, NODE_FEATURES, in_namespace
from nfd.hardware import history
from tests.e2e.rig import eventually
from tests.hardware.trees import CHASSIS, GPU, device
from tests.hosts import write_tree


def events(cluster):
    found = cluster.get("/api/v1/events?fieldSelector=reason=HardwareChanged")["items"]
    return sorted((event["type"], event["message"].rpartition(" at ")[0]) for event in found)


def test_a_new_fault_is_a_warning_and_its_end_and_a_moved_cable_are_not(cluster, rig, tmp_path):
    def publish(uncorrected):
        write_tree(tmp_path, {"sys/devices/system/edac/mc/mc0/ue_count": f"{uncorrected}\n"})
        worker = cluster.start("nfd-worker", "-config=", "-oneshot", f"-host-root={tmp_path}", env={"NODE_NAME": "n1"})
        assert worker.process.wait(60) == 0

    write_tree(tmp_path, CHASSIS | device("00:01.0", GPU))
    rig.node("n1")
    rig.master()
    for uncorrected in (0, 1, 0):
        publish(uncorrected)
    of_faults = [
        ("Normal", "n1 no longer has the fatal fault memory_errors at mc0"),
        ("Warning", "n1 has the fatal fault memory_errors at mc0"),
    ]
    eventually(lambda: events(cluster), of_faults)

    def hearing(switch):
        heard = {"elements": [{"attributes": {"interface": "ens1", "chassis": switch, "port": "7"}}]}
        return msgspec.convert(
            {"spec": {"features": {"instances": {"hardware.neighbor": heard}}}}, NodeFeature
        ).spec.features

    [stored] = cluster.get(NODE_FEATURES)["items"]
    entries = history.extend([], hearing("a"), hearing("b"), datetime.now(UTC))
    path = f"{in_namespace(NODE_FEATURES, stored['metadata']['namespace'])}/n1"
    cluster.patch(path, {"metadata": {"annotations": {HISTORY_ANNOTATION: history.encode(entries)}}})
    moved = "Normal", "n1 had the cable of ens1 moved from port 7 of a to port 7 of b"
    eventually(lambda: events(cluster), [moved, *of_faults])
