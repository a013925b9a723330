"""Reads a processor's flags and model on each architecture."""

import re

from nfd.discovery.feature import Attributes, Flags
from nfd.discovery.processor import x86
from nfd.discovery.processor.flag_tables import HWCAP_BITS, named_bits, parse_table
from nfd.discovery.processor.x86 import bit_field
from nfd.discovery.reader import HostReader
from nfd.discovery.text import label_safe, trim

CPUS = "sys/bus/cpu/devices"
FLAGS = {"amd64": x86.FLAGS}
FLAGS |= {architecture: {flag for bits in words for _, flag in bits} for architecture, words in HWCAP_BITS.items()}

_ARM_IMPLEMENTERS = """0x41:ARM 0x42:Broadcom 0x43:Cavium 0x44:DEC 0x46:Fujitsu 0x49:Infineon 0x4D:Motorola 0x4E:NVIDIA
0x50:AMCC 0x51:Qualcomm 0x56:Marvell 0x69:Intel 0xC0:Ampere"""
_ARM_VENDORS = dict(parse_table(_ARM_IMPLEMENTERS))
VENDORS = tuple(dict.fromkeys([*x86.VENDORS.values(), *_ARM_VENDORS.values(), "IBM_S390", x86.UNKNOWN_VENDOR]))

_UNKNOWN = {"vendor_id": x86.UNKNOWN_VENDOR, "family": "0", "id": "0"}


def is_architecture(reader: HostReader, architecture: str) -> bool:
    return reader.host.processor.architecture == architecture


def x86_processor(reader: HostReader) -> x86.X86 | None:
    """Returns None on another architecture, and where CPUID cannot be run."""
    try:
        return x86.X86(reader.host.processor) if is_architecture(reader, "amd64") else None
    except OSError as error:
        reader.errors.append(f"cannot run CPUID, which needs an executable page of memory: {error.strerror}")
        return None


def flags(reader: HostReader) -> Flags:
    if is_architecture(reader, "amd64"):
        return cpu.flags if (cpu := x86_processor(reader)) else set()
    processor = reader.host.processor
    words = zip(processor.read_hwcaps(), HWCAP_BITS.get(processor.architecture, ()), strict=False)
    return {flag for word, bits in words for flag in named_bits(word, bits)}


def flag_attributes(reader: HostReader) -> Attributes | None:
    if not is_architecture(reader, "amd64"):
        return None
    version = cpu.avx10_version() if (cpu := x86_processor(reader)) else 0
    return {"AVX10_VERSION": str(version)} if version else {}


def model(reader: HostReader) -> Attributes:
    if is_architecture(reader, "amd64"):
        return _x86_model(cpu) if (cpu := x86_processor(reader)) else {}
    if is_architecture(reader, "s390x"):
        return _UNKNOWN | _s390_model(reader) | _s390_hypervisor(reader)
    known = _arm_model(reader) if is_architecture(reader, "arm64") and "CPUID" in flags(reader) else {}
    return _UNKNOWN | known | {"hypervisor": "none"}


def _x86_model(cpu: x86.X86) -> Attributes:
    return {"vendor_id": cpu.vendor, "family": str(cpu.family), "id": str(cpu.model), "hypervisor": cpu.hypervisor()}


def _arm_model(reader: HostReader) -> Attributes:
    """Reads the first online core, so that the result is stable on a machine with two types of core."""
    with reader.skip_errors():
        for cpu in reader.entries(CPUS):
            text = reader.optional_text(f"{CPUS}/{cpu}/regs/identification/midr_el1") or ""
            if re.fullmatch(r"(0x)?[0-9a-fA-F]+", text):
                midr = int(text, 16)
                vendor = _ARM_VENDORS.get(bit_field(midr, 31, 24), x86.UNKNOWN_VENDOR)
                return {"vendor_id": vendor, "family": str(bit_field(midr, 23, 16)), "id": str(bit_field(midr, 15, 0))}
    return {}


def _s390_model(reader: HostReader) -> Attributes:
    found: Attributes = {}
    with reader.skip_errors():
        for line in reader.lines("/proc/cpuinfo"):
            key, _, value = map(trim, line.partition(":"))
            if key == "vendor_id":
                found["vendor_id"] = label_safe(value)
            elif key == "identification" and value != "0":
                found.setdefault("family", value)
            elif key == "machine":
                found["id"] = value
    return found


def _s390_hypervisor(reader: HostReader) -> Attributes:
    with reader.skip_errors():
        line = next((line for line in reader.lines("/proc/sysinfo") if "Control Program:" in line), "")
        return {"hypervisor": label_safe(trim(line.partition(":")[2])) or "none"}
    return {}
