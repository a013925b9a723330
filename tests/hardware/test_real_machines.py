"""What real machines do, from their files to the history, `diff`, a captured baseline and the outliers."""

import shutil

import pytest

from nfd.api.features import Instance
from nfd.discovery.discoverer import discover
from nfd.fleet.outliers import find_outliers
from nfd.hardware.history import is_alarming
from tests.hardware.trees import (
    BRIDGE,
    CHASSIS,
    DRIVE,
    GPU,
    INFINIBAND,
    NIC,
    as_in_the_first_release,
    check,
    device,
    differences,
    directory_of,
    drive,
    interface,
    machine_with,
    member,
    numa_node,
    odd,
    rdma_port,
    recorded,
    told,
)
from tests.hosts import Link, host_of, under

FIRST, SECOND, THIRD, FOURTH = (f"00:0{number}.0 0{number}:00.0" for number in (1, 2, 3, 4))
A_GPU = device(FIRST, GPU, "nvidia")
H100 = "NVIDIA GPU 10de:2330 at 0000:01:00.0"


def instances(features, name):
    return [instance.attributes for instance in features.instances[name].elements]


def assert_alike(one, other):
    assert told(one, other, one) == []
    assert differences(one, other) == []
    assert (check(one, other).status, check(other, one).status) == ("True", "True")
    assert odd(one, other) == odd(other, one) == []


@pytest.mark.parametrize(
    ("alive", "dead"),
    [
        (A_GPU, device(FIRST, GPU, "nvidia", 63)),
        (drive(FIRST, "nvme0"), drive(FIRST, "nvme0", state="dead")),
        (drive(FIRST, "nvme0"), drive(FIRST, "nvme0") | under(directory_of(FIRST), current_link_width=63)),
    ],
    ids=["off the bus", "dead controller", "drive off the bus"],
)
def test_a_dead_device_is_lost_and_a_fault(features, alive, dead):
    before = features(alive)
    after = features(dead)
    assert instances(after, "hardware.pci") == instances(after, "hardware.nvme") == []
    assert told(before, after)[0] == "has the fatal fault unresponsive at 0000:01:00.0"
    assert all(map(is_alarming, recorded(before, after))) and not any(map(is_alarming, recorded(after, before)))
    deviations = check(before, after, recorded(before, after)).deviations
    assert "lost the" in deviations[0].message and deviations[-1].expectation == "no fatal fault"
    assert ("fatal fault unresponsive at 0000:01:00.0", "present") in odd(before, after)


@pytest.mark.parametrize("firmware", ["(efault)", "1.0"], ids=["starting", "identified between two reads"])
def test_a_drive_is_gained_only_once_the_kernel_has_identified_it(features, firmware):
    starting = features(drive(FIRST, "nvme0", state="resetting", model="(efault)", firmware_rev=firmware))
    live = features(drive(FIRST, "nvme0"))
    assert instances(starting, "hardware.nvme") == []
    assert told(starting, live) == ["gained the NVMe drive Quick 4TB at 0000:01:00.0"]


@pytest.mark.parametrize("last_file", ["vendor", "current_link_width"])
def test_a_device_that_is_unplugged_during_a_pass_is_lost_and_not_changed(features, tmp_path, monkeypatch, last_file):
    before = features(A_GPU)
    host = host_of(tmp_path / "unplugged", CHASSIS | A_GPU)
    read = type(host.files).read

    def read_and_unplug(files, path, *limit):
        content = read(files, path, *limit)
        if path.endswith(f"0000:01:00.0/{last_file}"):
            shutil.rmtree(tmp_path / "unplugged" / directory_of(FIRST))
            (tmp_path / "unplugged/sys/bus/pci/devices/0000:01:00.0").unlink()
        return content

    monkeypatch.setattr(type(host.files), "read", read_and_unplug)
    assert told(before, discover(host).features) == [f"lost the {H100}"]


def behind_a_switch(ids, switch, uplink, inside):
    ports = ["00:01.0", "01:00.0", "02:00.0", "03:00.0"]
    tree = device(" ".join(ports), ids, "gpu", inside)
    for depth, width in enumerate((uplink, uplink, inside), 1):
        tree |= device(" ".join(ports[:depth]), switch, width=width)
    return tree


