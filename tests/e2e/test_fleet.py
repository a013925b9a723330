"""nfd fleet, and the reading of a cluster that all such commands share."""

import contextlib
import dataclasses
import json
import subprocess

import pytest

from lab.cluster import BIN, NAMESPACE, grant
from lab.control_plane import free_port
from lab.programs import program
from nfd.api import names
from nfd.formats.errors import UserError
from nfd.kube.config import load_kubeconfig
from nfd.reader.live import LiveReader
from nfd.reader.reader import BASELINES, NODE_FEATURES, NODES, RULES, KindMissing, ResourceType
from tests.browser import start_browser
from tests.fleet.samples import GPU, node, node_feature, topology


@pytest.fixture
def fleet(cluster):
    for number in range(7):
        name = f"n{number}"
        cluster.put(names.NODES, node(name, {"rack": "a" if number < 3 else "b"}, {"gpu": "true"}))
        changes = {"pci.device": [GPU] * (7 if number == 5 else 8)}
        cluster.put(names.in_namespace(names.NODE_FEATURES, NAMESPACE), node_feature(name, changes))
    return cluster


def nfd(*arguments):
    return subprocess.run([BIN / "nfd", "fleet", *arguments], capture_output=True, text=True, timeout=120, check=False)


def test_a_cluster_and_kubectls_dumps_of_it_give_one_answer(fleet, tmp_path):
    live = nfd("outliers", "-o", "json", "--kubeconfig", fleet.kubeconfig())
    assert [(each["node"], each["feature"]) for each in json.loads(live.stdout)["outliers"]] == [("n5", "pci.device")]
    for form in ("json", "yaml"):
        get = [program("kubectl"), f"--kubeconfig={fleet.kubeconfig()}", f"--cache-dir={tmp_path}", "get", "-A"]
        dump = tmp_path / f"dump.{form}"
        dump.write_bytes(subprocess.check_output([*get, "nodes,nodefeatures", "-o", form, "--show-managed-fields"]))
        saved = nfd("outliers", "-o", "json", "--from", dump)
        assert (saved.returncode, saved.stdout) == (1, live.stdout)


def test_the_right_to_list_nodes_and_features_is_enough_and_nothing_is_written(fleet, tmp_path):
    fleet.put(names.TOPOLOGIES, topology("n0", 1, 2))
    reader = fleet.account("fleet-reader", [grant("", "nodes", "list"), grant(names.GROUP, "nodefeatures", "list")])
    done = nfd("summary", "-l", "rack=a", "-o", "json", "--html", tmp_path / "page.html", "--kubeconfig", reader)
    assert json.loads(done.stdout)["kinds"][0]["nodes"] == ["n0", "n1", "n2"]
    assert "no permission to read noderesourcetopologies" in (tmp_path / "page.html").read_text()
    assert {call["verb"] for call in fleet.calls_of_account("fleet-reader")} <= {"get", "list"}


def test_no_permission(fleet):
    done = nfd("outliers", "--kubeconfig", fleet.account("fleet-stranger", [grant("", "nodes", "list")]))
    assert (done.returncode, done.stdout) == (2, "")
    assert "you have no permission to read nodefeatures" in done.stderr


def test_no_cluster(tmp_path):
    server = {"name": "c", "cluster": {"server": f"http://127.0.0.1:{free_port()}"}}
    config = {"clusters": [server], "contexts": [{"name": "c", "context": {"cluster": "c"}}]}
    (tmp_path / "config").write_text(json.dumps(config))
    done = nfd("summary", "--kubeconfig", tmp_path / "config", "--context", "c")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("Error: cannot reach http://127.0.0.1:")


def test_reading_in_pages_by_name_and_without_a_crd(fleet):
    statuses = []
    with contextlib.closing(LiveReader(load_kubeconfig(str(fleet.kubeconfig())), statuses.append)) as source:
        assert len(list(source.items(dataclasses.replace(NODE_FEATURES, page_size=3), namespace=NAMESPACE))) == 7
        assert statuses == [*(f"Reading nodefeatures: {count}" for count in (3, 6, 7)), ""]
        assert source.require(NODES, "n1", dict)["metadata"]["name"] == "n1"
        assert [source.get(NODES, "n9"), source.get(NODES, "../pods"), source.get(RULES, "none")] == [None] * 3
        with pytest.raises(UserError, match='did you mean "n1"'):
            source.require(NODES, "N1", dict)
        unknown = ResourceType("Gadget", "/apis/example.com/v1/gadgets")
        for read in (lambda: list(source.items(unknown)), lambda: source.get(unknown, "a")):
            with pytest.raises(KindMissing, match="no CRD for Gadget"):
                read()


def test_the_page_and_a_query_from_a_cluster(fleet, tmp_path):
    expect = {"name": "GPUs", "feature": "pci.device", "count": 8}
    baseline = {"apiVersion": names.BASELINE_API_VERSION, "kind": "NodeBaseline", "metadata": {"name": "eight"}}
    fleet.put(BASELINES.path, baseline | {"spec": {"expect": [expect]}})
    fleet.put(names.TOPOLOGIES, topology("n0", 1, 2))
    fleet.put(names.NODES, node("lost", owned={"gpu": "true"}))
    assert nfd("summary", "--html", tmp_path / "page.html", "--kubeconfig", fleet.kubeconfig()).returncode == 0
    with start_browser(tmp_path / "profile") as browser:
        browser.open((tmp_path / "page.html").as_uri())
        assert browser.texts("#outliers td")[0] == "n5" and "n5" in browser.texts("#baselines td")
        assert browser.texts("#holds .node") == ["lost"]
        assert browser.texts("#zones td .shares") == ["node-01 of 30 freenode-12 of 30 free"]
    done = nfd(
        "query", "select node from nodes where accelerators = 7", "-o", "json", "--kubeconfig", fleet.kubeconfig()
    )
    assert json.loads(done.stdout)["rows"] == [["n5"]]


def test_a_user_who_may_not_look_is_not_told_that_all_is_well(cluster):
    cluster.put(names.NODES, node("n0"))
    cluster.put(names.in_namespace(names.NODE_FEATURES, NAMESPACE), node_feature("n0") | {"spec": {}})
    cluster.put(names.TOPOLOGIES, topology("n0", 1) | {"topologyPolicies": ["SingleNUMANodeContainerLevel"]})
    rights = [grant("", "nodes", "list"), grant(names.GROUP, "*", "list"), grant("topology.node.k8s.io", "*", "list")]
    reader = cluster.account("half-blind", rights)

    def status(kubeconfig, *words):
        command = [BIN / "nfd", *words, "--kubeconfig", kubeconfig]
        return subprocess.run(command, capture_output=True, timeout=120, check=False).returncode

    for words, flag in ((["plan"], "--assume-defaults"), (["topology", "check"], "--allow-unknown")):
        assert [status(cluster.kubeconfig(), *words), status(reader, *words), status(reader, *words, flag)] == [0, 2, 0]
