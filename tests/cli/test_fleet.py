import json

import pytest

from nfd.cli.main import KUBECTL_NFD, NFD
from tests.fleet.samples import CPU, DMI, GPU, link, node, node_feature, save

NAMES = [f"n{number}" for number in range(6)]
NODES = [node(name, {"rack": "a" if name < "n3" else "b"}) for name in NAMES]


def features(**changes):
    return [node_feature(name, changes.get(name)) for name in NAMES]


@pytest.fixture
def fleet(tmp_path, capsys):
    def fleet(objects, *arguments, program=NFD):
        status = program.run(["fleet", *arguments, "--from", save(tmp_path / "dump.json", objects)])
        return status, *capsys.readouterr()

    return fleet


def test_outliers_as_json(fleet):
    objects = [
        *NODES,
        node("new"),
        *features(n4={"system.dmiid": DMI | {"bios_version": "1.0", "chassis_asset_tag": ""}}),
    ]
    status, out, _ = fleet(objects, "outliers", "-o", "json", program=KUBECTL_NFD)
    outlier = {"node": "n4", "kind": "G8", "feature": "system.dmiid"}
    values = {"found": {"bios_version": "1.0"}, "peers": {"bios_version": "2.1"}}
    assert (status, json.loads(out)) == (1, {"outliers": [outlier | values], "notCompared": ["new"]})


def test_outliers_for_a_person(fleet):
    slow = {"network.device": [link("ens1"), link("ens2", "25000")]}
    status, out, _ = fleet([*NODES, node("new"), *features(n1=slow)], "outliers")
    assert status == 1
    assert out.splitlines() == [
        "1 of 6 nodes differs from its peers.",
        "",
        "n1  G8  network.device",
        "  links up",
        "    found  1 × 100 Gb/s, 1 × 25 Gb/s  (ens2 is at 25 Gb/s)",
        "    peers  2 × 100 Gb/s  (5 of 5)",
        "",
        "Not compared, without features: new",
    ]


def test_an_even_fleet_exits_0(fleet):
    assert fleet([*NODES, *features()], "outliers")[:2] == (0, "No outliers among 6 nodes.\n")


def test_summary_for_a_person(fleet):
    status, out, _ = fleet([*NODES, *features()], "summary", "-l", "rack=b")
    assert status == 0
    assert out.splitlines()[:8] == [
        "3 nodes of 1 machine type",
        "",
        "G8  Acme  3 nodes",
        "  CPU           2 × Intel family 6 model 143, 2 NUMA zones",
        "  Accelerators  8 × NVIDIA GPU 10de:2330",
        "  Links         2 × 100 Gb/s",
        "  Disks         2 × NVMe",
        "  Nodes         n3, n4, n5",
    ]
    assert all(words in out for words in ("3  6.8.0-45", "3  ubuntu 24.04", "AVX AVX2 AVX512F"))


def test_a_vendors_object_is_merged_and_one_of_a_deleted_node_is_ignored(fleet):
    extra = node_feature("n2", {"pci.device": [GPU]}, base=lambda _: {}, name="a-card", namespace="vendor")
    stale = node_feature("gone", {"pci.device": []})
    _, out, _ = fleet([*NODES, extra, stale, *features()], "outliers", "-o", "json")
    assert [(each["node"], each["found"]) for each in json.loads(out)["outliers"]] == [
        ("n2", {"NVIDIA GPU 10de:2330": "9"})
    ]


def test_the_masters_namespace_selector_hides_objects(fleet, tmp_path):
    config = tmp_path / "master.conf"
    config.write_text("restrictions: {nodeFeatureNamespaceSelector: {matchLabels: {nfd: 'yes'}}}")
    labels = {"node-feature-discovery": {"nfd": "yes"}, "vendor": {}}
    spaces = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n, "labels": labels[n]}} for n in labels]
    extra = node_feature("n2", {"pci.device": [GPU]}, base=lambda _: {}, name="a-card", namespace="vendor")
    objects = [*NODES, *spaces, extra, *features()]
    assert fleet(objects, "outliers", "--master-config", str(config))[:2] == (0, "No outliers among 6 nodes.\n")


def test_node_features_alone_will_do_unless_a_selector_needs_nodes(fleet):
    assert fleet(features(n0={"pci.device": []}), "outliers")[0] == 1
    status, out, error = fleet(features(), "summary", "-l", "rack=a")
    assert (status, out) == (2, "")
    assert "there is no Node in" in error


@pytest.mark.parametrize(
    ("objects", "arguments", "message"),
    [
        (NODES, ["outliers"], "there is no NodeFeature in"),
        ([*NODES, *features()], ["outliers", "-l", "rack=z"], 'no Node matches "rack=z"'),
        ([*NODES, *features()], ["summary", "-l", "rack in a"], "is not a selector"),
        ([*NODES, *features()], ["summary", "--html", "/no/such/page.html"], "cannot write it"),
        ([*NODES, *features(n2={"cpu.model": CPU | {"id": 143}})], ["outliers"], 'cpu.model of the node "n2"'),
        ([*NODES, node_feature("n1") | {"spec": []}], ["outliers"], 'the object "n1" is malformed'),
    ],
)
def test_errors_exit_2_on_stderr(fleet, objects, arguments, message):
    status, out, error = fleet(objects, *arguments)
    assert (status, out) == (2, "")
    assert message in error


@pytest.mark.parametrize("command", ["summary", "outliers"])
def test_values_cannot_drive_the_terminal(fleet, command):
    hostile = "\x1b[2J[bold]\n:smile:"
    dmi = {"system.dmiid": {"product_name": hostile, "sys_vendor": hostile}}
    objects = [
        node_feature(name, dmi | ({"kernel.version": {"full": hostile}} if name == "n0" else {})) for name in NAMES
    ]
    _, out, _ = fleet(objects, command)
    assert "\x1b" not in out
    assert out.count(r"\x1b[2J[bold]\n:smile:") >= 2


def test_having_compared_no_node_is_no_pass(fleet):
    two = [*NODES[:2], *features()[:2]]
    assert [fleet(two, "outliers")[0], fleet(two, "outliers", "--allow-unknown")[0]] == [2, 0]


def test_many_cpu_flags_are_folded(fleet):
    flags = {"X86_64_V2", "X86_64_V3", "AVX2", *(f"FLAG{number}" for number in range(63))}
    _, out, _ = fleet([node_feature("n1", {"cpu.cpuid": flags})], "summary")
    assert "x86-64-v3 AVX2 and 64 more" in out
