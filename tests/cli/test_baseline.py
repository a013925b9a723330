import json
import re

import pytest
import yaml

from tests.fleet.samples import link, node, node_feature, save
from tests.hardware.samples import (
    FOUR_GPUS,
    GPUS,
    NARROW,
    PASSTHROUGH,
    TAINT,
    WITHOUT_A_GPU,
    baseline,
    gpu,
    one_of,
    pci,
    rdma,
    server,
)
from tests.hosts import SERVER, write_tree

ROCKET = "Acme Accelerators Rocket 80GB at 0000:1b:00.0 (slot 1)"


@pytest.fixture
def check(run, tmp_path):
    def check(*objects, arguments=()):
        status, out, err = run(
            "baseline", "check", "--from", save(tmp_path / "dump.json", objects), "-ojson", *arguments
        )
        return status, json.loads(out) if out else err

    return check


@pytest.mark.parametrize(
    ("expectation", "changes", "message"),
    [
        (FOUR_GPUS, {}, None),
        (FOUR_GPUS, WITHOUT_A_GPU, "expected 4, found 3"),
        (FOUR_GPUS, NARROW, f"expected 4, found 3: the {ROCKET} has link_width 8 (expected 16)"),
        (FOUR_GPUS | {"count": None}, NARROW, None),
        (FOUR_GPUS | {"count": 0}, {"hardware.pci": pci(gpu(GPUS[0]))}, f"expected 0, found 1: {ROCKET}"),
        (FOUR_GPUS, {"hardware.pci": None}, "there is no feature hardware.pci"),
        (PASSTHROUGH, {}, None),
        (PASSTHROUGH, {"hardware.boot": {}}, "iommu nothing (expected pt)"),
        ({"name": "e", "feature": "cpu.cpuid", "matchExpressions": {"AVX2": {"op": "Exists"}}}, {}, None),
        (
            {"name": "e", "feature": "hardware.rdma", "matchExpressions": {"rate": {"op": "Ge", "value": ["400"]}}},
            {"hardware.rdma": rdma(rate="2.5")},
            "expected at least 1, found 0: the RDMA port wire_0/1 at 0000:2b:00.0 has rate 2.5 (expected >= 400)",
        ),
    ],
)
def test_check(check, expectation, changes, message):
    status, found = check(*server("n1", changes), baseline(expectation))
    deviation = {"node": "n1", "baseline": "rockets", "expectation": expectation["name"], "message": message}
    assert (status, found) == (1 if message else 0, {"deviations": [deviation] if message else [], "unknown": []})


def test_nodes_without_facts_are_unknown_and_unselected_ones_are_left_alone(check):
    old_worker, no_worker = [node("old", {"pool": "a"}), node_feature("old")], node("bare", {"pool": "a"})
    status, found = check(*old_worker, no_worker, node("other"), server("other", NARROW)[1], baseline())
    assert (status, found["deviations"]) == (2, [])
    assert {each["node"]: each["message"] for each in found["unknown"]} == {
        "bare": "the worker's NodeFeature is missing",
        "old": "no feature of the source hardware is published",
    }


@pytest.mark.parametrize(
    ("written", "words"),
    [
        (baseline(FOUR_GPUS | {"feature": "hardware.pcie"}), "there is no feature"),
        (baseline(FOUR_GPUS | {"matchExpressions": {"vendor": one_of("10DE")}}), "lower-case hex"),
        (baseline(FOUR_GPUS | {"matchExpressions": {"driver": {"op": "InRegexp", "value": ["("]}}}), '"("'),
        (baseline(FOUR_GPUS | {"count": -1}), "negative"),
        (baseline(PASSTHROUGH | {"count": 2}), "no instances"),
        (baseline(*[PASSTHROUGH] * 101), "from 1 to 100"),
        (baseline(taint=TAINT | {"effect": "NoSchedul"}), "effect must be"),
        (baseline(nodeSelector={"matchExpressions": [{"key": "a", "operator": "In"}]}), "needs values"),
    ],
)
def test_lint_and_check_refuse_an_invalid_baseline(run, write, check, written, words):
    status, out, _ = run("lint", write("b.yaml", written), "-ojson")
    [finding] = json.loads(out)["findings"]
    assert status == 1 and words in finding["message"]
    status, error = check(*server("n1"), written)
    assert status == 2 and words in error and "rockets" in error