@pytest.mark.parametrize(
    ("ids", "switch", "inside"),
    [(GPU, BRIDGE, 16), ("0300 1002 744c", "0604 1002 1478", 16), ("0300 8086 56a0", "0604 8086 4fa0", 1)],
    ids=["a switch on the board", "AMD", "Intel Arc"],
)
def test_a_link_that_trains_down_above_the_device(features, ids, switch, inside):
    wide = features(behind_a_switch(ids, switch, 16, inside))
    narrow = features(behind_a_switch(ids, switch, 8, inside))
    assert [(entry.element, entry.old, entry.new) for entry in recorded(wide, narrow)] == [("path_width", "16", "8")]
    assert (check(wide, wide).status, check(wide, narrow).status) == ("True", "False")
    assert [(subject.split()[0], found) for subject, found in odd(wide, narrow)] == [("path_width", "8")]


@pytest.mark.parametrize(
    "attached",
    [
        drive("00:1d.0", "nvme1", "0108 1d0f 8061", model="Amazon Elastic Block Store"),
        device("00:1d.0", "0100 1af4 1042", "virtio-pci"),
        device("00:1d.0", "0200 1d0f ec20", "ena") | interface("00:1d.0", "eth7", 25000),
        device("00:1d.0", "0200 8086 154c", "iavf") | interface("00:1d.0", "eth7", 25000),
        device("7c1e:00:02.0", "0200 15b3 101a", "mlx5_core")
        | interface("7c1e:00:02.0", "enP31774s1")
        | rdma_port("7c1e:00:02.0", "mlx5_1"),
    ],
    ids=["EBS", "virtio", "ENI", "a virtual function", "accelerated networking"],
)
def test_what_a_cloud_attaches_is_no_hardware(features, attached):
    guest = A_GPU | under("sys/devices/virtual/dmi/id", sys_vendor="QEMU")
    guest |= device("00:03.0", "0200 1af4 1041", "virtio-pci") | interface("00:03.0", "eth0", 25000)
    guest |= device(SECOND, INFINIBAND, "mlx5_core") | interface(SECOND, "ib0") | rdma_port(SECOND, "mlx5_0")
    assert_alike(features(guest), features(guest, attached))


def test_a_guests_infiniband_adapter_is_hardware(features):
    adapter = device("0101:00:00.0", "0207 15b3 101e", "mlx5_core")
    assert told(features(A_GPU, adapter), features(A_GPU)) == [
        "lost the Mellanox InfiniBand adapter 15b3:101e at 0101:00:00.0"
    ]


def test_a_guest_with_only_attached_interfaces_is_expected_to_keep_its_speed(features):
    def guest(domain, speed):
        path = f"{domain}:00:02.0"
        return features(device(path, "0200 15b3 101a", "mlx5_core"), interface(path, f"enP{int(domain, 16)}s1", speed))

    example = guest("7c1e", 100000)
    assert [check(example, guest("b3a0", speed)).status for speed in (100000, 40000)] == ["True", "False"]


def adapter(path, name=None, rdma=None, ids=NIC, **link):
    tree = device(path, ids, "mlx5_core", sriov_totalvfs=8)
    return tree | (interface(path, name, **link) if name else {}) | (rdma_port(path, rdma) if rdma else {})


def test_names_of_interfaces_do_not_matter_but_their_links_do(features):
    example = features(adapter(FIRST, "ens1", "mlx5_0"), adapter(SECOND, "ens2", "mlx5_1"))
    assert_alike(example, features(adapter(FIRST, "eth1", "rocep1s0"), adapter(SECOND, "eth0", "rocep2s0")))
    for link in ({"speed": 25000}, {"operstate": "down"}):
        worse = features(adapter(FIRST, "ens1", "mlx5_0"), adapter(SECOND, "ens2", "mlx5_1", **link))
        assert [deviation.expectation for deviation in check(example, worse).deviations] == ["2 x link at 100 Gb/s"]
        assert len(odd(example, worse)) == len(differences(example, worse)) == 1


@pytest.mark.parametrize("ids", [NIC, INFINIBAND])
def test_a_pod_takes_an_adapter_into_its_namespace(features, ids):
    other = adapter(FIRST, "ens1", "mlx5_0", ids) | {"proc/modules": "ib_ipoib 1 0 - Live 0x0\n"}
    assert_alike(features(other, adapter(SECOND, "ens2", "mlx5_1", ids)), features(other, adapter(SECOND, ids=ids)))


def test_adapters_that_never_have_an_interface_hide_no_lost_link(features):
    others = adapter(FIRST, rdma="mlx5_0", ids=INFINIBAND) | device(THIRD, NIC, "vfio-pci")
    others["proc/modules"] = "mlx5_ib 1 0 - Live 0x0\n"
    example = features(others, adapter(SECOND, "ens2"))
    assert check(example, features(others, adapter(SECOND, "ens2", operstate="down"))).status == "False"


