import json

import pytest

from nfd.cli.main import NFD
from tests.hosts import SERVER, write_tree


def test_the_layout_of_features(tmp_path, capsys):
    root = write_tree(tmp_path, {"etc/os-release": 'B="<é&>"\nA=1\n'})
    assert NFD.run(["export", "features", "--host-root", str(root)]) == 0  # Without sys/block and the like.
    out, err = capsys.readouterr()
    assert list(json.loads(out)) == ["flags", "attributes", "instances"] and out.endswith("}\n")
    assert err.count("\n") == 1 and "sys does not exist" in err
    assert '"elements": {\n                "A": "1",\n                "B": "\\u003cé\\u0026\\u003e"\n' in out


def test_labels_are_those_of_the_worker_and_a_file_gets_no_final_newline(tmp_path):
    (dump := tmp_path / "cpu.json").write_text(
        json.dumps({"leaves": {f"0000000{n}:00": " ".join(["02000001"] * 4) for n in (0, 1)}})
    )
    options = ["--host-root", str(write_tree(tmp_path / "host", SERVER)), "--cpuid-dump", str(dump)]
    assert NFD.run(["export", "labels", *options, "-p", str(tmp_path / "out")]) == 0
    text = (tmp_path / "out").read_text()
    assert text.endswith("}") and json.loads(text)["rack"] == "r7"
    assert "cpu-cpuid.AESNI" in text and "cpu-cpuid.SSE" not in text


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 0, ""),
        (["labels", "--nope"], 1, "--nope"),
        (["labels", "-p", "/"], 1, "/: cannot write it: Is a directory"),
    ],
)
def test_exit_status(capsys, arguments, status, message):
    assert NFD.run(["export", *arguments]) == status
    assert message in capsys.readouterr().err
