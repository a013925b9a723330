"""What the worker publishes when reads fail, on real files and a driven clock."""

import asyncio
import math
import os
import shutil
import threading

import pytest
from prometheus_client import CollectorRegistry

from nfd.api.features import NodeFeatureSpec
from nfd.daemon.config import read_layers
from nfd.daemon.readiness import Readiness
from nfd.discovery.worker_config import drop_unpublished, load_config
from nfd.host.files import LocalFiles
from nfd.worker import size_limit
from nfd.worker.discovery_runner import DiscoveryRunner
from nfd.worker.publication import Publication
from nfd.worker.timed_reads import TimedReads
from tests.hosts import CUSTOM_D, DIRECTORY, FEATURES_D, SERVER, host_of, pci, write_tree

GPU = "feature.node.kubernetes.io/pci-0300_10de.present"
NO_HZ = "feature.node.kubernetes.io/kernel-config.NO_HZ"
VENDOR = "sys/bus/pci/devices/gpu/vendor"


class Node:
    def __init__(self, root, loop):
        self.root = root
        self.loop = loop
        self.now = 0.0
        self.host = host_of(root, SERVER | pci("gpu", "0300", "10de") | {f"{FEATURES_D}/other": "other\n"})
        self.reads = TimedReads()
        self.stored = None
        self.restart()
        self.at_first = self.labels()

    def restart(self, options="", **flags):
        config = load_config(read_layers("", options), **flags)
        self.readiness = Readiness(lambda: self.now)
        self.readiness.started()
        registry = CollectorRegistry()
        self.runner = DiscoveryRunner(self.host, config, registry, self.readiness, lambda: self.now, self.reads)
        if self.stored:
            self.runner.seed(self.stored)

    def publish(self, at=None):
        self.now = self.now if at is None else at
        self.stored = self.loop.run(self.runner.run_pass())
        return self.stored

    def lose_shared_object(self, feature):
        features = drop_unpublished(self.stored.spec.features, [feature])
        spec = NodeFeatureSpec(features, self.stored.spec.labels)
        self.stored = Publication(spec, self.stored.settings, {feature: "shared-0"})

    def labels(self, at=None):
        return self.publish(at).spec.labels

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
        ("proc/config.gz", NO_HZ),
        ("proc/modules", "rdma.available"),
        (FEATURES_D, "rack"),
        (f"{FEATURES_D}/site", "rack"),
        (CUSTOM_D, "big"),
        (f"{CUSTOM_D}/numa", "big"),
    ],
)
@pytest.mark.parametrize("restarts", [False, True])
def test_the_last_value_stands_in_for_as_long_as_a_failure_lasts(node, path, label, restarts):
    before = node.stored
    node.break_(path)
    if restarts:
        node.restart()
    assert node.publish(at=60).spec == node.publish(at=359).spec == before.spec
    assert node.readiness.problem() is None
    assert label in node.labels(at=360) and "keeps failing" in node.readiness.problem()
    assert node.publish(at=86400).spec == before.spec
    assert node.runner.next_extra_pass() == 86460
    node.fix(path)
    assert node.publish() == before
    assert node.readiness.problem() is None and node.runner.next_extra_pass() == math.inf


def test_each_failure_gets_its_own_five_minutes_of_readiness(node):
    node.break_(VENDOR)
    node.labels(at=60)
    node.fix(VENDOR)
    node.labels(at=120)
    node.break_(VENDOR)
    node.labels(at=300)
    node.labels(at=599)
    assert node.readiness.problem() is None


def test_a_label_of_earlier_settings_goes_with_a_change_of_the_digest(node):
    node.break_(VENDOR)
    node.restart("sources: {pci: {deviceClassWhitelist: ['12']}}")
    meanwhile = node.publish()
    node.fix(VENDOR)
    assert GPU in meanwhile.spec.labels and GPU not in node.labels()
    assert node.stored.settings != meanwhile.settings


@pytest.mark.parametrize("unpublished", [[], ["kernel.config"], ["kernel.version"]])
@pytest.mark.parametrize("restarts", [False, True])
def test_the_config_of_a_kernel_stays_while_that_kernel_runs(node, restarts, unpublished):
    node.restart(no_publish_features=unpublished)
    before = node.publish()
    (node.root / "proc/config.gz").unlink()
    if restarts:
        node.restart(no_publish_features=unpublished)
    assert node.publish() == node.publish(at=86400) == before
    assert node.readiness.problem() is None
    write_tree(node.root, {"proc/sys/kernel/osrelease": "6.9.0\n"})
    assert NO_HZ not in node.labels() and "kernel.config" not in node.stored.spec.features.attributes


def test_a_kept_config_follows_the_settings(node):
    (node.root / "proc/config.gz").unlink()
    node.restart("sources: {kernel: {configOpts: []}}")
    assert NO_HZ not in node.labels() and "kernel.config" in node.stored.spec.features.attributes


