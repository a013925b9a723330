"""Reads /proc/cpuinfo, /proc/cmdline, sys/devices/system and sys/kernel/mm."""

import errno
import re
from collections.abc import Iterable, Iterator

from nfd.discovery import element
from nfd.discovery.feature import Attributes, Feature, known
from nfd.discovery.reader import HostReader
from nfd.discovery.settings import BOOT_PARAMETERS, HardwareSettings
from nfd.discovery.text import decode, trim

COMMAND_LINE = "/proc/cmdline"

_CPUS = "sys/devices/system/cpu"
_NUMA_NODES = "sys/devices/system/node"
_CPU_LIST = re.compile(r"[0-9]{1,9}(-[0-9]{1,9})?(,[0-9]{1,9}(-[0-9]{1,9})?)*")
_ARGUMENT = re.compile(r'(?:[^\s"]|"[^"]*"?)+')  # Spaces within quotes do not end an argument.


def cpu(reader: HostReader) -> Attributes | None:
    cpuinfo = reader.optional_text("/proc/cpuinfo") or ""
    # Many kernels let only root read the file in sysfs.
    microcode = _field(cpuinfo, "microcode") or reader.optional_text(
        f"{_CPUS}/cpu0/microcode/version", (errno.ENOENT, errno.EACCES)
    )
    online = _cpu_list(reader, "online")
    found = known(
        name=_field(cpuinfo, "model name") or _field(cpuinfo, "cpu"),  # POWER has the second.
        microcode=microcode,
        online=online and str(_count_cpus(online)),
        isolated=_cpu_list(reader, "isolated"),
        nohz_full=_cpu_list(reader, "nohz_full"),
    )
    return found or None


def _field(cpuinfo: str, name: str) -> str | None:
    """Returns the value for the first CPU."""
    found = re.search(rf"^{name}[ \t]*:(.*)", cpuinfo, re.MULTILINE)
    return trim(found[1]) if found else None


def _cpu_list(reader: HostReader, name: str) -> str | None:
    """Returns None for an empty list, which some kernels print as "(null)"."""
    text = reader.optional_text(f"{_CPUS}/{name}") or ""
    return text if _CPU_LIST.fullmatch(text) else None


def _count_cpus(cpu_list: str) -> int:
    ranges = (part.split("-") for part in cpu_list.split(","))
    return sum(int(bounds[-1]) - int(bounds[0]) + 1 for bounds in ranges)


def memory(reader: HostReader) -> Attributes | None:
    modes = reader.optional_text("sys/kernel/mm/transparent_hugepage/enabled")
    kibibytes = _memory_by_node(reader)
    with_cpus = [kibibytes[node] for node in _nodes_with_cpus(reader, kibibytes)]
    found = known(
        total_gib=_in_gib(sum(kibibytes.values())),
        cpu_attached_gib=_in_gib(sum(with_cpus)),
        transparent_hugepage=selected_mode(modes),
    )
    return found or None


def selected_mode(modes: str | None) -> str | None:
    """Returns "madvise" for "always [madvise] never"."""
    selected = re.search(r"\[(\w+)\]", modes or "")
    return selected[1] if selected else None


def _memory_by_node(reader: HostReader) -> dict[str, int]:
    """Returns nothing unless every NUMA node can be read, because a part of the sum would look like lost memory."""
    with reader.skip_errors():
        kibibytes = {}
        for name in reader.entries(_NUMA_NODES):
            if re.fullmatch("node[0-9]+", name):
                path = f"{_NUMA_NODES}/{name}/meminfo"
                if not (total := re.search(r"MemTotal: *([0-9]{1,19}) kB", reader.text(path))):
                    raise reader.error(path, "expected a line with MemTotal")
                kibibytes[name] = int(total[1])
        return kibibytes
    return {}


def _nodes_with_cpus(reader: HostReader, nodes: Iterable[str]) -> list[str]:
    """Leaves out the NUMA nodes that are the memory of a GPU or of a CXL device."""
    errors = len(reader.errors)
    found = [node for node in nodes if reader.optional_text(f"{_NUMA_NODES}/{node}/cpulist")]
    return found if len(reader.errors) == errors else []  # A part of them would look like lost memory.


def _in_gib(kibibytes: int) -> str | None:
    return str(round(kibibytes / 2**20)) if kibibytes else None


def boot_parameters(reader: HostReader) -> Attributes:
    values: dict[str, list[str]] = {}
    for argument in _listed_arguments(reader.text(COMMAND_LINE), reader.settings.hardware):
        name, equals, value = argument.replace('"', "").partition("=")
        values.setdefault(name.replace("-", "_"), []).append(value if equals else "true")
    return {name: ",".join(repeats) for name, repeats in values.items()}


def redact_command_line(content: bytes, settings: HardwareSettings) -> bytes:
    """Returns the command line with only the parameters that are published, for a snapshot that others will see."""
    return " ".join(_listed_arguments(decode(content), settings)).encode() + b"\n"


def _listed_arguments(command_line: str, settings: HardwareSettings) -> Iterator[str]:
    listed = {name.replace("-", "_") for name in settings.boot_parameters}
    for argument in _ARGUMENT.findall(command_line):
        if argument == "--":  # The rest is for init.
            return
        if argument.replace('"', "").partition("=")[0].replace("-", "_") in listed:
            yield argument


FEATURES = (
    Feature(
        "hardware.cpu",
        "attribute",
        "The processor, and which CPUs are set aside.",
        cpu,
        [
            element.text("name", "Such as `Intel(R) Xeon(R) Platinum 8480+`. Arm has none"),
            element.text("microcode", "The revision on the first CPU, such as `0x2b0005c0`"),
            element.integer("online", "How many CPUs are online"),
            element.text("isolated", "The CPUs that the scheduler leaves alone, such as `2-7,10`, if there are any"),
            element.text("nohz_full", "The CPUs that run without a timer tick, if there are any"),
        ],
    ),
    Feature(
        "hardware.memory",
        "attribute",
        "Memory.",
        memory,
        [
            element.integer("total_gib", "What the kernel can use on all NUMA nodes, rounded to GiB"),
            element.integer("cpu_attached_gib", "The same on the NUMA nodes that have CPUs, so without that of GPUs"),
            element.choice("transparent_hugepage", "When they are used", ("always", "madvise", "never")),
        ],
    ),
    Feature(
        "hardware.boot",
        "attribute",
        "The parameters of the kernel's command line that `bootParameters` lists.",
        boot_parameters,
        [element.text(name) for name in BOOT_PARAMETERS.split()],
        element.text("<parameter>", "Named with `_` for `-`. Its values, joined by commas, or `true` if it has none"),
    ),
)
