"""The cpu source reads CPUID or HWCAP, sys/bus/cpu, sys/devices/system/cpu, KVM's module parameters and resctrl."""

import errno

from nfd.discovery import element
from nfd.discovery.feature import Attributes, Feature, Flags, Labels, label_each_element, true_if
from nfd.discovery.processor import identity
from nfd.discovery.processor.identity import CPUS, is_architecture, x86_processor
from nfd.discovery.reader import HostReader
from nfd.discovery.text import format_boolean, parse_integer

_SYSTEM = "sys/devices/system/cpu"


def flag_labels(reader: HostReader, flags: Flags) -> Labels:
    settings = reader.settings.cpu.cpuid
    whitelist, blacklist = set(settings.attribute_whitelist), set(settings.attribute_blacklist)
    selected = flags & whitelist if whitelist else flags - blacklist
    return {f"cpuid.{flag}": "true" for flag in selected}


def topology(reader: HostReader) -> Attributes:
    siblings, sockets = [], set()
    with reader.skip_errors():
        for cpu in reader.entries(CPUS):
            with reader.skip_errors():  # A CPU that is offline has no topology.
                threads = reader.text(f"{CPUS}/{cpu}/topology/thread_siblings_list")
                sockets.add(reader.text(f"{CPUS}/{cpu}/topology/physical_package_id"))
                siblings.append(threads)
    shared = any("," in threads or "-" in threads for threads in siblings)
    return {"hardware_multithreading": format_boolean(shared), "socket_count": str(len(sockets))} if sockets else {}


def topology_labels(reader: HostReader, found: Attributes) -> Labels:
    cores = true_if(
        {kind: reader.optional_text(f"sys/devices/{kind}/cpus") is not None for kind in ("cpu_atom", "cpu_core")}
    )
    return cores | {name: value for name, value in found.items() if name != "socket_count"}


def cstate(reader: HostReader) -> Attributes | None:
    if not is_architecture(reader, "amd64"):
        return {}
    if not reader.exists(_SYSTEM):
        return None
    if not reader.exists(f"{_SYSTEM}/cpuidle") or reader.text(f"{_SYSTEM}/cpuidle/current_driver") != "intel_idle":
        return {}
    return {"enabled": format_boolean(_read_integer(reader, "sys/module/intel_idle/parameters/max_cstate") > 0)}


def _read_integer(reader: HostReader, path: str) -> int:
    if (number := parse_integer(reader.text(path))) is None:
        raise reader.error(path, "expected an integer")
    return number


def pstate(reader: HostReader) -> Attributes:
    status = reader.optional_text(f"{_SYSTEM}/intel_pstate/status") if is_architecture(reader, "amd64") else None
    if status is None or status == "off":
        return {}
    found = {"status": status}
    with reader.skip_errors():
        found["turbo"] = format_boolean(reader.first_byte(f"{_SYSTEM}/intel_pstate/no_turbo") == b"0")
    if status == "active" and len(governors := _governors(reader)) == 1:
        found["scaling_governor"] = governors.pop()
    return found


def _governors(reader: HostReader) -> set[str]:
    governors = set()
    with reader.skip_errors():
        for policy in reader.entries(f"{_SYSTEM}/cpufreq"):
            # Files such as "boost" are listed with the policies, and an offline CPU's policy gives EBUSY.
            with reader.skip_errors(expected=(errno.ENOENT, errno.ENOTDIR, errno.EBUSY)):
                if reader.text(f"{_SYSTEM}/cpufreq/{policy}/affected_cpus"):
                    governors.add(reader.text(f"{_SYSTEM}/cpufreq/{policy}/scaling_governor"))
    return governors


def speed_select(reader: HostReader) -> Attributes:
    base_megahertz = cpu.base_megahertz() if (cpu := x86_processor(reader)) else 0
    if not base_megahertz:
        return {}
    with reader.skip_errors(expected=(errno.ENOENT, errno.EBUSY)):
        for name in reader.entries(CPUS):
            path = f"{CPUS}/{name}/cpufreq/base_frequency"
            if reader.exists(path) and _read_integer(reader, path) // 1000 > base_megahertz:
                return {"bf.enabled": "true"}
    return {}


def resource_director(reader: HostReader) -> Attributes:
    found = true_if(cpu.resource_director()) if (cpu := x86_processor(reader)) else {}
    if "RDTL3CA" in found:
        with reader.skip_errors():
            if (classes := _read_integer(reader, f"{_resctrl_mount(reader)}/info/L3/num_closids")) > 0:
                found["RDTL3CA_NUM_CLOSID"] = str(classes - 1)  # One is the default class.
    return found