@pytest.mark.parametrize("changes", [{"count": "4"}, {"cont": 4}])
def test_lint_checks_the_shape(run, write, changes):
    assert run("lint", write("b.yaml", baseline(taint=TAINT)))[0] == 0
    assert run("lint", write("b.yaml", baseline(FOUR_GPUS | changes)))[0] == 1


def test_a_captured_baseline_is_met_by_its_node_and_finds_faults(run, write, check, tmp_path):
    faults = {
        "gpu": WITHOUT_A_GPU,
        "link": {"network.device": [link("ens1", "25000")]},
        "memory": {"hardware.memory": {"total_gib": "975"}},
        "rdma": {"hardware.rdma": rdma(state="DOWN")},
        "reboot": {"hardware.boot": {}},
    }
    fleet = [each for name, changes in (faults | {"good": {}}).items() for each in server(name, changes)]
    fleet += server("alike", {"hardware.memory": {"total_gib": "1006"}})
    _, out, _ = run("baseline", "capture", "good", "-l", "pool=a,!spare", "--from", save(tmp_path / "d.json", fleet))
    spec = yaml.safe_load(out)["spec"]
    assert spec["nodeSelector"] == {
        "matchLabels": {"pool": "a"},
        "matchExpressions": [{"key": "spare", "operator": "DoesNotExist"}],
    }
    assert spec["expect"][0]["name"] == "4 x Acme Accelerators Rocket 80GB at x16" and len(spec["expect"]) == 10
    assert '      link_width: {op: In, value: ["16"]}\n' in out
    assert run("lint", file := write("b.yaml", out))[0] == 0
    assert [each["node"] for each in check(*fleet, arguments=["-f", file])[1]["deviations"]] == list(faults)


def test_a_node_with_unequal_devices_meets_its_own_baseline(run, write, check, tmp_path):
    suspended = {name: value for name, value in gpu(GPUS[1]).items() if name != "link_width"}
    fleet = server("n1", {"hardware.pci": pci(gpu(GPUS[0], link_width="8"), suspended, gpu(GPUS[2]))})
    _, out, _ = run("baseline", "capture", "n1", "--from", save(tmp_path / "d.json", fleet))
    assert check(*fleet, arguments=["-f", write("b.yaml", out)]) == (0, {"deviations": [], "unknown": []})


def test_check_for_a_person(run, tmp_path):
    dump = save(tmp_path / "d.json", [*server("n1", NARROW), *server("n2"), node("n3", {"pool": "a"}), baseline()])
    assert run("baseline", "check", "--from", dump)[1].splitlines() == [
        "n1  rockets",
        f"  four GPUs: expected 4, found 3: the {ROCKET} has link_width 8 (expected 16)",
        "Not checked against rockets, because the worker's NodeFeature is missing: n3",
        "Deviations on 1 of 2 nodes.",
    ]


def test_plan_and_explain_know_a_baselines_taint(run, write, tmp_path):
    key, config = f"{TAINT['key']}:NoSchedule", ("--master-config", write("master.conf", "enableTaints: true"))
    fleet = [*server("n1", NARROW), *server("n2")]
    proposed = write("b.yaml", baseline(taint=TAINT))
    _, out, _ = run("plan", "-f", proposed, "--from", save(tmp_path / "d.json", fleet), "-ojson", *config)
    assert [(each["node"], each["key"]) for each in json.loads(out)["changes"] if each["kind"] == "taint"] == [
        ("n1", key)
    ]

    dump = "--from", save(tmp_path / "d.json", [*fleet, baseline(taint=TAINT)])
    [mark] = json.loads(run("explain", "n1", "off-baseline", "-ojson", *dump, *config)[1])["marks"]
    assert (mark["key"], mark["origin"]) == (key, "NodeBaseline rockets")
    assert f"the {ROCKET} has link_width 8" in run("explain", "n1", *dump, *config)[1]
    assert "the NodeBaseline rockets is met" in run("explain", "n2", "off-baseline", *dump, *config)[1]


@pytest.mark.parametrize("pool", ["a", "typo"])
def test_having_judged_nothing_is_no_pass(check, pool):
    objects = [node("bare", {"pool": pool}), *server("other")[1:], baseline()]
    assert [check(*objects)[0], check(*objects, arguments=["--allow-unknown"])[0]] == [2, 0]


def test_a_deviation_counts_before_an_unknown_node(check):
    assert check(node("bare", {"pool": "a"}), *server("n1", NARROW), baseline())[0] == 1


