"""What a person can tell discovery: `sources.*` of the worker's configuration, and which sources run."""

from dataclasses import dataclass, field

import msgspec

from nfd.formats.binding import Verbatim
from nfd.formats.regexp import Regexp
from nfd.formats.yaml import Tree

_UNLABELLED_FLAGS = """AVX10 BMI1 BMI2 CLMUL CMOV CX16 ERMS F16C HTT LZCNT MMX MMXEXT NX POPCNT RDRAND RDSEED RDTSCP
SGX SGXLC SSE SSE2 SSE3 SSE4 SSE42 SSSE3 TDX_GUEST"""


class Cpuid(msgspec.Struct, rename="camel"):
    attribute_blacklist: list[str] = msgspec.field(default_factory=_UNLABELLED_FLAGS.split)
    attribute_whitelist: list[str] = []


class Cpu(msgspec.Struct):
    cpuid: Cpuid = msgspec.field(default_factory=Cpuid)


class Kernel(msgspec.Struct, rename="camel"):
    kconfig_file: str = ""
    config_opts: list[str] = msgspec.field(default_factory=lambda: ["NO_HZ", "NO_HZ_IDLE", "NO_HZ_FULL", "PREEMPT"])


class Bus(msgspec.Struct, rename="camel"):
    device_class_whitelist: list[Verbatim] = []
    device_label_fields: list[str] = []
    """Empty stands for the bus's usual fields."""


def _fake_instances() -> list[dict[str, str]]:
    return [
        {"name": "instance_1", "attr_1": "true", "attr_2": "false", "attr_3": "10", "attr_4": "foobar"},
        {"name": "instance_2", "attr_1": "true", "attr_2": "true", "attr_3": "100"},
        {"name": "instance_3"},
    ]


class Fake(msgspec.Struct, rename="camel"):
    labels: dict[str, str] = msgspec.field(default_factory=lambda: {f"fakefeature{n}": "true" for n in (1, 2, 3)})
    flag_features: list[str] = msgspec.field(default_factory=lambda: ["flag_1", "flag_2", "flag_3"])
    attribute_features: dict[str, str] = msgspec.field(
        default_factory=lambda: {"attr_1": "true", "attr_2": "false", "attr_3": "10"}
    )
    instance_features: list[dict[str, str]] = msgspec.field(default_factory=_fake_instances)


class SourceSettings(msgspec.Struct):
    cpu: Cpu = msgspec.field(default_factory=Cpu)
    kernel: Kernel = msgspec.field(default_factory=Kernel)
    pci: Bus = msgspec.field(default_factory=lambda: Bus(["03", "0b40", "12"]))
    usb: Bus = msgspec.field(default_factory=lambda: Bus(["0e", "ef", "fe", "ff"]))
    fake: Fake = msgspec.field(default_factory=Fake)
    custom: list[Tree] = []
    """Rules as they are written, short forms and all."""


@dataclass(frozen=True)
class DiscoverySettings:
    feature_sources: tuple[str, ...] = ("all",)
    label_sources: tuple[str, ...] = ("all",)
    label_pattern: Regexp | None = None
    sources: SourceSettings = field(default_factory=SourceSettings)
