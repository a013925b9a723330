"""What is read through the bridge, on real files and a driven clock."""

import dataclasses
import shutil

import pytest

from nfd.discovery.discoverer import Discoverer
from nfd.discovery.feature import read_feature
from nfd.discovery.settings import DiscoverySettings
from nfd.worker.last_good import LastGoodCache
from nfd.worker.last_good_files import LastGoodFiles, OpenFiles
from tests.hosts import CUSTOM_D, DIRECTORY, FEATURES_D, SERVER, host_of, pci, write_tree

GPU = "feature.node.kubernetes.io/pci-0300_10de.present"
VENDOR = "sys/bus/pci/devices/gpu/vendor"


class Node:
    def __init__(self, root):
        self.root, self.now = root, 0.0
        host = host_of(root, SERVER | pci("gpu", "0300", "10de") | {f"{FEATURES_D}/other": "other\n"})
        self.bridge = LastGoodCache(lambda: self.now)
        self.host = dataclasses.replace(
            host, files=LastGoodFiles(host.files, self.bridge, OpenFiles(root / FEATURES_D))
        )
        self.discoverer = Discoverer(DiscoverySettings(), lambda *read: self.bridge.or_last_good(read_feature(*read)))
        self.at_first = self.labels()

    def labels(self, at=None):
        self.now = self.now if at is None else at
        self.discoverer.discover(self.host)
        return self.discoverer.result(self.host).labels

    def break_(self, name):
        """With a link to itself, which not even root can read."""
        (path := self.root / name).rename(self.root / "spare")
        path.symlink_to(path.name)

    def fix(self, name):
        (self.root / name).unlink()
        (self.root / "spare").rename(self.root / name)


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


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
def test_a_failure_is_bridged_for_five_minutes(node, path, label):
    node.break_(path)
    assert node.labels(at=60) == node.labels(at=359) == node.at_first
    assert node.bridge.next_expiry() == 360
    assert label not in node.labels(at=360) and label not in node.labels(at=361)
    assert node.bridge.next_expiry() is None
    node.fix(path)
    assert node.labels() == node.at_first


def test_each_failure_gets_its_own_five_minutes(node):
    node.break_(VENDOR)
    node.labels(at=60)
    node.fix(VENDOR)
    node.labels(at=120)
    node.break_(VENDOR)
    assert GPU in node.labels(at=300) and GPU in node.labels(at=599)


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
