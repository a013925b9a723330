from nfd.engine.store.objects import merge
from nfd.fleet.machine import Machine
from nfd.fleet.summary import HardwareSummary, MachineType, Summary, summarise
from nfd.hardware.kinds import DiskType, Link, PciModel
from tests.fleet.samples import CONSOLE, GPU, machine


def test_summary():
    small = {
        "system.dmiid": {"product_name": "C1"},
        "pci.device": [CONSOLE],
        "cpu.cpuid": {"AVX", "SHA"},
        "kernel.version": None,
        "system.osrelease": {"PRETTY_NAME": "Talos (v1.9)", "ID": "talos"},
    }
    machines = [machine("c", small), machine("g1", {"pci.device": [GPU]}), machine("g2"), machine("g3")]
    common = "Intel family 6 model 143", "2", "2"
    attached = (Link(100000),) * 2, (DiskType.NVME,) * 2
    assert summarise([*machines, Machine("new", {}, merge([]))]) == Summary(
        nodes=5,
        without_features=["new"],
        machine_types=[
            MachineType("G8", ["g1", "g2", "g3"], HardwareSummary("Acme", *common, (PciModel.of(GPU),) * 8, *attached)),
            MachineType("C1", ["c"], HardwareSummary("", *common, (), *attached)),
        ],
        kernels={"6.8.0-45": 3, "unknown": 1},
        operating_systems={"ubuntu 24.04": 3, "Talos (v1.9)": 1},
        shared_cpu_flags=["AVX"],
        other_cpu_flags={"AVX2": 3, "AVX512F": 3, "SHA": 1},
    )


def test_a_node_that_reports_no_cpu_flags_does_not_empty_the_shared_ones():
    assert summarise([machine("a"), machine("b", {"cpu.cpuid": None})]).shared_cpu_flags == ["AVX", "AVX2", "AVX512F"]
