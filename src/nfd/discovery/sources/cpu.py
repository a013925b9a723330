"""The processor: CPUID or HWCAP, sys/bus/cpu, sys/devices/system/cpu, KVM's module parameters, resctrl."""

import errno

from nfd.discovery.feature import (
    Attributes,
    ElementDefinition,
    Feature,
    Flags,
    Labels,
    ValueFormat,
    each_element,
    true_or_absent,
    where,
)
from nfd.discovery.probe import Probe
from nfd.discovery.processor import identity
from nfd.discovery.processor.identity import CPUS, as_x86, runs_on
from nfd.discovery.text import boolean, integer

_SYSTEM = "sys/devices/system/cpu"


def flag_labels(probe: Probe, flags: Flags) -> Labels:
    lists = probe.settings.cpu.cpuid
    chosen = (
        flags & set(lists.attribute_whitelist) if lists.attribute_whitelist else flags - set(lists.attribute_blacklist)
    )
    return {f"cpuid.{flag}": "true" for flag in chosen}


def topology(probe: Probe) -> Attributes:
    siblings, sockets = [], set()
    with probe.attempt():
        for cpu in probe.entries(CPUS):
            with probe.attempt():  # A CPU that is offline has no topology.
                threads = probe.text(f"{CPUS}/{cpu}/topology/thread_siblings_list")
                sockets.add(probe.text(f"{CPUS}/{cpu}/topology/physical_package_id"))
                siblings.append(threads)
    shared = any("," in threads or "-" in threads for threads in siblings)
    return {"hardware_multithreading": boolean(shared), "socket_count": str(len(sockets))} if sockets else {}


def topology_labels(probe: Probe, found: Attributes) -> Labels:
    cores = where({kind: probe.optional(f"sys/devices/{kind}/cpus") is not None for kind in ("cpu_atom", "cpu_core")})
    return cores | {name: value for name, value in found.items() if name != "socket_count"}


def cstate(probe: Probe) -> Attributes | None:
    if not runs_on(probe, "amd64"):
        return {}
    if not probe.kind(_SYSTEM):
        return None
    if not probe.kind(f"{_SYSTEM}/cpuidle") or probe.text(f"{_SYSTEM}/cpuidle/current_driver") != "intel_idle":
        return {}
    return {"enabled": boolean(_number(probe, "sys/module/intel_idle/parameters/max_cstate") > 0)}


def _number(probe: Probe, path: str) -> int:
    if (number := integer(probe.text(path))) is None:
        raise probe.unreadable(path, "expected a whole number")
    return number


def pstate(probe: Probe) -> Attributes:
    status = probe.optional(f"{_SYSTEM}/intel_pstate/status") if runs_on(probe, "amd64") else None
    if status is None or status == "off":
        return {}
    found = {"status": status}
    with probe.attempt():
        found["turbo"] = boolean(probe.first_byte(f"{_SYSTEM}/intel_pstate/no_turbo") == b"0")
    if status == "active" and len(governors := _governors(probe)) == 1:
        found["scaling_governor"] = governors.pop()
    return found


def _governors(probe: Probe) -> set[str]:
    governors = set()
    with probe.attempt():
        for policy in probe.entries(f"{_SYSTEM}/cpufreq"):
            # Files such as "boost" lie among the policies, and the policy of an offline CPU is "busy".
            with probe.attempt(normal=(errno.ENOENT, errno.ENOTDIR, errno.EBUSY)):
                if probe.text(f"{_SYSTEM}/cpufreq/{policy}/affected_cpus"):
                    governors.add(probe.text(f"{_SYSTEM}/cpufreq/{policy}/scaling_governor"))
    return governors


def speed_select(probe: Probe) -> Attributes:
    nominal = cpu.base_megahertz() if (cpu := as_x86(probe)) else 0
    with probe.attempt(normal=(errno.ENOENT, errno.EBUSY)):
        for name in probe.entries(CPUS) if nominal else ():
            path = f"{CPUS}/{name}/cpufreq/base_frequency"
            if probe.kind(path) and _number(probe, path) // 1000 > nominal:
                return {"bf.enabled": "true"}
    return {}


