"""A pass that reuses results must find what a new process would."""

import asyncio
import dataclasses
import random

import pytest
from prometheus_client import CollectorRegistry

from nfd.daemon.readiness import Readiness
from nfd.discovery.discoverer import discover
from nfd.discovery.feature import FeatureResult
from nfd.discovery.worker_config import WorkerConfig
from nfd.host.locate import open_host
from nfd.worker import memo
from nfd.worker.announcements import Announcements
from nfd.worker.discovery_runner import DiscoveryRunner
from tests.hosts import FEATURES_D, NOW, SERVER, host_of, pci, write_tree

VENDOR = "sys/bus/pci/devices/gpu/vendor"
WIDTH = "sys/bus/pci/devices/gpu/current_link_width"
COUNTER = "sys/kernel/uevent_seqnum"


def test_each_change_of_a_tree_is_seen_at_the_next_pass(tmp_path):
    host = host_of(tmp_path, SERVER | pci("gpu", "0300", "10de"))
    runner = DiscoveryRunner(host, WorkerConfig(), CollectorRegistry(), Readiness())
    paths = [path for path in sorted((tmp_path / "sys").rglob("*")) if not path.is_symlink()]
    away = tmp_path / "away"

    with asyncio.Runner() as loop:

        def compare():
            spec = loop.run(runner.run_pass()).spec
            expected = discover(host)
            assert (spec.features, spec.labels) == (expected.features, expected.labels)

        for path in random.Random(1).sample(paths, 40):
            path.rename(away)
            compare()
            away.rename(path)
            compare()
            if path.is_file():
                content = path.read_bytes()
                path.write_bytes(content.strip() + b"1\n")
                compare()
                path.write_bytes(content)


def test_a_line_expires_although_its_file_is_unchanged(tmp_path):
    times = [NOW]
    host = host_of(tmp_path, SERVER | {f"{FEATURES_D}/brief": "# +expiry-time=2027-01-15T08:00:01Z\nbrief\n"})
    host = dataclasses.replace(host, clock=lambda: times[-1])
    runner = DiscoveryRunner(host, WorkerConfig(), CollectorRegistry(), Readiness())
    assert "brief" in asyncio.run(runner.run_pass()).spec.labels
    times.append(NOW + 2)
    assert "brief" not in asyncio.run(runner.run_pass()).spec.labels


class Source:
    """Reads two files of a host whose kernel counts its events."""

    def __init__(self, root):
        self.root = root
        self.now = 0
        self.runs = 0
        host = host_of(root, {VENDOR: "a", WIDTH: "16", COUNTER: "1"})
        self._memos = memo.ResultMemos(host, host.files, lambda: self.now)

    def _read(self, host):
        self.runs += 1
        return FeatureResult("test", "attribute", (host.files.read(VENDOR), host.files.read(WIDTH)))

    def after(self, changes):
        write_tree(self.root, changes)
        self._memos.start_pass()
        return self._memos.result(("test", "attribute"), self._read).value


@pytest.fixture
def source(tmp_path):
    made = Source(tmp_path)
    made.after({})
    return made


def test_a_source_runs_only_when_a_file_differs(source):
    assert source.after({WIDTH: "16"}) == (b"a", b"16") and source.runs == 1
    assert source.after({WIDTH: "8"}) == (b"a", b"8")


def test_an_id_is_read_after_any_event_and_every_ten_minutes(source):
    assert source.after({VENDOR: "b"})[0] == b"a"
    assert source.after({COUNTER: "2"})[0] == b"b"
    source.now = 600
    assert source.after({VENDOR: "c"})[0] == b"c"


def test_no_file_is_read_after_the_first_difference(source, monkeypatch):
    """That file may say that a device sleeps, and the next one would wake it."""
    status = "sys/bus/pci/devices/gpu/power/runtime_status"
    host = host_of(source.root, {status: "active"})
    memos = memo.ResultMemos(host, host.files, lambda: 0)

    def read(host):
        return FeatureResult("test", "attribute", host.files.read(status) == b"active" and host.files.read(WIDTH))

    memos.result(("test", "attribute"), read)
    write_tree(source.root, {status: "suspended"})
    opened = []
    original = memo.os.open
    monkeypatch.setattr(memo.os, "open", lambda path, flags: opened.append(str(path)) or original(path, flags))
    assert memos.result(("test", "attribute"), read).value is False
    assert opened and not any(WIDTH in path for path in opened)


def test_this_machines_kernel_counts_its_events():
    files = open_host("/").files
    if "uevent_seqnum" not in files.entries("sys/kernel"):
        pytest.skip("a sandbox without the kernel's sysfs")
    assert int(Announcements(files).version()) > 0
