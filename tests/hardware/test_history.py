import itertools
from datetime import UTC, datetime

import msgspec
import pytest

from nfd.api.features import NodeFeature
from nfd.formats.errors import FormatError
from nfd.hardware import history
from tests.fleet.samples import node_feature
from tests.hardware.samples import GPUS, HARDWARE, NARROW, WITHOUT_A_GPU, gpu, pci, rdma

NOW = datetime(2030, 1, 2, 3, 12, tzinfo=UTC)
ROCKET = "Acme Accelerators Rocket 80GB at 0000:1b:00.0 (slot 1)"


def history_of(*states):
    features = [msgspec.convert(node_feature("n", HARDWARE | each), NodeFeature).spec.features for each in states]
    entries = []
    for old, new in itertools.pairwise(features):
        entries = history.decode(history.encode(history.extend(entries, old, new, NOW)))
    return entries


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({}, WITHOUT_A_GPU, f"lost the {ROCKET}"),
        (WITHOUT_A_GPU, {}, f"gained the {ROCKET}"),
        ({}, NARROW, f"changed link_width of the {ROCKET} from 16 to 8"),
        (
            {"hardware.pci": pci(gpu(GPUS[0], device="0009"))},
            {"hardware.pci": pci(gpu(GPUS[0]))},
            f"has the {ROCKET} in place of 0a11:0009",
        ),
        (
            {},
            {"hardware.rdma": rdma(state="DOWN")},
            "changed state of the RDMA port wire_0/1 at 0000:2b:00.0 from ACTIVE to DOWN",
        ),
        ({}, {"hardware.nvme": []}, "lost the NVMe drive Quick at 0000:5b:00.0"),
        ({}, {"hardware.boot": {}}, "changed hardware.boot iommu from pt to nothing"),
    ],
)
def test_a_change_is_one_entry(old, new, words):
    assert list(map(history.describe_entry, history_of(old, new))) == [f"{words} at 2030-01-02 03:12 UTC"]


@pytest.mark.parametrize("other", [{"hardware.pci": None}, {"kernel.config": {}}, {"network.device": []}])
def test_a_whole_feature_or_an_unrecorded_one_is_no_change(other):
    assert history_of(other, {}, other) == []


def test_the_last_fifty_are_kept():
    entries = history_of(*({"hardware.cpu": {"microcode": str(number)}} for number in range(61)))
    assert [each.new for each in entries] == [str(number) for number in range(11, 61)]


def test_a_link_that_flaps_does_not_push_the_rest_out():
    down = WITHOUT_A_GPU | {"hardware.rdma": rdma(state="DOWN", rate="10")}
    entries = history_of({}, *[WITHOUT_A_GPU, down] * 40)
    assert (len(entries), entries[0].id, entries[-1].new) == (50, GPUS[0], "DOWN")


def test_long_values_cannot_fill_the_annotations():
    states = ({"hardware.boot": {"pci": f"{number}" + "\x01" * 5000}} for number in range(60))
    assert 0 < len(history.encode(history_of(*states))) <= history.MAX_BYTES


@pytest.mark.parametrize("annotation", ["", "{", "{}", "[1]", '[{"feature": "a"}]', "[" * 100_000], ids=range(6))
def test_a_damaged_annotation(annotation):
    with pytest.raises(FormatError, match="damaged"):
        history.decode(annotation)


def test_changes_of_one_device_name_it_once():
    entries = history_of({}, {"hardware.rdma": rdma(state="DOWN", rate="10")})
    assert history.describe_entry(*entries) == (
        "changed rate of the RDMA port wire_0/1 at 0000:2b:00.0 from 400 to 10, state from ACTIVE to DOWN"
        " at 2030-01-02 03:12 UTC"
    )
