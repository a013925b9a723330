"""Discovery's settings: which sources run, and `sources.*` of the worker's configuration."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

import msgspec

from nfd.formats.binding import Count, Duration, Verbatim
from nfd.formats.yaml import Tree

if TYPE_CHECKING:
    from nfd.formats.regexp import Regexp

_UNLABELLED_FLAGS = """AVX10 BMI1 BMI2 CLMUL CMOV CX16 ERMS F16C HTT LZCNT MMX MMXEXT NX POPCNT RDRAND RDSEED RDTSCP
SGX SGXLC SSE SSE2 SSE3 SSE4 SSE42 SSSE3 TDX_GUEST"""
BOOT_PARAMETERS = """iommu intel_iommu amd_iommu isolcpus nohz_full rcu_nocbs hugepages hugepagesz default_hugepagesz
mitigations nosmt numa_balancing pci pcie_aspm intel_pstate idle"""


class CpuidSettings(msgspec.Struct, rename="camel"):
    attribute_blacklist: list[str] = msgspec.field(default_factory=_UNLABELLED_FLAGS.split)
    attribute_whitelist: list[str] = []

    key_advice: ClassVar = {
        "attributeallowlist whitelist": "attributeWhitelist",
        "attributedenylist attributeblocklist blacklist": "attributeBlacklist",
    }


class CpuSettings(msgspec.Struct):
    cpuid: CpuidSettings = msgspec.field(default_factory=CpuidSettings)


class FaultSettings(msgspec.Struct, rename="camel"):
    """More than the maximum is a fault."""

    window: Duration = 3600.0
    max_link_downs: Count = 2
    max_symbol_errors: Count = 120
    max_link_integrity_errors: Count = 0
    max_buffer_overruns: Count = 0
    max_corrected_pcie_errors: Count = 100
    max_non_fatal_pcie_errors: Count = 0
    max_fatal_pcie_errors: Count = 0
    max_corrected_memory_errors: Count = 100
    max_uncorrected_memory_errors: Count = 0


class LldpSettings(msgspec.Struct):
    enable: bool = False
    interfaces: list[str] = []
    """Shell patterns. An empty list selects every physical Ethernet interface."""


class HardwareSettings(msgspec.Struct, rename="camel"):
    boot_parameters: list[str] = msgspec.field(default_factory=BOOT_PARAMETERS.split)
    """Only these are published, because a kernel's command line can hold secrets."""
    lldp: LldpSettings = msgspec.field(default_factory=LldpSettings)
    faults: FaultSettings = msgspec.field(default_factory=FaultSettings)


class KernelSettings(msgspec.Struct, rename="camel"):
    kconfig_file: str = ""
    config_opts: list[str] = msgspec.field(default_factory=lambda: ["NO_HZ", "NO_HZ_IDLE", "NO_HZ_FULL", "PREEMPT"])


class BusSettings(msgspec.Struct, rename="camel"):
    device_class_whitelist: list[Verbatim] = []
    device_label_fields: list[str] = []
    """An empty list selects the bus's default fields."""

    key_advice: ClassVar = {
        "deviceclassblacklist deviceclassdenylist": "there is no blacklist; list the others in deviceClassWhitelist",
        "deviceclassallowlist deviceclasses classes": "deviceClassWhitelist",
        "vendorwhitelist devicevendorwhitelist deviceidwhitelist devicewhitelist vendors": "devices are selected only "
        "by class; match a vendor or a device in a rule",
    }


def _fake_instances() -> list[dict[str, str]]:
    return [
        {"name": "instance_1", "attr_1": "true", "attr_2": "false", "attr_3": "10", "attr_4": "foobar"},
        {"name": "instance_2", "attr_1": "true", "attr_2": "true", "attr_3": "100"},
        {"name": "instance_3"},
    ]


class FakeSettings(msgspec.Struct, rename="camel"):
    labels: dict[str, str] = msgspec.field(default_factory=lambda: {f"fakefeature{n}": "true" for n in (1, 2, 3)})
    flag_features: list[str] = msgspec.field(default_factory=lambda: ["flag_1", "flag_2", "flag_3"])
    attribute_features: dict[str, str] = msgspec.field(
        default_factory=lambda: {"attr_1": "true", "attr_2": "false", "attr_3": "10"}
    )
    instance_features: list[dict[str, str]] = msgspec.field(default_factory=_fake_instances)


class SourceSettings(msgspec.Struct):
    cpu: CpuSettings = msgspec.field(default_factory=CpuSettings)
    hardware: HardwareSettings = msgspec.field(default_factory=HardwareSettings)
    kernel: KernelSettings = msgspec.field(default_factory=KernelSettings)
    pci: BusSettings = msgspec.field(default_factory=lambda: BusSettings(["03", "0b40", "12"]))
    usb: BusSettings = msgspec.field(default_factory=lambda: BusSettings(["0e", "ef", "fe", "ff"]))
    fake: FakeSettings = msgspec.field(default_factory=FakeSettings)
    custom: list[Tree] = []
    """The rules are kept as YAML, because they can use shorthand."""

    key_advice: ClassVar = {
        "local": "this source has no settings; NFD has removed hooks and hooksEnabled, so write files to features.d",
        "memory network storage system": "this source has no settings; core.labelSources turns its labels on or off",
        "iommu": "NFD has removed this source; match iommu_group/type of pci.device in a rule",
        "cpuid pstate rdt": "this source is now a part of sources.cpu",
        "selinux": "this source is now a part of sources.kernel",
    }


@dataclass(frozen=True)
class DiscoverySettings:
    feature_sources: tuple[str, ...] = ("all",)
    label_sources: tuple[str, ...] = ("all",)
    label_pattern: "Regexp | None" = None
    sources: SourceSettings = field(default_factory=SourceSettings)
