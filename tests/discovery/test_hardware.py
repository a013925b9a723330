import pytest

from nfd.discovery.discoverer import Discoverer, discover
from nfd.discovery.settings import DiscoverySettings
from nfd.host.snapshot import read_snapshot, take_snapshot
from tests.hosts import CPU, DIRECTORY, SERVER, Discovered, Link, function, host_of, under, write_tree

GPU, NIC = "0000:4b:00.0", "0000:2b:00.0"
BRIDGED = "sys/devices/pci0000:00/0000:00:01.0"


def test_a_gpu_and_a_nic(on):
    tree = function(GPU, "0302", "10de", "2330", "nvidia", behind="0000:3a:01.0", numa_node=1)
    tree |= function(NIC, "0200", "8086", "1593", "vfio-pci", numa_node=-1, current_link_speed="2.5 GT/s")
    tree |= {f"{BRIDGED}/{NIC}/net/{name}": DIRECTORY for name in ("eth1", "eth0")}
    tree |= {"sys/module/nvidia/version": "570.1\n", "sys/module/vfio_pci/version": "0.2\n"}
    tree |= {"sys/bus/pci/slots/4/address": "0000:3a:01\n"}
    tree |= {f"sys/bus/node/devices/node{number}": DIRECTORY for number in (0, 1)}
    link = {"link_width": "16", "max_link_width": "16", "path_width": "16", "max_link_speed": "32"}
    found = on(tree)
    assert found.instances["hardware.pci"] == [
        {"address": NIC, "class": "0200", "vendor": "8086", "device": "1593", "pcie_root": "pci0000:00"}
        | {"driver": "vfio-pci", "driver_version": "0.2", "interface": "eth0,eth1", "link_speed": "2.5", **link}
        | {"path": "pci0000:00/01.0/00.0"},
        {"address": GPU, "class": "0302", "vendor": "10de", "device": "2330", "pcie_root": "pci0000:3a"}
        | {"driver": "nvidia", "driver_version": "570.1", "numa_node": "1", "slot": "4", **link}
        | {"path": "pci0000:3a/01.0/00.0", "nearest_nic": NIC, "nic_distance": "SYS"},
    ]
    assert not found.problems and not found.labels("hardware")


def test_which_functions_count_and_in_which_order(on):
    tree = {"sys/bus/pci/devices/0000:09:00.0": Link("dangling"), f"{BRIDGED}/0000:03:00.1/physfn": Link("../gone")}
    classes = {"10000:01:00.0": "0108", "c1d5:00:00.0": "1200", "0000:02:00.0": "0604", "0000:03:00.1": "0200"}
    for address, code in (classes | {"0000:04:00.0": "0680", "0000:05:00.0": "0c03"}).items():
        tree |= function(address, code, "8086", "0001")
    found = on(tree)
    assert [each["address"] for each in found.instances["hardware.pci"]] == [
        "0000:04:00.0",
        "c1d5:00:00.0",
        "10000:01:00.0",
    ]
    assert {each["driver"] for each in found.instances["hardware.pci"]} == {"none"} and not found.problems


def test_the_nearest_slot_wins(on):
    slots = {"sys/bus/pci/slots/1/address": "0000:00:01\n", "sys/bus/pci/slots/2/address": "0000:4b:00\n"}
    assert on(function(GPU, "0302", "10de", "2330") | slots).instances["hardware.pci"][0]["slot"] == "2"


@pytest.mark.parametrize("speed", ["Unknown", "Unknown speed"])
def test_a_function_without_a_link(on, speed):
    files = {"current_link_width": 0, "max_link_width": 255, "current_link_speed": speed, "max_link_speed": speed}
    [found] = on(function(NIC, "0200", "8086", "0001", **files)).instances["hardware.pci"]
    assert not [name for name in found if "link" in name]


def test_a_suspended_device_keeps_its_last_link_unread(tmp_path):
    discoverer = Discoverer(host_of(tmp_path, function(GPU, "0302", "10de", "2330")), DiscoverySettings(("hardware",)))
    awake = discoverer.read(discoverer.features[0]).value
    write_tree(tmp_path, under(f"{BRIDGED}/{GPU}", current_link_width=1, **{"power/runtime_status": "suspended"}))
    assert discoverer.read(discoverer.features[0], awake).value == awake
    assert "link_width" not in discoverer.read(discoverer.features[0]).value[0]