def test_capture_says_why_its_node_may_be_a_bad_example(run, tmp_path):
    *gpus, nic, disk = pci()
    del nic["interface"], gpus[0]["link_width"]
    gpus[0]["driver"] = "vfio-pci"
    fault = {"kind": "memory_errors", "address": "mc0", "severity": "fatal"}
    dump = save(tmp_path / "d.json", server("n1", {"hardware.pci": [*gpus, nic, disk], "hardware.fault": [fault]}))
    status, out, err = run("baseline", "capture", "n1", "-l", "pool=a", "--firmware", "--from", dump)
    assert status == 0 and "name: BIOS 2.1" in out
    words = " ".join(err.split())
    assert "fatal fault memory_errors at mc0" in words and "links are not counted" in words and ROCKET in words


DRIVEN = {"name": "driver", "feature": "hardware.pci", "matchExpressions": {"driver": one_of("missing")}}
ADVERTISED = {"name": "gpus", "feature": "node.allocatable", "matchExpressions": {"a.io/gpu": one_of("4")}}


@pytest.mark.parametrize(
    ("state", "expect", "status", "reason"),
    [
        ({}, [DRIVEN], 1, None),
        ({"spec": {"unschedulable": True}}, [DRIVEN], 2, "Cordoned"),
        ({"spec": {"unschedulable": True}}, [DRIVEN, FOUR_GPUS | {"count": 5}], 1, None),
        ({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}, [DRIVEN], 2, "Settling"),
        ({"status": {"allocatable": {"a.io/gpu": "4"}}}, [ADVERTISED], 0, None),
        ({"status": {"allocatable": {"a.io/gpu": "3"}}}, [ADVERTISED], 2, "Settling"),
    ],
)
def test_the_command_and_the_page_give_the_masters_verdict(check, run, tmp_path, state, expect, status, reason):
    made, features = server("n1")
    found = check(made | state, features, baseline(*expect))
    assert (found[0], [unknown["reason"] for unknown in found[1]["unknown"]]) == (status, [reason] if reason else [])
    run("fleet", "summary", "--from", tmp_path / "dump.json", "--html", tmp_path / "page.html")
    assert re.findall(r'"status": ?"(\w+)"', (tmp_path / "page.html").read_text()) == [
        ("True", "False", "Unknown")[status]
    ]


@pytest.mark.parametrize(("devices", "status"), [(4, 0), (3, 1), (None, 2)])
def test_resource_slices_count(check, devices, status):
    spec = {"driver": "a.io", "nodeName": "n1", "pool": {"name": "n1", "generation": 1, "resourceSliceCount": 1}}
    spec["devices"] = [{"name": f"gpu-{number}"} for number in range(devices or 0)]
    slices = [{"apiVersion": "resource.k8s.io/v1", "kind": "ResourceSlice", "metadata": {"name": "s"}, "spec": spec}]
    expectation = {"name": "gpus", "feature": "node.device", "matchExpressions": {"driver": one_of("a.io")}, "count": 4}
    assert check(*server("n1"), baseline(expectation, settleTime="0s"), *(slices if devices else []))[0] == status


def test_a_selector_narrows_the_check(check):
    fleet = [*server("bad", NARROW), *server("good"), node("good", {"pool": "a", "rack": "1"}), baseline()]
    other_pool = baseline(name="other", nodeSelector={"matchLabels": {"pool": "b"}})
    assert [check(*fleet, other_pool, arguments=["-l", f"rack={rack}"])[0] for rack in "12"] == [0, 2]


@pytest.mark.parametrize("option", ["--node", "--from"])
@pytest.mark.parametrize("form", ["snapshot", "discover"])
def test_a_machine_is_checked_before_it_joins(run, write, tmp_path, monkeypatch, option, form):
    monkeypatch.setenv("NODE_NAME", "new")
    root = write_tree(tmp_path / "host", SERVER)
    if form == "snapshot":
        run("snapshot", machine := tmp_path / "machine", "--host-root", root)
    else:
        machine = write("machine.yaml", run("discover", "-oyaml", "--host-root", root)[1])
    some_devices = {"name": "devices", "feature": "pci.device"}

    def check(expectation, *arguments):
        file = write("b.yaml", baseline(expectation, ADVERTISED))
        return run("baseline", "check", "-f", file, option, machine, "-ojson", *arguments)

    assert [check(some_devices, "-l", f"pool={pool}")[0] for pool in "ab"] == [0, 2]
    status, out, err = check(some_devices | {"count": 99})
    assert (status, [deviation["expectation"] for deviation in json.loads(out)["deviations"]]) == (1, ["devices"])
    assert "nodeSelector of rockets is ignored" in err and "advertise is left out" in err
