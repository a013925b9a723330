import dataclasses
import errno
import gzip
import io
import tarfile

import pytest

from nfd.discovery.discoverer import discover
from nfd.formats.errors import InputError
from nfd.host import snapshot
from nfd.host.locate import open_host
from nfd.host.processor import CpuidDump
from nfd.host.snapshot import read_snapshot, take_snapshot
from tests.hosts import DIRECTORY, FEATURES_D, SERVER, Discovered, Link, everything_x86, host_of

DAMAGE = {
    "etc/os-release": Link("os-release"),
    "proc/modules": DIRECTORY,
    "sys/class/net/gone": Link("nowhere"),
    "sys/block/\udcff/queue/dax": b"\xff",
    "sys/kernel/mm/hugepages/hugepages-64kB": Link("hugepages-2048kB"),
    f"{FEATURES_D}/large": "x" * 70_000,
    f"{FEATURES_D}/{'long' * 60}": "# +expiry-time=2027-01-15T07:00:00Z\nexpired-when-taken\n",
}
FORMAT_1 = b"""{"format": 1, "takenAt": 0.0, "nodeName": "old", "laterKey": 1,
"processor": {"leaves": {}, "architecture": "arm64", "hwcap": "2"},
"files": {"unreadable": {"proc/modules": 5}, "entries": {"sys/block": ["sda"]}, "kinds": {"sys/fs": "folder"},
"links": {}}}"""


def saved(tmp_path, content):
    (path := tmp_path / "node.tar.gz").write_bytes(content)
    return path


def archive(*members):
    """Each member is a name, a content, and further fields of its header."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, content, fields in members:
            member = tarfile.TarInfo(name)
            for field, value in {"size": len(content), **fields}.items():
                setattr(member, field, value)
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def assert_same_discovery(host, tmp_path, root=""):
    direct, replayed = discover(host), discover(read_snapshot(saved(tmp_path, take_snapshot(host, discover))))
    assert (replayed.features, replayed.labels) == (direct.features, direct.labels)
    assert [each.message for each in replayed.problems] == [each.message.replace(root, "") for each in direct.problems]


@pytest.mark.parametrize(
    "processor",
    [everything_x86(), CpuidDump({}, architecture="arm64", hwcap="fff", hwcap2="2"), CpuidDump({}, errno=errno.EPERM)],
    ids=["x86", "arm64", "no CPUID"],
)
@pytest.mark.parametrize("tree", [SERVER, SERVER | DAMAGE, {}], ids=["sound", "damaged", "empty"])
def test_discovery_on_a_snapshot_equals_discovery_on_its_host(tmp_path, tree, processor):
    assert_same_discovery(host_of(tmp_path / "host", tree, processor), tmp_path, str(tmp_path / "host"))


def test_the_same_holds_for_this_processor(tmp_path):
    host = dataclasses.replace(host_of(tmp_path / "host", {}), processor=open_host().processor)
    assert_same_discovery(host, tmp_path)


def test_only_what_discovery_reads_is_captured(tmp_path):
    host = host_of(
        tmp_path, {"etc/os-release": "ID=a", "etc/shadow": "", "sys/devices/virtual/dmi/id/product_serial": ""}
    )
    with tarfile.open(fileobj=io.BytesIO(take_snapshot(host, discover))) as tar:
        assert tar.getnames() == ["snapshot.json", "root/etc/os-release"]


def test_format_1_stays_readable_even_after_repacking(tmp_path):
    members = [("./", b"", {"type": tarfile.DIRTYPE}), ("./snapshot.json", FORMAT_1, {})]
    found = Discovered(read_snapshot(saved(tmp_path, archive(*members, ("./root/sys/block/sda/queue/dax", b"1", {})))))
    assert (found.flags, found.attributes["system.name"]) == ({"cpu.cpuid": {"ASIMD"}}, {"nodename": "old"})
    assert found.instances["storage.block"] == [{"name": "sda", "dax": "1"}]
    assert found.problems == ["/proc/modules: Input/output error"]


REFUSED = {
    "points outside": archive(("../escape", b"x", {})),
    'the member "/escape" points outside': archive(("/escape", b"x", {})),
    "not a plain file": archive(("root/etc", b"", {"type": tarfile.SYMTYPE, "linkname": "/etc"})),
    "there is no snapshot.json": archive(("sys/a", b"", {})),
    "has format 2": archive(("snapshot.json", b'{"format": 2}', {})),
    "missing required field": archive(("snapshot.json", b'{"format": 1}', {})),
    "recursion": archive(("snapshot.json", b"[" * 15_000, {})),
    "Not a gzipped file": b"plain text",
    "ended before": archive(("snapshot.json", FORMAT_1, {}))[:-20],
    "unpacks to more than": gzip.compress(bytes(2**20 + 1)),
    "more than 10 members": archive(*((f"root/{number}", b"", {}) for number in range(11))),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_no_sound_snapshot_is_refused_and_writes_nothing(tmp_path, monkeypatch, cause):
    monkeypatch.setattr(snapshot, "MAX_UNPACKED_BYTES", 2**20)
    monkeypatch.setattr(snapshot, "MAX_MEMBERS", 10)
    monkeypatch.chdir(tmp_path)
    path = saved(tmp_path, REFUSED[cause])
    with pytest.raises(InputError, match=f"node.tar.gz: .*{cause}"):
        open_host(path)
    assert list(tmp_path.iterdir()) == [path]