@pytest.mark.parametrize(
    ("feature", "path", "is_removed"),
    [
        ("pci.device", "sys/bus/pci/devices", False),
        ("kernel.config", "proc/config.gz", False),
        ("kernel.config", "proc/config.gz", True),
    ],
)
def test_a_reference_to_a_missing_object_stays_until_its_feature_can_be_read(node, feature, path, is_removed):
    before = node.stored
    node.lose_shared_object(feature)
    node.break_(path)
    if is_removed:
        (node.root / path).unlink()
    node.restart()
    assert node.publish().unresolved == node.publish().unresolved == {feature: "shared-0"}
    assert node.labels() == node.at_first
    (node.root / path).unlink(missing_ok=True)
    (node.root / "spare").rename(node.root / path)
    assert node.publish() == before


def test_the_digest_follows_the_rules_of_custom_d_but_neither_comments_nor_features_d(node):
    before = node.stored.settings
    rules = node.root / CUSTOM_D / "numa"
    rules.write_text("# A comment.\n" + rules.read_text())
    write_tree(node.root, {f"{FEATURES_D}/site": "rack=r8"})
    assert node.labels()["rack"] == "r8" and node.stored.settings == before
    rules.unlink()
    assert "big" not in node.labels() and node.stored.settings != before


def test_what_is_gone_goes_at_once(node):
    shutil.rmtree(node.root / "sys/bus/pci/devices/gpu")
    shutil.rmtree(node.root / FEATURES_D)
    assert not {GPU, "rack"} & node.labels().keys()


def test_a_file_that_always_fails_holds_nothing_back(node):
    write_tree(node.root, {"sys/bus/pci/devices/gpu/sriov_totalvfs": DIRECTORY})
    node.stored = None
    node.restart()
    node.labels(at=0)
    write_tree(node.root, pci("new", "1200", "1da3"))
    assert "feature.node.kubernetes.io/pci-1200_1da3.present" in node.labels(at=301)
    assert node.readiness.problem() is None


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


@pytest.mark.parametrize("path", [VENDOR, "sys/bus/pci/devices", f"{FEATURES_D}/site"])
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
    before = node.stored
    node.lose_sys()
    if restarts:
        node.restart()
    assert node.publish(at=1) == node.publish(at=86400) == before
    assert "sys is empty, so its mount is lost" in caplog.text and "/sys" in node.readiness.problem()
    for mount in ("proc", "etc"):
        (node.root / mount).rename(node.root / f"{mount}-away")
    assert node.publish() == before
    for mount in ("proc", "etc"):
        (node.root / f"{mount}-away").rename(node.root / mount)
    write_tree(node.root, {"proc/sys/kernel/osrelease": "6.9.0\n"})
    assert node.labels()["feature.node.kubernetes.io/kernel-version.minor"] == "9"
    shutil.rmtree(node.root / "away/bus/pci/devices/gpu")
    (node.root / "away").rename(node.root / "sys")
    assert GPU not in node.labels() and node.readiness.problem() is None


def test_an_empty_sys_keeps_references_and_makes_new_settings_wait(node):
    node.lose_shared_object("pci.device")
    before = node.stored
    node.lose_sys()
    node.restart()
    assert node.publish() == before
    node.restart(label_sources=["cpu"])
    assert node.publish() == before


def test_an_empty_sys_and_no_stored_object_give_nothing_to_publish(node, caplog):
    before = node.stored
    node.lose_sys()
    node.stored = None
    node.restart()
    assert node.publish() is None
    assert "its mount is lost; nothing is published" in caplog.text and node.readiness.problem()
    (node.root / "away").rename(node.root / "sys")
    assert node.publish() == before


def test_an_empty_sys_is_no_problem_for_sources_that_do_not_read_it(node):
    node.lose_sys()
    node.stored = None
    node.restart(feature_sources=["local"])
    assert node.labels()["rack"] == "r7" and node.readiness.problem() is None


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
    (node.root / path).touch()  # An id of a device is read only after a change.
    node.reads.seconds = 0.5
    assert node.labels(at=0) == node.at_first
    assert "did not finish within 0.5 s" in caplog.text
    threads = list(blocked)
    assert label in node.labels(at=300) and node.readiness.problem()
    assert blocked == threads and all(thread.daemon for thread in threads)
    release.set()
    for thread in threads:
        thread.join()
    assert node.labels() == node.at_first


def test_the_largest_feature_files_are_left_out_of_an_object_that_is_too_large(node, caplog):
    files = {f"{FEATURES_D}/big-{n}": f"# +no-label\nbig-{n}={'<' * (61_000 - n)}\nhas-{n}\n" for n in range(6)}
    write_tree(node.root, files)
    assert node.labels().keys() - node.at_first.keys() == {"has-3", "has-4", "has-5"}
    assert 3 * 6 * 59_000 < size_limit.stored_size(node.stored.spec) <= size_limit.MAX_SPEC_BYTES
    assert [f"big-{n}: the file is left out" in caplog.text for n in range(4)] == [True, True, True, False]
