import gzip

import pytest

from nfd.discovery.sources import kernel
from tests.hosts import CPU, DIRECTORY, SERVER, Link, bits, cpu, everything_x86, pci, under, write_tree, x86

RELEASE = "proc/sys/kernel/osrelease"


def test_a_whole_server(on):
    found = on(SERVER, "cpu: {cpuid: {attributeWhitelist: [AVX512F, SSE2, SEV]}}", everything_x86())
    true = """big rdma.available rdma.capable cpu-cpu_atom cpu-cpu_core cpu-cpuid.AVX512F cpu-cpuid.SSE2
    cpu-cstate.enabled cpu-hardware_multithreading cpu-power.sst_bf.enabled cpu-pstate.turbo cpu-security.sev.enabled
    cpu-security.sev.es.enabled cpu-security.sev.snp.enabled cpu-security.sgx.enabled cpu-security.tdx.enabled
    kernel-config.NO_HZ kernel-selinux.enabled memory-numa memory-nv.dax memory-nv.present memory-swap
    network-sriov.capable network-sriov.configured pci-0302_10de.present pci-0302_10de.sriov.capable
    storage-nonrotationaldisk usb-ff_1a6e_089a.present"""
    valued = """rack=r7 cpu-cpuid.AVX10_VERSION=255 cpu-model.family=6 cpu-model.hypervisor=none cpu-model.id=143
    cpu-model.vendor_id=Intel cpu-pstate.scaling_governor=performance cpu-pstate.status=active
    kernel-version.full=6.8.0-45-generic kernel-version.major=6 kernel-version.minor=8 kernel-version.revision=0
    system-os_release.ID=ubuntu system-os_release.VERSION_ID=24.04 system-os_release.VERSION_ID.major=24
    system-os_release.VERSION_ID.minor=04"""
    assert found.labels() == dict.fromkeys(true.split(), "true") | dict(pair.split("=") for pair in valued.split())
    assert found.problems == []
    assert found.attributes["cpu.topology"] == {"hardware_multithreading": "true", "socket_count": "2"}
    assert found.attributes["cpu.rdt"]["RDTL3CA_NUM_CLOSID"] == "15"
    assert found.attributes["cpu.security"]["sgx.epc"] == str(256 * 2**20)
    assert found.attributes["kernel.config"] == {"NO_HZ": "y", "HZ": "250", "LSM": "bpf"}
    assert found.flags["kernel.enabledmodule"] == {"ib_uverbs", "rdma_ucm", "ext4"}
    assert found.instances["network.virtual"] == [{"name": "lo", "operstate": "unknown", "mtu": "65536"}]


def test_an_empty_host_is_quiet(on):
    found = on({})
    assert (found.problems, found.discovery.failed_sources) == ([], {})
    assert found.instances == {"memory.nv": [], "usb.device": []}
    assert found.attributes["memory.hugepages"] == found.attributes["kernel.kvm"] == {"enabled": "false"}
    assert not {"cpu.cstate", "kernel.version", "kernel.selinux", "system.dmiid"} & found.attributes.keys()


def test_the_usual_flags_get_no_label(on):
    assert on({}, processor=x86({1: {"ecx": bits(0, 25)}})).labels("cpu-cpuid") == {"cpu-cpuid.AESNI": "true"}


def test_offline_cpus_do_not_hide_the_topology(on):
    found = on({**cpu(0, "0", 0), "sys/bus/cpu/devices/cpu1/online": "0\n"})
    assert (found.attributes["cpu.topology"], found.problems) == (
        {"hardware_multithreading": "false", "socket_count": "1"},
        [],
    )


def test_empty_switch_files_are_unreadable(on):
    found = on(
        {f"{CPU}/intel_pstate/status": "passive\n", f"{CPU}/intel_pstate/no_turbo": "", "sys/fs/selinux/enforce": ""}
    )
    assert found.attributes["cpu.pstate"] == {"status": "passive"}
    assert "kernel.selinux" not in found.attributes
    assert [problem.rpartition("/")[2] for problem in found.problems] == [
        "no_turbo: the file is empty",
        "enforce: the file is empty",
    ]


def test_governors_that_differ_give_none(on):
    found = on(SERVER | under(f"{CPU}/cpufreq/policy1", affected_cpus=1, scaling_governor="powersave"))
    assert "scaling_governor" not in found.attributes["cpu.pstate"]


def test_capacities_match_whole_words(on):
    security = on(SERVER).attributes["cpu.security"]
    assert [security[name] for name in ("sev.asids", "sev.encrypted_state_ids", "tdx.total_keys")] == [
        "410",
        "99",
        "63",
    ]


def test_resctrl_is_found_where_it_is_mounted(on):
    tree = {"proc/mounts": "none /mnt/rdt resctrl rw 0 0\n", "mnt/rdt/info/L3/num_closids": "8\n"}
    assert on(tree, processor=everything_x86()).attributes["cpu.rdt"]["RDTL3CA_NUM_CLOSID"] == "7"


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        ("6.12.48+deb13-amd64", ["6.12.48_deb13-amd64", "6", "12", "48"]),
        ("5.15.167.4-microsoft", ["5.15.167.4-microsoft", "5", "15", "167"]),
        ("6.1.75+", ["6.1.75", "6", "1", "75"]),
        ("7-rc1", ["7-rc1", "7", "", ""]),
        ("next", ["next"]),
    ],
)
def test_kernel_version(on, release, expected):
    assert list(on({RELEASE: release}).attributes["kernel.version"].values()) == expected


