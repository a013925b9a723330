"""A machine's own devices: its features without what is dead, virtual, or there only for some pod."""

from collections.abc import Sequence
from functools import cached_property

from nfd.hardware import kinds
from nfd.hardware.identity import INTERFACES, NEIGHBOR, NVME, PCI, PCI_MODELS, RDMA, is_in_the_same_place
from nfd.hardware.kinds import Element, PciModel
from nfd.rules.feature import Feature, Lookup

_NVME = "0108"


class Inventory:
    """Joins the features of one machine. An instance that belongs to a PCI function gets the `path` of that."""

    def __init__(self, published: Lookup) -> None:
        self.published = published

    def lookup(self, name: str) -> Feature | None:
        feature = self.published(name)
        if feature is None or feature.instances is None:
            return feature
        return feature._replace(instances=self.instances(name))

    def attributes(self, name: str) -> Element:
        return (self.published(name) or Feature()).attributes or {}

    def instances(self, name: str) -> Sequence[Element]:
        """Returns the instances that are the machine's own."""
        found = self.responsive(name)
        if name == PCI:
            return [function for function in found if not PciModel.of(function).comes_and_goes]
        if name == PCI_MODELS:
            return [function for function in _physical(found) if not PciModel.of(function).comes_and_goes]
        if name == INTERFACES:
            return [self._with_path(port) for port in self.ports if not self._comes_and_goes(port)]
        if name == NVME:
            return [self._with_path(drive) for drive in found if self._is_drive(drive)]
        if name == RDMA:
            return [self._with_path(port) for port in found if not self._comes_and_goes(port)]
        if name == NEIGHBOR:
            return [self._with_path(neighbor) for neighbor in found]
        return found

    def responsive(self, name: str) -> Sequence[Element]:
        """Returns the published instances, but for dead PCI functions, which the worker of 0.1 lists."""
        found = (self.published(name) or Feature()).instances or ()
        if name == PCI:
            return [function for function in found if function.get("link_width") != kinds.DEAD_LINK_WIDTH]
        return found

    @cached_property
    def accelerators(self) -> tuple[PciModel, ...]:
        # Only hardware.pci can tell every virtual function, but NFD's worker does not publish it.
        functions = self.responsive(PCI) if self.published(PCI) else _physical(self.responsive(PCI_MODELS))
        return tuple(sorted(model for model in map(PciModel.of, functions) if model.is_accelerator))

    @cached_property
    def ports(self) -> list[Element]:
        """The network interfaces, including those that a cloud attaches, without virtual functions."""
        ports = [port for port in self.responsive(INTERFACES) if not kinds.is_named_for_a_pod(port)]
        if self._functions_by_interface and any(port.get("sriov_numvfs", "0") != "0" for port in ports):
            return [port for port in ports if self.function_of(port)]  # A virtual function can have any name.
        return ports

    @cached_property
    def adapters_in_pods(self) -> list[Element]:
        """The network adapters that have their driver and yet no interface, so that a pod must have taken it."""
        unseen = [
            function for function in self.responsive(PCI) if "interface" not in function and _has_interfaces(function)
        ]
        modules = unseen and (self.published("kernel.loadedmodule") or Feature()).flags
        if modules and "ib_ipoib" not in modules:  # Without this module, InfiniBand adapters have no interfaces.
            return [function for function in unseen if function["class"] not in kinds.INFINIBAND_CLASSES]
        return unseen

    def count_in_pods(self, name: str) -> int:
        """Returns how many instances of the feature may be out of sight, in the network namespaces of pods."""
        if name == INTERFACES:
            return len(self.adapters_in_pods)
        if name == RDMA:
            visible = {port.get("address") for port in self.responsive(RDMA)}
            return sum(adapter.get("address") not in visible for adapter in self.adapters_in_pods)
        return 0

    def function_of(self, instance: Element) -> Element | None:
        """Returns the PCI function of a drive, a port or an interface."""
        if "address" in instance:
            return self._functions.get(instance["address"])
        return self._functions_by_interface.get(instance.get("name", ""))

    def has_function_of(self, instance: Element) -> bool:
        """Returns whether the PCI function of an instance from another inventory is in this one."""
        return any(is_in_the_same_place(PCI, instance, function) for function in self.responsive(PCI))

    @cached_property
    def _functions(self) -> dict[str, Element]:
        published = (self.published(PCI) or Feature()).instances or ()
        return {function["address"]: function for function in published if "address" in function}

    @cached_property
    def _functions_by_interface(self) -> dict[str, Element]:
        named = [function for function in self._functions.values() if "interface" in function]
        return {name: function for function in named for name in function["interface"].split(",")}

    def _with_path(self, instance: Element) -> Element:
        function = self.function_of(instance)
        return {**instance, "path": function["path"]} if function and "path" in function else instance

    def _comes_and_goes(self, instance: Element) -> bool:
        function = self.function_of(instance)
        return function is not None and PciModel.of(function).comes_and_goes

    def _is_drive(self, controller: Element) -> bool:
        if kinds.is_cloud_volume(controller) or self._comes_and_goes(controller):
            return False
        if function := self.function_of(controller):
            return function.get("link_width") != kinds.DEAD_LINK_WIDTH
        # The worker of 0.1 lists virtual functions as drives. They are on the bus of their physical function.
        bus = _bus(controller.get("address", ""))
        return not any(_bus(at) == bus and function.get("class") == _NVME for at, function in self._functions.items())


def _has_interfaces(function: Element) -> bool:
    """Returns whether it is one of the machine's own network adapters, and its driver has made interfaces for it."""
    if not function.get("class", "").startswith(kinds.NETWORK_CLASSES):
        return False
    return kinds.has_kernel_driver(function) and not PciModel.of(function).comes_and_goes


def _bus(address: str) -> str:
    return address.rpartition(":")[0]


def _physical(functions: Sequence[Element]) -> list[Element]:
    """Returns `pci.device` without the virtual functions that have the ids of their physical one."""
    capable = {PciModel.of(function) for function in functions if function.get("sriov_totalvfs", "0") != "0"}
    return [function for function in functions if "sriov_totalvfs" in function or PciModel.of(function) not in capable]