def _resctrl_mount(reader: HostReader) -> str:
    default = "sys/fs/resctrl"
    if reader.exists(f"{default}/info"):
        return default
    mounts = (line.split(" ") for line in reader.lines("/proc/mounts"))
    return next((fields[1] for fields in mounts if fields[2:3] == ["resctrl"]), default)


def security(reader: HostReader) -> Attributes:
    if is_architecture(reader, "s390x"):
        return true_if({"se.enabled": _optional_content(reader, "sys/firmware/uv/prot_virt_host") == b"1\n"})
    if not is_architecture(reader, "amd64"):
        return {}
    found = true_if({"tdx.enabled": _optional_content(reader, "sys/module/kvm_intel/parameters/tdx") == b"Y\n"})
    for name, parameter in (("sev.enabled", "sev"), ("sev.es.enabled", "sev_es"), ("sev.snp.enabled", "sev_snp")):
        found |= true_if(
            {name: _optional_content(reader, f"sys/module/kvm_amd/parameters/{parameter}").startswith((b"1", b"Y"))}
        )
    capacities = _misc_capacities(reader) if found else {}
    for name, (needs, resource) in _CAPACITIES.items():
        if needs in found and (capacity := parse_integer(capacities.get(resource))) is not None:
            found[name] = str(capacity)
    if cpu := x86_processor(reader):
        found |= true_if({"tdx.protected": "TDX_GUEST" in cpu.flags})
        if size := cpu.enclave_bytes():
            found |= {"sgx.enabled": "true", "sgx.epc": str(size)}
    return found


_CAPACITIES = {
    "tdx.total_keys": ("tdx.enabled", "tdx"),
    "sev.asids": ("sev.enabled", "sev"),
    "sev.encrypted_state_ids": ("sev.es.enabled", "sev_es"),
}


def _optional_content(reader: HostReader, path: str) -> bytes:
    with reader.skip_errors():
        return reader.content(path)
    return b""


def _misc_capacities(reader: HostReader) -> dict[str, str]:
    for path in ("sys/fs/cgroup/misc.capacity", "sys/fs/cgroup/misc/misc.capacity"):
        with reader.skip_errors():
            return {words[0]: words[1] for words in map(str.split, reader.lines(path)) if len(words) == 2}
    return {}


def coprocessor(reader: HostReader) -> Attributes:
    with reader.skip_errors():
        if is_architecture(reader, "ppc64le") and reader.exists("sys/devices/vio/ibm,compression-v1/nx_gzip_caps"):
            return {"nx_gzip": "true"}
    return {}


def _flag_definition(flag: str) -> element.ElementDefinition:
    architectures = [architecture for architecture, flags in identity.FLAGS.items() if flag in flags]
    return element.flag(flag, ", ".join(architectures))


