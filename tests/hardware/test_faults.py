"""The rates on their own, and then the worker's passes over real files with a driven clock."""

import asyncio
import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry

from nfd.daemon.readiness import Readiness
from nfd.discovery.worker_config import WorkerConfig
from nfd.formats.errors import InputError
from nfd.hardware.faults import ErrorCounter, FaultState, Threshold, observe
from nfd.worker.discovery_runner import DiscoveryRunner
from tests.hardware.trees import BRIDGE, CHASSIS, GPU, NIC, device, directory_of, drive, interface, odd, rdma_port, told
from tests.hosts import host_of, settings_of, under, write_tree

FLAPS = ErrorCounter("downs", "0000:01:00.0", Threshold("link_flapping", "warning", 2, is_rate=True))


@pytest.mark.parametrize(
    ("counts", "is_faulty"),
    [
        ({0: 900}, False),
        ({0: 900, 60: 902}, False),
        ({0: 900, 60: 903}, True),
        ({0: 0, 60: 1, 1800: 2, 3659: 3}, True),
        ({0: 0, 60: 1, 1800: 2, 3660: 3}, False),
        ({0: 900, 60: 5}, False),
        ({0: 900, 60: 902, 120: 0, 180: 1}, True),
        ({0: 0, 60: 3, 3659: 3}, True),
        ({0: 0, 60: 3, 3660: 3}, False),
        ({0: 0, 60: 3, 3000: 4, 6599: 4}, True),
        ({0: 0, 60: 3, 3000: 4, 6600: 4}, False),
        ({0: 0, 60: None, 120: 3}, True),
        ({0: None, 60: 900}, False),
        ({0: 0, 7200: 4}, False),
        ({0: 0, 7200: 6}, True),
    ],
)
def test_a_rate(counts, is_faulty):
    state = FaultState()
    for now, count in counts.items():
        state = observe(state, {FLAPS: count}, now, 3600)
    assert state.faults == ({FLAPS.fault} if is_faulty else set())


@given(st.lists(st.tuples(st.integers(1, 3600), st.integers(0, 2)), max_size=30))
def test_the_short_memory_gives_what_all_readings_would(steps):
    state = observe(FaultState(), {FLAPS: 0}, 0, 3600)
    rises = {}
    now = until = 0
    for pause, rise in steps:
        now += pause
        rises[now] = rise
        if rise and (now < until or sum(amount for time, amount in rises.items() if now - time < 3600) > 2):
            until = now + 3600
        state = observe(state, {FLAPS: sum(rises.values())}, now, 3600)
        assert bool(state.faults) == (now < until) and len(state.trends[FLAPS].rises) <= 3


PORT, CARD, ADAPTER = "00:01.0", "00:01.0 01:00.0", "00:02.0 02:00.0"
MACHINE = CHASSIS | device(PORT, BRIDGE) | device(CARD, GPU) | device(ADAPTER, NIC)
MACHINE |= interface(ADAPTER, "ens2") | rdma_port(ADAPTER, "mlx5_0")
RDMA = f"{directory_of(ADAPTER)}/infiniband/mlx5_0/ports/1/counters"
CARRIER = f"{directory_of(ADAPTER)}/net/ens2/carrier_down_count"
CORRECTED, NON_FATAL, FATAL = (f"{directory_of(CARD)}/aer_dev_{name}" for name in ("correctable", "nonfatal", "fatal"))
MEMORY = "sys/devices/system/edac/mc/mc1"
TOTALS = {"correctable": "COR", "nonfatal": "NONFATAL", "fatal": "FATAL"}


class Worker:
    def __init__(self, root, loop):
        self.root = root
        self.loop = loop
        self.now = 0
        self.host = dataclasses.replace(host_of(root, MACHINE), clock=lambda: self.now)
        self.published = None
        self.restart()

    def restart(self, sources="{}"):
        self.runner = DiscoveryRunner(
            self.host, WorkerConfig(sources=settings_of(sources).sources), CollectorRegistry(), Readiness()
        )
        if self.published:
            self.runner.seed(self.published)

    def faults(self, counts=None, after=60):
        """Sets the counters, and returns the faults of the next pass."""
        for path, count in (counts or {}).items():
            total = TOTALS.get(path.rpartition("aer_dev_")[2])
            write_tree(self.root, {path: f"BadTLP 77777\nTOTAL_ERR_{total} {count}\n" if total else f"{count}\n"})
        self.now += after
        self.published = self.loop.run(self.runner.run_pass())
        faults = [fault.attributes for fault in self.published.spec.features.instances["hardware.fault"].elements]
        return [f"{fault['severity']} {fault['kind']} {fault['address']}" for fault in faults]


@pytest.fixture
def worker(tmp_path):
    with asyncio.Runner() as loop:
        yield Worker(tmp_path, loop)


