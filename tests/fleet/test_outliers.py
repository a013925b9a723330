import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nfd.cli.render.facts import describe_differences
from nfd.engine.store.objects import merge
from nfd.fleet.machine import Machine
from nfd.fleet.outliers import find_outliers, grouped, minority_values
from tests.fleet.samples import CONSOLE, CPU, DMI, GPU, NIC, link, machine, server
from tests.hardware.samples import GPUS, HARDWARE, NARROW, WITHOUT_A_GPU, gpu, pci, rdma

GUEST = {"cpu.model": CPU | {"hypervisor": "kvm"}}
USUAL = server("n0")


def fleet(change_of, size=12):
    return [machine(f"n{number}", change_of(number)) for number in range(size)]


def one_with(changes, common=None):
    return fleet(lambda number: (common or {}) | (changes if number == 0 else {}))


def findings(machines):
    return [(o.node, o.feature, *each[:3]) for o in find_outliers(machines) for each in describe_differences(o)]


@pytest.mark.parametrize(
    ("feature", "content", "difference"),
    [
        ("pci.device", [CONSOLE, NIC, *[GPU] * 7], ("NVIDIA GPU 10de:2330", "7", "8")),
        ("pci.device", [CONSOLE, NIC], ("NVIDIA GPU 10de:2330", "0", "8")),
        ("pci.device", [CONSOLE, NIC, NIC, *[GPU] * 8], ("Mellanox network controller 15b3:101b", "2", "1")),
        ("pci.device", [CONSOLE, *[GPU] * 8], ("Mellanox network controller 15b3:101b", "0", "1")),
        (
            "pci.device",
            [CONSOLE, NIC | {"sriov_totalvfs": "0"}, *[GPU] * 8],
            ("sriov_totalvfs of 15b3:101b", "0", "16"),
        ),
        ("pci.device", [e | {"iommu_group/type": "DMA"} for e in USUAL["pci.device"]], ("IOMMU", "DMA", "off")),
        ("pci.device", None, ("the feature", "not reported", "reported")),
        (
            "network.device",
            [link("ens1"), link("ens2", "25000")],
            ("links up", "1 × 100 Gb/s, 1 × 25 Gb/s", "2 × 100 Gb/s"),
        ),
        (
            "network.device",
            [link("ens1"), link("ens2", "-1", operstate="down")],
            ("links up", "1 × 100 Gb/s", "2 × 100 Gb/s"),
        ),
        ("network.device", [link("ens1"), link("ens2", mtu="1500")], ("MTU", "1500, 9000", "9000")),
        ("network.virtual", [link("bond0", operstate="down")], ("bond0", "down, MTU 9000", "up, MTU 9000")),
        ("system.dmiid", DMI | {"bios_version": "1.9", "bios_date": "x"}, ("bios_version", "1.9", "2.1")),
        ("system.osrelease", {"ID": "ubuntu", "VERSION_ID": "22.04"}, ("OS", "ubuntu 22.04", "ubuntu 24.04")),
        ("kernel.config", {"KVM": "m"}, ("NO_HZ", "not set", "y")),
        ("kernel.loadedmodule", {"overlay", "nfs"}, ("nvidia", "not loaded", "loaded")),
        ("cpu.cpuid", {"AVX", "AVX2"}, ("AVX512F", "absent", "present")),
        ("memory.numa", {"node_count": "4"}, ("node_count", "4", "2")),
        ("storage.block", [{"name": "nvme0n1"}], ("NVMe disks", "1", "2")),
        ("usb.device", [], ("class ff device 0403:6001", "0", "1")),
    ],
)
def test_one_fault_is_one_finding(feature, content, difference):
    assert findings(one_with({feature: content})) == [("n0", feature, *difference)]


