"""Writes the expectations that one machine meets, short enough for a person to review."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from nfd.api.baseline import Expectation
from nfd.api.rules import MatchExpression
from nfd.fleet import hardware
from nfd.fleet.hardware import PciModel
from nfd.fleet.machine import Machine
from nfd.hardware.names import pci_name
from nfd.rules.feature import Element

_FAST_MEGABITS = 10_000
_DISK_CONTROLLERS = "0104", "0107", "0108"  # RAID, SAS and NVMe.
_FABRICS = "0207", "0c04", "0c06"  # InfiniBand and Fibre Channel.


def capture(machine: Machine) -> list[Expectation]:
    return [*_pci_devices(machine), *_links(machine), *_rdma_ports(machine), *_memory(machine), *_boot(machine)]


def _one_of(*values: str) -> MatchExpression:
    return MatchExpression("In", list(values))


def _alike(
    instances: Iterable[Element], keys: Sequence[str]
) -> Iterator[tuple[Element, dict[str, MatchExpression], int]]:
    """Yields the values, the expressions and the size of each group of instances that agree on the keys."""
    groups = Counter(tuple(each.get(key) for key in keys) for each in instances)
    for values, size in groups.items():
        found = {key: value for key, value in zip(keys, values, strict=True) if value is not None}
        expressions = {key: _one_of(value) for key, value in found.items()}
        for other in groups:
            # Without this, a group that has one element more would be counted too.
            more = {key: value for key, value in zip(keys, other, strict=True) if value is not None}
            if found.items() < more.items():
                expressions |= dict.fromkeys(sorted(more.keys() - found.keys()), MatchExpression("DoesNotExist"))
        yield found, expressions, size


def _fast_links(machine: Machine) -> dict[str, list[str]]:
    """Returns the names of the physical interfaces that are up at 10 Gb/s or more, by speed."""
    physical = {name for each in machine.instances("hardware.pci") for name in _interfaces(each)}
    names = defaultdict(list)
    for port in hardware.ports(machine.instances("network.device")):
        link = hardware.link_of(port)
        if link and link.speed >= _FAST_MEGABITS and port.get("name") in physical:
            names[port["speed"]].append(port["name"])
    return names


def _interfaces(device: Element) -> list[str]:
    return [] if PciModel.of(device).is_hot_plugged else device.get("interface", "").split(",")


def _pci_devices(machine: Machine) -> Iterator[Expectation]:
    fast = {name for names in _fast_links(machine).values() for name in names}
    rdma = {each.get("address") for each in machine.instances("hardware.rdma")}
    devices = machine.instances("hardware.pci")

    def matters(device: Element) -> bool:
        model = PciModel.of(device)
        is_fast = device.get("address") in rdma or not fast.isdisjoint(_interfaces(device))
        is_wanted = model.is_accelerator or is_fast or model.class_code in (*_DISK_CONTROLLERS, *_FABRICS)
        return is_wanted and not model.is_hot_plugged

    # The expressions match every function of a model, so all of them are counted.
    models = {PciModel.of(each).id: PciModel.of(each) for each in devices if matters(each)}
    chosen = (each for each in devices if PciModel.of(each).id in models)
    for found, expressions, size in _alike(chosen, ("vendor", "device", "driver", "link_width", "link_speed")):
        model = models[PciModel.of(found).id]
        width = f" at x{found['link_width']}" if "link_width" in found else ""
        name = f"{size} x {pci_name(model.class_code, model.vendor, model.device)}{width}"
        yield Expectation(name, "hardware.pci", expressions, size)


def _links(machine: Machine) -> Iterator[Expectation]:
    for speed, names in _fast_links(machine).items():
        expressions = {"name": _one_of(*names), "speed": _one_of(speed)}
        yield Expectation(
            f"{len(names)} x link at {int(speed) / 1000:g} Gb/s", "network.device", expressions, len(names)
        )


def _rdma_ports(machine: Machine) -> Iterator[Expectation]:
    active = (each for each in machine.instances("hardware.rdma") if each.get("state") == "ACTIVE")
    for found, expressions, size in _alike(active, ("state", "rate")):
        rate = f" at {found['rate']} Gb/s" if "rate" in found else ""
        yield Expectation(f"{size} x active RDMA port{rate}", "hardware.rdma", expressions, size)


def _memory(machine: Machine) -> Iterator[Expectation]:
    total = machine.attributes("hardware.memory").get("total_gib", "")
    if total.isdecimal():
        # Firmware and kernels reserve slightly different amounts. A lost module is more than a hundredth.
        least = MatchExpression("Ge", [str(int(total) * 99 // 100)])
        yield Expectation(f"{total} GiB of memory", "hardware.memory", {"total_gib": least})


def _boot(machine: Machine) -> Iterator[Expectation]:
    if parameters := machine.attributes("hardware.boot"):
        yield Expectation(
            "boot parameters", "hardware.boot", {key: _one_of(value) for key, value in parameters.items()}
        )
