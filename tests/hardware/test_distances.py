import pytest

from tests.hardware.trees import GPU, INFINIBAND, NIC, check, device, odd
from tests.hosts import DIRECTORY

TWO_NUMA_NODES = {f"sys/bus/node/devices/node{number}": DIRECTORY for number in (0, 1)}
THE_GPU = device("10:01.0 11:00.0 12:00.0 13:00.0", GPU, numa_node=0) | TWO_NUMA_NODES
ADAPTERS = {
    "PIX": device("10:01.0 11:00.0 12:08.0 19:00.0", INFINIBAND, numa_node=0),
    "PXB": device("10:01.0 11:00.0 12:04.0 15:00.0 16:00.0 17:00.0", INFINIBAND, numa_node=0),
    "PHB": device("10:00.0 14:00.0", NIC, numa_node=0),
    "NODE": device("08:01.0 09:00.0", NIC, numa_node=0),
    "SYS": device("04:01.0 05:00.0", NIC, numa_node=1),
}
ADDRESSES = dict(zip(ADAPTERS, (f"0000:{bus}:00.0" for bus in ("19", "17", "14", "09", "05")), strict=True))


def nearest(features):
    functions = [function.attributes for function in features.instances["hardware.pci"].elements]
    return [(function["nearest_nic"], function["nic_distance"]) for function in functions if "nearest_nic" in function]


@pytest.mark.parametrize("distance", ADAPTERS)
def test_the_nearest_adapter_wins_over_lower_addresses(features, distance):
    no_nearer = list(ADAPTERS.values())[list(ADAPTERS).index(distance) :]
    assert nearest(features(THE_GPU, *no_nearer)) == [(ADDRESSES[distance], distance)]


def test_the_lowest_address_wins_a_tie(features):
    second_port = device("10:00.0 14:00.1", NIC, numa_node=0)
    assert nearest(features(THE_GPU, second_port, ADAPTERS["PHB"])) == [("0000:14:00.0", "PHB")]


def test_consoles_dead_adapters_and_attached_interfaces_have_no_part(features):
    others = (
        device("10:02.0", "0200 1af4 1041") | device("10:03.0", NIC, width=63) | device("10:04.0", "0300 1a03 2000")
    )
    assert nearest(features(THE_GPU, others)) == []
    assert nearest(features(THE_GPU, others, ADAPTERS["SYS"])) == [("0000:05:00.0", "SYS")]


def test_where_the_firmware_names_no_numa_node(features):
    apart = device("10:01.0", GPU, numa_node=-1) | device("20:01.0", NIC, numa_node=-1)
    assert nearest(features(apart))[0][1] == "NODE" and nearest(features(apart, TWO_NUMA_NODES))[0][1] == "SYS"


def test_an_adapter_in_the_wrong_slot_is_a_deviation_and_an_outlier(features):
    right = features(THE_GPU, ADAPTERS["PIX"])
    wrong = features(THE_GPU, ADAPTERS["PXB"])
    [deviation] = check(right, wrong).deviations
    assert "at 0000:13:00.0 has nic_distance PXB (expected PIX)" in deviation.message
    assert ("nic_distance of the NVIDIA GPU 10de:2330 at 0000:13:00.0", "PXB") in odd(right, wrong)