@pytest.mark.parametrize(
    ("path", "limit", "setting", "fault"),
    [
        (CARRIER, 2, "maxLinkDowns", "warning link_flapping 0000:02:00.0"),
        (f"{RDMA}/link_downed", 2, "maxLinkDowns", "warning link_flapping 0000:02:00.0"),
        (f"{RDMA}/symbol_error", 120, "maxSymbolErrors", "fatal rdma_errors 0000:02:00.0"),
        (f"{RDMA}/local_link_integrity_errors", 0, "maxLinkIntegrityErrors", "warning rdma_errors 0000:02:00.0"),
        (f"{RDMA}/excessive_buffer_overrun_errors", 0, "maxBufferOverruns", "warning rdma_errors 0000:02:00.0"),
        (CORRECTED, 100, "maxCorrectedPcieErrors", "warning pcie_errors 0000:01:00.0"),
        (f"{MEMORY}/ce_count", 100, "maxCorrectedMemoryErrors", "warning memory_errors mc1"),
    ],
)
def test_a_fault_from_a_rate(worker, path, limit, setting, fault):
    assert worker.faults({path: 5000}) == []
    at_rest = worker.published
    assert worker.faults({path: 5000 + limit}) == [] and worker.published == at_rest
    assert worker.faults({path: 5001 + limit}) == [fault]
    worker.restart(f"hardware: {{faults: {{{setting}: 500}}}}")
    assert worker.faults() == worker.faults(after=3599) == [fault]
    assert worker.faults(after=1) == worker.faults({path: 5501 + limit}) == []
    assert worker.faults({path: 5502 + limit}) == [fault]


@pytest.mark.parametrize(
    ("path", "setting", "fault"),
    [
        (NON_FATAL, "maxNonFatalPcieErrors", "warning pcie_errors 0000:01:00.0"),
        (FATAL, "maxFatalPcieErrors", "fatal pcie_errors 0000:01:00.0"),
        (f"{directory_of(PORT)}/aer_dev_fatal", "maxFatalPcieErrors", "fatal pcie_errors 0000:00:01.0"),
        (f"{MEMORY}/ue_count", "maxUncorrectedMemoryErrors", "fatal memory_errors mc1"),
    ],
)
def test_a_fault_from_a_count_since_boot(worker, path, setting, fault):
    assert worker.faults({path: 1}) == worker.faults(after=86400) == [fault]
    worker.restart()
    assert worker.faults({path: "unreadable"}) == [fault]
    assert worker.faults({path: 0}, after=3600) == []
    worker.restart(f"hardware: {{faults: {{{setting}: 1}}}}")
    assert worker.faults({path: 1}) == []


def test_a_running_worker_sees_a_drive_die(worker):
    write_tree(worker.root, drive("00:03.0 03:00.0", "nvme0"))
    assert worker.faults() == [] and worker.published.spec.features.instances["hardware.nvme"].elements
    assert worker.faults({"sys/class/nvme/nvme0/state": "dead"}) == ["fatal unresponsive 0000:03:00.0"]
    assert worker.published.spec.features.instances["hardware.nvme"].elements == []


def test_a_reboot_ends_a_fatal_error(worker):
    assert worker.faults({FATAL: 1, NON_FATAL: 1}) == ["fatal pcie_errors 0000:01:00.0"]
    worker.restart()
    assert worker.faults({FATAL: 0, NON_FATAL: 0}) == []


def test_the_window_is_a_setting(worker):
    worker.restart("hardware: {faults: {window: 5m}}")
    assert [len(worker.faults({CARRIER: count}, after=200)) for count in (0, 3, 3, 3)] == [0, 1, 1, 0]


@pytest.mark.parametrize("limit", ["-1", "1.5", "many", "true"])
def test_a_limit_is_a_count(limit):
    with pytest.raises(InputError, match="maxFatalPcieErrors"):
        settings_of(f"hardware: {{faults: {{maxFatalPcieErrors: {limit}}}}}")


@pytest.mark.parametrize("text", ["", "N/A (no PMA)", "-1", 2**32 - 1, 2**64 - 1, "9" * 5000, "1 2"], ids=range(7))
def test_an_absurd_counter_costs_only_itself(worker, logged, text):
    absurd = f"{MEMORY}/ue_count", f"{RDMA}/symbol_error", FATAL
    worker.faults(dict.fromkeys((CARRIER, *absurd), 0))
    lines = len(logged())
    (worker.root / MEMORY / "ce_count").mkdir()
    assert worker.faults(dict.fromkeys(absurd, text) | {CARRIER: 3}) == ["warning link_flapping 0000:02:00.0"]
    assert logged()[lines:] == []


def test_a_volume_that_is_being_detached_is_no_fault(features):
    assert features(device(CARD, "0108 1d0f 8061", width=63)).instances["hardware.fault"].elements == []


def test_faults_in_the_history_and_among_the_outliers(features):
    healthy, warned, failed = (
        features(MACHINE, under(directory_of(CARD), **{f"aer_dev_{name}": f"TOTAL_ERR_{TOTALS[name]} 1"}))
        for name in TOTALS
    )
    assert told(healthy, warned, failed, healthy) == [
        "has the warning pcie_errors at 0000:01:00.0",
        "changed severity of the fatal fault pcie_errors at 0000:01:00.0 from warning to fatal",
        "no longer has the fatal fault pcie_errors at 0000:01:00.0",
    ]
    assert odd(healthy, warned) == [("warning pcie_errors at 0000:01:00.0", "present")]