def resource_director(probe: Probe) -> Attributes:
    found = where(cpu.resource_director()) if (cpu := as_x86(probe)) else {}
    if "RDTL3CA" in found:
        with probe.attempt():
            if (classes := _number(probe, f"{_resctrl(probe)}/info/L3/num_closids")) > 0:
                found["RDTL3CA_NUM_CLOSID"] = str(classes - 1)  # One is the default class.
    return found


def _resctrl(probe: Probe) -> str:
    usual = "sys/fs/resctrl"
    if probe.kind(f"{usual}/info"):
        return usual
    mounts = (line.split(" ") for line in probe.lines("/proc/mounts"))
    return next((fields[1] for fields in mounts if fields[2:3] == ["resctrl"]), usual)


def security(probe: Probe) -> Attributes:
    if runs_on(probe, "s390x"):
        return where({"se.enabled": _switch(probe, "sys/firmware/uv/prot_virt_host") == b"1\n"})
    if not runs_on(probe, "amd64"):
        return {}
    found = where({"tdx.enabled": _switch(probe, "sys/module/kvm_intel/parameters/tdx") == b"Y\n"})
    for name, parameter in (("sev.enabled", "sev"), ("sev.es.enabled", "sev_es"), ("sev.snp.enabled", "sev_snp")):
        found |= where({name: _switch(probe, f"sys/module/kvm_amd/parameters/{parameter}").startswith((b"1", b"Y"))})
    capacities = _misc_capacities(probe) if found else {}
    for name, (needs, resource) in _CAPACITIES.items():
        if needs in found and (capacity := integer(capacities.get(resource))) is not None:
            found[name] = str(capacity)
    if cpu := as_x86(probe):
        found |= where({"tdx.protected": "TDX_GUEST" in cpu.flags})
        if size := cpu.enclave_bytes():
            found |= {"sgx.enabled": "true", "sgx.epc": str(size)}
    return found


_CAPACITIES = {
    "tdx.total_keys": ("tdx.enabled", "tdx"),
    "sev.asids": ("sev.enabled", "sev"),
    "sev.encrypted_state_ids": ("sev.es.enabled", "sev_es"),
}


def _switch(probe: Probe, path: str) -> bytes:
    with probe.attempt():
        return probe.content(path)
    return b""


def _misc_capacities(probe: Probe) -> dict[str, str]:
    for path in ("sys/fs/cgroup/misc.capacity", "sys/fs/cgroup/misc/misc.capacity"):
        with probe.attempt():
            return {words[0]: words[1] for words in map(str.split, probe.lines(path)) if len(words) == 2}
    return {}


def coprocessor(probe: Probe) -> Attributes:
    with probe.attempt():
        if runs_on(probe, "ppc64le") and probe.kind("sys/devices/vio/ibm,compression-v1/nx_gzip_caps"):
            return {"nx_gzip": "true"}
    return {}


def _declared_flags() -> list[ElementDefinition]:
    """What a flag says about itself is the architectures that have it."""
    return [
        ElementDefinition(
            flag, ValueFormat.FLAG, ", ".join(name for name, flags in identity.FLAGS.items() if flag in flags)
        )
        for flag in sorted(set().union(*identity.FLAGS.values()))
    ]


