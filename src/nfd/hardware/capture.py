"""Writes the expectations that one machine meets: short enough to review, and met by the machine's twins too."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from nfd.api.baseline import Expectation
from nfd.api.rules import MatchExpression
from nfd.hardware.identity import FAULT, INTERFACES, LINK_ELEMENTS, MEMORY, NVME, PCI, RDMA, is_unread
from nfd.hardware.inventory import Inventory
from nfd.hardware.kinds import Link, PciModel, link_of, links
from nfd.hardware.names import cpu_name, device_name, pci_name, speed_name
from nfd.rules.feature import Element, Lookup

_FAST = Link(10_000)
_DISK_CONTROLLERS = "0104", "0107", "0108"  # RAID, SAS and NVMe.
_FABRICS = "0207", "0c04", "0c06"  # InfiniBand and Fibre Channel.
_CPU = "hardware.cpu"
_BOOT = "hardware.boot"

_Expressions = dict[str, MatchExpression]


def capture(features: Lookup, *, firmware: bool = False) -> list[Expectation]:
    """Returns nothing for a machine whose worker does not have the source `hardware`."""
    if not any(map(features, (PCI, NVME, RDMA, MEMORY, _CPU, _BOOT))):
        return []
    machine = Inventory(features)
    parts = [_pci_devices, _distances, _links, _rdma_ports, _drives, _processor, _memory, _boot, _faults]
    if firmware:
        parts.append(_firmware)
    return [expectation for part in parts for expectation in part(machine)]


def doubts(features: Lookup) -> Iterator[str]:
    """Yields the reasons why the machine may be a bad example, in words that can follow its name."""
    machine = Inventory(features)
    for fault in machine.instances(FAULT):
        yield f"has the {device_name(FAULT, fault)}"
    for adapter in machine.adapters_in_pods:
        yield f"shows no interface for the {device_name(PCI, adapter)}; a pod may have it, so links are not counted"
    for function in machine.instances(PCI):
        if "vfio" in function.get("driver", "") and is_unread(PCI, function, "link_width"):
            yield f"has not read the link of the {device_name(PCI, function)}, so no width is expected of that model"


def _exactly(values: Element) -> _Expressions:
    return {name: MatchExpression("In", [value]) for name, value in values.items()}


def _only(names: Iterable[str], elements: Element) -> dict[str, str]:
    return {name: elements[name] for name in names if name in elements}


class _Group(NamedTuple):
    values: Element
    expressions: _Expressions
    size: int


def _alike(instances: Iterable[Element], names: Sequence[str]) -> Iterator[_Group]:
    """Yields each group of instances that agree on those elements."""
    sizes = Counter(tuple(_only(names, instance).items()) for instance in instances)
    for items, size in sizes.items():
        values = dict(items)
        expressions = _exactly(values)
        for other in map(dict, sizes):
            if values.items() < other.items():  # A group that has one element more would be counted too.
                expressions |= dict.fromkeys(sorted(other.keys() - values.keys()), MatchExpression("DoesNotExist"))
        yield _Group(values, expressions, size)


def _functions_by_model(machine: Inventory) -> dict[PciModel, list[Element]]:
    functions = defaultdict(list)
    for function in machine.instances(PCI):
        functions[PciModel.of(function)].append(function)
    return functions


def _model_name(model: PciModel) -> str:
    return pci_name(model.class_code, model.vendor, model.device)


def _pci_devices(machine: Inventory) -> Iterator[Expectation]:
    fast_ports = [port for port in machine.instances(INTERFACES) if _is_fast(port)]
    in_use = [*map(machine.function_of, [*fast_ports, *machine.instances(RDMA)]), *machine.adapters_in_pods]
    adapters = {PciModel.of(function) for function in in_use if function}
    models = _functions_by_model(machine)
    ids = Counter(model.id for model in models)
    for model, functions in models.items():
        if not (model.is_accelerator or model in adapters or model.class_code in (*_DISK_CONTROLLERS, *_FABRICS)):
            continue
        width = "path_width" if all("path_width" in function for function in functions) else "link_width"
        names = ["vendor", "device", "driver", width, "link_speed"]
        if ids[model.id] > 1:  # An adapter can have one port on InfiniBand and the other on Ethernet.
            names.insert(0, "class")
        if any(is_unread(PCI, function, "link_width") for function in functions):
            names = [name for name in names if name not in LINK_ELEMENTS]
        for group in _alike(functions, names):
            lanes = f" at x{group.values[width]}" if width in group.values else ""
            yield Expectation(f"{group.size} x {_model_name(model)}{lanes}", PCI, group.expressions, group.size)


def _distances(machine: Inventory) -> Iterator[Expectation]:
    for model, functions in _functions_by_model(machine).items():
        placed = [function for function in functions if "nic_distance" in function]
        for group in _alike(placed, ("vendor", "device", "nic_distance")):
            name = f"{group.size} x {_model_name(model)} with an adapter at {group.values['nic_distance']}"
            yield Expectation(name, PCI, group.expressions, group.size)


def _is_fast(port: Element) -> bool:
    link = link_of(port)
    return link is not None and link >= _FAST


def _links(machine: Inventory) -> Iterator[Expectation]:
    """Yields the links by their speed, since the names of interfaces differ between equal machines."""
    own = machine.instances(INTERFACES)
    # Where all interfaces are a cloud's, any of them may go, but one stays.
    for link in dict.fromkeys(links(own) or links(machine.ports)[:1]):
        if link < _FAST:
            continue
        ports = [port for port in machine.ports if link_of(port) == link]
        expressions = _exactly({"speed": str(link.speed)})
        if all(port.get("operstate") == "up" for port in ports):
            expressions |= _exactly({"operstate": "up"})
        counted = [port for port in own if link_of(port) == link]
        if counted and all(map(machine.function_of, counted)) and not machine.count_in_pods(INTERFACES):
            name = f"{len(counted)} x link at {speed_name(link.speed)}"
            yield Expectation(name, INTERFACES, expressions, len(counted))
        else:
            yield Expectation(f"a link at {speed_name(link.speed)}", INTERFACES, expressions)


def _rdma_ports(machine: Inventory) -> Iterator[Expectation]:
    active = [port for port in machine.instances(RDMA) if port.get("state") == "ACTIVE"]
    for group in _alike(active, ("state", "rate")):
        rate = f" at {group.values['rate']} Gb/s" if "rate" in group.values else ""
        yield _of_rdma_ports(machine, f"active RDMA port{rate}", group)


def _of_rdma_ports(machine: Inventory, name: str, group: _Group) -> Expectation:
    if machine.count_in_pods(RDMA):  # There will be more once the pods end.
        return Expectation(f"an {name}", RDMA, group.expressions)
    return Expectation(f"{group.size} x {name}", RDMA, group.expressions, group.size)


def _drives(machine: Inventory) -> Iterator[Expectation]:
    """Yields the drives by their model, since one PCI id stands for all capacities."""
    for group in _alike([drive for drive in machine.instances(NVME) if "model" in drive], ["model"]):
        yield Expectation(f"{group.size} x NVMe drive {group.values['model']}", NVME, group.expressions, group.size)


def _processor(machine: Inventory) -> Iterator[Expectation]:
    cpu = machine.attributes(_CPU)
    if values := _only(("name", "online"), cpu):
        name = cpu_name(cpu.get("name", "")) or "a processor"
        yield Expectation(f"{name} with {cpu['online']} CPUs" if "online" in cpu else name, _CPU, _exactly(values))
    # Arm's processors have no name.
    if "name" not in cpu and (model := _only(("vendor_id", "family", "id"), machine.attributes("cpu.model"))):
        yield Expectation("the processor's model", "cpu.model", _exactly(model))


def _memory(machine: Inventory) -> Iterator[Expectation]:
    memory = machine.attributes(MEMORY)
    element = "cpu_attached_gib" if "cpu_attached_gib" in memory else "total_gib"
    size = memory.get(element, "")
    if size.isdecimal() and len(size) < 10:
        # Firmware and kernels reserve slightly different amounts. A lost module is more than a hundredth.
        least = MatchExpression("Ge", [str(int(size) * 99 // 100)])
        yield Expectation(f"{size} GiB of memory", MEMORY, {element: least})


def _boot(machine: Inventory) -> Iterator[Expectation]:
    if parameters := machine.attributes(_BOOT):
        yield Expectation("boot parameters", _BOOT, _exactly(parameters))


def _faults(_: Inventory) -> Iterator[Expectation]:
    yield Expectation("no fatal fault", FAULT, _exactly({"severity": "fatal"}), 0)


def _firmware(machine: Inventory) -> Iterator[Expectation]:
    if bios := _only(["bios_version"], machine.attributes("system.dmiid")):
        yield Expectation(f"BIOS {bios['bios_version']}", "system.dmiid", _exactly(bios))
    for group in _alike([port for port in machine.instances(RDMA) if "firmware" in port], ["firmware"]):
        yield _of_rdma_ports(machine, f"RDMA port with the firmware {group.values['firmware']}", group)
    for group in _alike([drive for drive in machine.instances(NVME) if "firmware" in drive], ("model", "firmware")):
        name = f"{group.size} x NVMe drive with the firmware {group.values['firmware']}"
        yield Expectation(name, NVME, group.expressions, group.size)
