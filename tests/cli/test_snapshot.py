import gzip
import json

from nfd.api.names import CONFIG_DIRECTORY
from nfd.cli.main import NFD
from tests.hosts import SERVER, write_tree


def test_host_root_takes_a_snapshot_and_its_node_name(tmp_path, capsysbinary, monkeypatch):
    root, file = str(write_tree(tmp_path / "host", SERVER)), tmp_path / "node.tar.gz"

    def output(*arguments):
        assert NFD.run(list(arguments)) == 0
        return capsysbinary.readouterr().out

    monkeypatch.setenv("NODE_NAME", "node-7")
    direct = output("discover", "-o", "json", "--host-root", root)
    assert output("snapshot", str(file), "--host-root", root, "--keep-identifiers") == b""
    (piped := tmp_path / "piped").write_bytes(output("snapshot", "-", "--host-root", root, "--keep-identifiers"))
    monkeypatch.delenv("NODE_NAME")
    assert [output("discover", "-o", "json", "--host-root", str(each)) for each in (file, piped)] == [direct, direct]


def test_a_file_that_cannot_be_written(tmp_path, capsys):
    assert NFD.run(["snapshot", str(tmp_path / "no/such.tar.gz"), "--host-root", str(tmp_path)]) == 2
    assert "such.tar.gz: cannot write it: No such file or directory" in capsys.readouterr().err


def test_identifiers_and_comments_stay_at_home_and_the_labels_do_not_change(tmp_path, run):
    settings = CONFIG_DIRECTORY.lstrip("/")
    files = {
        "sys/devices/virtual/dmi/id/board_asset_tag": "PRIVATE-tag",
        "sys/devices/virtual/dmi/id/chassis_asset_tag": "OracleCloud.com",
        "proc/cpuinfo": "model name\t: A1\nSerial\t\t: PRIVATE-board\n",
        f"{settings}/features.d/a": "\ufeff# PRIVATE\r\n  #PRIVATE\nrack=r7\n# +no-label\nhidden=a#b\n",
        f"{settings}/custom.d/a": "\ufeff# PRIVATE\n- name: a  # PRIVATE\n  labels: {a: 'b'}\n",
        f"{settings}/custom.d/b": "- {name: b, vars: {v: 'x #y'}, labels: {c: 'd'}} # PRIVATE\n",
    }
    for port in "12":
        stick = {"idVendor": "1050", "idProduct": "0407", "bDeviceClass": "ff", "serial": f"PRIVATE-{port}"}
        files |= {f"sys/bus/usb/devices/1-{port}/{name}": text for name, text in stick.items()}
    root = write_tree(tmp_path / "host", files)
    file = tmp_path / "node.tar.gz"
    assert run("snapshot", file, "--host-root", root)[0] == 0
    content = gzip.decompress(file.read_bytes())
    assert b"PRIVATE" not in content and b"OracleCloud.com" in content and b"x #y" in content

    direct, replayed = (json.loads(run("discover", "-ojson", "--host-root", host)[1])["spec"] for host in (root, file))
    assert replayed["labels"] == direct["labels"]
    assert {"rack", "a", "c"} <= {key.rpartition("/")[2] for key in replayed["labels"]}
    sticks = replayed["features"]["instances"]["usb.device"]["elements"]
    assert len({stick["attributes"]["serial"] for stick in sticks}) == 2
