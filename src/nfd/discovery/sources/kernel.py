"""The kernel: its release, its build configuration, its modules, SELinux and KVM."""

import functools
import gzip
import io
import re
import zlib
from typing import NamedTuple

from nfd.discovery.feature import (
    Attributes,
    ElementDefinition,
    Feature,
    Flags,
    Labels,
    ValueFormat,
    each_element,
    where,
)
from nfd.discovery.probe import Probe
from nfd.discovery.text import boolean, decode, trim
from nfd.host.files import MAX_FILE_BYTES, given

_RELEASE = "/proc/sys/kernel/osrelease"
_CONFIG_PLACES = (
    "/proc/config.gz",
    "usr/src/linux-{}/.config",
    "usr/src/linux-rt-{}/.config",
    "usr/src/linux/.config",
    "usr/lib/modules/{}/config",
    "usr/lib/ostree-boot/config-{}",
    "usr/lib/kernel/config-{}",
    "usr/src/linux-headers-{}/.config",
    "/lib/modules/{}/build/.config",
    "usr/src/linux-rt-headers-{}/.config",
    "boot/config-{}",
)


def version(probe: Probe) -> Attributes:
    full = re.sub(r"[^-A-Za-z0-9_.]", "_", probe.text(_RELEASE)).strip("-_.")
    numbers = re.match(r"([0-9]+)(?:\.([0-9]+))?(?:\.([0-9]+))?", full)
    return {"full": full} | dict(
        zip(("major", "minor", "revision"), numbers.groups("") if numbers else (), strict=False)
    )


class _Config(NamedTuple):
    options: Attributes
    quoted: frozenset[str]
    """The options whose value is the text "y" or "m", and not the switch."""


def _find_config(probe: Probe) -> _Config | None:
    release = probe.optional(_RELEASE)
    places = [place.format(release) for place in _CONFIG_PLACES if release is not None or "{}" not in place]
    if chosen := probe.settings.kernel.kconfig_file:
        places.insert(0, given(chosen))
    for place in places:
        with probe.attempt():
            content = probe.content(place)
            try:
                return _parse_config(content, place.endswith(".gz"))
            except (OSError, EOFError, zlib.error) as error:
                raise probe.unreadable(place, f"cannot unpack it: {error}") from None
    return None


@functools.lru_cache(maxsize=1)  # Thousands of lines that hardly ever change would be most of a pass.
def _parse_config(content: bytes, compressed: bool) -> _Config:
    if compressed:
        if not content:
            raise EOFError("the file is empty")
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise OSError(f"it holds more than {MAX_FILE_BYTES} bytes")
    written = {found[1]: found[2] for found in re.finditer(r"^CONFIG_([^=\n]*)=(.*)", decode(content), re.MULTILINE)}
    options = {name: value.strip('"') for name, value in written.items()}
    return _Config(options, frozenset(name for name, value in options.items() if value != written[name]))


def config(probe: Probe) -> Attributes | None:
    return found.options if (found := _find_config(probe)) else None


def config_labels(probe: Probe, options: Attributes) -> Labels:
    quoted = found.quoted if (found := _find_config(probe)) else frozenset()
    return {
        f"config.{name}": "true" if options[name] in ("y", "m") and name not in quoted else options[name]
        for name in probe.settings.kernel.config_opts
        if name in options
    }


def loaded_modules(probe: Probe) -> Flags:
    return {words[0] for words in map(str.split, probe.lines("/proc/modules")) if words}


def _built_in_modules(probe: Probe) -> Flags:
    paths = map(trim, probe.lines(f"lib/modules/{probe.text(_RELEASE)}/modules.builtin"))
    return {path.rpartition("/")[2].removesuffix(".ko") for path in paths if path.endswith(".ko")}


def enabled_modules(probe: Probe) -> Flags | None:
    found = None
    for read in (loaded_modules, _built_in_modules):
        with probe.attempt():
            found = read(probe) | (found or set())
    return found


def selinux(probe: Probe) -> Attributes | None:
    switch = "sys/fs/selinux/enforce"
    return (
        {"enabled": boolean(probe.kind(switch) and probe.first_byte(switch) == b"1")} if probe.kind("sys/fs") else None
    )


def kvm(probe: Probe) -> Attributes:
    return {"enabled": boolean(probe.kind("sys/devices/virtual/misc/kvm"))}


_WELL_KNOWN_OPTIONS = """BPF BPF_JIT BPF_SYSCALL CGROUP_BPF DEBUG_INFO_BTF HUGETLBFS HZ INTEL_IOMMU KVM KVM_AMD
KVM_INTEL LSM NO_HZ NO_HZ_FULL NO_HZ_IDLE NUMA PREEMPT PREEMPT_DYNAMIC PREEMPT_RT VFIO VFIO_PCI X86 X86_SGX"""
_WELL_KNOWN_MODULES = "amdgpu i915 ib_uverbs kvm kvm_amd kvm_intel mlx5_core nouveau nvidia rdma_ucm vfio_pci"
_MODULES = [ElementDefinition(name, ValueFormat.FLAG) for name in _WELL_KNOWN_MODULES.split()]

FEATURES = (
    Feature(
        "kernel.version",
        "attribute",
        "The release of the running kernel.",
        version,
        [
            ElementDefinition(
                "full", ValueFormat.TEXT, "With `_` for each character that a label cannot hold: `6.12.48_deb13-amd64`"
            ),
            ElementDefinition("major", ValueFormat.INTEGER, "The first number"),
            ElementDefinition("minor", ValueFormat.INTEGER, "The second number", may_be_empty=True),
            ElementDefinition("revision", ValueFormat.INTEGER, "The third number", may_be_empty=True),
        ],
        labels=each_element("version."),
        labels_about={"kernel-version.<element>": "Each element"},
    ),
    Feature(
        "kernel.config",
        "attribute",
        "The options that the kernel was built with. One that is not set is left out.",
        config,
        [ElementDefinition(name, ValueFormat.TEXT) for name in _WELL_KNOWN_OPTIONS.split()],
        ElementDefinition(
            "<option>", ValueFormat.TEXT, "Named without `CONFIG_`; the value is `y`, `m`, a number or unquoted text"
        ),
        labels=config_labels,
        labels_about={"kernel-config.<option>": "For each of `configOpts`: `true` for `y` and `m`, else the value"},
    ),
    Feature(
        "kernel.loadedmodule",
        "flag",
        "The modules that are loaded.",
        loaded_modules,
        _MODULES,
        ElementDefinition("<module>", ValueFormat.FLAG, "As in `/proc/modules`, which has `_` for `-`"),
    ),
    Feature(
        "kernel.enabledmodule",
        "flag",
        "The modules that are loaded or built in.",
        enabled_modules,
        _MODULES,
        ElementDefinition(
            "<module>", ValueFormat.FLAG, "One that is built in is named like its file, so it may have a `-`"
        ),
    ),
    Feature(
        "kernel.selinux",
        "attribute",
        "SELinux.",
        selinux,
        [ElementDefinition("enabled", ValueFormat.BOOLEAN, "Whether it is enforcing")],
        labels=lambda _, found: where({"selinux.enabled": found["enabled"] == "true"}),
        labels_about={"kernel-selinux.enabled": "If it is enforcing"},
    ),
    Feature(
        "kernel.kvm",
        "attribute",
        "Hardware virtualisation.",
        kvm,
        [ElementDefinition("enabled", ValueFormat.BOOLEAN, "Whether the kernel offers `/dev/kvm`")],
    ),
)
