"""What the worker publishes when reads fail, on real files and a driven clock."""

import asyncio
import os
import shutil
import threading

import pytest
from prometheus_client import CollectorRegistry

from nfd.discovery.worker_config import load_config
from nfd.host.files import LocalFiles
from nfd.worker import size_limit
from nfd.worker.discovery_runner import DiscoveryRunner
from nfd.worker.timed_reads import TimedReads
from tests.hosts import CUSTOM_D, DIRECTORY, FEATURES_D, SERVER, host_of, pci, write_tree

GPU = "feature.node.kubernetes.io/pci-0300_10de.present"
VENDOR = "sys/bus/pci/devices/gpu/vendor"


class Node:
    def __init__(self, root, loop):
        self.root, self.loop, self.now = root, loop, 0.0
        self.host = host_of(root, SERVER | pci("gpu", "0300", "10de") | {f"{FEATURES_D}/other": "other\n"})
        self.reads, self.spec = TimedReads(), None
        self.restart()
        self.at_first = self.labels()

    def restart(self, **flags):
        config = load_config([], **flags)
        self.runner = DiscoveryRunner(self.host, config, CollectorRegistry(), lambda: self.now, self.reads)
        if self.spec:
            self.runner.seed(self.spec)

    def publish(self, at=None):
        self.now = self.now if at is None else at
        self.spec, self.settings = self.loop.run(self.runner.run_pass())
        return self.spec

    def labels(self, at=None):
        return self.publish(at).labels

    def lose_sys(self):
        (self.root / "sys").rename(self.root / "away")
        (self.root / "sys").mkdir()

    def break_(self, name):
        """With a link to itself, which not even root can read."""
        (path := self.root / name).rename(self.root / "spare")
        path.symlink_to(path.name)

    def fix(self, name):
        (self.root / name).unlink()
        (self.root / "spare").rename(self.root / name)


@pytest.fixture
def node(tmp_path):
    with asyncio.Runner() as loop:
        yield Node(tmp_path, loop)


@pytest.mark.parametrize(
    ("path", "label"),
    [
        ("sys/bus/pci/devices", GPU),
        (VENDOR, GPU),
        ("proc/config.gz", "feature.node.kubernetes.io/kernel-config.NO_HZ"),
        ("proc/modules", "rdma.available"),
        (FEATURES_D, "rack"),
        (f"{FEATURES_D}/site", "rack"),
        (CUSTOM_D, "big"),
        (f"{CUSTOM_D}/numa", "big"),
    ],
)
@pytest.mark.parametrize("restarts", [False, True])
def test_a_failure_is_held_for_five_minutes(node, path, label, restarts):
    before = node.spec
    node.break_(path)
    if restarts:
        node.restart()
    assert node.publish(at=60) == node.publish(at=359) == before
    assert node.runner.next_expiry() == 360
    assert label not in node.labels(at=360) and label not in node.labels(at=361)
    assert node.runner.next_expiry() is None
    node.fix(path)
    assert node.labels() == node.at_first


def test_each_failure_gets_its_own_five_minutes(node):
    node.break_(VENDOR)
    node.labels(at=60)
    node.fix(VENDOR)
    node.labels(at=120)
    node.break_(VENDOR)
    assert GPU in node.labels(at=300) and GPU in node.labels(at=599)


def test_the_digest_follows_the_rules_of_custom_d_but_neither_comments_nor_features_d(node):
    before = node.settings
    rules = node.root / CUSTOM_D / "numa"
    rules.write_text("# A comment.\n" + rules.read_text())
    write_tree(node.root, {f"{FEATURES_D}/site": "rack=r8"})
    assert node.labels()["rack"] == "r8" and node.settings == before
    rules.unlink()
    assert "big" not in node.labels() and node.settings != before


def test_what_is_gone_goes_at_once(node):
    shutil.rmtree(node.root / "sys/bus/pci/devices/gpu")
    shutil.rmtree(node.root / FEATURES_D)
    assert not {GPU, "rack"} & node.labels().keys()


def test_a_file_that_always_fails_holds_nothing_back(node):
    write_tree(node.root, {"sys/bus/pci/devices/gpu/sriov_totalvfs": DIRECTORY})
    node.labels(at=0), node.labels(at=300)
    write_tree(node.root, pci("new", "1200", "1da3"))
    assert "feature.node.kubernetes.io/pci-1200_1da3.present" in node.labels(at=301)


def test_one_failing_feature_file_does_not_hold_the_others(node):
    node.break_(f"{FEATURES_D}/site")
    (node.root / FEATURES_D / "other").unlink()
    assert node.at_first.keys() - node.labels().keys() == {"other"}


def test_a_half_written_file_is_as_it_was_until_it_is_closed(node):
    with (node.root / FEATURES_D / "site").open("w") as file:
        assert node.labels()["rack"] == "r7"
        print("rack=r", end="", file=file, flush=True)
        assert node.labels()["rack"] == "r7"
        print("8", end="", file=file)
    assert node.labels()["rack"] == "r8"


