"""One node with its merged features, and the properties by which nodes are grouped."""

import functools
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from nfd.engine.store.objects import MergedFeatures
from nfd.formats.errors import FormatError, quote
from nfd.hardware import names
from nfd.hardware.identity import FAULT, NEIGHBOR
from nfd.hardware.inventory import Inventory
from nfd.hardware.kinds import switch_of
from nfd.rules.feature import Element, Feature

UNKNOWN = "unknown"

_INSTANCE_TYPE = "node.kubernetes.io/instance-type"
# What firmware says when its maker has not named the product.
_NO_PRODUCT = {"", "to be filled by o.e.m.", "system product name", "default string", "not specified", "none", UNKNOWN}


@dataclass(frozen=True, eq=False)
class Machine:
    name: str
    labels: Mapping[str, str]
    features: MergedFeatures
    owned_labels: Set[str] = frozenset()

    def feature(self, name: str) -> Feature:
        return self._lookup(name) or Feature()

    @property
    def inventory(self) -> Inventory:
        return Inventory(self._lookup)

    def _lookup(self, name: str) -> Feature | None:
        try:
            return self.features.lookup(name)
        except FormatError as error:
            raise FormatError(f"{name} of the node {quote(self.name)}: {error}") from None

    def attributes(self, name: str) -> Mapping[str, str]:
        return self.feature(name).attributes or {}

    def instances(self, name: str) -> Sequence[Element]:
        return self.feature(name).instances or ()

    @functools.cached_property
    def machine_type(self) -> str:
        """Returns the name that peers share. Most clouds have one DMI product for all sizes, so a label is added."""
        product = self.attributes("system.dmiid").get("product_name", "").strip()
        name = self.cpu if product.lower() in _NO_PRODUCT else product
        size = self.labels.get(_INSTANCE_TYPE, name) if self.is_virtual else name
        return name if size == name else f"{name} ({size})"

    @functools.cached_property
    def cpu(self) -> str:
        model = self.attributes("cpu.model")
        numbers = [f"{word} {model[key]}" for word, key in (("family", "family"), ("model", "id")) if key in model]
        return " ".join([model.get("vendor_id", ""), *numbers]).strip() or UNKNOWN

    @functools.cached_property
    def cpu_name(self) -> str:
        """Returns the name for people. Machines are grouped by `cpu`, which NFD's worker reports too."""
        return names.cpu_name(self.attributes("hardware.cpu").get("name", "")) or self.cpu

    @functools.cached_property
    def is_virtual(self) -> bool:
        hypervisor = self.attributes("cpu.model").get("hypervisor", "none")
        # Arm names no hypervisor, and Amazon's metal instances attach disks and interfaces as its others do.
        vendor = self.attributes("system.dmiid").get("sys_vendor")
        is_cloud = vendor in ("Amazon EC2", "Google", "Microsoft Corporation", "QEMU")
        return is_cloud or hypervisor != "none" or "HYPERVISOR" in (self.feature("cpu.cpuid").flags or ())

    @functools.cached_property
    def kernel(self) -> str:
        return kernel_release(self.attributes("kernel.version"))

    @functools.cached_property
    def os(self) -> str:
        return os_name(self.attributes("system.osrelease"))

    @property
    def switch(self) -> str:
        """Returns the names of the switches that the node hears, so that nodes on the same set have the same text."""
        return ", ".join(sorted(set(map(switch_of, self.instances(NEIGHBOR)))))

    @property
    def faults(self) -> list[str]:
        return [names.device_name(FAULT, fault) for fault in self.instances(FAULT)]


def kernel_release(version: Mapping[str, str]) -> str:
    numbers = ".".join(version[key] for key in ("major", "minor", "revision") if version.get(key))
    return version.get("full") or numbers or UNKNOWN


def os_name(release: Mapping[str, str]) -> str:
    return release.get("PRETTY_NAME") or f"{release.get('ID', '')} {release.get('VERSION_ID', '')}".strip() or UNKNOWN


def by_machine_type(machines: Sequence[Machine]) -> dict[str, list[Machine]]:
    """Groups the machines by type, the most numerous first."""
    machine_types: dict[str, list[Machine]] = {}
    for machine in machines:
        machine_types.setdefault(machine.machine_type, []).append(machine)
    for name, peers in list(machine_types.items()):
        # A type without a product is named after its processor, by that name if all its machines agree on one.
        cpu_names = {peer.cpu_name for peer in peers if peer.cpu == name} - {name}
        if len(cpu_names) == 1 and cpu_names.isdisjoint(machine_types):
            machine_types[cpu_names.pop()] = machine_types.pop(name)
    return dict(sorted(machine_types.items(), key=lambda pair: (-len(pair[1]), pair[0])))
