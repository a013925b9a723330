import gzip
import json
from datetime import UTC, datetime, timedelta

import pytest

from nfd.api.names import HISTORY_ANNOTATION
from tests.fleet.samples import node_feature, save
from tests.hardware.samples import GPUS, NARROW, server
from tests.hosts import SERVER, write_tree


def with_history(name, annotation):
    found = node_feature(name)
    found["metadata"]["annotations"] = {HISTORY_ANNOTATION: annotation}
    return found


def entry(days_ago, new):
    time = (datetime.now(UTC) - timedelta(days=days_ago)).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"time": time, "feature": "kernel.version", "id": None, "element": "full", "from": "6.1", "to": new}


def test_history(run, tmp_path):
    old, newer, newest = entry(9, "6.2"), entry(3, "6.3"), entry(1, "6.4")
    objects = (
        with_history("a", json.dumps([old, newest])),
        with_history("b", json.dumps([newer])),
        with_history("c", "{"),
    )
    dump = "--from", save(tmp_path / "dump.json", objects)
    status, out, err = run("history", "--since", "7d", "-ojson", *dump)
    assert (status, json.loads(out)) == (0, {"changes": [{"node": "b", **newer}, {"node": "a", **newest}]})
    assert "node-feature-discovery/c: the history is damaged" in err
    assert run("history", "b", *dump)[1].endswith(" UTC  b changed kernel.version full from 6.1 to 6.3\n")
    assert run("history", "a", "--since", "0.5d1h", *dump)[1] == "No changes within 0.5d1h.\n"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["history", "node-2"], 'did you mean "node-1"'),
        (["history", "a,b"], "not the name of a Node"),
        (["history", "--since", "week"], "not a duration"),
        (["history", "--since", "-1h"], "not a duration"),
        (["diff", "node-1", "node-2"], 'there is no NodeFeature "node-2"'),
        (["diff", "node-1", "missing.yaml"], "missing.yaml: No such file"),
        (["baseline", "capture", "node-1"], "publishes no hardware"),
    ],
)
def test_errors(run, tmp_path, arguments, words):
    status, out, err = run(*arguments, "--from", save(tmp_path / "dump.json", [node_feature("node-1")]))
    assert (status, out) == (2, "") and words in err


def test_diff_of_nodes_and_files(run, write, tmp_path):
    dump = "--from", save(tmp_path / "dump.json", [*server("a", {"usb.device": []}), *server("b", {"usb.device": []})])
    assert run("diff", "a", "b", *dump)[:2] == (0, "No differences.\n")
    file = write("c.yaml", server("c", NARROW | {"usb.device": None, "cpu.cpuid": {"AVX", "AVX2"}})[1])
    status, out, _ = run("diff", "a", file, "-ojson", *dump)
    assert status == 1
    assert [list(each.values()) for each in json.loads(out)["changes"]] == [
        ["cpu.cpuid", None, "AVX512F", "present", None],
        ["hardware.pci", GPUS[0], "link_width", "16", "8"],
        ["usb.device", None, None, "present", None],
    ]
    assert (
        "  Acme Accelerators Rocket 80GB at 0000:1b:00.0 (slot 1): link_width: 16 → 8\n"
        in run("diff", "a", file, *dump)[1]
    )


def test_diff_of_snapshots_needs_no_cluster_and_they_hold_no_secret(run, tmp_path):
    for name, line in {"old": "iommu=pt token=s3cret", "new": "iommu=off"}.items():
        run(
            "snapshot",
            tmp_path / f"{name}.gz",
            "--host-root",
            write_tree(tmp_path / name, SERVER | {"proc/cmdline": line}),
        )
    assert b"s3cret" not in gzip.decompress((tmp_path / "old.gz").read_bytes())
    assert run("diff", tmp_path / "old.gz", tmp_path / "new.gz")[1].splitlines()[:2] == [
        "hardware.boot",
        "  iommu: pt → off",
    ]
