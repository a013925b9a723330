import json

import msgspec
import pytest

from nfd.api.features import NodeFeature
from nfd.api.files import read_objects
from nfd.cli.main import NFD
from tests.hosts import FEATURES_D, SERVER, everything_x86, write_tree


@pytest.fixture
def discover(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("NODE_NAME", "node-1")
    (dump := tmp_path / "cpu.json").write_bytes(msgspec.json.encode(everything_x86()))

    def run(*arguments, tree=SERVER):
        root = tmp_path / "host"
        if not root.exists():
            write_tree(root, tree)
        assert NFD.run(["discover", "--host-root", str(root), "--cpuid-dump", str(dump), *arguments]) == 0
        return capsys.readouterr()

    return run


def test_the_screen(discover):
    lines = [" ".join(line.split()) for line in discover().out.splitlines()]
    assert lines[:2] == [
        "Machine node-1, Acme R1, BIOS 1.2",
        "CPU Acme Fast 9000, x86-64-v4, 2 sockets, SMT on, microcode 0x2b",
    ]
    start = lines.index("SGX, TDX host, SEV, SEV-ES, SEV-SNP, RDT, SST-BF, turbo on, performance governor, C-states on")
    assert lines[start + 1 : start + 14] == [
        "Memory 64 GiB, 2 NUMA nodes, swap on",
        "huge pages: 512 × 2Mi",
        "Accelerators 2 × NVIDIA GPU 10de:2330, class 0302",
        "0000:01:00.0 0000:02:00.0: no driver",
        "Network 1 × Mellanox network controller 15b3:1234",
        "eth0: up, 25 Gb/s, MTU 9000, SR-IOV with 2 of 8 VFs",
        "mlx5_0/1: ACTIVE, 400 Gb/s",
        "1 virtual interface",
        "Disks 1 × Quick 1TB, firmware 1.0",
        "nvme0n1: non-rotational",
        "Kernel 6.8.0-45-generic, KVM, SELinux enforcing, 3 options, 2 loaded modules",
        "iommu=pt",
        "OS Ubuntu 24.04.1 LTS",
    ]
    assert {"pci-0302_10de.present=true", "rack=r7", "AVX512F"} <= set(" ".join(lines).split())


def test_a_hosts_text_cannot_steer_the_terminal(discover):
    out, err = discover(tree={"etc/os-release": "PRETTY_NAME=\x1b[2J[red]x", f"{FEATURES_D}/\x1b[2J": "\x1b[2J"})
    assert "\\x1b[2J[red]x" in out and "is dropped" in err and "\x1b" not in out + err


def test_yaml_and_json_are_the_same_node_feature(discover, tmp_path):
    (tmp_path / "out.yaml").write_text(discover("-o", "yaml", "--node-name", "n2").out)
    (made,) = read_objects([str(tmp_path / "out.yaml")], NodeFeature)
    assert made == msgspec.json.decode(discover("-o", "json", "--node-name", "n2").out, type=NodeFeature)
    assert (made.metadata.name, made.metadata.labels) == ("n2", {"nfd.node.kubernetes.io/node-name": "n2"})
    assert made.spec.features.instances["pci.device"].elements[0].attributes["class"] == "0302"


def test_the_workers_config_applies(discover, tmp_path):
    (config := tmp_path / "worker.conf").write_text("core: {labelSources: [local], noPublishFeatures: ['*']}")
    spec = json.loads(discover("--config", str(config), "-o", "json").out)["spec"]
    assert spec == {"features": {"flags": {}, "attributes": {}, "instances": {}}, "labels": {"rack": "r7"}}
    assert NFD.run(["discover", "--config", str(tmp_path / "missing")]) == 2


def test_a_management_controllers_console_is_no_accelerator(discover):
    ids = {
        "class": "0x030000",
        "vendor": "0x1a03",
        "device": "0x2000",
        "subsystem_vendor": "0x0",
        "subsystem_device": "0x0",
    }
    console = {f"sys/bus/pci/devices/0000:03:00.0/{name}": value for name, value in ids.items()}
    assert "Accelerators none among 1 PCI device" in " ".join(discover(tree=console).out.split())