FEATURES = (
    Feature(
        "cpu.cpuid",
        "flag",
        "What the processor can do, from CPUID on x86 and from HWCAP elsewhere.",
        identity.flags,
        _declared_flags(),
        labels=flag_labels,
        labels_about={"cpu-cpuid.<flag>": "For each flag in `attributeWhitelist`, or else not in `attributeBlacklist`"},
    ),
    Feature(
        "cpu.cpuid",
        "attribute",
        "The capabilities that have a value. Only on x86.",
        identity.flag_attributes,
        [ElementDefinition("AVX10_VERSION", ValueFormat.INTEGER, "The version of AVX10, where there is one")],
        labels=each_element("cpuid."),
        labels_about={"cpu-cpuid.AVX10_VERSION": "The element"},
    ),
    Feature(
        "cpu.model",
        "attribute",
        "Which processor this is.",
        identity.model,
        [
            ElementDefinition("vendor_id", ValueFormat.CHOICE, "The maker", identity.VENDORS),
            ElementDefinition(
                "family", ValueFormat.TEXT, "In decimal; on s390x the identification, as the kernel writes it"
            ),
            ElementDefinition("id", ValueFormat.INTEGER, "The model, in decimal"),
            ElementDefinition(
                "hypervisor",
                ValueFormat.TEXT,
                "`none`, `kvm`, `msvm`, `vmware`, `xenhvm`, `qemu`, `unknown` and others",
            ),
        ],
        labels=each_element("model."),
        labels_about={"cpu-model.<element>": "Each element"},
    ),
    Feature(
        "cpu.topology",
        "attribute",
        "Sockets and threads, of the CPUs that are online.",
        topology,
        [
            ElementDefinition(
                "hardware_multithreading", ValueFormat.BOOLEAN, "Whether some core runs more than one thread"
            ),
            ElementDefinition("socket_count", ValueFormat.INTEGER, "The number of physical packages"),
        ],
        labels=topology_labels,
        labels_about={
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
        [ElementDefinition("enabled", ValueFormat.BOOLEAN, "Whether `max_cstate` is above 0")],
        labels=each_element("cstate."),
        labels_about={"cpu-cstate.enabled": "The element, `false` too"},
    ),
    Feature(
        "cpu.pstate",
        "attribute",
        "Frequency scaling. Empty unless the driver is intel_pstate.",
        pstate,
        [
            ElementDefinition("status", ValueFormat.CHOICE, "The driver's mode", ("active", "passive")),
            ElementDefinition("turbo", ValueFormat.BOOLEAN, "Whether turbo frequencies are allowed"),
            ElementDefinition(
                "scaling_governor", ValueFormat.TEXT, "In active mode, the governor, if all CPUs have the same"
            ),
        ],
        labels=each_element("pstate."),
        labels_about={"cpu-pstate.<element>": "Each element, `false` too"},
    ),
    Feature(
        "cpu.sst",
        "attribute",
        "Intel Speed Select.",
        speed_select,
        [true_or_absent("bf.enabled", "Some cores have a raised base frequency")],
        labels=each_element("power.sst_"),
        labels_about={"cpu-power.sst_bf.enabled": "The element"},
    ),
    Feature(
        "cpu.rdt",
        "attribute",
        "Resource Director Technology, and AMD's equivalent.",
        resource_director,
        [
            true_or_absent("RDTMON", "Monitoring"),
            true_or_absent("RDTCMT", "Monitoring of cache use"),
            true_or_absent("RDTMBM", "Monitoring of memory bandwidth"),
            true_or_absent("RDTL3CA", "Allocation of L3 cache"),
            true_or_absent("RDTL2CA", "Allocation of L2 cache"),
            true_or_absent("RDTMBA", "Allocation of memory bandwidth"),
            ElementDefinition(
                "RDTL3CA_NUM_CLOSID", ValueFormat.INTEGER, "L3 classes besides the default, if resctrl is mounted"
            ),
        ],
    ),
    Feature(
        "cpu.security",
        "attribute",
        "Enclaves and confidential virtual machines.",
        security,
        [
            true_or_absent("sgx.enabled", "Intel SGX is on and has memory"),
            ElementDefinition("sgx.epc", ValueFormat.INTEGER, "SGX's memory, in bytes"),
            true_or_absent("tdx.enabled", "KVM can run Intel TDX guests"),
            true_or_absent("tdx.protected", "This machine is a TDX guest"),
            ElementDefinition("tdx.total_keys", ValueFormat.INTEGER, "How many TDX guests can run"),
            true_or_absent("sev.enabled", "KVM can run AMD SEV guests"),
            true_or_absent("sev.es.enabled", "KVM can run SEV-ES guests"),
            true_or_absent("sev.snp.enabled", "KVM can run SEV-SNP guests"),
            ElementDefinition("sev.asids", ValueFormat.INTEGER, "How many SEV guests can run"),
            ElementDefinition(
                "sev.encrypted_state_ids", ValueFormat.INTEGER, "How many SEV-ES and SEV-SNP guests can run"
            ),
            true_or_absent("se.enabled", "The host supports IBM Secure Execution (s390x)"),
        ],
        labels=each_element("security.", but=["sgx.epc", *_CAPACITIES]),
        labels_about={"cpu-security.<element>": "Each element that is a boolean"},
    ),
    Feature(
        "cpu.coprocessor",
        "attribute",
        "Accelerators on the chip.",
        coprocessor,
        [true_or_absent("nx_gzip", "POWER's compression engine (ppc64le)")],
        labels=each_element("coprocessor."),
        labels_about={"cpu-coprocessor.nx_gzip": "The element"},
    ),
)
