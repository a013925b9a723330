"""Summarises a machine in a few lines from its features alone, so that what a person reads a rule can match."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from nfd.cli.render.facts import describe
from nfd.discovery.text import is_positive, parse_integer
from nfd.fleet.machine import UNKNOWN, Machine
from nfd.formats.words import abridged, count
from nfd.hardware.kinds import PciModel, is_disk
from nfd.hardware.names import speed_name

_NOTABLE_FLAGS = """AVX2 AVX512F AVX512VNNI AVX512BF16 AVX512FP16 AVX10 AMXBF16 AMXINT8 AMXFP16 AESNI SHA VMX SVM
ASIMD NEON SVE SVE2 SME BF16 I8MM AES SHA2 VSX MMA VXE2 NNPA"""
_SECURITY = {"sgx.enabled": "SGX", "tdx.enabled": "TDX host", "tdx.protected": "TDX guest", "sev.enabled": "SEV"}
_SECURITY |= {"sev.es.enabled": "SEV-ES", "sev.snp.enabled": "SEV-SNP", "se.enabled": "Secure Execution"}
_NAMES_SHOWN = 8


def machine_summary(machine: Machine) -> dict[str, list[str]]:
    """Returns the lines under each heading. What is not known is left out."""
    sections = {
        "Machine": _product(machine),
        "CPU": _cpu(machine),
        "Memory": _memory(machine),
        "Accelerators": _accelerators(machine),
        "Network": _network(machine),
        "Disks": _disks(machine),
        "Faults": machine.faults,
        "Kernel": _kernel(machine),
        "OS": [machine.os] if machine.os != UNKNOWN else [],
    }
    return {heading: list(filter(None, lines)) for heading, lines in sections.items() if any(lines)}


def _switch(machine: Machine, feature: str, element: str, on: str, off: str = "") -> str:
    return {"true": on, "false": off}.get(machine.attributes(feature).get(element, ""), "")


def _product(machine: Machine) -> list[str]:
    dmi, hypervisor = machine.attributes("system.dmiid"), machine.attributes("cpu.model").get("hypervisor", "none")
    bios = _join(dmi.get("bios_version"), dmi.get("bios_date"), by=" of ")
    product = _join(dmi.get("sys_vendor"), dmi.get("product_name"), by=" ")
    name = machine.attributes("system.name").get("nodename")
    return [_join(name, product, hypervisor != "none" and f"virtual ({hypervisor})", bios and f"BIOS {bios}")]


def cpu_level(flags: Collection[str]) -> str:
    """Returns the highest level of x86-64 among the flags, such as x86-64-v3, or "" if there is none."""
    level = max((flag for flag in flags if flag.startswith("X86_64_V")), default="")
    return level.lower().replace("_", "-")


def notable_flags(flags: Collection[str]) -> list[str]:
    """Returns the flags by which people choose a machine."""
    return [flag for flag in _NOTABLE_FLAGS.split() if flag in flags]


def _cpu(machine: Machine) -> list[str]:
    flags, pstate = (machine.feature("cpu.cpuid").flags or ()), machine.attributes("cpu.pstate")
    details = machine.attributes("hardware.cpu")
    security = [name for element, name in _SECURITY.items() if element in machine.attributes("cpu.security")]
    return [
        _join(
            machine.cpu_name != UNKNOWN and machine.cpu_name,
            cpu_level(flags),
            _count(parse_integer(machine.attributes("cpu.topology").get("socket_count")) or 0, "socket"),
            _switch(machine, "cpu.topology", "hardware_multithreading", "SMT on", "one thread a core"),
            "online" in details and f"{details['online']} CPUs online",
            "isolated" in details and f"{details['isolated']} isolated",
            "microcode" in details and f"microcode {details['microcode']}",
        ),
        _join(flags and _count(len(flags), "flag"), " ".join(notable_flags(flags)), by=", among them "),
        _join(
            *security,
            machine.attributes("cpu.rdt") and "RDT",
            _switch(machine, "cpu.sst", "bf.enabled", "SST-BF"),
            _switch(machine, "cpu.pstate", "turbo", "turbo on", "turbo off"),
            "scaling_governor" in pstate and f"{pstate['scaling_governor']} governor",
            _switch(machine, "cpu.cstate", "enabled", "C-states on", "C-states off"),
        ),
    ]


def _memory(machine: Machine) -> list[str]:
    pages = machine.attributes("memory.hugepages").items()
    reserved = _join(*(f"{number} × {size.partition('-')[2]}" for size, number in pages if is_positive(number)))
    size = machine.attributes("hardware.memory").get("total_gib")
    return [
        _join(
            size and f"{size} GiB",
            _count(parse_integer(machine.attributes("memory.numa").get("node_count")) or 0, "NUMA node"),
            _count(sum(each.get("devtype") == "nvdimm" for each in machine.instances("memory.nv")), "NVDIMM"),
            _switch(machine, "memory.swap", "enabled", "swap on", "no swap"),
        ),
        reserved and f"huge pages: {reserved}",
    ]


def _accelerators(machine: Machine) -> list[str]:
    found = machine.instances("pci.device")
    sriov = {PciModel.of(device) for device in found if is_positive(device.get("sriov_totalvfs"))}
    kinds = Counter(_accelerator(model, model in sriov) for model in machine.inventory.accelerators)
    devices = _count(len(found), "PCI device")
    lines = [f"{number} × {kind}" for kind, number in kinds.most_common()] or [devices and f"none among {devices}"]
    placed = (each for each in machine.instances("hardware.pci") if PciModel.of(each).is_accelerator)
    return [*lines, *_grouped((_attachment(each), each["address"]) for each in placed)]


def _attachment(device: Mapping[str, str]) -> str:
    driver = device.get("driver")
    width = device.get("path_width") or device.get("link_width")
    # The function behind a card's own switch can have fewer lanes than the card.
    widest = str(max(parse_integer(lanes) or 0 for lanes in (width, device.get("max_link_width"))))
    return _join(
        "no driver" if driver == "none" else _join(driver, device.get("driver_version"), by=" "),
        width and (f"x{width}" if widest == width else f"x{width} of x{widest}"),
        "numa_node" in device and f"NUMA node {device['numa_node']}",
        "nic_distance" in device and f"an adapter at {device['nic_distance']}",
    )


def _network(machine: Machine) -> list[str]:
    virtual = _count(len(machine.instances("network.virtual")), "virtual interface")
    adapters = (PciModel.of(each) for each in machine.instances("hardware.pci") if each["class"].startswith("02"))
    return [
        describe(tuple(adapters)),
        *_grouped((_link(each), each["name"]) for each in machine.instances("network.device")),
        *_grouped((_rdma_port(each), f"{each['name']}/{each['port']}") for each in machine.instances("hardware.rdma")),
        virtual,
    ]


def _rdma_port(port: Mapping[str, str]) -> str:
    rate = port.get("state") == "ACTIVE" and "rate" in port and f"{port['rate']} Gb/s"
    return _join(port.get("link_layer"), port.get("state"), rate, "firmware" in port and f"firmware {port['firmware']}")


def _disks(machine: Machine) -> list[str]:
    devices = machine.instances("storage.block")
    disks = list(filter(is_disk, devices))
    virtual = _count(len(devices) - len(disks), "virtual device")
    drives = Counter(
        _join(each.get("model", "NVMe drive"), each.get("firmware"), by=", firmware ")
        for each in machine.instances("hardware.nvme")
    )
    models = [f"{number} × {model}" for model, number in drives.most_common()]
    return [*models, *_grouped((_medium(each), each["name"]) for each in disks), virtual]


def _kernel(machine: Machine) -> list[str]:
    options, parameters = machine.attributes("kernel.config"), machine.attributes("hardware.boot")
    return [
        _join(
            machine.attributes("kernel.version").get("full"),
            "PREEMPT_RT" in options and "real-time",
            _switch(machine, "kernel.kvm", "enabled", "KVM"),
            _switch(machine, "kernel.selinux", "enabled", "SELinux enforcing"),
            _count(len(options), "option"),
            _count(len(machine.feature("kernel.loadedmodule").flags or ()), "loaded module"),
        ),
        " ".join(name if value == "true" else f"{name}={value}" for name, value in parameters.items()),
    ]


def _accelerator(model: PciModel, has_sriov: bool) -> str:
    return _join(describe(model), f"class {model.class_code}", has_sriov and "SR-IOV")


def _link(interface: Mapping[str, str]) -> str:
    speed, functions = parse_integer(interface.get("speed")) or 0, interface.get("sriov_totalvfs")
    return _join(
        interface.get("operstate"),
        speed > 0 and speed_name(speed),
        "mtu" in interface and f"MTU {interface['mtu']}",
        is_positive(functions) and f"SR-IOV with {interface.get('sriov_numvfs', '0')} of {functions} VFs",
    )


def _medium(disk: Mapping[str, str]) -> str:
    medium = {"0": "non-rotational", "1": "rotational"}.get(disk.get("rotational", ""))
    return _join(medium, disk.get("zoned", "none") != "none" and "zoned", disk.get("dax") == "1" and "DAX")


def _grouped(things: Iterable[tuple[str, str]]) -> list[str]:
    """Returns a line for each description, with the names that share it."""
    names: dict[str, list[str]] = {}
    for description, name in things:
        names.setdefault(description, []).append(name)
    listed = {key: abridged(sorted(group, key=_by_number), _NAMES_SHOWN, " ") for key, group in names.items()}
    return [_join(group, description, by=": ") for description, group in listed.items()]


def _by_number(name: str) -> str:
    """Returns a key that sorts eth2 before eth10, and PCI addresses, which are hexadecimal, as they are."""
    return name if ":" in name else re.sub("[0-9]+", lambda number: number[0].zfill(10), name)


def _count(number: int, thing: str) -> str:
    return count(number, thing) if number else ""


def _join(*parts: object, by: str = ", ") -> str:
    return by.join(str(part) for part in parts if part)