FEATURES = (
    Feature(
        "cpu.cpuid",
        "flag",
        "What the processor can do, from CPUID on x86 and from HWCAP elsewhere.",
        identity.flags,
        [_flag_definition(flag) for flag in sorted(set().union(*identity.FLAGS.values()))],
        labels=flag_labels,
        label_patterns=["cpu-cpuid.*"],
        label_docs={"cpu-cpuid.<flag>": "For each flag in `attributeWhitelist`, or else not in `attributeBlacklist`"},
    ),
    Feature(
        "cpu.cpuid",
        "attribute",
        "The capabilities that have a value. Only on x86.",
        identity.flag_attributes,
        [element.integer("AVX10_VERSION", "The version of AVX10, where there is one")],
        labels=label_each_element("cpuid."),
        label_patterns=["cpu-cpuid.AVX10_VERSION"],
        label_docs={"cpu-cpuid.AVX10_VERSION": "The element"},
    ),
    Feature(
        "cpu.model",
        "attribute",
        "Which processor this is.",
        identity.model,
        [
            element.choice("vendor_id", "The vendor", identity.VENDORS),
            element.text("family", "In decimal; on s390x the identification, as the kernel writes it"),
            element.integer("id", "The model, in decimal"),
            element.text(
                "hypervisor",
                "`none`, `kvm`, `msvm`, `vmware`, `xenhvm`, `qemu`, `unknown` and others",
            ),
        ],
        labels=label_each_element("model."),
        label_patterns=["cpu-model.*"],
        label_docs={"cpu-model.<element>": "Each element"},
    ),
    Feature(
        "cpu.topology",
        "attribute",
        "Sockets and threads, of the CPUs that are online.",
        topology,
        [
            element.boolean("hardware_multithreading", "Whether some core runs more than one thread"),
            element.integer("socket_count", "The number of physical packages"),
        ],
        labels=topology_labels,
        label_patterns=["cpu-hardware_multithreading", "cpu-cpu_atom", "cpu-cpu_core"],
        label_docs={
            "cpu-hardware_multithreading": "The element, `false` too",
            "cpu-cpu_atom": "On a hybrid Intel processor with efficiency cores",
            "cpu-cpu_core": "On a hybrid Intel processor with performance cores",
        },
    ),
    Feature(
        "cpu.cstate",
        "attribute",
        "Idle states. Empty unless the driver is intel_idle.",
        cstate,
        [element.boolean("enabled", "Whether `max_cstate` is above 0")],
        labels=label_each_element("cstate."),
        label_patterns=["cpu-cstate.enabled"],
        label_docs={"cpu-cstate.enabled": "The element, `false` too"},
    ),
    Feature(
        "cpu.pstate",
        "attribute",
        "Frequency scaling. Empty unless the driver is intel_pstate.",
        pstate,
        [
            element.choice("status", "The driver's mode", ("active", "passive")),
            element.boolean("turbo", "Whether turbo frequencies are allowed"),
            element.text("scaling_governor", "In active mode, the governor, if all CPUs have the same"),
        ],
        labels=label_each_element("pstate."),
        label_patterns=["cpu-pstate.*"],
        label_docs={"cpu-pstate.<element>": "Each element, `false` too"},
    ),
    Feature(
        "cpu.sst",
        "attribute",
        "Intel Speed Select.",
        speed_select,
        [element.true_or_absent("bf.enabled", "Some cores have a raised base frequency")],
        labels=label_each_element("power.sst_"),
        label_patterns=["cpu-power.sst_bf.enabled"],
        label_docs={"cpu-power.sst_bf.enabled": "The element"},
    ),
    Feature(
        "cpu.rdt",
        "attribute",
        "Resource Director Technology, and AMD's equivalent.",
        resource_director,
        [
            element.true_or_absent("RDTMON", "Monitoring"),
            element.true_or_absent("RDTCMT", "Monitoring of cache use"),
            element.true_or_absent("RDTMBM", "Monitoring of memory bandwidth"),
            element.true_or_absent("RDTL3CA", "Allocation of L3 cache"),
            element.true_or_absent("RDTL2CA", "Allocation of L2 cache"),
            element.true_or_absent("RDTMBA", "Allocation of memory bandwidth"),
            element.integer("RDTL3CA_NUM_CLOSID", "L3 classes besides the default, if resctrl is mounted"),
        ],
    ),
    Feature(
        "cpu.security",
        "attribute",
        "Enclaves and confidential virtual machines.",
        security,
        [
            element.true_or_absent("sgx.enabled", "Intel SGX is on and has memory"),
            element.integer("sgx.epc", "SGX's memory, in bytes"),
            element.true_or_absent("tdx.enabled", "KVM can run Intel TDX guests"),
            element.true_or_absent("tdx.protected", "This machine is a TDX guest"),
            element.integer("tdx.total_keys", "How many TDX guests can run"),
            element.true_or_absent("sev.enabled", "KVM can run AMD SEV guests"),
            element.true_or_absent("sev.es.enabled", "KVM can run SEV-ES guests"),
            element.true_or_absent("sev.snp.enabled", "KVM can run SEV-SNP guests"),
            element.integer("sev.asids", "How many SEV guests can run"),
            element.integer("sev.encrypted_state_ids", "How many SEV-ES and SEV-SNP guests can run"),
            element.true_or_absent("se.enabled", "The host supports IBM Secure Execution (s390x)"),
        ],
        labels=label_each_element("security.", exclude=["sgx.epc", *_CAPACITIES]),
        label_patterns=["cpu-security.*"],
        label_docs={"cpu-security.<element>": "Each element that is a boolean"},
    ),
    Feature(
        "cpu.coprocessor",
        "attribute",
        "Accelerators on the chip.",
        coprocessor,
        [element.true_or_absent("nx_gzip", "POWER's compression engine (ppc64le)")],
        labels=label_each_element("coprocessor."),
        label_patterns=["cpu-coprocessor.nx_gzip"],
        label_docs={"cpu-coprocessor.nx_gzip": "The element"},
    ),
)
