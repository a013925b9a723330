import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from nfd.api.names import HISTORY_ANNOTATION
from nfd.fleet import database
from tests.fleet.samples import CONSOLE, GPU, NIC, link, node, node_feature, save
from tests.preview.objects import master, pod

OPTIONS = {f"OPTION_{number}": "y" for number in range(300)}
FLEET = [
    *(node(name, {"rack": name[0]}) for name in ("a1", "a2", "b1", "new")),
    node_feature("a1", {"kernel.config": OPTIONS | {"HZ": "1000"}}),
    node_feature("a2", {"kernel.config": OPTIONS | {"HZ": "250"}, "pci.device": [CONSOLE, NIC, *[GPU] * 7]}),
    node_feature(
        "b1", {"network.device": [link("ens1", "9000")], "nodes": [{"node": "x", "A": "1", "a": "2", 'q"': "3"}]}
    ),
]
GUIDE = (Path(__file__).parents[2] / "docs/guides/fleet.md").read_text()
QUESTIONS = (Path(__file__).parents[2] / "examples/questions.sql").read_text()


@pytest.fixture
def query(run, tmp_path):
    return lambda *arguments: run("fleet", "query", *arguments, "--from", save(tmp_path / "dump.json", FLEET))


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("select node, accelerators from nodes order by 1", [["a1", 8], ["a2", 7], ["b1", 8], ["new", None]]),
        ("select node from pci_device where vendor = '10de' group by 1 having count(*) < 8", [["a2"]]),
        ("select count(*) from pci_device where class = '0302'", [[23]]),
        ("select distinct node from network_device where speed < 25000", [["b1"]]),
        ("select node from attributes where element = 'HZ' and value > 300", [["a1"]]),
        ("select node from attributes where element = 'HZ' and value = '250'", [["a2"]]),
        ("select count(*) from attributes where element regexp '^OPTION_'", [[600]]),
        ("select count(*) from flags", [[18]]),
        ("select node from flags join labels using (node) where element = 'AVX' and value = 'b'", [["b1"]]),
        ("with g as (select * from usb_device) select count(*) from g", [[3]]),
        ("select count(*) from memory_nv", [[0]]),
        ('select node, node_, A, a_, "q""" from nodes_', [["b1", "x", "1", "2", "3"]]),
        ("select x'00ff';", [["00ff"]]),
    ],
)
def test_answers(sql, rows, query):
    status, out, _ = query(sql, "-ojson")
    assert (status, json.loads(out)["rows"]) == (0, rows)


def test_the_manuals_questions_run(run):
    questions = QUESTIONS.split("\n\n")
    assert len(questions) == 10
    assert re.search(r"```sql\n(.*?)\n```", GUIDE, re.DOTALL)[1] in questions
    for sql in questions:
        status, _, err = run("fleet", "query", "--from", Path(__file__).parents[2] / "examples/fleet.yaml", "--", sql)
        assert status == 0, err


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ('delete from "nodes rows"', "only be read"),
        ("drop view nodes", "only be read"),
        ("pragma writable_schema = 1", "only be read"),
        ("attach 'FILE' as x", "only be read"),
        ("vacuum into 'FILE'", "only be read"),
        ("select 1; select 2", "one statement"),
        ("select * from pci.device", 'did you mean "pci_device"'),
        ("select kernal from nodes", 'did you mean "kernel"'),
        ("select 'a' regexp '('", "pattern"),
        ("select zeroblob(100000000)", "too big"),
        ("", "empty"),
        ("with recursive r(n) as (select 1 union all select n from r) select count(*) from r", "more than 0.2 s"),
    ],
)
def test_errors(sql, message, query, tmp_path):
    status, out, err = query(sql.replace("FILE", str(tmp_path / "x.db")), "--timeout=0.2")
    assert (status, out, (tmp_path / "x.db").exists()) == (2, "", False) and message in err


def test_cells_stay_text(query):
    sql = """select '=1+1' as "@a", ' +1', -1, 'a,"b', char(27), null"""
    header, row = csv.reader(io.StringIO(query(sql, "-ocsv")[1]))
    assert (header[0], row) == ("'@a", ["'=1+1", "' +1", "-1", 'a,"b', "\\x1b", ""])
    assert query("select char(27) as a, null as bb")[1] == "a     bb\n\\x1b  NULL\n"


def test_tables(query):
    assert "network_device (node TEXT, name TEXT, operstate TEXT, speed INTEGER, " in query("--tables")[1]


@pytest.mark.parametrize(
    ("collation", "ordered"),
    [
        ("version", ["2.9", "v2.10", "6.8.0-9-generic", "6.8.0-45-generic", "6.10", "570.86.15", "570.124.06"]),
        ("version", ["1.02", "1.2", "0x9f", "0xa0", "0x100", "9" * 5000, "U9", "U10"]),
        ("numeric", ["-10", "-9", "0", "6", "6.8.0", "6.10", "250", "570.86.15", "570.124.06", "0302", "03ff", "y"]),
    ],
)
def test_order(collation, ordered, query):
    values = ", ".join(f"('{value}')" for value in reversed(ordered))
    _, out, _ = query(f"select column1 from (values {values}) group by column1 collate {collation}", "-ojson")
    assert json.loads(out)["rows"] == [[value] for value in ordered]