def test_virtual_functions_and_representors_are_no_links(features):
    host = adapter(FIRST, "ens1", phys_port_name="p0") | under(directory_of(FIRST), sriov_numvfs=1)
    virtual = "00:01.0 01:00.2"
    pods = device(virtual, "0200 15b3 101e") | {f"{directory_of(virtual)}/physfn": Link("../0000:01:00.0")}
    pods |= interface(virtual, "eth5") | interface(FIRST, "eth6", phys_port_name="pf0vf0")
    assert instances(features(host, pods), "hardware.pci")[0]["interface"] == "ens1"
    assert_alike(features(host), features(host, pods))


def test_renumbered_buses_lose_only_the_card_that_is_gone(features):
    def rest(bus):
        first = f"00:1c.0 0{bus}:00.0"
        return adapter(first, f"enp{bus}s0", "mlx5_0") | drive(f"00:1c.1 0{bus + 1}:00.0", "nvme0")

    before = features(A_GPU, rest(2))
    after = features(rest(1))
    assert told(before, after) == [f"lost the {H100}"]
    assert [change for change in differences(before, after) if "10de" not in change] == []
    assert odd(before, after) == [(H100, "absent"), ("NVIDIA GPU 10de:2330", "0")]
    assert f"lost the {H100}" in check(before, after, recorded(before, after)).deviations[0].message


def test_devices_whose_paths_differ_only_in_a_bus_are_told_apart(features):
    twin = device("00:01.0 02:00.0", GPU, "nvidia")
    assert told(features(A_GPU, twin), features(twin)) == [f"lost the {H100}"]


def test_hyper_v_gives_equal_guests_other_domains(features):
    def guest(*domains):
        return features(*(device(f"{domain}:00:00.0", GPU, "nvidia") for domain in domains))

    assert told(guest("a8c3", "0b11"), guest("77f0", "e001")) == differences(guest("a8c3"), guest("77f0")) == []
    assert told(guest("0001", "0002"), guest("0002")) == ["lost the NVIDIA GPU 10de:2330 at 0001:00:00.0"]
    assert find_outliers([machine_with(domain, guest(domain)) for domain in ("a8c3", "0b11", "77f0")]) == []


def test_an_outlier_has_its_own_address(features):
    usual = features(device("00:1c.0 02:00.0", GPU, "nvidia"))
    assert odd(usual, features(device("00:1c.0 01:00.0", GPU))) == [(f"driver of the {H100}", "none")]


def test_a_card_in_another_slot_is_a_change_although_it_has_the_same_address(features):
    moved = features(device("00:02.0 01:00.0", GPU, "nvidia"))
    assert told(features(A_GPU), moved) == [f"lost the {H100}", f"gained the {H100}"]


def test_the_link_of_a_suspended_device_is_unknown(features):
    def gpus(*states, width=16):
        paths = zip((FIRST, SECOND), states, strict=False)
        return features(*(device(at, GPU, "vfio-pci", width, **{"power/runtime_status": state}) for at, state in paths))

    awake = gpus("active", "active")
    asleep = gpus("suspended", "active")
    assert check(awake, asleep).unknown.endswith(f"needs path_width of the {H100}, which was not read")
    assert told(awake, asleep, awake) == differences(awake, asleep) == odd(awake, asleep) == []
    assert check(asleep, awake).status == check(asleep, asleep).status == "True"
    assert (
        check(awake, gpus("suspended")).status == check(awake, gpus("suspended", "active", width=8)).status == "False"
    )


def test_a_link_that_is_down_is_not_unread(features):
    assert check(features(A_GPU), features(device(FIRST, GPU, "nvidia", "0"))).status == "False"


@pytest.mark.parametrize("console", ["0300 1af4 1050", "0300 1b36 0100", "0300 19e5 1711", "0380 1a03 2000"])
def test_consoles_and_virtual_functions_are_no_accelerators(features, console):
    virtual = "00:01.0 01:00.4"
    others = device("00:02.0", console) | device(virtual, GPU)
    others[f"{directory_of(virtual)}/physfn"] = Link("../0000:01:00.0")
    found = features(device(FIRST, GPU, sriov_totalvfs=16), others)
    assert [model.id for model in machine_with("n", found).inventory.accelerators] == ["10de:2330"]
    del found.instances["hardware.pci"]
    assert [model.id for model in machine_with("n", found).inventory.accelerators] == ["10de:2330"]


