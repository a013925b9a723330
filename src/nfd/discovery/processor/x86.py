"""Decodes the CPUID leaves of an x86 processor."""

import struct
from functools import cached_property

from nfd.discovery.processor.flag_tables import CPUID_ROWS, named_bits
from nfd.discovery.text import decode, label_safe
from nfd.host.processor import Processor, Registers

UNKNOWN_VENDOR = "VendorUnknown"

_SIGNATURES = {
    "Intel": ["GenuineIntel"],
    "AMD": ["AuthenticAMD", "AMDisbetter!"],
    "Hygon": ["HygonGenuine"],
    "VIA": ["CentaurHauls", "VIA VIA VIA "],
    "Transmeta": ["TransmetaCPU", "GenuineTMx86"],
    "NSC": ["Geode by NSC"],
    "SiS": ["SiS SiS SiS ", "Vortex86 SoC", "RiseRiseRise"],
    "RDC": ["Genuine  RDC"],
    "Apple": ["Apple VZ"],
    "KVM": ["KVMKVMKVM", "Linux KVM Hv"],
    "QEMU": ["TCGTCGTCGTCG"],
    "MSVM": ["Microsoft Hv"],
    "VMware": ["VMwareVMware"],
    "XenHVM": ["XenVMMXenVMM"],
    "Bhyve": ["bhyve bhyve "],
    "QNX": ["QNXQVMBSQG"],
    "ACRN": ["ACRNACRNACRN"],
    "SRE": ["SRESRESRESRE"],
}
VENDORS = {signature: name for name, signatures in _SIGNATURES.items() for signature in signatures}

_LEVELS = {
    "X86_64_V1": "CMOV CMPXCHG8 X87 FXSR MMX SSE SSE2",
    "X86_64_V2": "X86_64_V1 CX16 LAHF POPCNT SSE3 SSE4 SSE42 SSSE3",
    "X86_64_V3": "X86_64_V2 AVX AVX2 BMI1 BMI2 F16C FMA3 LZCNT MOVBE OSXSAVE",
    "X86_64_V4": "X86_64_V3 AVX512F AVX512BW AVX512CD AVX512DQ AVX512VL",
}
_COUNTERS = [f"PMU_FIXEDCOUNTER_{name}" for name in ("INSTRUCTIONS", "CYCLES", "REFCYCLES", "TOPDOWN_SLOTS")]

FLAGS = {flag for row in CPUID_ROWS for _, flag in row.bits}
FLAGS |= {"HTT", "AVXSLOW", "KEYLOCKERW", "TDX_GUEST", *_COUNTERS, *_LEVELS}

_EXTENDED = 0x80000000


def bit_field(word: int, high: int, low: int) -> int:
    """Returns the bits that the vendors' manuals write as [high:low]."""
    return (word >> low) & ((2 << (high - low)) - 1)


def _has(word: int, *bits: int) -> bool:
    return all(word >> bit & 1 for bit in bits)


def _text(*words: int) -> str:
    return decode(struct.pack("<3I", *words).partition(b"\0")[0])