@pytest.mark.parametrize(
    "changes",
    [
        {"network.device": [link("enp3s0"), link("enp4s0")]},
        {"network.device": [*USUAL["network.device"], link("ens1v3", mtu="1500"), link("ens1f0_3")]},
        {"network.virtual": [link("bond0"), link("cali12ab"), link("3fa85f6457174b2"), link("tap0")]},
        {"kernel.loadedmodule": {"nvidia", "overlay", "udp_diag"}},
        {"system.dmiid": DMI | {"chassis_asset_tag": "A-17", "board_version": "A03"}},
        {"storage.block": [*USUAL["storage.block"], *({"name": name} for name in ("loop0", "rbd0", "dm-3", "sdb"))]},
        {"usb.device": [*USUAL["usb.device"], {"class": "03", "vendor": "413c", "device": "2106"}]},
        {"pci.device": USUAL["pci.device"][::-1]},
        {"local.feature": {}},
    ],
)
def test_what_varies_by_nature_is_no_finding(changes):
    assert findings(one_with(changes)) == []


def test_a_slow_link_is_named():
    slow = [link("ens1"), link("ens2", "25000"), USUAL["network.device"][2]]
    [outlier] = find_outliers(one_with({"network.device": slow}))
    assert [(each.details, each.agreeing, each.compared) for each in describe_differences(outlier)] == [
        ("ens2 is at 25 Gb/s", 11, 12)
    ]


def test_what_follows_from_another_kernel_or_cpu_is_not_listed_again():
    kernel = {"kernel.version": {"full": "5.15.0"}, "kernel.config": {"OLD": "y"}, "kernel.loadedmodule": {"ext3"}}
    assert findings(one_with(kernel)) == [("n0", "kernel.version", "kernel", "5.15.0", "6.8.0-45")]
    cpu = {"cpu.model": CPU | {"id": "85"}, "cpu.cpuid": {"AVX"}}
    assert findings(one_with(cpu)) == [("n0", "cpu.model", "id", "85", "143")]


def test_a_guests_volumes_and_interfaces_follow_its_pods_but_its_speed_does_not():
    ebs = {"class": "0108", "vendor": "1d0f", "device": "8061"}
    fewer = {"network.device": [link("ens1")], "storage.block": [], "pci.device": [*USUAL["pci.device"], ebs]}
    assert findings(one_with(fewer, GUEST)) == []
    slow = {"network.device": [link("ens1", "10000")]}
    assert findings(one_with(slow, GUEST)) == [("n0", "network.device", "links up", "10 Gb/s", "100 Gb/s")]


def test_a_clouds_sizes_are_not_each_others_peers():
    def guest(number, size, changes):
        return machine(f"n{number}", GUEST | changes, {"node.kubernetes.io/instance-type": size})

    machines = [guest(number, "small", {"pci.device": [NIC]}) for number in range(10)] + [guest(10, "gpu", {})]
    assert findings(machines) == []
    assert machines[0].machine_type == "G8 (small)"


@pytest.mark.parametrize("dmi", [None, {"product_name": "To Be Filled By O.E.M."}])
def test_without_a_product_peers_share_a_cpu_model(dmi):
    other = {"cpu.model": CPU | {"id": "85"}, "memory.numa": {"node_count": "1"}}
    machines = fleet(lambda n: {"system.dmiid": dmi} | (other if n == 0 else {"pci.device": []} if n == 1 else {}))
    assert {(each.node, each.machine_type) for each in find_outliers(machines)} == {("n1", "Intel family 6 model 143")}


def test_nodes_of_which_nothing_is_known_are_no_findings_and_have_no_vote():
    bare = [Machine(f"bare{number}", {}, merge([])) for number in range(20)]
    nameless = [machine(f"x{n}", {"system.dmiid": None, "cpu.model": None, "a.b": {"c": str(n > 0)}}) for n in range(5)]
    assert [each.node for each in find_outliers([*one_with({"pci.device": []}), *bare, *nameless])] == ["n0"]


def test_a_vendors_feature_is_compared_without_what_names_each_card():
    def cards(number):
        firmware = "1.0" if number == 3 else "2.0"
        return {"acme.card": [{"name": f"c{number}", "id": str(number), "firmware": firmware}]}

    assert findings(fleet(cards)) == [("n3", "acme.card", "firmware", "1.0", "2.0")]


def test_where_every_node_has_something_of_its_own_only_a_lack_stands_out():
    machines = fleet(lambda number: {"acme.tags": {f"own-{number}", *(["ready"] if number else [])}})
    assert findings(machines) == [("n0", "acme.tags", "ready", "absent", "present")]