@pytest.fixture
def rows(run, tmp_path):
    entry = {"time": "2030-01-02T03:04:05Z", "feature": "kernel.version", "id": None, "element": "full"}
    fleet = []
    for name, kernel, driver in (("old", "6.8.0-45", "570.86.15"), ("new", "6.10.1", "570.124.06")):
        features = node_feature(
            name, {"kernel.version": {"full": kernel}, "hardware.pci": [{"driver_version": driver}]}
        )
        history = json.dumps([entry | {"from": "5.15", "to": kernel}])
        features["metadata"]["annotations"] = {HISTORY_ANNOTATION: history}
        spec = {"taints": [{"key": "example.com/a", "value": name, "effect": "NoSchedule"}]}
        status = {"capacity": {"example.com/vf": "1k"}}
        fleet += [features, node(name, {"driver": driver}) | {"spec": spec, "status": status}]

    def rows(*arguments):
        status, out, err = run("fleet", "query", *arguments, "-ojson", "--from", save(tmp_path / "dump.json", fleet))
        assert status == 0, err
        return json.loads(out)["rows"]

    return rows


@pytest.mark.parametrize(
    "condition",
    [
        "nodes where kernel < '6.10'",
        "hardware_pci where driver_version < '570.124.06'",
        "labels where key = 'driver' and value < '570.124.06'",
        "attributes where feature = 'kernel.version' and element = 'full' and value < '6.10' collate version",
    ],
)
def test_versions_compare_as_versions(condition, rows):
    assert rows(f"select node from {condition}") == [["old"]]


def test_taints_resources_and_history_of_the_selected_nodes(rows):
    only_old = "-l", "driver=570.86.15"
    assert rows("select * from taints", *only_old) == [["old", "example.com/a", "old", "NoSchedule"]]
    assert rows("select key, sum(value) from resources") == [["example.com/vf", 2000]]
    change = ["old", "2030-01-02T03:04:05Z", "kernel.version", None, "full", "5.15", "6.8.0-45"]
    assert rows("select * from history", *only_old) == [change]


def test_a_query_with_a_comment_comes_from_an_argument_a_file_or_stdin(rows, write, tmp_path):
    sql = "-- How many?\r\nselect count(*) from nodes; -- Two.\r\n"
    assert rows(sql) == rows("-f", write("q.sql", "\ufeff" + sql)) == [[2]]
    command = [Path(sys.executable).with_name("nfd"), "fleet", "query", "-ojson", "--from", tmp_path / "dump.json"]
    done = subprocess.run(command, input=sql.encode(), capture_output=True, check=True)
    assert json.loads(done.stdout)["rows"] == [[2]]


def test_the_timeout_ends_a_single_slow_function(tmp_path):
    sql = "select instr(printf('%.9000000c', 'a'), printf('%.4000000c', 'a') || 'b')"
    command = [Path(sys.executable).with_name("nfd"), "fleet", "query", sql, "--timeout=0.2", "--from"]
    done = subprocess.run([*command, save(tmp_path / "dump.json", FLEET)], capture_output=True, timeout=60, check=False)
    assert (done.returncode, b"more than 0.2 s" in done.stderr) == (2, True)


def test_a_wide_result_is_limited_by_its_values(query, monkeypatch):
    monkeypatch.setattr(database, "MAX_CELLS", 7)
    status, _, err = query("select node, 1 from nodes")
    assert status == 2 and "7 values" in err


def test_selectors_has_what_each_workload_asks_for(run, tmp_path):
    expressions = [{"key": "rack", "operator": "In", "values": ["a", "b"]}, {"key": "ssd", "operator": "Exists"}]
    required = {"nodeSelectorTerms": [{"matchExpressions": expressions}]}
    deployment = master(name="serve", namespace="ml")
    deployment["spec"]["template"]["spec"]["affinity"] = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}
    }
    containers = [{"resources": {"limits": {"cpu": "1", "a.io/queues": "1k"}}}]
    pods = [
        pod("train", "", "Pending", nodeSelector={"gpu": "true"}, containers=containers),
        pod("done", "a1", "Succeeded", nodeSelector={"old": "true"}),
    ]
    dump = save(tmp_path / "dump.json", [*FLEET, deployment, *pods])
    sql = "select * from selectors order by key, value"
    assert json.loads(run("fleet", "query", sql, "--from", dump, "-o", "json")[1]) == {
        "columns": ["kind", "namespace", "name", "key", "operator", "value"],
        "rows": [
            ["Pod", "default", "train", "a.io/queues", "Requests", "1000"],
            ["Pod", "default", "train", "gpu", "In", "true"],
            ["Deployment", "ml", "serve", "rack", "In", "a"],
            ["Deployment", "ml", "serve", "rack", "In", "b"],
            ["Deployment", "ml", "serve", "ssd", "Exists", None],
        ],
    }
