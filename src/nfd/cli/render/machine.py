"""A machine in a few lines, told from its features alone: what a person reads is what a rule can match."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from nfd.api.features import Features
from nfd.discovery.text import is_positive, parse_integer
from nfd.inventory.hardware import pci_name

_ACCELERATOR_CLASSES = "03", "0b40", "12"
_NOTABLE_FLAGS = """AVX2 AVX512F AVX512VNNI AVX512BF16 AVX512FP16 AVX10 AMXBF16 AMXINT8 AMXFP16 AESNI SHA VMX SVM
ASIMD NEON SVE SVE2 SME BF16 I8MM AES SHA2 VSX MMA VXE2 NNPA"""
_SECURITY = {"sgx.enabled": "SGX", "tdx.enabled": "TDX host", "tdx.protected": "TDX guest", "sev.enabled": "SEV"}
_SECURITY |= {"sev.es.enabled": "SEV-ES", "sev.snp.enabled": "SEV-SNP", "se.enabled": "Secure Execution"}
_NOT_DISKS = "loop", "ram", "zram", "dm-", "nbd"
_NAMES_SHOWN = 8


def portrait(features: Features) -> dict[str, list[str]]:
    """Lines by heading. What is not known is left out."""
    machine = _Machine(features)
    sections = {
        "Machine": machine.product(),
        "CPU": machine.cpu(),
        "Memory": machine.memory(),
        "Accelerators": machine.accelerators(),
        "Network": machine.network(),
        "Disks": machine.disks(),
        "Kernel": machine.kernel(),
        "OS": machine.operating_system(),
    }
    return {heading: told for heading, lines in sections.items() if (told := [line for line in lines if line])}


class _Machine:
    def __init__(self, features: Features) -> None:
        self._features = features

    def _flags(self, name: str) -> Mapping[str, object]:
        return found.elements if (found := self._features.flags.get(name)) else {}

    def _attributes(self, name: str) -> Mapping[str, str]:
        return found.elements if (found := self._features.attributes.get(name)) else {}

    def _instances(self, name: str) -> list[dict[str, str]]:
        return [each.attributes for each in found.elements] if (found := self._features.instances.get(name)) else []

    def _switch(self, feature: str, element: str, on: str, off: str = "") -> str:
        return {"true": on, "false": off}.get(self._attributes(feature).get(element, ""), "")

    def product(self) -> list[str]:
        dmi, hypervisor = self._attributes("system.dmiid"), self._attributes("cpu.model").get("hypervisor", "none")
        bios = _join(dmi.get("bios_version"), dmi.get("bios_date"), by=" of ")
        product = _join(dmi.get("sys_vendor"), dmi.get("product_name"), by=" ")
        name = self._attributes("system.name").get("nodename")
        return [_join(name, product, hypervisor != "none" and f"virtual ({hypervisor})", bios and f"BIOS {bios}")]

    def cpu(self) -> list[str]:
        model, flags, pstate = self._attributes("cpu.model"), self._flags("cpu.cpuid"), self._attributes("cpu.pstate")
        level = max((flag for flag in flags if flag.startswith("X86_64_V")), default="")
        security = [name for element, name in _SECURITY.items() if element in self._attributes("cpu.security")]
        notable = " ".join(flag for flag in _NOTABLE_FLAGS.split() if flag in flags)
        return [
            _join(
                model and "{vendor_id} family {family} model {id}".format_map(model),
                level.lower().replace("_", "-"),
                _count(parse_integer(self._attributes("cpu.topology").get("socket_count")) or 0, "socket"),
                self._switch("cpu.topology", "hardware_multithreading", "SMT on", "one thread a core"),
            ),
            _join(flags and _count(len(flags), "flag"), notable, by=", among them "),
            _join(
                *security,
                self._attributes("cpu.rdt") and "RDT",
                self._switch("cpu.sst", "bf.enabled", "SST-BF"),
                self._switch("cpu.pstate", "turbo", "turbo on", "turbo off"),
                "scaling_governor" in pstate and f"{pstate['scaling_governor']} governor",
                self._switch("cpu.cstate", "enabled", "C-states on", "C-states off"),
            ),
        ]

    def memory(self) -> list[str]:
        pages = self._attributes("memory.hugepages").items()
        reserved = _join(*(f"{count} × {size.partition('-')[2]}" for size, count in pages if is_positive(count)))
        return [
            _join(
                _count(parse_integer(self._attributes("memory.numa").get("node_count")) or 0, "NUMA node"),
                _count(sum(each.get("devtype") == "nvdimm" for each in self._instances("memory.nv")), "NVDIMM"),
                self._switch("memory.swap", "enabled", "swap on", "no swap"),
            ),
            reserved and f"huge pages: {reserved}",
        ]

    def accelerators(self) -> list[str]:
        found = self._instances("pci.device")
        kinds = Counter(_accelerator(each) for each in found if each["class"].startswith(_ACCELERATOR_CLASSES))
        devices = _count(len(found), "PCI device")
        return [f"{count} × {kind}" for kind, count in kinds.most_common()] or [devices and f"none among {devices}"]

    def network(self) -> list[str]:
        virtual = _count(len(self._instances("network.virtual")), "virtual interface")
        return [*_grouped((_link(each), each["name"]) for each in self._instances("network.device")), virtual]

    def disks(self) -> list[str]:
        devices = self._instances("storage.block")
        disks = [each for each in devices if not each["name"].startswith(_NOT_DISKS)]
        virtual = _count(len(devices) - len(disks), "virtual device")
        return [*_grouped((_medium(each), each["name"]) for each in disks), virtual]

    def kernel(self) -> list[str]:
        options = self._attributes("kernel.config")
        return [
            _join(
                self._attributes("kernel.version").get("full"),
                "PREEMPT_RT" in options and "real-time",
                self._switch("kernel.kvm", "enabled", "KVM"),
                self._switch("kernel.selinux", "enabled", "SELinux enforcing"),
                _count(len(options), "option"),
                _count(len(self._flags("kernel.loadedmodule")), "loaded module"),
            )
        ]

    def operating_system(self) -> list[str]:
        release = self._attributes("system.osrelease")
        return [release.get("PRETTY_NAME") or _join(release.get("ID"), release.get("VERSION_ID"), by=" ")]


def _accelerator(device: Mapping[str, str]) -> str:
    return _join(pci_name(device), f"class {device['class']}", is_positive(device.get("sriov_totalvfs")) and "SR-IOV")


def _link(interface: Mapping[str, str]) -> str:
    speed, functions = parse_integer(interface.get("speed")) or 0, interface.get("sriov_totalvfs")
    return _join(
        interface.get("operstate"),
        speed > 0 and (f"{speed / 1000:g} Gb/s" if speed >= 1000 else f"{speed} Mb/s"),
        "mtu" in interface and f"MTU {interface['mtu']}",
        is_positive(functions) and f"SR-IOV with {interface.get('sriov_numvfs', '0')} of {functions} VFs",
    )


def _medium(disk: Mapping[str, str]) -> str:
    medium = {"0": "non-rotational", "1": "rotational"}.get(disk.get("rotational", ""))
    return _join(medium, disk.get("zoned", "none") != "none" and "zoned", disk.get("dax") == "1" and "DAX")


def _grouped(things: Iterable[tuple[str, str]]) -> list[str]:
    """From descriptions and names, a line for each description."""
    names: dict[str, list[str]] = {}
    for description, name in things:
        names.setdefault(description, []).append(name)
    return [_join(_listed(sorted(group, key=_by_number)), description, by=": ") for description, group in names.items()]


def _by_number(name: str) -> str:
    return re.sub("[0-9]+", lambda number: number[0].zfill(10), name)


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return " ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number > 1)}" if number else ""


def _join(*parts: object, by: str = ", ") -> str:
    return by.join(str(part) for part in parts if part)
