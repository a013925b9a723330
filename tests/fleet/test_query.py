import csv
import io
import json
import re
from pathlib import Path

import pytest

from tests.fleet.samples import CONSOLE, GPU, NIC, link, node, node_feature, save

OPTIONS = {f"OPTION_{number}": "y" for number in range(300)}
FLEET = [
    *(node(name, {"rack": name[0]}) for name in ("a1", "a2", "b1", "new")),
    node_feature("a1", {"kernel.config": OPTIONS | {"HZ": "1000"}}),
    node_feature("a2", {"kernel.config": OPTIONS | {"HZ": "250"}, "pci.device": [CONSOLE, NIC, *[GPU] * 7]}),
    node_feature(
        "b1", {"network.device": [link("ens1", "9000")], "nodes": [{"node": "x", "A": "1", "a": "2", 'q"': "3"}]}
    ),
]
GUIDE = (Path(__file__).parents[2] / "docs/query.md").read_text()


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
    questions = re.search(r"```sql\n(.*?)```", GUIDE, re.DOTALL)[1].split("\n\n")
    assert len(questions) == 10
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