def test_a_virtual_function_is_no_drive(features):
    virtual = "00:01.0 01:00.1"
    found = features(drive(FIRST, "nvme0"), drive(virtual, "nvme1"), {f"{directory_of(virtual)}/physfn": Link("..")})
    assert [controller["address"] for controller in instances(found, "hardware.nvme")] == ["0000:01:00.0"]


def test_the_memory_of_gpus_and_a_drift_are_no_deviation(features):
    example = features(A_GPU, numa_node(0, 503_840_770, "0-71"), numa_node(1, 99_614_720, ""))
    assert example.attributes["hardware.memory"].elements == {"total_gib": "576", "cpu_attached_gib": "481"}
    assert_alike(example, features(A_GPU, numa_node(0, 503_840_760, "0-71"), numa_node(1, 99_614_720, "")))
    without_driver = features(A_GPU, numa_node(0, 503_840_770, "0-71"), numa_node(1, 0, ""))
    assert (check(example, without_driver).status, odd(example, without_driver)) == ("True", [])
    smaller = features(A_GPU, numa_node(0, 436_731_904, "0-71"), numa_node(1, 166_723_586, ""))
    assert (check(example, smaller).status, odd(example, smaller)) == ("False", [("cpu_attached_gib", "416")])


def test_the_interface_of_virtio(features):
    found = features(device("00:03.0", "0200 1af4 1041"), under(f"{directory_of('00:03.0')}/virtio1/net/eth0", mtu=1))
    assert instances(found, "hardware.pci")[0]["interface"] == "eth0"


DELIVERY = A_GPU | adapter(SECOND, "ens2", "mlx5_0") | drive(THIRD, "nvme0") | numa_node(0, 2**28, "0-7")
DELIVERY |= {"proc/cpuinfo": "model name\t: Fast 9000\n", "sys/devices/system/cpu/online": "0-63\n"}
DELIVERY |= under("sys/devices/virtual/dmi/id", bios_version="2.1")


@pytest.mark.parametrize(
    ("other", "expectation"),
    [
        ({"sys/devices/system/cpu/online": "0-31\n"}, "Fast 9000 with 64 CPUs"),
        ({"proc/cpuinfo": "model name\t: Slow 1000\n"}, "Fast 9000 with 64 CPUs"),
        (drive(THIRD, "nvme0", model="Quick 2TB"), "1 x NVMe drive Quick 4TB"),
        (under("sys/devices/system/edac/mc/mc0", ue_count=1), "no fatal fault"),
    ],
)
def test_a_captured_baseline_refuses_a_wrong_delivery(features, other, expectation):
    result = check(features(DELIVERY), features(DELIVERY, other))
    assert [deviation.expectation for deviation in result.deviations] == [expectation]


@pytest.mark.parametrize(
    "other",
    [
        under("sys/devices/virtual/dmi/id", bios_version="1.9"),
        rdma_port(SECOND, "mlx5_0", "27"),
        member(THIRD, "nvme", "nvme0", firmware_rev="0.9"),
    ],
)
def test_firmware_is_captured_on_request(features, other):
    example = features(DELIVERY)
    older = features(DELIVERY, other)
    assert check(example, older).status == check(example, example, firmware=True).status == "True"
    assert len(check(example, older, firmware=True).deviations) == 1


def test_the_upgrade_of_a_worker_is_no_change(features):
    dead = device(FOURTH, GPU, "nvidia", 63)
    now = features(DELIVERY, dead)
    earlier = as_in_the_first_release(now)
    listed = {"address": "0000:04:00.0", "class": "0302", "vendor": "10de", "device": "2330", "link_width": "63"}
    earlier.instances["hardware.pci"].elements.append(Instance(listed))
    earlier.instances["hardware.nvme"].elements.append(Instance({"address": "0000:03:00.1", "model": "Quick 4TB"}))
    assert told(earlier, now, earlier) == []


def test_the_upgrade_does_not_lose_a_drive_that_was_dead_already(features):
    earlier = as_in_the_first_release(features(DELIVERY))
    assert told(earlier, features(DELIVERY, drive(THIRD, "nvme0", state="dead"))) == []


def test_a_pool_in_the_middle_of_an_upgrade(features):
    now = features(DELIVERY)
    earlier = as_in_the_first_release(now)
    assert odd(now, earlier) == odd(earlier, now) == []
    assert (check(earlier, now).status, check(now, earlier).status) == ("True", "Unknown")
    assert told(earlier, features(DELIVERY, device(FOURTH, DRIVE))) == [
        "gained the Samsung NVMe drive 144d:a80a at 0000:04:00.0"
    ]
