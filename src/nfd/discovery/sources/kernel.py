"""The kernel source reads the kernel's release, build configuration and modules, and the state of SELinux and KVM."""

import functools
import gzip
import io
import re
import zlib
from typing import NamedTuple

from nfd.discovery import element
from nfd.discovery.feature import Attributes, Feature, Flags, Labels, label_each_element, true_if
from nfd.discovery.reader import MISSING, HostReader, ReadError
from nfd.discovery.text import decode, format_boolean, trim
from nfd.formats.errors import printable
from nfd.host.files import MAX_FILE_BYTES, explicit_path

_RELEASE = "/proc/sys/kernel/osrelease"
_CONFIG_PATHS = (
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


def version(reader: HostReader) -> Attributes:
    full = re.sub(r"[^-A-Za-z0-9_.]", "_", reader.text(_RELEASE)).strip("-_.")
    numbers = re.match(r"(?P<major>[0-9]+)(?:\.(?P<minor>[0-9]+))?(?:\.(?P<revision>[0-9]+))?", full)
    return {"full": full} | (numbers.groupdict("") if numbers else {})


class _KernelConfig(NamedTuple):
    options: Attributes
    quoted: frozenset[str]
    """These options are strings, so that "y" or "m" does not mean enabled."""


def _config_paths(reader: HostReader) -> list[str]:
    release = reader.optional_text(_RELEASE)
    candidates = [path.format(release) for path in _CONFIG_PATHS if release is not None or "{}" not in path]
    if configured := reader.settings.kernel.kconfig_file:
        candidates.insert(0, explicit_path(configured))
    return candidates


def _find_config(reader: HostReader) -> _KernelConfig | None:
    for path in _config_paths(reader):
        with reader.skip_errors():
            content = reader.content(path)
            try:
                return _parse_config(content, path.endswith(".gz"))
            except (OSError, EOFError, zlib.error) as error:
                raise reader.error(path, f"cannot decompress it: {error}") from None
    return None


@functools.lru_cache(maxsize=1)  # Parsing thousands of unchanged lines would take most of a pass.
def _parse_config(content: bytes, compressed: bool) -> _KernelConfig:
    if compressed:
        if not content:
            raise EOFError("the file is empty")
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise OSError(f"it has more than {MAX_FILE_BYTES} bytes")
    options = {found[1]: found[2] for found in re.finditer(r"^CONFIG_([^=\n]*)=(.*)", decode(content), re.MULTILINE)}
    unquoted = {name: value.strip('"') for name, value in options.items() if value != value.strip('"')}
    options.update(unquoted)
    return _KernelConfig(options, frozenset(unquoted))


def config(reader: HostReader) -> Attributes | None:
    found = _find_config(reader)
    if configured := reader.settings.kernel.kconfig_file:
        try:
            reader.content(explicit_path(configured))
        except ReadError as error:
            if error.code in MISSING:
                reader.warnings.append(f"kconfigFile is ignored: {error}")
    if not found and not reader.errors and reader.optional_text(_RELEASE):
        tried = ", ".join(map(reader.host.files.locate, _config_paths(reader)))
        reader.warnings.append(printable(f"no kernel config was found, so there is no kernel.config; tried {tried}"))
    return found.options if found else None


def config_labels(reader: HostReader, options: Attributes) -> Labels:
    quoted = found.quoted if (found := _find_config(reader)) else frozenset()
    return {
        f"config.{name}": "true" if options[name] in ("y", "m") and name not in quoted else options[name]
        for name in reader.settings.kernel.config_opts
        if name in options
    }


def loaded_modules(reader: HostReader) -> Flags:
    return {words[0] for words in map(str.split, reader.lines("/proc/modules")) if words}


def _built_in_modules(reader: HostReader) -> Flags:
    paths = map(trim, reader.lines(f"lib/modules/{reader.text(_RELEASE)}/modules.builtin"))
    return {path.rpartition("/")[2].removesuffix(".ko") for path in paths if path.endswith(".ko")}


def enabled_modules(reader: HostReader) -> Flags | None:
    found = None
    for read in (loaded_modules, _built_in_modules):
        with reader.skip_errors():
            found = read(reader) | (found or set())
    return found


def selinux(reader: HostReader) -> Attributes | None:
    if not reader.exists("sys/fs"):
        return None
    enforce = "sys/fs/selinux/enforce"
    return {"enabled": format_boolean(reader.exists(enforce) and reader.first_byte(enforce) == b"1")}


def kvm(reader: HostReader) -> Attributes:
    return {"enabled": format_boolean(reader.exists("sys/devices/virtual/misc/kvm"))}


_WELL_KNOWN_OPTIONS = """BPF BPF_JIT BPF_SYSCALL CGROUP_BPF DEBUG_INFO_BTF HUGETLBFS HZ INTEL_IOMMU KVM KVM_AMD
KVM_INTEL LSM NO_HZ NO_HZ_FULL NO_HZ_IDLE NUMA PREEMPT PREEMPT_DYNAMIC PREEMPT_RT VFIO VFIO_PCI X86 X86_SGX"""
_WELL_KNOWN_MODULES = "amdgpu i915 ib_uverbs kvm kvm_amd kvm_intel mlx5_core nouveau nvidia rdma_ucm vfio_pci"
_MODULES = [element.flag(name) for name in _WELL_KNOWN_MODULES.split()]

FEATURES = (
    Feature(
        "kernel.version",
        "attribute",
        "The release of the running kernel.",
        version,
        [
            element.text("full", "With `_` for each character that a label cannot hold: `6.12.48_deb13-amd64`"),
            element.integer("major", "The first number"),
            element.integer("minor", "The second number", may_be_empty=True),
            element.integer("revision", "The third number", may_be_empty=True),
        ],
        labels=label_each_element("version."),
        label_patterns=["kernel-version.*"],
        label_docs={"kernel-version.<element>": "Each element"},
    ),
    Feature(
        "kernel.config",
        "attribute",
        "The options that the kernel was built with. One that is not set is left out.",
        config,
        [element.text(name) for name in _WELL_KNOWN_OPTIONS.split()],
        element.text("<option>", "Named without `CONFIG_`; the value is `y`, `m`, a number or unquoted text"),
        labels=config_labels,
        label_patterns=["kernel-config.*"],
        label_docs={"kernel-config.<option>": "For each of `configOpts`: `true` for `y` and `m`, else the value"},
    ),
    Feature(
        "kernel.loadedmodule",
        "flag",
        "The modules that are loaded.",
        loaded_modules,
        _MODULES,
        element.flag("<module>", "As in `/proc/modules`, which has `_` for `-`"),
    ),
    Feature(
        "kernel.enabledmodule",
        "flag",
        "The modules that are loaded or built in.",
        enabled_modules,
        _MODULES,
        element.flag("<module>", "One that is built in is named like its file, so it may have a `-`"),
    ),
    Feature(
        "kernel.selinux",
        "attribute",
        "SELinux.",
        selinux,
        [element.boolean("enabled", "Whether it is enforcing")],
        labels=lambda _, found: true_if({"selinux.enabled": found["enabled"] == "true"}),
        label_patterns=["kernel-selinux.enabled"],
        label_docs={"kernel-selinux.enabled": "If it is enforcing"},
    ),
    Feature(
        "kernel.kvm",
        "attribute",
        "Hardware virtualisation.",
        kvm,
        [element.boolean("enabled", "Whether the kernel offers `/dev/kvm`")],
    ),
)
