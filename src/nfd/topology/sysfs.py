"""Reads the machine's NUMA nodes (sys/devices/system/node) and core types (sys/devices/cpu_*)."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from nfd.formats.errors import InputError, quote
from nfd.host.files import Files

_DEVICES = "sys/devices"
_NODES = f"{_DEVICES}/system/node"


@dataclass(frozen=True)
class NumaNode:
    kernel_id: int
    cpus: frozenset[int]  # Online CPUs only.
    distances: tuple[int, ...]  # To every node, in ascending order of id.
    memory: Mapping[str, int]  # Bytes of `memory`, which includes the huge pages, and of each `hugepages-<size>`.


@dataclass(frozen=True)
class Machine:
    nodes: list[NumaNode]  # In ascending order of id.
    core_types: Mapping[str, str] = field(default_factory=dict)  # On a hybrid CPU, such as {"cpu_atom": "4-11"}.


def read_machine(files: Files) -> Machine:
    ids = _numbered(files, _NODES, r"node([0-9]+)")
    if not ids:
        cause = "no NUMA node is here; is the host's /sys mounted, and does -host-root or NFD_HOST_PREFIX lead to it?"
        raise InputError(files.locate(_NODES), cause)
    return Machine([_node(files, kernel_id) for kernel_id in ids], _core_types(files))


def hugepages_name(kibibytes: int) -> str:
    """Returns the kubelet's name for a huge page size, which uses the largest binary unit that divides it."""
    for unit in "KMG":
        if kibibytes % 1024:
            return f"hugepages-{kibibytes}{unit}i"
        kibibytes //= 1024
    return f"hugepages-{kibibytes}Ti"


def _node(files: Files, kernel_id: int) -> NumaNode:
    path = f"{_NODES}/node{kernel_id}"
    # Not `cpulist`, in which old kernels keep offline CPUs. A CPU that cannot go offline has no `online`.
    cpus = [cpu for cpu in _numbered(files, path, r"cpu([0-9]+)") if _text(files, f"{path}/cpu{cpu}/online") != "0"]
    return NumaNode(kernel_id, frozenset(cpus), _numbers(files, f"{path}/distance"), _memory(files, path))


def _memory(files: Files, directory: str) -> dict[str, int]:
    sizes = {}
    if total := re.search(r"MemTotal:\s+([0-9]{1,20}) kB", _text(files, f"{directory}/meminfo")):
        sizes["memory"] = int(total[1]) * 1024
    for size in _numbered(files, f"{directory}/hugepages", r"hugepages-([0-9]+)kB"):
        for count in _numbers(files, f"{directory}/hugepages/hugepages-{size}kB/nr_hugepages"):
            sizes[hugepages_name(size)] = count * size * 1024
    return sizes


def _core_types(files: Files) -> dict[str, str]:
    names = [name for name in _entries(files, _DEVICES) if name.startswith("cpu_")]
    core_types = [name for name in names if "cpus" in _entries(files, f"{_DEVICES}/{name}")]
    return {name: _text(files, f"{_DEVICES}/{name}/cpus") for name in core_types}


def _numbered(files: Files, directory: str, pattern: str) -> list[int]:
    return sorted(int(found[1]) for name in _entries(files, directory) if (found := re.fullmatch(pattern, name)))


def _numbers(files: Files, path: str) -> tuple[int, ...]:
    text = _text(files, path)
    try:
        return tuple(map(int, text.split()))
    except ValueError:
        raise InputError(files.locate(path), f"expected whole numbers, found {quote(text)}") from None


def _entries(files: Files, directory: str) -> list[str]:
    try:
        return files.entries(directory)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(files.locate(directory), str(error.strerror)) from None


def _text(files: Files, path: str) -> str:
    """Returns the file's text, or an empty string if it does not exist."""
    try:
        return files.read(path).decode(errors="replace").strip()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise InputError(files.locate(path), str(error.strerror)) from None