def test_kernel_options_as_labels(on):
    tree = {RELEASE: "1", "boot/config-1": 'CONFIG_A=m\nCONFIG_B="y"\nCONFIG_C=1\nCONFIG_C=2\n CONFIG_D=y\n'}
    found = on(tree, "kernel: {configOpts: [A, B, C, D]}")
    assert found.labels("kernel-c") == {"kernel-config.A": "true", "kernel-config.B": "y", "kernel-config.C": "2"}


@pytest.mark.parametrize(
    "broken", [b"", b"plain", gzip.compress(b"CONFIG_A=n\n")[:-4], gzip.compress(bytes(9 * 2**20))], ids=len
)
def test_a_config_that_does_not_unpack_gives_way_to_the_next(on, broken):
    found = on({RELEASE: "1", "proc/config.gz": broken, "boot/config-1": "CONFIG_A=y\n"})
    assert found.attributes["kernel.config"] == {"A": "y"}
    assert len(found.problems) == 1 and "config.gz: cannot decompress it" in found.problems[0]


def test_a_chosen_config_lies_outside_the_host_root(on, tmp_path):
    (tmp_path / "mine").write_text("CONFIG_MINE=y\n")
    assert on(SERVER, f"kernel: {{kconfigFile: {tmp_path}/mine}}").attributes["kernel.config"] == {"MINE": "y"}


def test_an_unchanged_config_is_parsed_once(on):
    kernel._parse_config.cache_clear()
    assert on(SERVER).attributes["kernel.config"] is on(SERVER).attributes["kernel.config"]
    assert kernel._parse_config.cache_info().misses == 1


def test_loaded_modules_are_enabled_without_modules_builtin(on):
    assert on({RELEASE: "1", "proc/modules": "kvm 1 0\n"}).flags["kernel.enabledmodule"] == {"kvm"}


def test_huge_page_sizes(on):
    pages = "sys/kernel/mm/hugepages/hugepages"
    tree = {f"{pages}-{size}kB/nr_hugepages": "0" for size in (64, 1536, 2**24, 2**30)}
    tree |= {f"{pages}-2048kB": DIRECTORY, f"{pages}-4096kB": Link("hugepages-64kB"), f"{pages}-x": DIRECTORY}
    expected = {f"hugepages-{size}": "0" for size in ("64Ki", "1536Ki", "16Gi", "1Ti")}
    assert on(tree).attributes["memory.hugepages"] == expected | {"hugepages-2Mi": "", "enabled": "false"}


def test_pci_labels_follow_the_settings(on):
    found = on(SERVER, "pci: {deviceClassWhitelist: [02, 0B40], deviceLabelFields: [device, class, colour]}")
    assert found.labels("pci") == {"pci-0200_1234.present": "true"}
    assert found.problems[0].startswith('deviceLabelFields: "colour" is ignored')


def test_a_pci_device_without_an_identity_is_skipped(on):
    tree = pci("a", "0300", "1111") | pci("b", "0300", "2222") | {"sys/bus/pci/devices/a/device": DIRECTORY}
    assert [each["vendor"] for each in on(tree).instances["pci.device"]] == ["2222"]


def test_a_usb_device_without_a_class_counts_by_its_interfaces(on):
    device = "sys/bus/usb/devices/1-1"
    tree = under(device, bDeviceClass="00", idVendor="", idProduct="2838")
    tree |= {f"{device}/1-1:1.0/bInterfaceClass": "ff\n", f"{device}/1-1:1.1/bInterfaceClass": "01\n"}
    found = on(tree)
    assert found.instances["usb.device"] == [{"class": "ff", "device": "2838"}, {"class": "01", "device": "2838"}]
    assert (found.labels("usb"), found.problems) == ({"usb-ff__2838.present": "true"}, [])
    assert on(tree | {f"{device}/1-1:1.2/bInterfaceClass": DIRECTORY}).instances["usb.device"] == []


def test_os_release(on):
    found = on({"etc/os-release": b"A=\nB=\"\"\nC='x'\r\n D=1\nE=\xe2\x82 \nVERSION_ID=9\n"})
    expected = {"B": "", "C": "x", "E": "\ufffd\ufffd ", "VERSION_ID": "9", "VERSION_ID.major": "9"}
    assert found.attributes["system.osrelease"] == expected


def test_instances_are_in_the_order_of_their_names_bytes(on):
    found = on({f"sys/block/{name}": DIRECTORY for name in ("nvme2n1", "nvme10n1", "\udcff", "\ue000", "Z")})
    assert [each["name"] for each in found.instances["storage.block"]] == [
        "Z",
        "nvme10n1",
        "nvme2n1",
        "\ue000",
        "\ufffd",
    ]


def test_a_missing_kernel_config_is_reported_with_the_paths(tmp_path, run, write):
    root = write_tree(tmp_path / "host", {"proc/sys/kernel/osrelease": "6.1.0", "sys/x": ""})
    config = write("worker.conf", "sources: {kernel: {kconfigFile: /no/such/config}}")
    ignored, missing = run("discover", "--host-root", root, "--config", config)[2].splitlines()
    assert "kconfigFile is ignored: /no/such/config" in ignored and "boot/config-6.1.0" in missing