def test_rdma_ports_and_nvme_controllers(on):
    tree = function(NIC, "0207", "15b3", "1021") | function("0000:2b:00.1", "0207", "15b3", "101e")
    tree[f"{BRIDGED}/0000:2b:00.1/physfn"] = Link(f"../{NIC}")
    for name, address in {"mlx5_0": NIC, "mlx5_1": "0000:2b:00.1", "rxe0": None}.items():
        directory = f"sys/class/infiniband/{name}"
        tree |= under(f"{directory}/ports/1", state="1: DOWN", rate="2.5 Gb/sec (1X SDR)", link_layer="Ethernet")
        if address:
            tree |= {f"{directory}/device": Link(f"../../../../{BRIDGED}/{address}"), f"{directory}/fw_ver": "28.1\n"}
    tree |= under("sys/class/nvme/nvme0", transport="tcp", address="traddr=192.0.2.1", model="Remote")
    tree |= under("sys/class/nvme/nvme1", transport="pcie", address=GPU, model="Quick  ", firmware_rev="1 ", serial="S")
    found = on(tree).instances
    port = {"port": "1", "state": "DOWN", "rate": "2.5", "link_layer": "Ethernet"}
    assert found["hardware.rdma"] == [
        {"name": "rxe0", **port},
        {"name": "mlx5_0", "address": NIC, "firmware": "28.1", **port},
    ]
    assert found["hardware.nvme"] == [{"address": GPU, "model": "Quick", "firmware": "1"}]


def test_the_processor_and_memory(on):
    tree = SERVER | under(CPU, online="0-3,6,8-9", isolated="2-3", nohz_full="  (null)")
    tree |= {"sys/devices/system/node/node1/meminfo": "\nNode 1 MemTotal:       67000000 kB\n"}
    found = on(tree | {"sys/kernel/mm/transparent_hugepage/enabled": "always [madvise] never\n"}).attributes
    name = "Acme(R) Fast(TM) 9000 CPU @ 2.00GHz"
    assert found["hardware.cpu"] == {"name": name, "microcode": "0x2b", "online": "7", "isolated": "2-3"}
    assert found["hardware.memory"] == {"total_gib": "128", "transparent_hugepage": "madvise"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("nosmt hugepagesz=1G token=s3cret hugepagesz=2M", {"nosmt": "true", "hugepagesz": "1G,2M"}),
        ("nohz-full=2-7 -- idle=poll", {"nohz_full": "2-7"}),
        ('secret="a idle=poll -- b" pci="x y" "iommu=pt"', {"pci": "x y", "iommu": "pt"}),
        ("", {}),
    ],
)
def test_boot_parameters(on, line, expected):
    assert on({"proc/cmdline": line + "\n"}).attributes["hardware.boot"] == expected


def test_the_list_of_boot_parameters_can_be_replaced(on):
    found = on({"proc/cmdline": "iommu=pt a_b=1"}, "hardware: {bootParameters: [a-b]}")
    assert found.attributes["hardware.boot"] == {"a_b": "1"}


def test_a_snapshot_has_all_of_it_and_one_from_before_the_source_has_none(tmp_path):
    host = host_of(tmp_path / "host", SERVER | function(GPU, "0302", "10de", "2330", "nvidia"))
    (tmp_path / "new").write_bytes(take_snapshot(host, discover))
    (tmp_path / "old").write_bytes(
        take_snapshot(host, lambda host: discover(host, DiscoverySettings(("all", "-hardware"))))
    )
    assert discover(read_snapshot(tmp_path / "new")) == discover(host)
    old = Discovered(read_snapshot(tmp_path / "old"))
    assert not [name for name in (*old.instances, *old.attributes) if name.startswith("hardware.")] and not old.problems


SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


def test_security(on):
    tree = {SECURE_BOOT: b"\6\0\0\0\1", "sys/kernel/security/lockdown": "none [integrity] confidentiality\n"}
    tree["sys/module/module/parameters/sig_enforce"] = "N\n"
    expected = {"secure_boot": "true", "lockdown": "integrity", "module_signing": "false"}
    assert on(tree).attributes["hardware.security"] == expected
    assert on({SECURE_BOOT: b"\6\0\0\0\0"}).attributes["hardware.security"] == {"secure_boot": "false"}
    assert "hardware.security" not in on({SECURE_BOOT: b""}).attributes


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("Not affected", "not_affected"),
        ("Mitigation: Clear CPU buffers; SMT vulnerable", "mitigated"),
        ("KVM: Mitigation: VMX disabled", "mitigated"),
        ("Vulnerable: No microcode", "vulnerable"),
        ("KVM: Vulnerable", "vulnerable"),
        ("Processor vulnerable", "vulnerable"),
        ("Unknown: No mitigations", "unknown"),
    ],
)
def test_vulnerabilities(on, text, state):
    assert on(under(f"{CPU}/vulnerabilities", mds=text)).attributes["hardware.vulnerability"] == {"mds": state}


def test_a_snapshot_without_the_bridges_claims_no_width_for_the_path(tmp_path):
    def without_bridges(host):
        host.files.file_type("sys/bus/pci")
        host.files.entries("sys/bus/pci/devices")
        host.files.link_target(f"sys/bus/pci/devices/{GPU}")
        for name in ("class", "vendor", "device", "current_link_width"):
            host.files.read(f"sys/bus/pci/devices/{GPU}/{name}")

    host = host_of(tmp_path / "host", function(GPU, "0302", "10de", "2330"))
    (tmp_path / "old").write_bytes(take_snapshot(host, without_bridges))
    [found] = Discovered(read_snapshot(tmp_path / "old")).instances["hardware.pci"]
    assert found["link_width"] == "16" and "path_width" not in found
