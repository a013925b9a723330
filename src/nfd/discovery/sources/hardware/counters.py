"""Reads the error counters of PCI functions, interfaces, RDMA ports and memory controllers, for `hardware.fault`."""

import re
from collections.abc import Iterator
from typing import NamedTuple, Self

from nfd.discovery import element
from nfd.discovery.feature import Feature, Instances
from nfd.discovery.reader import HostReader
from nfd.discovery.settings import FaultSettings
from nfd.discovery.sources.hardware.devices import rdma_adapters
from nfd.discovery.sources.hardware.scan import PCI_BUS, Scan, last_scan
from nfd.hardware import faults
from nfd.hardware.faults import FATAL, WARNING, ErrorCounter, Fault, FaultState, Threshold

_MEMORY_CONTROLLERS = "sys/devices/system/edac/mc"
_STATE = "the state of the faults"
# A whole file, or the line of an AER file that has the total.
_COUNT = re.compile(rb"\A\s*([0-9]{1,10})\s*\Z|^TOTAL_ERR_[A-Z]+ +([0-9]{1,10})\s*$", re.MULTILINE)
_ALL_ONES = 2**32 - 1  # What a device that does not answer gives.
_MAX_BYTES = 4096  # A file of sysfs has at most a page.

_ByFile = dict[str, Threshold]


class _Thresholds(NamedTuple):
    """The thresholds for the files in each kind of directory."""

    function: _ByFile
    interface: _ByFile
    rdma_port: _ByFile
    memory_controller: _ByFile

    @classmethod
    def of(cls, limits: FaultSettings) -> Self:
        def rate(kind: str, severity: str, limit: int) -> Threshold:
            return Threshold(kind, severity, limit, is_rate=True)

        def since_boot(kind: str, severity: str, limit: int) -> Threshold:
            return Threshold(kind, severity, limit, is_rate=False)

        flapping = rate(faults.LINK_FLAPPING, WARNING, limits.max_link_downs)
        return cls(
            function={
                "aer_dev_correctable": rate(faults.PCIE_ERRORS, WARNING, limits.max_corrected_pcie_errors),
                "aer_dev_nonfatal": since_boot(faults.PCIE_ERRORS, WARNING, limits.max_non_fatal_pcie_errors),
                "aer_dev_fatal": since_boot(faults.PCIE_ERRORS, FATAL, limits.max_fatal_pcie_errors),
            },
            interface={"carrier_down_count": flapping},
            rdma_port={
                "link_downed": flapping,
                "symbol_error": rate(faults.RDMA_ERRORS, FATAL, limits.max_symbol_errors),
                "local_link_integrity_errors": rate(faults.RDMA_ERRORS, WARNING, limits.max_link_integrity_errors),
                "excessive_buffer_overrun_errors": rate(faults.RDMA_ERRORS, WARNING, limits.max_buffer_overruns),
            },
            memory_controller={
                "ce_count": rate(faults.MEMORY_ERRORS, WARNING, limits.max_corrected_memory_errors),
                "ue_count": since_boot(faults.MEMORY_ERRORS, FATAL, limits.max_uncorrected_memory_errors),
            },
        )


def present_faults(reader: HostReader) -> Instances | None:
    if not (reader.exists(PCI_BUS) or reader.exists("sys/class")):  # A snapshot from before this source.
        return None
    settings = reader.settings.hardware.faults
    thresholds = _Thresholds.of(settings)
    now = reader.host.clock()
    scan = last_scan(reader)
    state = reader.memory.get(_STATE) or _resumed(reader, thresholds, now)
    state = faults.observe(state, _read_counters(reader, scan, thresholds), now, settings.window)
    reader.memory[_STATE] = state
    # A volume or an interface that is being detached stops answering too.
    detachable = {function.address for function in scan.functions if function.model.comes_and_goes}
    unresponsive = {Fault(faults.UNRESPONSIVE, address, FATAL) for address in scan.dead - detachable - scan.virtual}
    return [fault._asdict() for fault in faults.worst(state.faults | unresponsive)]


def _resumed(reader: HostReader, thresholds: _Thresholds, now: float) -> FaultState:
    stored = [Fault(*(fault.get(name, "") for name in Fault._fields)) for fault in reader.last_value or ()]
    return FaultState.resumed(stored, [threshold for files in thresholds for threshold in files.values()], now)


def _read_counters(reader: HostReader, scan: Scan, thresholds: _Thresholds) -> dict[ErrorCounter, int | None]:
    """Records no error, because the worker would then hold the whole feature back and hide the other faults."""
    readings: dict[ErrorCounter, int | None] = {}
    for directory, address, files in _directories(HostReader(reader.host, reader.settings), scan, thresholds):
        for name, threshold in files.items():
            path = f"{directory}/{name}"
            try:
                count = _parse_count(reader.host.files.read(path, _MAX_BYTES))
            except FileNotFoundError:
                continue
            except OSError:
                count = None
            readings[ErrorCounter(path, address, threshold)] = count
    return readings


def _directories(reader: HostReader, scan: Scan, thresholds: _Thresholds) -> Iterator[tuple[str, str, _ByFile]]:
    """Yields each directory with counters, and the address to which their faults belong."""
    bridges: dict[str, str] = {}
    for function in scan.functions:
        bridges.update(zip(function.path.bridges, function.bridge_directories, strict=True))
        yield function.directory, function.address, thresholds.function
        for directory in function.interfaces.values():
            yield directory, function.address, thresholds.interface
    # The errors of a link are often counted only at its other end.
    for address in bridges.keys() - {function.address for function in scan.functions}:
        yield bridges[address], address, thresholds.function
    with reader.skip_errors():
        for adapter in rdma_adapters(reader):
            if adapter.address:
                for directory in adapter.ports.values():
                    yield f"{directory}/counters", adapter.address, thresholds.rdma_port
    with reader.skip_errors():
        for name in reader.optional_entries(_MEMORY_CONTROLLERS):
            if re.fullmatch("mc[0-9]+", name):
                yield f"{_MEMORY_CONTROLLERS}/{name}", name, thresholds.memory_controller


def _parse_count(content: bytes) -> int | None:
    found = _COUNT.search(content)
    count = int(found[1] or found[2]) if found else None
    return count if count is not None and count < _ALL_ONES else None


FEATURES = (
    Feature(
        "hardware.fault",
        "instance",
        "Each [fault](../guides/hardware.md#faults) that is present. A healthy machine has none.",
        present_faults,
        [
            element.choice("kind", "What is failing", faults.KINDS),
            element.text("address", "That of the PCI function, or the name of a memory controller, such as `mc0`"),
            element.choice("severity", "The worst that this kind has at the address", (WARNING, FATAL)),
        ],
    ),
)
