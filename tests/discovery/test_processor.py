import errno

import pytest

from nfd.discovery.processor.x86 import X86
from nfd.host.processor import CpuidDump
from tests.hosts import bits, everything_x86, words, x86

AVX = {"ecx": bits(26, 27, 28)}
AMD = "AuthenticAMD"


def flags(leaves, **more):
    return X86(x86(leaves, **more)).flags


@pytest.mark.parametrize(
    ("xcr0", "expected"), [(0x1, set()), (0x7, {"AVX", "AVX2"}), (0xE7, {"AVX", "AVX2", "AVX512F"})]
)
def test_vector_flags_need_a_kernel_that_saves_the_registers(xcr0, expected):
    assert flags({1: AVX, 7: {"ebx": bits(5, 16)}}, xcr0=xcr0) - {"XSAVE", "OSXSAVE"} == expected


def test_protection_keys_are_not_amx_fp8():
    assert "AMXFP8" not in flags({1: AVX, 7: {"ecx": bits(3)}})
    assert "AMXFP8" in flags({1: AVX, (0x1E, 1): {"eax": bits(4)}})


def test_sse3_is_not_xsave():
    assert flags({1: {"ecx": bits(0)}}) == {"SSE3"}


def test_leaves_above_the_highest_are_not_believed():
    leaves = {7: {"ebx": bits(3)}, 0x16: {"eax": 2000}, 0x80000008: {"ebx": 1}}
    assert flags(leaves, highest=6, extended=0x80000007) == set()
    assert X86(x86(leaves, highest=0x15)).base_megahertz() == 0
    assert flags({0x80000008: {"ebx": 1}}, highest=0) == set()


def test_some_leaves_count_only_on_amd():
    leaves = {1: {"eax": 0xA00F11}, 0x8000001F: {"eax": bits(1, 4)}}
    assert flags(leaves, vendor=AMD) == {"SEV", "SEV_SNP"}
    assert flags(leaves, vendor="HygonGenuine") == set()


@pytest.mark.parametrize(
    ("vendor", "signature", "family", "model", "derived"),
    [
        ("GenuineIntel", 0x206D7, 6, 45, {"AVXSLOW"}),
        ("GenuineIntel", 0x306C3, 6, 60, set()),
        (AMD, 0x800F12, 23, 1, {"AVXSLOW", "TSA_L1_NO", "TSA_SQ_NO"}),
        (AMD, 0x830F10, 23, 49, {"TSA_L1_NO", "TSA_SQ_NO"}),
        (AMD, 0xA10F11, 25, 17, set()),
        (AMD, 0xB10F10, 26, 17, {"TSA_L1_NO", "TSA_SQ_NO"}),
        (AMD, 0xB50F00, 26, 80, set()),
        ("CentaurHauls", 0x307B0, 7, 11, set()),
    ],
)
def test_what_follows_from_family_and_model(vendor, signature, family, model, derived):
    cpu = X86(x86({1: AVX | {"eax": signature}}, vendor=vendor))
    assert (cpu.family, cpu.model, cpu.flags - {"XSAVE", "OSXSAVE", "AVX"}) == (family, model, derived)


@pytest.mark.parametrize(
    ("leaves", "more", "expected"),
    [
        ({0xB: {"ebx": 2}}, {}, True),
        ({0xB: {"ebx": 1}}, {}, False),
        ({4: {"eax": 1 << 26}}, {"highest": 0xA}, True),
        ({4: {"eax": 3 << 26}}, {"highest": 0xA}, False),
        ({}, {"vendor": AMD, "extended": 0x8000001D}, True),
        ({}, {"vendor": AMD}, False),
        ({0x8000001E: {"ebx": 0x100}}, {"vendor": AMD}, True),
    ],
)
def test_htt_needs_two_threads_a_core(leaves, more, expected):
    assert ("HTT" in flags({1: {"eax": 0x800F12, "ebx": 4 << 16, "edx": bits(28)}, **leaves}, **more)) == expected


@pytest.mark.parametrize(
    ("leaf", "expected"),
    [
        ({"eax": 5, "edx": 4}, {"INSTRUCTIONS", "CYCLES", "REFCYCLES", "TOPDOWN_SLOTS"}),
        ({"eax": 2, "edx": 3}, {"INSTRUCTIONS", "CYCLES", "REFCYCLES"}),
        ({"eax": 1, "edx": 3}, set()),
        ({"eax": 1, "ebx": 0b1010}, {"INSTRUCTIONS", "REFCYCLES"}),
        ({"ebx": 1}, set()),
    ],
)
def test_fixed_counters(leaf, expected):
    assert flags({0xA: leaf}) == {f"PMU_FIXEDCOUNTER_{name}" for name in expected}


