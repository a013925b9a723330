from nfd.cli.main import NFD
from tests.hosts import SERVER, write_tree


def test_host_root_takes_a_snapshot_and_its_node_name(tmp_path, capsysbinary, monkeypatch):
    root, file = str(write_tree(tmp_path / "host", SERVER)), tmp_path / "node.tar.gz"

    def output(*arguments):
        assert NFD.run(list(arguments)) == 0
        return capsysbinary.readouterr().out

    monkeypatch.setenv("NODE_NAME", "node-7")
    direct = output("discover", "-o", "json", "--host-root", root)
    assert output("snapshot", str(file), "--host-root", root) == b""
    (piped := tmp_path / "piped").write_bytes(output("snapshot", "-", "--host-root", root))
    monkeypatch.delenv("NODE_NAME")
    assert [output("discover", "-o", "json", "--host-root", str(each)) for each in (file, piped)] == [direct, direct]


def test_a_file_that_cannot_be_written(tmp_path, capsys):
    assert NFD.run(["snapshot", str(tmp_path / "no/such.tar.gz"), "--host-root", str(tmp_path)]) == 2
    assert "such.tar.gz: cannot write it: No such file or directory" in capsys.readouterr().err
