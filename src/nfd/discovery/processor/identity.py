"""A processor's flags and model, on each architecture."""

import re

from nfd.discovery.feature import Attributes, Flags
from nfd.discovery.probe import Probe
from nfd.discovery.processor import hwcap, x86
from nfd.discovery.processor.bits import field
from nfd.discovery.text import label_safe, trim

CPUS = "sys/bus/cpu/devices"

FLAGS = {"amd64": x86.FLAGS, **hwcap.FLAGS}

_ARM_VENDORS = {
    0x41: "ARM",
    0x42: "Broadcom",
    0x43: "Cavium",
    0x44: "DEC",
    0x46: "Fujitsu",
    0x49: "Infineon",
    0x4D: "Motorola",
    0x4E: "NVIDIA",
    0x50: "AMCC",
    0x51: "Qualcomm",
    0x56: "Marvell",
    0x69: "Intel",
    0xC0: "Ampere",
}
VENDORS = tuple(dict.fromkeys([*x86.VENDORS.values(), *_ARM_VENDORS.values(), "IBM_S390", x86.UNKNOWN_VENDOR]))

_UNKNOWN = {"vendor_id": x86.UNKNOWN_VENDOR, "family": "0", "id": "0"}


def runs_on(probe: Probe, architecture: str) -> bool:
    return probe.host.processor.architecture == architecture


def as_x86(probe: Probe) -> x86.X86 | None:
    """None on another architecture, and where CPUID cannot be run."""
    try:
        return x86.X86(probe.host.processor) if runs_on(probe, "amd64") else None
    except OSError as error:
        probe.failures.append(f"cannot run CPUID, which needs an executable page of memory: {error.strerror}")
        return None


def flags(probe: Probe) -> Flags:
    if runs_on(probe, "amd64"):
        return cpu.flags if (cpu := as_x86(probe)) else set()
    return hwcap.flags(probe.host.processor)


def flag_attributes(probe: Probe) -> Attributes | None:
    if not runs_on(probe, "amd64"):
        return None
    version = cpu.avx10_version() if (cpu := as_x86(probe)) else 0
    return {"AVX10_VERSION": str(version)} if version else {}


def model(probe: Probe) -> Attributes:
    if runs_on(probe, "amd64"):
        return _x86_model(cpu) if (cpu := as_x86(probe)) else {}
    if runs_on(probe, "s390x"):
        return _UNKNOWN | _s390_model(probe) | _s390_hypervisor(probe)
    known = _arm_model(probe) if runs_on(probe, "arm64") and "CPUID" in flags(probe) else {}
    return _UNKNOWN | known | {"hypervisor": "none"}


def _x86_model(cpu: x86.X86) -> Attributes:
    return {"vendor_id": cpu.vendor, "family": str(cpu.family), "id": str(cpu.model), "hypervisor": cpu.hypervisor()}


def _arm_model(probe: Probe) -> Attributes:
    """Of the first core that is online, so that a machine with two kinds of core always gives the same."""
    with probe.attempt():
        for cpu in probe.entries(CPUS):
            text = probe.optional(f"{CPUS}/{cpu}/regs/identification/midr_el1") or ""
            if re.fullmatch(r"(0x)?[0-9a-fA-F]+", text):
                midr = int(text, 16)
                vendor = _ARM_VENDORS.get(field(midr, 31, 24), x86.UNKNOWN_VENDOR)
                return {"vendor_id": vendor, "family": str(field(midr, 23, 16)), "id": str(field(midr, 15, 0))}
    return {}


def _s390_model(probe: Probe) -> Attributes:
    found: Attributes = {}
    with probe.attempt():
        for line in probe.lines("/proc/cpuinfo"):
            key, _, value = map(trim, line.partition(":"))
            if key == "vendor_id":
                found["vendor_id"] = label_safe(value)
            elif key == "identification" and value != "0":
                found.setdefault("family", value)
            elif key == "machine":
                found["id"] = value
    return found


def _s390_hypervisor(probe: Probe) -> Attributes:
    with probe.attempt():
        line = next((line for line in probe.lines("/proc/sysinfo") if "Control Program:" in line), "")
        return {"hypervisor": label_safe(trim(line.partition(":")[2])) or "none"}
    return {}