class X86:
    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        first = processor.cpuid(0)
        self._max_leaf = first.eax
        self._max_extended_leaf = processor.cpuid(_EXTENDED).eax
        self.vendor = VENDORS.get(_text(first.ebx, first.edx, first.ecx), UNKNOWN_VENDOR)
        signature = self._leaf(1).eax
        family, model = bit_field(signature, 11, 8), bit_field(signature, 7, 4)
        self.family = family + (bit_field(signature, 27, 20) if family == 15 else 0)
        self.model = model + (16 * bit_field(signature, 19, 16) if family in (6, 15) else 0)

    def _leaf(self, leaf: int, subleaf: int = 0) -> Registers:
        """Returns zeros beyond the highest leaf, where Intel's processors return another leaf's data."""
        highest = self._max_extended_leaf if leaf >= _EXTENDED else self._max_leaf
        return self._processor.cpuid(leaf, subleaf) if leaf <= highest else Registers()

    @cached_property
    def flags(self) -> set[str]:
        if not self._max_leaf:
            return set()
        found: set[str] = set()
        conditions = self._conditions()
        for row in CPUID_ROWS:
            if conditions.get(row.condition, row.condition in found):
                found |= named_bits(getattr(self._leaf(row.leaf, row.subleaf), row.register), row.bits)
        found |= self._derived_flags(found) | self._fixed_counters()
        if found & {"SYSEE", "SYSCALL"}:
            for level, needs in _LEVELS.items():
                if found.issuperset(needs.split()):
                    found.add(level)
        return found

    def _conditions(self) -> dict[str, bool]:
        ecx = self._leaf(1).ecx
        state = self._processor.read_xcr0() if _has(ecx, 26, 27) else 0
        ymm, zmm = _has(ecx, 28) and _has(state, 1, 2), _has(state, 1, 2, 5, 6, 7)
        return {"-": True, "amd": self.vendor == "AMD", "ymm": ymm, "zmm": zmm}

    def _derived_flags(self, found: set[str]) -> set[str]:
        intel, amd = self.vendor == "Intel", self.vendor == "AMD"
        family, model = self.family, self.model
        slow_avx = (intel and family == 6 and model < 60) or (amd and (family, model) < (23, 49))
        free_of_tsa = amd and (family < 0x19 or (family == 0x1A and (model <= 0x4F or 0x60 <= model <= 0x7F)))
        derived = {
            "HTT": (intel or amd)
            and _has(self._leaf(1).edx, 28)
            and self._max_leaf >= 4
            and self._threads_per_core() > 1,
            "AVXSLOW": "AVX" in found and slow_avx,
            "KEYLOCKERW": "KEYLOCKER" in found and _has(self._leaf(0x19).ebx, 0, 2),
            "TSA_L1_NO": free_of_tsa,
            "TSA_SQ_NO": free_of_tsa,
            "TDX_GUEST": self._is_tdx_guest(),
        }
        return {flag for flag, is_set in derived.items() if is_set}

    def _threads_per_core(self) -> int:
        if self._max_leaf < 0xB:
            cores = bit_field(self._leaf(4).eax, 31, 26) + 1
            return bit_field(self._leaf(1).ebx, 23, 16) // cores if self.vendor == "Intel" else 1
        if threads := bit_field(self._leaf(0xB).ebx, 15, 0):
            return threads
        if self.vendor == "AMD" and self.family >= 23:
            return bit_field(self._leaf(0x8000001E).ebx, 15, 8) + 1 if self._max_extended_leaf >= 0x8000001E else 2
        return 1

    def _is_tdx_guest(self) -> bool:
        under_hyper_v = self._max_leaf >= 0x20 and self._processor.cpuid(0x4000000C).ebx == 0xBE3
        name = self._leaf(0x21)
        return under_hyper_v or _text(name.ebx, name.edx, name.ecx) == "IntelTDX    "

    def _fixed_counters(self) -> set[str]:
        leaf = self._leaf(0xA)
        version, count = bit_field(leaf.eax, 7, 0), bit_field(leaf.edx, 4, 0)
        if version and leaf.ebx:
            return named_bits(~leaf.ebx, enumerate(_COUNTERS))
        return set(_COUNTERS[:count]) if version > 1 and count in (3, 4) else set()

    def avx10_version(self) -> int:
        return bit_field(self._leaf(0x24).ebx, 7, 0) if "AVX10" in self.flags else 0

    def hypervisor(self) -> str:
        if "HYPERVISOR" not in self.flags:
            return "none"
        text = _text(*self._processor.cpuid(0x40000000)[1:])
        return VENDORS[text].lower() if text in VENDORS else label_safe(text) or "unknown"

    def base_megahertz(self) -> int:
        return self._leaf(0x16).eax

    def enclave_bytes(self) -> int:
        """Returns the size of SGX's enclave page cache."""
        if "SGX" not in self.flags:
            return 0
        size = 0
        for subleaf in range(2, 10):
            section = self._leaf(0x12, subleaf)
            if not (kind := bit_field(section.eax, 3, 0)):
                break
            if kind == 1:
                size += (section.ecx & 0xFFFFF000) + (bit_field(section.edx, 19, 0) << 32)
        return size

    def resource_director(self) -> dict[str, bool]:
        support = self._leaf(7).ebx
        monitors = _has(support, 12) and _has(self._leaf(0xF).edx, 1)
        events = self._leaf(0xF, 1).edx if monitors else 0
        allocation = self._leaf(0x10).ebx if _has(support, 15) else 0
        return {
            "RDTMON": monitors,
            "RDTCMT": _has(events, 0),
            "RDTMBM": _has(events, 1, 2),
            "RDTL3CA": _has(allocation, 1),
            "RDTL2CA": _has(allocation, 2),
            "RDTMBA": _has(allocation, 3),
        }
