"""Twelve nodes on two rails: what a moved cable does to the outliers and the history."""

import json

import msgspec
import pytest

from nfd.api.features import NodeFeature
from nfd.cli.render.facts import describe_differences
from nfd.fleet.outliers import find_outliers
from tests.fleet.samples import machine, node_feature, save
from tests.hardware.trees import told


def neighbors(*switches, port="Ethernet1", name="ens"):
    found = [
        {"interface": f"{name}{rail}", "address": f"0000:0{rail}:00.0", "chassis": f"id-{switch}", "system": switch}
        | {"port": port}
        for rail, switch in enumerate(switches)
        if switch
    ]
    return {"hardware.neighbor": found}


def pool(groups, **changed):
    """Each group has a switch for each rail. The interfaces' names and the switches' ports differ on every node."""
    usual = {f"n{number}": f"a{number % groups} b{number % groups}" for number in range(12)}
    return {
        name: neighbors(*switches.split(" "), port=f"Ethernet{name}", name=f"{name}s")
        for name, switches in (usual | changed).items()
    }


def miscabled(nodes):
    outliers = find_outliers([machine(name, changes) for name, changes in nodes.items()])
    return [(outlier.node, *found[:3]) for outlier in outliers for found in describe_differences(outlier)]


@pytest.mark.parametrize("groups", [1, 2, 3])
@pytest.mark.parametrize("switch", ["b1", "a0", "elsewhere"])
def test_the_one_cable_in_the_wrong_switch_is_named(groups, switch):
    assert miscabled(pool(groups, n0=f"a0 {switch}")) == [("n0", "cable of n0s1 at 0000:01:00.0", switch, "b0")]


def test_a_nodes_two_cables_are_exchanged():
    assert [found[2:] for found in miscabled(pool(2, n0="b0 a0"))] == [("b0", "a0"), ("a0", "b0")]


def test_where_either_cable_may_be_the_wrong_one_both_are_named():
    assert [found[0] for found in miscabled(pool(2, n0="a0 b1", n1="a1 b0"))] == ["n0", "n0", "n1", "n1"]


@pytest.mark.parametrize(
    "changed",
    [{}, {"n0": "a0 "}, {"n0": " "}, {"n0": "a9 b9"}, {"n0": "a0 b9", "n2": "a0 b9"}],
    ids=["as planned", "a silent port", "nothing heard", "alone in a rack", "a second switch"],
)
def test_a_neighbour_is_otherwise_no_outlier(changed):
    assert miscabled(pool(2, **changed)) == []


def test_nodes_with_one_port_have_nothing_to_compare():
    assert miscabled({f"n{number}": neighbors("usual" if number else "other") for number in range(12)}) == []


HERE = "port Ethernet1 of a (id-a)"
CABLE = "the cable of ens0 at 0000:00:00.0"
UNPLUGGED = f"no longer has {CABLE} in {HERE}"


@pytest.mark.parametrize(
    ("states", "words"),
    [
        ([neighbors(), neighbors("a")], []),
        ([neighbors("a"), neighbors("a", name="eth")], []),
        ([neighbors("a"), neighbors("b")], [f"had {CABLE} moved from {HERE} to port Ethernet1 of b (id-b)"]),
        ([neighbors("a"), neighbors("a", port="2")], [f"had {CABLE} moved from {HERE} to port 2 of a (id-a)"]),
        ([neighbors("a"), neighbors(), neighbors("a")], [UNPLUGGED, f"has {CABLE} in {HERE}"]),
        (
            [neighbors("a"), neighbors(), neighbors("a", port="2")],
            [UNPLUGGED, f"had {CABLE} moved from {HERE} to port 2 of a (id-a)"],
        ),
    ],
)
def test_the_history_of_a_cable(states, words):
    assert told(*(msgspec.convert(node_feature("n", state), NodeFeature).spec.features for state in states)) == words


def test_sql_groups_by_switch_and_capture_leaves_it_out(run, tmp_path):
    memory = {"hardware.memory": {"total_gib": "64"}}
    dump = save(tmp_path / "dump.json", [node_feature(name, found | memory) for name, found in pool(2).items()])
    _, out, _ = run("fleet", "query", "select switch, count(*) from nodes group by 1", "--from", dump, "-ojson")
    assert json.loads(out)["rows"] == [["a0, b0", 6], ["a1, b1", 6]]
    status, out, _ = run("baseline", "capture", "n0", "--from", dump)
    assert status == 0 and "neighbor" not in out