def test_levels_build_on_each_other():
    assert {f"X86_64_V{level}" for level in (1, 2, 3, 4)} <= X86(everything_x86()).flags
    without_zmm = everything_x86()
    without_zmm.xcr0 = "7"
    assert max(flag for flag in X86(without_zmm).flags if flag.startswith("X86_64")) == "X86_64_V3"


@pytest.mark.parametrize(
    "leaves",
    [{0x4000000C: {"ebx": 0xBE3}}, {0x21: dict(zip(("ebx", "edx", "ecx"), words("IntelTDX    "), strict=True))}],
)
def test_tdx_guest(on, leaves):
    assert on({}, processor=x86(leaves)).attributes["cpu.security"] == {"tdx.protected": "true"}


@pytest.mark.parametrize(
    ("text", "name"), [("KVMKVMKVM", "kvm"), ("Microsoft Hv", "msvm"), ("", "unknown"), ("My  Visor/1", "My_Visor_1")]
)
def test_hypervisor(text, name):
    leaf = dict(zip(("ebx", "ecx", "edx"), words(text), strict=True))
    assert X86(x86({1: {"ecx": bits(31)}, 0x40000000: leaf})).hypervisor() == name
    assert X86(x86({0x40000000: leaf})).hypervisor() == "none"


def test_where_cpuid_cannot_run_no_model_is_made_up(on):
    found = on({"sys/module/kvm_amd/parameters/sev": "Y\n"}, processor=CpuidDump({}, errno=errno.EACCES))
    assert (found.flags["cpu.cpuid"], found.attributes["cpu.model"]) == (set(), {})
    assert found.labels("cpu") == {"cpu-security.sev.enabled": "true"}
    assert found.problems == ["cannot run CPUID, which needs an executable page of memory: Permission denied"]


def other(architecture, hwcap=0, hwcap2=0):
    return CpuidDump({}, architecture=architecture, hwcap=f"{hwcap:x}", hwcap2=f"{hwcap2:x}")


def test_arm64(on):
    tree = {
        "sys/bus/cpu/devices/cpu0/online": "0\n",
        "sys/bus/cpu/devices/cpu1/regs/identification/midr_el1": "0x00000000413fd0c1\n",
        "sys/module/kvm_amd/parameters/sev": "Y\n",
    }
    found = on(tree, processor=other("arm64", bits(1, 11, 22, 40), bits(33)))
    assert found.flags["cpu.cpuid"] == {"ASIMD", "CPUID", "SVE", "SVEEBF16"}
    assert found.attributes["cpu.model"] == {"vendor_id": "ARM", "family": "63", "id": "53441", "hypervisor": "none"}
    assert "cpu.cpuid" not in found.attributes
    assert found.attributes["cpu.security"] == found.attributes["cpu.cstate"] == {}
    assert on(tree, processor=other("arm64")).attributes["cpu.model"]["vendor_id"] == "VendorUnknown"


def test_arm(on):
    assert on({}, processor=other("arm", bits(12, 13), bits(0))).flags["cpu.cpuid"] == {"NEON", "VFPv3", "AES"}


def test_ppc64le(on):
    found = on(
        {"sys/devices/vio/ibm,compression-v1/nx_gzip_caps": ""}, processor=other("ppc64le", bits(7, 17), bits(19))
    )
    assert found.flags["cpu.cpuid"] == {"VSX", "POWER5+", "HTM-NO-SUSPEND"}
    assert found.labels("cpu-co") == {"cpu-coprocessor.nx_gzip": "true"}


def test_s390x(on):
    tree = {
        "proc/cpuinfo": "vendor_id : IBM/S390\nidentification : 0\nidentification : 0A1B2\nidentification : 7\n"
        "machine : 3906\nmachine : 8561\n",
        "proc/sysinfo": "LPAR Name: a\nVM00 Control Program: z/VM    7.2.0  \nVM01 Control Program: KVM/Linux\n",
        "sys/firmware/uv/prot_virt_host": "1\n",
    }
    found = on(tree, processor=other("s390x", bits(20)))
    model = {"vendor_id": "IBM_S390", "family": "0A1B2", "id": "8561", "hypervisor": "z_VM_7.2.0"}
    assert (found.flags["cpu.cpuid"], found.attributes["cpu.model"]) == ({"NNPA"}, model)
    assert found.attributes["cpu.security"] == {"se.enabled": "true"}
    assert "hypervisor" not in on({}, processor=other("s390x")).attributes["cpu.model"]