@pytest.mark.parametrize("size", [3, 4, 5, 8, 10, 20, 100])
def test_a_fault_is_found_amid_differences_that_most_peers_have(size):
    def noise(number):
        modules = random.Random(number).sample([f"mod{each}" for each in range(70)], 20)
        return {
            "kernel.version": {"full": f"6.{number % 3}"},
            "kernel.loadedmodule": {"nvidia", *modules},
            "system.dmiid": DMI | {"bios_version": f"2.{number % 7}"},
        } | ({"pci.device": USUAL["pci.device"][:-1]} if number == 1 else {})

    assert [each[:2] for each in findings(fleet(noise, size))] == [("n1", "pci.device")]


def test_nodes_with_the_same_fault_are_grouped_after_rarer_ones():
    machines = fleet(lambda n: {"memory.numa": {"node_count": "1"}} if n < 2 else {"usb.device": []} if n == 2 else {})
    assert [[each.node for each in group] for group in grouped(find_outliers(machines))] == [["n2"], ["n0", "n1"]]


@pytest.mark.parametrize(
    ("counts", "odd"),
    [
        ([1, 1], []),
        ([2, 1], [1]),
        ([1, 1, 1], []),
        ([10, 2], [2]),
        ([8, 4], []),
        ([60, 39, 1], [1]),
        ([33, 33, 33, 1], [1]),
        ([4, 3, 3], []),
        ([2, 2, 2, 1, 1, 1, 1], []),
        ([6, 1, 1, 1, 1, 1, 1], []),
    ],
)
def test_vote(counts, odd):
    assert [counts[int(value)] for value in minority_values({str(at): count for at, count in enumerate(counts)})] == odd


@given(st.dictionaries(st.text(max_size=2), st.integers(1, 200), min_size=1))
def test_odd_values_are_a_minority_and_rarer_than_all_others(counts):
    odd = minority_values(counts)
    assert 2 * sum(counts[value] for value in odd) < sum(counts.values())
    assert all(counts[value] < counts[other] for value in odd for other in counts.keys() - odd)


ROCKET = "Acme Accelerators Rocket 80GB at 0000:1b:00.0 (slot 1)"


@pytest.mark.parametrize(
    ("changes", "difference"),
    [
        (WITHOUT_A_GPU, (ROCKET, "absent", "present")),
        (NARROW, (f"link_width of the {ROCKET}", "8", "16")),
        (
            {"hardware.pci": pci(gpu(GPUS[0], driver="none"), *map(gpu, GPUS[1:]))},
            (f"driver of the {ROCKET}", "none", "rocket"),
        ),
        ({"hardware.rdma": rdma(firmware="27")}, ("firmware of the RDMA port wire_0/1 at 0000:2b:00.0", "27", "28.1")),
        (
            {"hardware.rdma": rdma(state="DOWN", rate="10")},
            ("state of the RDMA port wire_0/1 at 0000:2b:00.0", "DOWN", "ACTIVE"),
        ),
        ({"hardware.cpu": HARDWARE["hardware.cpu"] | {"microcode": "0x1"}}, ("microcode", "0x1", "0x2b")),
        ({"hardware.memory": {"total_gib": "975"}}, ("total_gib", "975", "1007")),
    ],
)
def test_an_outlier_names_the_device(changes, difference):
    assert findings(one_with(changes, HARDWARE)) == [("n0", *changes, *difference)]


def test_a_rollout_of_the_source_hardware_and_a_rounded_size_are_no_outliers():
    assert findings(one_with(dict.fromkeys(HARDWARE.keys() - {"network.device"}), HARDWARE)) == []
    assert findings(one_with({"hardware.pci": pci()})) == []
    assert findings(one_with({"hardware.memory": {"total_gib": "1006"}}, HARDWARE)) == []


def test_a_fault_is_reported_however_many_peers_have_it():
    fault = {"kind": "memory_errors", "address": "mc0", "severity": "fatal"}
    machines = fleet(lambda number: {"hardware.fault": [fault] if number else []}, size=4)
    assert findings(machines) == [
        (name, "hardware.fault", "fatal fault memory_errors at mc0", "present", "absent") for name in ("n1", "n2", "n3")
    ]