def test_a_file_that_stays_open_counts_by_whole_lines(node):
    with (node.root / FEATURES_D / "site").open("a") as file:
        print("more\npar", end="", file=file, flush=True)
        assert node.labels().keys() - node.at_first.keys() == {"more"}
        file.truncate(0)
        print("fresh", file=file, flush=True)
        assert "rack" in node.labels(at=1)
        assert node.labels(at=301).keys() ^ node.at_first.keys() == {"fresh", "rack"}


def test_an_emptied_file_is_as_it_was_while_it_is_open_for_appending(node):
    (path := node.root / FEATURES_D / "site").write_text("")
    with path.open("a") as file:
        assert node.labels() == node.labels() == node.at_first
        with path.open("a") as second:
            print("new", file=second)
        assert node.labels() == node.at_first
        print("rack=r8", file=file)
    assert node.labels() == node.at_first | {"rack": "r8", "new": "true"}
    path.write_text("")
    assert "rack" not in node.labels()


def test_overlapping_readers_hold_nothing(node):
    path = node.root / FEATURES_D / "site"
    with path.open() as first:
        node.labels()
        with path.open():
            node.labels()
            first.close()
    path.write_text("rack=r8")
    with_reader = node.labels()
    with path.open():
        assert node.labels() == with_reader == node.at_first | {"rack": "r8"}


def test_a_new_worker_takes_the_readable_feature_files_as_they_are(node):
    node.break_(f"{FEATURES_D}/site")
    write_tree(node.root, {f"{FEATURES_D}/other": "other=changed\nnew\n"})
    node.restart()
    assert node.labels() == node.at_first | {"other": "changed", "new": "true"}


def test_a_file_that_always_fails_holds_nothing_back_from_a_new_worker(node):
    write_tree(node.root, {"sys/bus/pci/devices/gpu/sriov_totalvfs": DIRECTORY} | pci("new", "1200", "1da3"))
    node.restart()
    assert "feature.node.kubernetes.io/pci-1200_1da3.present" in node.labels()


@pytest.mark.parametrize("path", [VENDOR, f"{FEATURES_D}/site"])
def test_the_labels_of_an_unpublished_feature_stand_in_too(node, path):
    node.restart(no_publish_features=["pci.*", "local.*"])
    node.publish()
    node.break_(path)
    node.restart(no_publish_features=["pci.*", "local.*"])
    assert node.labels() == node.at_first


def test_a_pipe_in_the_place_of_a_file_is_a_failure(node):
    (node.root / VENDOR).unlink()
    os.mkfifo(node.root / VENDOR)
    assert node.labels() == node.at_first


@pytest.mark.parametrize("restarts", [False, True])
def test_an_empty_sys_takes_nothing_out_however_long_it_lasts(node, restarts, caplog):
    before = node.spec
    node.lose_sys()
    if restarts:
        node.restart()
    assert node.publish(at=1) == node.publish(at=86400) == before
    assert "sys is empty, so its mount is lost" in caplog.text
    write_tree(node.root, {"proc/sys/kernel/osrelease": "6.9.0\n"})
    assert node.labels()["feature.node.kubernetes.io/kernel-version.minor"] == "9"
    shutil.rmtree(node.root / "away/bus/pci/devices/gpu")
    (node.root / "away").rename(node.root / "sys")
    assert GPU not in node.labels()


def test_a_sys_that_was_always_empty_is_no_problem(node, caplog):
    node.lose_sys()
    node.spec = None
    node.restart()
    assert node.publish().features.attributes["kernel.kvm"].elements == {"enabled": "false"}
    assert "lost" not in caplog.text


@pytest.mark.parametrize(
    ("path", "label"), [(VENDOR, GPU), (f"{FEATURES_D}/site", "rack"), (f"{CUSTOM_D}/numa", "big")]
)
def test_a_read_that_does_not_return_is_a_failure_of_its_feature(node, path, label, monkeypatch, caplog):
    read, release, blocked = LocalFiles.read, threading.Event(), []

    def blocking_read(self, name, *limit):
        if name.endswith(path):
            blocked.append(threading.current_thread())
            release.wait()
        return read(self, name, *limit)

    monkeypatch.setattr(LocalFiles, "read", blocking_read)
    node.reads.seconds = 0.5
    assert node.labels(at=0) == node.at_first
    assert "did not finish within 0.5 s" in caplog.text
    threads = list(blocked)
    assert label not in node.labels(at=300)
    assert blocked == threads and all(thread.daemon for thread in threads)
    release.set()
    for thread in threads:
        thread.join()
    assert node.labels() == node.at_first


def test_the_largest_feature_files_are_left_out_of_an_object_that_is_too_large(node, caplog):
    files = {f"{FEATURES_D}/big-{n}": f"# +no-label\nbig-{n}={'<' * (61_000 - n)}\nhas-{n}\n" for n in range(6)}
    write_tree(node.root, files)
    assert node.labels().keys() - node.at_first.keys() == {"has-3", "has-4", "has-5"}
    assert 3 * 6 * 59_000 < size_limit.stored_size(node.spec) <= size_limit.MAX_SPEC_BYTES
    assert [f"big-{n}: the file is left out" in caplog.text for n in range(4)] == [True, True, True, False]
